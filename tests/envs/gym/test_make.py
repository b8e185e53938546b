import re
import sys

import gymnasium as gym
import pytest

from rlrun.core.config.loader import load_config, map_code
from rlrun.core.errors import ConfigError
from rlrun.core.usercode.code import UserCode
from rlrun.core.usercode.errors import ran_user_code
from rlrun.envs.gym.make import make_env
from rlrun.envs.gym.probe import probe
from rlrun.envs.gym.section import GymEnv

OWN = """
import gymnasium as gym

class Task(gym.Env):
    observation_space = gym.spaces.Discrete(2)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, pay=1.0):
        self.pay = pay + 0

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 1, self.pay, False, False, {}

class Times(gym.RewardWrapper):
    def __init__(self, env, factor=10):
        super().__init__(env)
        self.factor = factor

    def reward(self, reward):
        return reward * self.factor

class Bare(gym.Env):
    pass

class Unbounded(Task):
    action_space = gym.spaces.Box(-float("inf"), float("inf"))

def nothing(env=None):
    pass
"""


@pytest.fixture
def load(tmp_path):
    """An `env` section and its code, from a config beside `own.py`."""
    (tmp_path / "own.py").write_text(OWN)
    registered = set(gym.registry)

    def load_section(section):
        (tmp_path / "c.yaml").write_text(f"env: {{{section}}}")
        code = UserCode()
        tree = map_code(load_config(tmp_path / "c.yaml").model_dump(), code.adopt)
        return GymEnv.model_validate(tree["env"]), code

    yield load_section
    for env_id in set(gym.registry) - registered:
        del gym.registry[env_id]


def first_step(config, code, training=True):
    env = make_env(config, code, training)
    env.reset(seed=0)
    return env.step(0)


@pytest.mark.parametrize(
    ("section", "reward"),
    [
        ("id: CartPole-v1, kwargs: {sutton_barto_reward: true}", 0),
        ("id: gymnasium.envs:CartPole-v1", 1),
        ("id: own.py:Task, kwargs: {pay: 3}", 3),
        ("id: CartPole-v1, wrappers: [{name: ClipReward, kwargs: {max_reward: 0.5}}]", 0.5),
        ("id: CartPole-v1, wrappers: [{name: gymnasium.wrappers:ClipReward, kwargs: {max_reward: 0}}]", 0),
        ("id: CartPole-v1, wrappers: [own.py:Times, {name: ClipReward, kwargs: {max_reward: 4}}]", 4),
        ("id: CartPole-v1, wrappers: [{name: ClipReward, kwargs: {max_reward: 4}}, own.py:Times]", 10),
    ],
)
def test_tasks_and_wrappers_by_each_kind_of_name(load, section, reward):
    assert first_step(*load(section))[1] == reward


@pytest.mark.parametrize("task", ["CartPole-v1", "own.py:Task"])
def test_max_steps_truncates(load, task):
    assert first_step(*load(f"id: {task}, max_steps: 1"))[2:4] == (False, True)


def test_a_train_only_wrapper_is_left_off_in_evaluation(load):
    loaded = load("id: own.py:Task, wrappers: [{name: own.py:Times, kwargs: {factor: 7}, train_only: true}]")
    assert [first_step(*loaded, training)[1] for training in (True, False)] == [7, 1]


def test_a_list_serves_where_a_gymnasium_wrapper_wants_a_tuple(load):
    loaded = load(
        "id: CartPole-v1, wrappers: [{name: ReshapeObservation, kwargs: {shape: [1, 4]}}], history: 2"
    )
    assert probe(*loaded).spaces.stack == (2, 1, 4)


@pytest.mark.parametrize("entry_point", ["Task", "'own:Task'", "f'{__name__}:Task'"])
@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_a_file_that_registers_an_id_keeps_it_when_another_run_takes_the_id(load, tmp_path, entry_point):
    runs = []
    for pay in (2, 3):
        source = OWN.replace("pay=1.0", f"pay={pay}") + f"gym.register('Own-v0', entry_point={entry_point})"
        (tmp_path / "own.py").write_text(source)
        runs.append(load("id: own.py:Own-v0"))
        probe(*runs[-1])
    assert [first_step(*run)[1] for run in runs] == [2, 3]


@pytest.mark.parametrize(
    ("section", "key", "message"),
    [
        ("id: CartPol-v1", "env.id", "Did you mean CartPole-v1?"),
        ("id: cartpole-v1", "env.id", "Did you mean CartPole-v1?"),
        ("id: Cart Pole v1, kwargs: {a: 1}", "env.id", "Did you mean CartPole-v1?"),
        ("id: Nowhere/Zzz-v0", "env.id", "module:Id"),
        ("id: ''", "env.id", "unknown environment"),
        ('id: "a\\0:b"', "env.id", "not installed"),
        ("id: a:b:c", "env.id", "Check env.id"),
        ("id: Taxi-v3", "env.id", "Taxi-v4"),
        ("id: CartPole-v9", "env.id", "`v1`"),
        ("id: no_such_package:A-v0", "env.id", "not installed"),
        ("id: CartPole-v1, kwargs: {gravity: 1}", "env.kwargs", "'gravity'"),
        ("id: FrozenLake-v1, kwargs: {map_name: 5x5}", "env.kwargs", "5x5"),
        ("id: own.py:Task, kwargs: {pya: 1}", "env.kwargs", "It takes pay"),
        ("id: own.py:Tsak", "env.id", "Did you mean Task?"),
        ("id: own.py:Bare", "env.id", "no observation_space"),
        ("id: own.py:nothing", "env.id", "must give a gymnasium.Env"),
        ("id: own.py:Unbounded", "env.id", "finite low and high"),
        ("id: CartPole-v1, wrappers: [ClipRewad]", "env.wrappers.0", "Did you mean ClipReward?"),
        ("id: CartPole-v1, wrappers: [no_such_package:W]", "env.wrappers.0", "Install its package"),
        ("id: CartPole-v1, wrappers: [json:loads]", "env.wrappers.0", "not a wrapper"),
        ("id: CartPole-v1, wrappers: [ClipAction]", "env.wrappers.0", "cannot wrap"),
        (
            "id: CartPole-v1, wrappers: [own.py:Times, TimeLimit]",
            "env.wrappers.1.kwargs",
            "max_episode_steps",
        ),
        ("id: CartPole-v1, wrappers: [own.py:nothing, own.py:Times]", "env.wrappers.0", "must return"),
        (
            "id: CartPole-v1, wrappers: [{name: TimeAwareObservation, train_only: on}]",
            "env.wrappers",
            "space",
        ),
        (
            "id: Pendulum-v1, wrappers: [{name: DiscretizeAction, kwargs: {bins: 5}, train_only: true}]",
            "env.wrappers",
            "Remove train_only",
        ),
    ],
)
def test_a_bad_env_section_is_refused_with_its_key(load, section, key, message):
    with pytest.raises(ConfigError) as caught:
        probe(*load(section))
    assert caught.value.key == key
    assert message in caught.value.problem


@pytest.mark.parametrize(
    "section",
    [
        "id: own.py:Task, kwargs: {pay: text}",
        "id: own.py:Own-v0, kwargs: {pay: text}",
        "id: own.py:Task, wrappers: [{name: own.py:Times, kwargs: {factor: null}}]",
    ],
)
def test_an_error_in_a_users_file_keeps_its_traceback(load, tmp_path, section):
    (tmp_path / "own.py").write_text(OWN + "gym.register('Own-v0', entry_point=Task)")
    with pytest.raises(TypeError) as caught:
        probe(*load(section))
    assert ran_user_code(caught.value)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The package `my_tasks`, which Python itself finds."""
    (folder := tmp_path / "site").mkdir()
    extra = (
        "Taxi = Task\nmake = lambda: Task(5)\ngym.register('Times-v0', f'{__name__}:Task', kwargs={'pay': 8})"
    )
    (folder / "my_tasks.py").write_text(OWN + extra)
    monkeypatch.syspath_prepend(folder)
    yield
    sys.modules.pop("my_tasks", None)


@pytest.mark.parametrize(
    ("section", "reward"),
    [
        ("id: my_tasks:Task, kwargs: {pay: 3}", 3),
        ("id: my_tasks:make", 5),
        ("id: my_tasks:Taxi", 1),  # Gymnasium's Taxi would pay -1.
        ("id: my_tasks:Times-v0", 8),
        ("id: my_tasks:Times", 8),  # The id that the package registers, and not its class of that name.
    ],
)
@pytest.mark.filterwarnings("ignore:.*latest versioned")
def test_a_class_or_function_of_an_installed_package(load, installed, section, reward):
    assert first_step(*load(f"{section}, max_steps: 1"))[1:4] == (reward, False, True)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("id: my_tasks:Tsak", "Did you mean Task?"),
        ("id: my_tasks:nothing", "must give a gymnasium.Env"),
        ("id: my_tasks:Task, kwargs: {pya: 1}", "It takes pay"),
        ("id: no_such_package:Task", "not installed"),
    ],
)
def test_a_wrong_name_in_an_installed_package_is_refused(load, installed, section, message):
    with pytest.raises(ConfigError, match=message):
        probe(*load(section))


def test_a_late_draw_in_an_installed_package_is_foreseen(load, installed, tmp_path):
    with (tmp_path / "site" / "my_tasks.py").open("a") as file:
        file.write("\nfrom random import choice")
    assert probe(*load("id: my_tasks:Task")).global_generators == ("numpy.random", "random")


def test_the_time_limit_is_that_of_evaluation(load):
    wrapper = "{name: TimeLimit, kwargs: {max_episode_steps: 9}, train_only: %s}"
    configs = [load(f"id: CartPole-v1, wrappers: [{wrapper % only}]") for only in ("false", "true")]
    assert [probe(*each).time_limit for each in configs] == [9, 500]


@pytest.mark.parametrize("package", ["Box2D", "MuJoCo"])
def test_a_task_that_lacks_its_package_names_our_extra(monkeypatch, package):
    def without_it(*_, **__):
        raise gym.error.DependencyNotInstalled(f"{package} is not installed")

    monkeypatch.setattr(gym, "make", without_it)
    with pytest.raises(ConfigError, match=re.escape(f"rlrun[{package.lower()}]")):
        probe(GymEnv(id="LunarLander-v3"), UserCode())
