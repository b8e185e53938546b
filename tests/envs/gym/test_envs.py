import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

from rlrun.core.errors import ConfigError, RunError
from rlrun.core.types import Episode
from rlrun.core.usercode.code import UserCode
from rlrun.envs.gym.envs import make_copies
from rlrun.envs.gym.probe import probe
from rlrun.envs.gym.section import GymEnv


class Counter(gym.Env):
    """Shows its step count in one reused array, and pays the action. `third` replaces parts of step 3."""

    def __init__(self, start=0, size=1, length=99, third=None, masks=None):
        self.action_space, self.observation_space = Discrete(3, start=start), Box(0, 99, (size,))
        self.array, self.length, self.third = np.zeros(size, np.float32), length, third or {}
        self.source = masks
        if masks == "observation":
            self.observation_space = Dict(action_mask=MultiBinary(3), x=self.observation_space)
        if masks == "method":
            self.action_masks = self.mask

    def mask(self):
        return self.changes().get("mask", np.arange(3) != self.count % 3)

    def changes(self):
        return self.third if self.count == 3 else {}

    def view(self):
        self.array[:] = self.count
        observation = self.changes().get("observation", self.array)
        if self.source == "observation":
            observation = {"x": observation, "action_mask": self.mask()}
        key = {"info": "action_mask", "plural info": "action_masks"}.get(self.source)
        return observation, {key: self.mask()} if key else {}

    def reset(self, seed=None, options=None):
        self.count = 0
        return self.view()

    def step(self, action):
        self.count += 1
        observation, info = self.view()
        results = {
            "reward": action,
            "terminated": self.count == self.length,
            "truncated": False,
            "info": info,
        }
        return self.changes().get(
            "all", (observation, *(self.changes().get(*each) for each in results.items()))
        )


@pytest.fixture
def counters(monkeypatch):
    def build_counters(task=Counter, count=1, max_steps=None, use_masks=True, **kwargs):
        spec = gym.envs.registration.EnvSpec("Counter-v0", lambda: task(**kwargs))
        monkeypatch.setitem(gym.registry, spec.id, spec)
        return build(spec.id, count=count, max_steps=max_steps, masks=use_masks)

    return build_counters


def build(env_id, **keys):
    config, code = GymEnv(id=env_id, **keys), UserCode()
    envs = make_copies(config, code, probe(config, code), range(config.count), training=True)
    for env in range(config.count):
        envs.reset(env, seed=env)
    return envs


def play(envs, *actions):
    return [envs.step(np.atleast_1d(action)) for action in actions][-1]


@pytest.mark.parametrize(
    ("ending", "discount"), [({"max_steps": 3}, 1), ({"length": 3}, 0), ({"length": 3, "max_steps": 3}, 0)]
)
def test_the_last_step_shows_the_final_observation_and_bootstraps_if_truncated(counters, ending, discount):
    step, episodes = play(counters(**ending), 1, 2, 2)
    assert (step.observations[0, 0], step.rewards[0], step.discounts[0], step.ends[0]) == (
        3,
        2,
        discount,
        True,
    )
    assert episodes == [Episode(0, 5.0, 3)]


def test_an_idle_environment_stands_still_and_earns_nothing(counters):
    step, episodes = play(counters(count=2, length=2), [1, 1], [1, -1], [-1, 2])
    assert step.observations.tolist() == [[2], [2]]
    assert (step.rewards.tolist(), step.ends.tolist()) == ([0, 2], [False, True])
    assert episodes == [Episode(1, 3.0, 2)]


def test_actions_are_counted_from_the_start_of_their_space(counters):
    assert play(counters(start=-5), 2)[0].rewards[0] == -3


def test_an_array_that_the_environment_reuses_is_copied(counters):
    task = Counter()
    step, _ = play(counters(lambda: task), 0)
    task.array[:] = 50
    assert step.observations[0, 0] == 1


@pytest.mark.parametrize("source", ["observation", "method", "info", "plural info"])
def test_masks_from_each_source(counters, source):
    envs = counters(masks=source, max_steps=9)
    assert envs.spaces.shape == (1,)
    assert envs.masks.tolist() == [[False, True, True]]
    assert play(envs, 1)[0].masks.tolist() == [[True, False, True]]
    assert counters(masks=source, use_masks=False).masks is None


def test_taxi_has_masks_and_cartpole_none():
    envs = build("Taxi-v4")
    observation, info = gym.make("Taxi-v4").reset(seed=0)
    assert envs.masks[0].tolist() == info["action_mask"].tolist()
    assert np.flatnonzero(envs.observations[0]).tolist() == [observation]
    assert build("CartPole-v1").masks is None


def test_only_a_final_state_may_have_no_legal_action(counters):
    assert not play(counters(masks="info", length=3, third={"mask": [0, 0, 0]}), 1, 0, 0)[0].masks.any()
    with pytest.raises(RunError, match="no legal action"):
        play(counters(masks="info", third={"mask": [0, 0, 0]}), 1, 0, 0)


@pytest.mark.parametrize("size", [2, 100])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_a_non_finite_observation_stops_the_run(counters, size, value):
    envs = counters(size=size, third={"observation": [0.0] * (size - 1) + [value]})
    with pytest.raises(RunError, match="non-finite observation"):
        play(envs, 0, 0, 0)


def test_the_largest_finite_observations_pass(counters):
    assert play(counters(size=2, third={"observation": [3e38, 3e38]}), 0, 0, 0)[0].observations.min() > 1e38


@pytest.mark.parametrize("reward", [np.nan, -np.inf, np.float32("inf"), 1e300, 10**400, None], ids=range(6))
def test_a_non_finite_reward_stops_the_run(counters, reward):
    with pytest.raises(RunError, match=r"reward .* non-finite"):
        play(counters(third={"reward": reward}), 0, 0, 0)


def test_several_rewards_point_to_teams(counters):
    with pytest.raises(RunError, match=r"set env\.kind: team"):
        play(counters(third={"reward": [1, 2]}), 0, 0, 0)


@pytest.mark.parametrize("reward", [1, True, np.float32(1), np.array([1.0])])
def test_a_reward_may_be_any_single_number(counters, reward):
    assert play(counters(third={"reward": reward}), 0, 0, 0)[0].rewards[0] == 1


@pytest.mark.parametrize(
    ("third", "message"),
    [({"observation": [1, 2]}, "observation_space"), ({"mask": [1]}, "env.masks: false")],
)
def test_a_wrong_shape_stops_the_run(counters, third, message):
    with pytest.raises(RunError, match=message):
        play(counters(masks="info", third=third), 1, 0, 0)


@pytest.mark.parametrize(
    ("third", "message"),
    [
        ({"info": None}, r"its info was None. Return a dict, such as \{\}"),
        ({"all": None}, "must return .* it returned None"),
        ({"all": ([0], 0, False, {})}, "must return .* it returned"),
        ({"terminated": np.nan}, "nan as terminated"),
        ({"terminated": "False"}, "'False' as terminated"),
        ({"truncated": [False, False]}, "as truncated"),
        ({"truncated": {}}, "as truncated"),
        ({"mask": [1, np.nan, 1]}, "mask holds nan"),
        ({"mask": [0, -np.inf, 0]}, "mask holds -inf"),
        ({"mask": [0, 1, 2]}, "mask holds 2"),
        ({"mask": ["0", "1", "1"]}, "mask holds '0'"),
        ({"mask": [1, None, 1]}, "mask holds None"),
    ],
)
def test_a_later_step_that_breaks_the_interface_stops_the_run(counters, third, message):
    with pytest.raises(RunError, match=message):
        play(counters(masks="info", third=third), 1, 0, 0)


@pytest.mark.parametrize(
    ("flag", "ends"), [(1, True), (np.array([True]), True), (0.0, False), (None, False), ([False], False)]
)
def test_a_flag_may_be_any_single_truth_value(counters, flag, ends):
    assert play(counters(third={"terminated": flag}), 0, 0, 0)[0].ends[0] == ends


@pytest.mark.parametrize("size", [2, 100])
def test_a_float64_observation_must_fit_float32(counters, size):
    task = Counter(size=size, third={"observation": np.full(size, 1e300)})
    task.observation_space = Box(0, np.inf, (size,), np.float64)
    with pytest.raises(RunError, match="beyond float32"):
        play(counters(lambda: task), 0, 0, 0)


def test_a_mask_that_comes_late_stops_the_run_unless_masks_are_off(counters):
    third = {"info": {"action_mask": [1, 0, 0]}}
    with pytest.raises(RunError, match="had none at its first reset"):
        play(counters(third=third), 0, 0, 0)
    assert play(counters(third=third, use_masks=False), 0, 0, 0)[0].masks is None


def test_an_action_space_that_changes_stops_the_run(counters):
    task = Counter()
    envs, task.action_space = counters(lambda: task), Discrete(5)
    with pytest.raises(RunError, match="changed its action_space"):
        envs.reset(0, 0)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"reset": lambda self: None}, r"reset\(seed=None"),
        ({"reset": lambda self, seed, options: [0]}, r"must return \(observation, info\)"),
        ({"step": lambda self, action: ([0], 0, False, {})}, "terminated, truncated"),
        ({"view": lambda self: ([0], None)}, "its info was None"),
        ({"view": lambda self: ([0, 0], {})}, "observation_space"),
        ({"mask": lambda self: [0, 0, 0, 1]}, "env.masks: false"),
    ],
)
def test_a_task_that_breaks_the_interface_is_refused_before_training(counters, methods, message):
    with pytest.raises(ConfigError, match=f"^env.id: .*{message}"):
        counters(type("Broken", (Counter,), methods), masks="info")


def test_turning_masks_off_gets_past_a_mask_of_the_wrong_size(counters):
    broken = type("Broken", (Counter,), {"mask": lambda self: [0, 0, 0, 1]})
    assert play(counters(broken, masks="info", use_masks=False), 2)[0].rewards[0] == 2


def test_cartpole_is_restored_exactly():
    envs, fresh = build("CartPole-v1", count=3, max_steps=6), build("CartPole-v1", count=3, max_steps=6)
    play(envs, [0, 1, 1], [1, 1, 0], [0, 0, 1])
    envs.reset(1, seed=77)
    assert fresh.restore(envs.state()) == []
    (step, episodes), (again, same) = (play(both, [1, 0, 0], [0, 1, 1], [1, 1, 0]) for both in (envs, fresh))
    assert np.array_equal(step.observations, again.observations)
    assert episodes == same == [Episode(0, 6.0, 6), Episode(2, 6.0, 6)]


@pytest.mark.parametrize("change", [{"observation": [9]}, {"reward": 9}, {"mask": [1, 1, 1]}])
def test_an_environment_that_does_not_replay_is_reported(counters, change):
    third = {"reward": 0}
    envs = counters(count=2, masks="info", third=third)
    play(envs, [1, 1], [0, 0], [-1, 0])
    state = envs.state()
    third |= change
    assert envs.restore(state) == [1]


def test_a_replay_that_ends_early_is_reported(counters):
    envs = counters()
    play(envs, 0, 0, 0)
    assert counters(length=2).restore(envs.state()) == [0]
