"""`env=`: training on an environment, a class or a function that a caller hands over in Python."""

import shutil
from functools import partial, wraps
from types import FunctionType, SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from period_tasks import Leaky, Market
from run_kit import SMALL, StopAfter, assert_same_run, logged_points, record, weights

from rlrun.core.config.loader import load_config
from rlrun.core.errors import InputError, Interrupted
from rlrun.envs.gym.held_data import table_checksums
from rlrun.training import check, evaluate, load_policy, resume, train

CONFIG = SMALL | {"env": {}}


class Walk(gym.Env):
    """Starts anywhere in a table of prices, and notes each call in `calls`."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (2,)), gym.spaces.Discrete(2)

    def __init__(self, prices=None, length=13):
        self.prices = np.sin(np.arange(5000)) if prices is None else prices
        self.length, calls = length, []
        self.note, self.calls = calls.append, lambda: calls

    def __reduce_ex__(self, protocol):
        raise AssertionError("It is never pickled or copied.")

    def first_day(self):
        return int(self.np_random.integers(100))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.note(seed)
        self.day, self.left = self.first_day(), self.length
        return self.prices[self.day : self.day + 2].astype(np.float32), {}

    def step(self, action):
        self.note("step")
        self.day, self.left = self.day + 1, self.left - 1
        reward = float(self.prices[self.day] * action)
        return self.prices[self.day : self.day + 2].astype(np.float32), reward, not self.left, False, {}

    def close(self):
        self.note("close")


class Cursor(Walk):
    """Goes on through its table, whatever the seed."""

    cursor = 0

    def first_day(self):
        self.cursor += 1
        return self.cursor


class SavedCursor(Cursor):
    def state(self):
        return {"cursor": self.cursor}

    def load_state(self, state):
        self.cursor = state["cursor"]


def stopped(out, env, times, *overrides):
    with pytest.raises(Interrupted):
        train(CONFIG, overrides, out, env=env, stop=StopAfter(times))
    return out


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    env = Walk()
    return train(CONFIG, out=tmp_path_factory.mktemp("whole") / "run", env=env).run_dir, env


def test_an_object_is_evaluated_between_episodes_and_learns_what_its_class_does(whole, tmp_path):
    run, env = whole
    assert [step for tag, step, _ in logged_points(run) if tag == "eval/return"] == [91, 182, 273, 300]
    assert weights(run) == weights(train(CONFIG, out=tmp_path / "class", env=Walk).run_dir)
    assert "close" not in env.calls()


@pytest.mark.parametrize("times", [50, 91, 100, 400], ids=["episode", "waiting", "evaluation", "the end"])
def test_an_object_resumes_exactly_whether_it_is_new_or_used(whole, tmp_path, times):
    run = stopped(tmp_path / "run", env := Walk(), times)
    resume(run, env=env if times % 100 else Walk())
    assert weights(run) == weights(whole[0])
    assert weights(run, "best") == weights(whole[0], "best")
    assert [each for each in logged_points(run) if each[0][:5] in ("eval/", "episo")] == [
        each for each in logged_points(whole[0]) if each[0][:5] in ("eval/", "episo")
    ]
    assert not record(run)["inexact_resumes"]


def test_an_object_that_saves_its_state_resumes_exactly_and_one_that_cannot_says_so(tmp_path):
    unbroken = train(CONFIG, out=tmp_path / "unbroken", env=SavedCursor()).run_dir
    resume(run := stopped(tmp_path / "saved", env := SavedCursor(), 100), env=env)
    assert weights(run) == weights(unbroken)
    resume(run := stopped(tmp_path / "unsaved", env := Cursor(), 150), env=env)
    assert record(run)["inexact_resumes"]


def test_rollouts_go_on_where_an_object_starts_another_episode_after_its_evaluation(tmp_path):
    config = {"buffer": {"kind": "rollout", "length": 8}, "eval": {"every": 30, "episodes": 2}}
    short = ["train.steps=200", "train.warmup=0", "train.batch_size=4", "train.threads=1"]
    run = train(config, short, tmp_path / "run", env=Cursor()).run_dir
    assert {value for tag, _, value in logged_points(run) if tag == "episode/length"} == {13}


def test_a_function_gives_several_copies_and_a_task_of_validation(tmp_path):
    overrides = ["env.count=3", "env.kwargs.length=7", "eval.env.kwargs.length=4"]
    unbroken = train(CONFIG, overrides, tmp_path / "unbroken", env=lambda length: Walk(length=length)).run_dir
    resume(run := stopped(tmp_path / "run", lambda length: Walk(length=length), 60, *overrides), env=Walk)
    assert_same_run(run, unbroken)
    assert evaluate(run, episodes=2, env=Walk).lengths == [4, 4]
    assert evaluate(run, episodes=2, env=Walk(length=9)).lengths == [9, 9]


def test_its_policy_acts_alone_and_asks_for_an_environment_to_play_in(whole, tmp_path):
    file = shutil.copy(whole[0] / "checkpoints" / "best.safetensors", tmp_path)
    assert load_policy(file).act([0.5, 0.1]) in (0, 1)
    assert evaluate(file, episodes=3, env=Walk()).returns == evaluate(file, episodes=3, env=Walk).returns
    for call in (lambda: evaluate(file), lambda: resume(stopped(tmp_path / "run", Walk, 5))):
        with pytest.raises(InputError, match=r"<Walk> was handed over in Python.*env="):
            call()


def test_another_environment_is_noticed_on_resuming(tmp_path):
    run, late_change = stopped(tmp_path / "run", Walk(), 150), np.sin(np.arange(5000))
    late_change[-1] = 0
    others = {
        r"\.prices differs": Walk(late_change),
        r"\.episodes differs": Walk(length=12),
        "shape": Market(),
    }
    for message, other in others.items():
        with pytest.raises(InputError, match=message):
            resume(run, env=other)
    resume(run, env=Walk(late_change), use_edits=True)
    assert list(record(run)["setup"]["changes"][0]["values"]) == ["<Walk>.prices/"]


def _reading(table):
    class Reader(Walk):
        def first_day(self):
            return len(table)

    return Reader()


def _reading_a_global(table):
    namespace = {"__name__": __name__, "table": table}
    return type("Reader", (Walk,), {"first_day": FunctionType(_first_day.__code__, namespace)})()


def _first_day(self):
    return len(table)  # noqa: F821  # pyright: ignore[reportUndefinedVariable]


@pytest.mark.parametrize(
    "holding",
    [
        lambda table: Walk({"shop": [table]}),
        lambda table: Walk(SimpleNamespace(feed=table)),
        lambda table: Walk(table.tolist()),
        lambda table: Walk([{"price": each, "name": "a"} for each in table]),
        lambda table: Walk(pytest.importorskip("polars").DataFrame({"price": table, "name": ["a"] * 100})),
        _reading,
        _reading_a_global,
    ],
)
def test_a_changed_table_is_noticed_wherever_the_task_keeps_it(holding):
    table = np.arange(100.0)
    first, again, other = (
        table_checksums(holding(each)) for each in (table, table.copy(), table.clip(0, 98))
    )
    assert first == again != other
    assert first.keys() == other.keys()


def test_a_test_period_is_never_replaced_by_the_runs_own_and_validation_data_must_stay(tmp_path):
    def make(length, end=0):
        return Walk(np.r_[np.sin(np.arange(999)), end if length == 4 else 0], length)

    run = stopped(tmp_path / "run", make, 150, "env.kwargs.length=7", "eval.env.kwargs.length=4")
    assert evaluate(run, "last", 1, env=lambda: make(9)).lengths == [9]
    assert evaluate(
        run, "last", 1, env=partial(make, length=9), overrides=["env.kwargs.length=5"]
    ).lengths == [5]
    with pytest.raises(InputError, match="binds length, and the run's own length=4"):
        evaluate(run, "last", env=partial(make, length=9))
    with pytest.raises(InputError, match="prices in validation differs"):
        resume(run, env=wraps(make)(lambda length: make(length, end=1)))


def test_an_object_that_carries_something_and_cannot_save_it_is_pointed_out(caplog):
    check("cartpole", env=Walk())
    assert "carries" not in caplog.text
    check("cartpole", env=Cursor())
    assert "carries Cursor.cursor" in caplog.text


_ONE = Walk()


@pytest.mark.parametrize(
    ("env", "overrides", "message"),
    [
        (_ONE, ["env.count=2"], "single object"),
        (_ONE, ["eval.env.kwargs.length=2"], r"eval\.env\.kwargs: an object that is already made"),
        (Walk, ["env.workers=1"], "stays in this process"),
        (Walk, ["env.kind=connect4"], "takes the place of a Gymnasium task"),
        (lambda: _ONE, [], "the same environment each time"),
        (lambda: 3, [], "must give a gymnasium.Env"),
        (gym.wrappers.NormalizeReward(_ONE), [], "NormalizeReward must not adapt"),
        (Leaky, ["eval.env.kwargs.start=3"], "share state"),
        ("CartPole-v1", [], "An id goes into the config"),
    ],
)
def test_what_cannot_be_handed_over_is_refused(env, overrides, message):
    with pytest.raises(InputError, match=message):
        check({}, overrides, env=env)


def test_check_plays_an_object():
    survey = check("cartpole", env=Walk()).survey
    assert (survey.mean_length, survey.repeats, survey.shares_state) == (13, True, None)


def test_an_array_among_keywords_is_refused_and_elsewhere_is_a_list():
    for overrides in ({"env.kwargs.prices": np.ones(3)}, {"eval.env": {"kwargs": {"all": [np.ones(3)]}}}):
        with pytest.raises(InputError, match=r"kwargs\.\w+: a config holds no arrays.*env="):
            load_config("cartpole", overrides)
    config = load_config("cartpole", {"agent.network.hidden": np.array([4, 4]), "env.kwargs.n": np.int64(3)})
    assert (config.dqn.network.hidden, config.env.kwargs) == ([4, 4], {"n": 3})


def test_keywords_from_python_keep_numbers_as_keys():
    config = load_config("cartpole", {"env.kwargs.pay": {1: 5, np.int64(2): (6, 7), "3": 8}})
    assert config.env.kwargs == {"pay": {1: 5, 2: [6, 7], "3": 8}}


def test_an_object_that_saves_its_state_acts_as_its_class_and_is_given_back_as_it_came(tmp_path):
    by_class = train(CONFIG, out=tmp_path / "class", env=SavedCursor)
    by_object = train(CONFIG, out=tmp_path / "object", env=(env := SavedCursor()))
    assert weights(by_object.run_dir) == weights(by_class.run_dir)
    assert by_object.eval_return == by_class.eval_return
    scores = [evaluate(by_class.run_dir, episodes=3, env=each).returns for each in (env, env, SavedCursor)]
    assert scores[0] == scores[1] == scores[2]
    assert env.cursor == 0
