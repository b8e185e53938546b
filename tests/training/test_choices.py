"""Whole runs whose actions are factored, binned or both."""

import csv
import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from choice_tasks import Car
from run_kit import assert_same_run, kill_after_checkpoint, small_run, stopped_run, write_config

from rlrun.core.errors import ConfigError
from rlrun.engine.agents.replay import ReplayAgent
from rlrun.engine.factory import experience
from rlrun.training import check, collect, evaluate, export_policy, load_policy, resume

TESTS = Path(__file__).parents[1]
TASKS, EXAMPLES = TESTS / "choice_tasks.py", TESTS.parent / "examples"
CAR = f"env.id={TASKS}:Car", "env.bins=5"
CARS = f"env.id={TASKS}:cars", "env.bins=5", "env.max_steps=null", "env.count=3"
PENDULUM = "env.id=Pendulum-v1", "env.bins=5"
MEMORY = "agent.memory.size=4", "agent.memory.length=5", "agent.backend=torch"
VARIANTS = {
    "plain": (*CAR, "env.count=2"),
    "joint bins": PENDULUM,
    "priorities": (*CAR, "buffer.kind=prioritized", "agent.dueling=true", "env.history=2"),
    "unbounded": (*CAR, "buffer.capacity=null", "agent.exploration.kind=ez_greedy", "eval.epsilon=0.2"),
    "torch": (*CAR, "agent.backend=torch", "agent.head.kind=iqn", "agent.exploration.kind=boltzmann"),
    "memory": (*CAR, *MEMORY),
    "workers": (*CAR, "env.count=3", "env.workers=2"),
    "vector": CARS,
    "same step": (*CARS, "env.kwargs.mode=SameStep"),
    "rollouts": (*CARS, "buffer.kind=rollout", "buffer.length=8"),
    "validation": (*CAR, "eval.env.max_steps=5"),
}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_stopped_run_resumes_exactly(tmp_path, unbroken, caplog, variant):
    assert 0 < stopped_run(tmp_path / "run", 75, *VARIANTS[variant]) < 300
    assert resume(tmp_path / "run").updates > 0
    assert "not resume exactly" not in caplog.text
    assert_same_run(tmp_path / "run", unbroken(*VARIANTS[variant]))


@pytest.mark.slow
def test_a_killed_run_resumes_exactly(tmp_path, unbroken):
    kill_after_checkpoint(tmp_path / "run", 100, write_config(tmp_path), *VARIANTS["plain"])
    resume(tmp_path / "run")
    assert_same_run(tmp_path / "run", unbroken(*VARIANTS["plain"]))


@pytest.mark.sampled(1)
@pytest.mark.parametrize("variant", ["plain", "priorities", "vector"])
def test_the_compiled_agent_equals_the_plain_one(tmp_path, unbroken, monkeypatch, variant):
    compiled = unbroken(*VARIANTS[variant])
    monkeypatch.setattr(experience, "build_agent", lambda *parts: ReplayAgent(*parts[:3]))
    assert_same_run(small_run(tmp_path / "run", *VARIANTS[variant]).run_dir, compiled)


def test_a_policy_takes_the_best_legal_option_of_each_choice_in_the_tasks_units(unbroken):
    policy, car = load_policy(unbroken(*VARIANTS["plain"])), Car()
    for seed in range(10):
        observation, info = car.reset(seed=seed)
        action, q = policy.act(observation, info["action_mask"]), policy.q_values(observation)
        assert action["pedals"].tolist() == [q[:5].argmax() - 1, 2, q[6:11].argmax() / 4]
        assert action["gear"] == np.where(car.gears, q[11:14], -np.inf).argmax() - 1
        assert action["lamps"].tolist() == [q[15] > q[14], q[17] > q[16]]
        car.step(action)
    with pytest.raises(ValueError, match="at least one true for each choice"):
        policy.act(observation, info["action_mask"] | {"gear": [0, 0, 0]})


@pytest.mark.sampled(1)
@pytest.mark.parametrize("variant", ["plain", "joint bins", "memory"])
def test_an_export_gives_the_policys_actions(tmp_path, unbroken, variant):
    onnxruntime = pytest.importorskip("onnxruntime")
    run = unbroken(*VARIANTS[variant])
    done, policy = export_policy(run, tmp_path / "policy.onnx"), load_policy(run)
    session = onnxruntime.InferenceSession(done.path)
    env = gym.make("Pendulum-v1") if variant == "joint bins" else Car()
    (observation, info), state = env.reset(seed=1), np.zeros((1, 4 + 18), np.float32)
    for _ in range(8):
        flags = np.concatenate([[True] * 11, getattr(env, "gears", [True] * 3), [True] * 4])
        inputs = {"observation": observation[None], "state": state, "action_mask": flags[None]}
        names = [each.name for each in session.get_outputs()]
        found = dict(zip(names, session.run(None, {name: inputs[name] for name in done.inputs}), strict=True))
        action, state = policy.act(observation, info.get("action_mask")), found.get("next_state")
        parts = {f"action.{key}": action[key] for key in action} if done.options else {"action": action}
        assert parts.keys() == done.action_outputs.keys()
        for name, part in parts.items():
            np.testing.assert_array_equal(found[name][0], part, strict=True)
        observation, *_, info = env.step(action)
    facts = json.loads(session.get_modelmeta().custom_metadata_map["rlrun"])
    assert facts.get("joint_actions") == [[-2], [-1], [0], [1], [2]] or facts["options"][:2] == [
        [-1, 0, 1, 2, 3],
        [2],
    ]


def test_a_trace_names_each_option_and_shows_the_tasks_actions(tmp_path, unbroken):
    scores = load_policy(unbroken(*VARIANTS["plain"])).trace(tmp_path / "steps.csv", 2)
    rows = list(csv.DictReader((tmp_path / "steps.csv").open()))
    assert len(rows) == sum(scores.lengths)
    for row in rows:
        best = max((name for name in row if name.startswith("q_0=")), key=lambda name: float(row[name]))
        assert row["action"].startswith(f"[[{best[4:]} 2.0 ")
    first = np.array([float(value) for name, value in rows[0].items() if name.startswith("q_")])
    pedal, _, brake, gear, *lamps = map(float, rows[0]["action"].replace("[", "").replace("]", "").split())
    options = np.array([pedal + 1, 5, 6 + 4 * brake, 12 + gear, 14 + lamps[0], 16 + lamps[1]], int)
    assert scores.episodes[0].predicted == pytest.approx(first[options].mean(), rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["train.offline=false", "train.offline=true"])
def test_recorded_episodes_are_learned_from_if_their_actions_lie_on_the_bins(tmp_path, unbroken, mode):
    pytest.importorskip("minari")
    data = collect(unbroken(*VARIANTS["plain"]), tmp_path / "data", 4, epsilon=0.5).path
    keys = *CAR, f"buffer.dataset={data}", "agent.backend=auto", mode
    for actions in ("factored", "joint"):
        assert small_run(tmp_path / actions, *keys, f"agent.actions={actions}").updates > 0
    with pytest.raises(ConfigError, match=r"none of those that env\.bins gives"):
        small_run(tmp_path / "other", *keys, "env.bins=4")


def checked(*overrides, actions=None):
    task = {"id": f"{TASKS}:Acting", "kwargs": {"actions": actions}} if actions else {"id": f"{TASKS}:Car"}
    return check({"env": task | {"bins": 5}}, overrides)


@pytest.mark.parametrize(
    ("actions", "overrides", "expected"),
    [
        ("6 switches", [], ("joint", 64)),
        ("7 switches", [], ("factored", 14)),
        ("13 switches", [], ("factored", 26)),
        ("6 switches", ["agent.actions=factored"], ("factored", 12)),
        ("7 switches", ["agent.actions=joint"], ("joint", 128)),
        ("7 switches", ["agent.head.kind=c51"], ("joint", 128)),
        ("7 switches", [f"agent.backup.kind={EXAMPLES}/own_backup/mellowmax.py:Mellowmax"], ("joint", 128)),
        ("13 switches", [f"agent.head.kind={EXAMPLES}/own_head/expectile.py:Expectile"], ("factored", 26)),
        (None, ["env.kwargs.masks=joint"], ("joint", 300)),
    ],
    ids=str,
)
def test_auto_factors_many_joint_actions_unless_something_needs_them(actions, overrides, expected):
    found = checked(*overrides, actions=actions)
    assert (found.config["agent"]["actions"], found.actions) == expected


@pytest.mark.parametrize(
    ("actions", "overrides", "key", "message"),
    [
        ("unbounded", [], "env.id", "Give the Box a finite low and high"),
        ("huge bounds", [], "env.id", "Give the Box a finite low and high"),
        ("text", [], "env.id", "no set of options"),
        ("wide", [], "env.bins", "5,000 options"),
        ("13 switches", ["agent.actions=joint"], "agent.actions", "more than 4,096 joint actions"),
        ("13 switches", ["agent.head.kind=hl_gauss"], "agent.head.kind", "so they are factored"),
        ("6 switches", ["agent.actions=factored", "agent.head.kind=c51"], "agent.head.kind", "Use scalar"),
        (None, ["env.kwargs.masks=joint", "agent.actions=factored"], "agent.actions", "Use joint"),
        (None, ["eval.env.kwargs.most=4"], "eval.env", "other actions"),
        (None, ["eval.env.bins=4"], "eval.env", "bins"),
        *(
            ("13 switches", [f"agent.{part}={EXAMPLES}/{code}"], f"agent.{part}", "factored")
            for part, code in [
                ("backup.kind", "own_backup/mellowmax.py:Mellowmax"),
                ("exploration.kind", "own_exploration/count_bonus.py:CountBonus"),
                ("losses", "own_loss/reward_prediction.py:RewardPrediction"),
            ]
        ),
    ],
    ids=lambda value: Path(value[0]).name if isinstance(value, list) and value else None,
)
def test_what_cannot_work_is_refused(actions, overrides, key, message):
    with pytest.raises(ConfigError, match=message) as caught:
        checked(*overrides, actions=actions)
    assert caught.value.key.startswith(key)


def test_a_stored_policy_keeps_its_bins_and_its_sort_of_actions(tmp_path, unbroken):
    run = unbroken(*VARIANTS["plain"])
    with pytest.raises(ConfigError, match=r"env\.bins"):
        evaluate(run, overrides=["env.bins=3"])
    with pytest.raises(ConfigError, match="its action space is not the run's"):
        evaluate(run, overrides=["env.kwargs.most=4"])
    with pytest.raises(ConfigError, match=r"agent\.init_from"):
        small_run(tmp_path / "run", *CAR, f"agent.init_from={run}", "agent.actions=joint")


@pytest.mark.parametrize(
    ("first", "second", "fits"),
    [("torque", "stronger torque", True), ("ab", "ba", False), ("knobs", "other knobs", False)],
)
def test_a_run_starts_only_from_a_policy_with_its_choices_in_its_order(tmp_path, first, second, fits):
    run = small_run(
        tmp_path / "run", f"env.id={TASKS}:Acting", f"env.kwargs.actions={first}", "train.steps=48"
    )
    with nullcontext() if fits else pytest.raises(ConfigError, match="in the same order"):
        checked(f"agent.init_from={run.run_dir}", actions=second)


def test_a_config_of_an_earlier_release_keeps_joint_actions(tmp_path):
    stored = shutil.copy(TESTS / "fixtures/format-1/compiled/config.yaml", tmp_path)
    assert check(stored, [f"env.id={TASKS}:Car", "env.bins=5"]).actions == 300
