"""The defaults that binned and factored actions bring, beneath what a user gives."""

from pathlib import Path

import pytest
from run_kit import small_run

from rlrun.core.config.loader import config_text, flatten, load_sources
from rlrun.experiments.analysis.api import compare
from rlrun.training import evaluate, train
from rlrun.training.plan import make_plan

TASKS = Path(__file__).parents[2] / "choice_tasks.py"
ACTING = f"env.id={TASKS}:Acting"
BINNED, FACTORED, JOINT = "torque", "7 switches", "6 switches"


def on(actions):
    return [ACTING, f"env.kwargs.actions={actions}", "train.threads=1"]


def planned(actions, keys="", config=None):
    return make_plan(load_sources(config or {"seed": 0}, [*on(actions), *keys.split()])).spec.config


def optimizer(kind, decay):
    return {"agent.optimizer.kind": kind, "agent.optimizer.weight_decay": decay}


@pytest.mark.parametrize(
    ("actions", "keys", "expected"),
    [
        (JOINT, "", {"agent.dueling": False, "buffer.n_step": 3} | optimizer("adam", 0)),
        (FACTORED, "", {"agent.dueling": True, "buffer.n_step": 1} | optimizer("adamw", 0.1)),
        (FACTORED, "agent.optimizer.weight_decay=0.05", optimizer("adamw", 0.05)),
        (FACTORED, "agent.optimizer.betas=[0.8,0.9]", optimizer("adamw", 0.1)),
        (FACTORED, "agent.optimizer.kind=adamw", optimizer("adamw", 0.1)),
        (FACTORED, "agent.optimizer.kind=adam", optimizer("adam", 0)),
        (FACTORED, "agent.lr=1e-4 agent.dueling=false", {"agent.lr": 1e-4, "agent.dueling": False}),
        (FACTORED, "buffer.kind=rollout", {"train.every": 1}),
        (BINNED, "", {"agent.backup.kind": "soft", "eval.every": 10_000}),
        ("21 torques", "", {"agent.backup.kind": "greedy"}),
        (BINNED, "agent.backup.kind=greedy eval.every=null", {"eval.every": None}),
        (BINNED, "buffer.kind=rollout", {"agent.backup.kind": "greedy", "train.every": 1}),
        (BINNED, "agent.memory.kind=gru", {"train.batch_size": 8, "train.every": 32}),
        (BINNED, "agent.head.kind=c51", {"agent.backup.kind": "soft"}),
        (BINNED, "agent.head.kind=c51 agent.head.v_min=0", {"agent.backup.kind": "greedy"}),
    ],
)
def test_they_give_way_to_the_users_keys(actions, keys, expected):
    found = flatten(planned(actions, keys).model_dump())
    assert {key: found[key] for key in expected} == expected


def test_many_real_numbers_do_not_keep_an_agent_from_the_end_that_pays(tmp_path):
    small = ["agent.network.hidden=[16]", "agent.target.every=10", "train.batch_size=32", "train.every=2"]
    task = {"env": {"id": f"{TASKS}:Corridor", "max_steps": 30}, "train": {"steps": 6000, "threads": 1}}
    assert evaluate(train(task, small, tmp_path).run_dir, "last", 1).lengths == [3]


def test_a_preset_of_plain_dqn_stays_plain():
    agent = planned(BINNED, config="cartpole-dqn").dqn
    assert (agent.backup.kind, agent.dueling) == ("greedy", False)


@pytest.mark.parametrize("actions", [BINNED, FACTORED])
def test_a_copy_of_a_runs_config_gives_the_same_run(tmp_path, actions):
    first = planned(actions)
    (copy := tmp_path / "copy.yaml").write_text(config_text(first))
    assert config_text(planned(actions, config=copy)) == config_text(first)


def test_a_policy_that_a_run_starts_from_keeps_its_network(tmp_path):
    run = small_run(tmp_path / "run", *on(BINNED), "agent.dueling=false", "train.steps=48").run_dir
    agent = planned(BINNED, f"agent.init_from={run}").dqn
    assert (agent.network.hidden, agent.dueling) == ([8], False)


def test_joint_and_factored_runs_are_two_groups_on_tasks_with_and_without_bins(tmp_path):
    short = ["train.steps=16", "train.warmup=4", "eval.episodes=1"]
    for task in ("knobs", "two torques"):
        for actions in ("joint", "factored"):
            train({"agent": {"actions": actions}}, [*on(task), *short], tmp_path / f"{task} {actions}")
    groups = {group.name: group.runs for group in compare(tmp_path).groups}
    assert groups == {"agent.actions=joint": 2, "agent.actions=factored": 2}
