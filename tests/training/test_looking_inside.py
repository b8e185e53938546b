"""`rl eval --trace`, and the Q values of a batch."""

import csv

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from run_kit import SMALL, small_run

from rlrun.core.errors import InputError
from rlrun.core.spaces.batches import split_batch
from rlrun.core.spaces.observations import ObservationCodec
from rlrun.training import evaluate, load_policy, train


class Dials(gym.Env):
    """Shows the step's number in several forms, and pays a tenth of it. It ignores its seed."""

    action_space = spaces.MultiDiscrete([2, 2], start=[5, 0])
    observation_space = spaces.Dict(
        day=spaces.Discrete(9, start=1),
        level=spaces.Box(0, 8, (2,)),
        open=spaces.MultiBinary(1),
        photo=spaces.Box(0, 255, (40, 40, 1), np.uint8),
    )
    resets = 0

    def shown(self):
        level, photo = [self.time, self.resets % 8], np.zeros((40, 40, 1), np.uint8)
        return {"day": self.time + 1, "level": np.float32(level), "open": [self.time % 2], "photo": photo}

    def reset(self, *, seed=None, options=None):
        self.time, self.resets = 0, self.resets + 1
        return self.shown(), {}

    def step(self, action):
        self.time += 1
        return self.shown(), self.time / 10, self.time == 3, False, {}


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("inside") / "run"
    return small_run(out, "env.history=2", "env.wrappers=[NormalizeReward]").run_dir


def test_a_trace_holds_the_steps_that_were_scored(run, tmp_path):
    scores = evaluate(run, episodes=12, seed=4, trace=(path := tmp_path / "new" / "steps.csv"))
    assert scores == evaluate(run, episodes=12, seed=4)
    rows, policy = rows_of(path), load_policy(run)
    places = [(episode, step) for episode, length in enumerate(scores.lengths) for step in range(length)]
    assert [(int(row["episode"]), int(row["step"])) for row in rows] == places
    for row in rows:
        if row["step"] == "0":
            policy.reset()
        observation = [float(row[f"observation_{index}"]) for index in range(4)]
        assert [float(row["q_0"]), float(row["q_1"])] == pytest.approx(policy.q_values(observation), abs=1e-5)
        assert (int(row["action"]), float(row["reward"])) == (policy.act(observation), 1)
    with pytest.raises(InputError, match="already exists"):
        evaluate(run, trace=path)
    evaluate(run, episodes=1, trace=path, force=True)
    assert {row["episode"] for row in rows_of(path)} == {"0"}


@pytest.mark.slow
def test_a_trace_is_in_the_units_of_the_task(tmp_path):
    config = SMALL | {"env": {"rescale": True}, "agent": {}, "train": {"steps": 3, "warmup": 3}}
    run = train(config, out=tmp_path / "run", env=Dials).run_dir
    evaluate(run, episodes=2, env=Dials, trace=tmp_path / "steps.csv")
    header, *lines = (tmp_path / "steps.csv").read_text().splitlines()
    assert header == (
        "episode,step,observation_day,observation_level_0,observation_level_1,observation_open_0,"
        "q_[5 0],q_[5 1],q_[6 0],q_[6 1],action,reward"
    )
    assert [line.split(",")[:6] + line.split(",")[-1:] for line in lines] == [
        f"{episode} {time} {time + 1} {time}.0 {episode + 1}.0 {time % 2} 0.{time + 1}".split()
        for episode in range(2)
        for time in range(3)
    ]


def assert_rows_are_as_alone(policy):
    batch = np.random.default_rng(0).normal(size=(300, 4))
    fresh = policy.q_values(batch)
    for observation in batch[:3]:
        policy.act(observation)
    values = policy.q_values(batch)
    assert not np.allclose(values, fresh)
    np.testing.assert_allclose(values[::23], [policy.q_values(each) for each in batch[::23]], atol=1e-5)
    assert (policy.q_values(batch[:1]).shape, policy.q_values(batch[:0]).shape) == ((1, 2), (0, 2))


def test_each_row_of_a_batch_follows_the_history(run):
    assert_rows_are_as_alone(load_policy(run))


@pytest.mark.slow
def test_each_row_of_a_batch_follows_the_memory(tmp_path):
    config = {"env": {"id": "CartPole-v1"}, "agent": {"memory": {"size": 4}}, "eval": {"episodes": 1}}
    assert_rows_are_as_alone(load_policy(train(config, ["train.steps=1100"], tmp_path / "run").run_dir))


_PAIR = spaces.Tuple([spaces.Discrete(3), spaces.Discrete(4)])


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(5),
        spaces.Box(0, 1, (1,)),
        spaces.Box(0, 1, (2, 2)),
        _PAIR,
        spaces.Tuple([spaces.Box(0, 1, (2,)), _PAIR]),
        Dials.observation_space,
    ],
    ids=str,
)
def test_a_batch_is_a_list_or_as_gymnasium_stacks_it(space, count):
    space.seed(0)
    encoder, each = ObservationCodec.for_space(space), [space.sample() for _ in range(count)]
    assert split_batch(each[0], encoder) is None
    for batch in (each, concatenate(space, each, create_empty_array(space, count))):
        found = [encoder.encode(observation) for observation in split_batch(batch, encoder)]
        np.testing.assert_array_equal(found, [encoder.encode(observation) for observation in each])
