"""Teams whose tasks have common habits, and common slips."""

from pathlib import Path

import pytest

from rlrun.core.errors import ConfigError
from rlrun.training import check, load_policy, train

TASKS = Path(__file__).with_name("habits.py")
TINY = {
    "env.count": 1,
    "agent.network.hidden": [8],
    "agent.mixer.kind": "qmix",
    "train.steps": 12,
    "eval.every": 12,
    "eval.episodes": 1,
}


def config(task, **kwargs):
    return {"env": {"kind": "team", "id": f"{TASKS}:{task}", "kwargs": kwargs}}


def test_a_task_needs_neither_a_state_nor_metadata():
    assert check(config("Shift"), TINY).survey.mean_length == 2


@pytest.mark.parametrize(
    ("habit", "message"), [("one list", "has lost an agent"), ("other keys", "Use the agents' names")]
)
def test_a_slip_that_would_lose_agents_or_rewards_is_refused(habit, message):
    with pytest.raises(ConfigError, match=message):
        check(config("Shift", habit=habit), TINY)


def test_measures_come_from_every_agent_and_evaluation_reads_no_state(tmp_path):
    keys = TINY | {"env.info": ["7.time", "3.time", "3.is_success"], "eval.env": {"kwargs": {"habit": 5}}}
    policy = load_policy(train(config("Shift", habit=2), keys, tmp_path / "run").run_dir)
    found = policy.evaluate(1).metrics()
    assert [found[f"eval/{key}"] for key in (*keys["env.info"], "success_rate")] == [1, 2, 1, 0]
    assert policy.act({7: 1, 3: 1}, {7: [0, 0], 3: [0, 1]}) == {3: 1}


def test_a_tuple_has_a_legal_action_for_an_agent_who_has_left(tmp_path):
    policy = load_policy(train(config("Squad"), TINY, tmp_path / "run").run_dir)
    assert policy.evaluate(1).mean_return == 3
    assert policy.act([1, 1], [[0, 0, 0], [0, 0, 1]]) == (0, 2)
