"""From an `env` section to a wrapped Gymnasium environment, with errors that name the key."""

import importlib
import inspect
import sys
import warnings
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv, VectorWrapper

from ...core.config.fields import is_user_code, with_value
from ...core.errors import ConfigError, InputError, how_to_get
from ...core.usercode.code import UserCode
from ...core.usercode.errors import call_with_kwargs, ran_user_code
from ...core.usercode.given import GivenEnv, is_given_id
from ...core.wording import clipped, did_you_mean
from .borrowed import Borrowed
from .layers import package_of, wrappers_of
from .rewards import has_normalizer
from .section import OLD_GYM, GymEnv, Wrapper
from .suites import current_id, register_suite, with_independent_episodes
from .vector.one_copy import COPIES, OneCopy, adapted, vector_keywords

TRAIN_ONLY_RULE = "a train_only wrapper must not change the observation or action space. Remove train_only."
_CHECK_KEYS = "Check env.id and env.kwargs against its documentation."

_registered: WeakKeyDictionary[ModuleType, dict[str, EnvSpec]] = WeakKeyDictionary()
"""The ids that each user's file registered, kept because another run's file may take the same id."""


def make_env(config: GymEnv, code: UserCode, training: bool) -> gym.Env:
    return with_wrappers(make_base(config, code), config, code, training)


def with_wrappers(env: gym.Env, config: GymEnv, code: UserCode, training: bool) -> gym.Env:
    for index, wrapper in enumerate(config.wrappers):
        if training or not wrapper.train_only:
            env = _wrap(env, wrapper, code, f"env.wrappers.{index}")
    return env


def time_limit_of(env: gym.Env) -> int | None:
    limits = [each for each in wrappers_of(env) if isinstance(each, gym.wrappers.TimeLimit)]
    return min((int(each._max_episode_steps) for each in limits), default=None)


def make_base(config: GymEnv, code: UserCode) -> gym.Env:
    """Make the task itself, without the wrappers of `env.wrappers`."""
    try:
        if is_given_id(config.id):
            return _make_given(config, code.given)
        return _make_own(config, code) if is_user_code(config.id) else _make_installed(config)
    except ImportError as error:
        if advice := config.advice_on_import(error):
            raise ConfigError("env.id", advice) from error
        raise


def _make_installed(config: GymEnv) -> gym.Env:
    env_id, kwargs = current_id(config.id)
    register_suite(env_id)
    if make := _installed_maker(env_id):
        key = "env.kwargs" if config.kwargs else "env.id"
        with blaming(key, f"{clipped(env_id)} cannot be created", _CHECK_KEYS):
            return _call(make, env_id.partition(":")[2], config)
    env = _make_registered(env_id, with_value(config, "kwargs", kwargs | config.kwargs) if kwargs else config)
    return with_independent_episodes(env_id, env)


def _installed_maker(env_id: str) -> Callable[..., Any] | None:
    """Return the class or function that `module:Name` names, or None if the id is for `gymnasium.make`."""
    module_name, _, name = env_id.partition(":")
    if not name.isidentifier():
        return None
    try:
        module = importlib.import_module(module_name)
    except Exception:  # `gymnasium.make` meets the same error, which is explained there.
        return None
    # An id may leave out its version. Where a package registers its own class, that adds its time limit.
    specs = [spec for spec in gym.registry.values() if (spec.namespace, spec.name) == (None, name)]
    if package_of(module_name) in map(package_of, specs):
        return None
    if callable(make := getattr(module, name, None)):
        return make
    if not specs and not _old_gym_knows(name):
        known = [*(other for other, value in vars(module).items() if callable(value)), *gym.registry]
        problem = f"{module_name} defines no class or function {clipped(name)}, and registers no such id."
        raise ConfigError("env.id", problem + did_you_mean(name, known))
    return None


def _make_own(config: GymEnv, code: UserCode) -> gym.Env:
    module, name = code.module("env.id", config.id)
    if not hasattr(module, name) and name in gym.registry:  # The file registers it.
        spec = _registered.setdefault(module, {}).setdefault(name, gym.registry[name])
        with code.neighbours(Path(str(module.__file__)).parent):  # For an entry point given as text.
            return _make_registered(spec, config)
    if not hasattr(module, name) and _old_gym_knows(name):
        raise ConfigError("env.id", OLD_GYM)
    return _call(code.load("env.id", config.id), name, config)


def _make_given(config: GymEnv, given: GivenEnv | None) -> gym.Env:
    """Make a task from what a caller handed over in Python."""
    if given is None:
        raise ConfigError(
            "env.id",
            f"{clipped(config.id)} was handed over in Python, and no run holds a copy of it. Give it again, "
            "as env= to resume(), evaluate() or train(). The policy loads and exports without it.",
        )
    name = given.id.strip("<>")
    if given.is_object:
        _check_object(given.source, config)
        return _call(lambda: Borrowed(given), name, with_value(config, "kwargs", {}))
    env = _call(given.source, name, config)
    if id(env.unwrapped) in given.made:
        remedy = "Have it make a new one, or give the object itself as env=."
        raise ConfigError("env.id", f"{name} returns the same environment each time. {remedy}")
    given.made[id(env.unwrapped)] = env.unwrapped
    return env


def _check_object(env: Any, config: GymEnv) -> None:
    remedy = "Give env= a class, or a function that makes the environment."
    if isinstance(env, VectorEnv):
        problem = "a VectorEnv is never between episodes in all its copies, so evaluation needs another."
        raise ConfigError("env.id", f"{problem} {remedy} It is called with num_envs.")
    if unused := [
        key for key, value in config.kwargs.items() if (key, value) != ("render_mode", env.render_mode)
    ]:
        raise ConfigError("env.kwargs", f"an object that is already made takes no {unused[0]}. {remedy}")
    if has_normalizer(env):
        problem = "NormalizeReward must not adapt in evaluation, which needs a copy of its own."
        raise ConfigError("env.id", f"{problem} List it in env.wrappers. Or: {remedy}")


def _call(make: Callable[..., Any], name: str, config: GymEnv) -> gym.Env:
    """Make a task by calling its class or function."""
    kwargs = vector_keywords(make, config) | config.kwargs
    mode = None if takes_keyword(make, "render_mode") else kwargs.pop("render_mode", None)
    env = call_with_kwargs("env.kwargs", make, kwargs)
    if isinstance(env, VectorEnv):
        if mode and not env.render_mode:
            with suppress(AttributeError):  # Some take it only when they are made.
                env.unwrapped.render_mode = mode
        return adapted(env, name, config, kwargs)
    spaces = {space: getattr(env, space, None) for space in ("observation_space", "action_space")}
    if any(map(_is_of_old_gym, (env, *spaces.values()))):
        raise ConfigError("env.id", OLD_GYM)
    if not isinstance(env, gym.Env) and hasattr(env, "possible_agents"):
        remedy = "If they move at once, set env.kind: team. For two players who move in turn, set it to game."
        raise ConfigError("env.id", f"{name} gives a PettingZoo task, which has several agents. {remedy}")
    if not isinstance(env, gym.Env):
        problem = (
            f"{name} must give a gymnasium.Env, not a {type(env).__name__}. Subclass that, or VectorEnv."
        )
        raise ConfigError("env.id", problem)
    for key, space in spaces.items():
        if not isinstance(space, gym.Space):
            raise ConfigError("env.id", f"{name} has no {key}. In __init__, set one of gymnasium.spaces.")
    if mode:  # Many small tasks define `render` and take no `render_mode`.
        env.unwrapped.render_mode = mode
    return gym.wrappers.TimeLimit(env, config.max_steps) if config.max_steps else env


def takes_keyword(function: Callable[..., Any], keyword: str) -> bool:
    try:
        inspect.signature(function).bind_partial(**{keyword: None})
    except (TypeError, ValueError):
        return False
    return True


def _is_of_old_gym(value: Any) -> bool:
    packages = {base.__module__.partition(".")[0] for base in type(value).__mro__}
    return "gym" in packages and "gymnasium" not in packages


def _old_gym_knows(env_id: str) -> bool:
    """Whether an imported module has registered the id with OpenAI's gym."""
    registry = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
    return env_id in getattr(registry, "env_specs", registry)


def _make_registered(task: str | EnvSpec, config: GymEnv) -> gym.Env:
    name = clipped(task if isinstance(task, str) else task.id)
    options: dict[str, Any] = (
        {COPIES: 1} if config.vector else {"disable_env_checker": True}
    ) | config.kwargs
    if config.max_steps:
        options["max_episode_steps"] = config.max_steps
    key = "env.kwargs" if config.kwargs else "env.id"
    with blaming(key, f"{name} cannot be created", _CHECK_KEYS):
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                return (
                    _make_vector(task, name, config, options) if config.vector else gym.make(task, **options)
                )
        except (gym.error.DeprecatedEnv, gym.error.VersionNotFound) as error:
            raise ConfigError("env.id", str(error)) from error
        except (gym.error.DependencyNotInstalled, ImportError) as error:
            if advice := config.advice_on_import(error):
                raise ConfigError("env.id", advice) from error
            if ran_user_code(error):
                raise
            extra = next((each for each in ("box2d", "mujoco") if each in str(error).lower()), None)
            remedy = f"It comes with {how_to_get(extra)}" if extra else error
            raise ConfigError("env.id", f"{name} needs a package that is not installed. {remedy}") from error
        except gym.error.Error as error:
            if ran_user_code(error) or not isinstance(task, str) or task.rpartition(":")[2] in gym.registry:
                raise
            if _old_gym_knows(task.rpartition(":")[2]):
                raise ConfigError("env.id", OLD_GYM) from error
            hint = did_you_mean(name.rpartition(":")[2], gym.registry)
            remedy = (
                "For an Atari game set env.kind: atari, and for a PettingZoo task team or game. "
                "For a task from a package write module:Id or module:Class, and for your own file.py:Name."
            )
            if config.workers:
                remedy += " A worker does not know an id that your script registers."
            raise ConfigError("env.id", f"unknown environment {name}.{hint} {remedy}") from error


def _make_vector(task: str | EnvSpec, name: str, config: GymEnv, options: dict[str, Any]) -> gym.Env:
    try:
        env = gym.make_vec(task, vectorization_mode="vector_entry_point", **options)
    except gym.error.Error as error:
        if "vector entry point" not in str(error):
            raise
        problem = f"{name} has no vector implementation. Set it to false: env.count works without."
        raise ConfigError("env.vector", problem) from error
    return adapted(env, name, config, options)


def _wrap(env: gym.Env, wrapper: Wrapper, code: UserCode, key: str) -> gym.Env:
    name, kwargs = clipped(wrapper.name), wrapper.kwargs
    inner = env.task.env if isinstance(env, OneCopy) else env
    is_vector = inner is not env
    with blaming(key, f"{name} cannot wrap this environment", "Check its kwargs and its place in the list."):
        wrap = (
            code.load(key, wrapper.name)
            if is_user_code(wrapper.name)
            else _installed(wrapper.name, key, is_vector)
        )
        if getattr(wrap, "__module__", "").startswith("gymnasium."):
            # They insist on tuples for shapes, and YAML has only lists.
            kwargs = {word: tuple(item) if isinstance(item, list) else item for word, item in kwargs.items()}
        wrapped = call_with_kwargs(f"{key}.kwargs", wrap, kwargs, inner)
    if is_vector and isinstance(wrapped, VectorEnv):
        return OneCopy(wrapped)
    if is_vector or not isinstance(wrapped, gym.Env):
        wanted = "a VectorEnv" if is_vector else "an environment"
        raise ConfigError(key, f"{name} must return {wanted}, not {type(wrapped).__name__}.")
    return wrapped


def _installed(reference: str, key: str, is_vector: bool) -> Callable[..., Any]:
    base, home = (
        (VectorWrapper, "gymnasium.wrappers.vector") if is_vector else (gym.Wrapper, "gymnasium.wrappers")
    )
    module_name, _, name = reference.rpartition(":" if ":" in reference else ".")
    remedy = "Install its package, or write file.py:Name for a wrapper of your own."
    with blaming(key, f"{clipped(module_name)} cannot be imported", remedy):
        module = importlib.import_module(module_name or home)
    if not callable(getattr(module, name, None)):
        classes = [other for other, value in vars(module).items() if inspect.isclass(value)]
        hint = did_you_mean(name, classes) or " Write module:Class, or file.py:Name for one of your own."
        raise ConfigError(key, f"{module.__name__} has no wrapper {clipped(name)}.{hint}")
    wrapper = getattr(module, name)
    if not (inspect.isclass(wrapper) and issubclass(wrapper, base)):
        wanted = "gymnasium.vector.VectorWrapper" if is_vector else "gymnasium.Wrapper"
        raise ConfigError(key, f"{reference} is not a wrapper. Name a subclass of {wanted}.")
    return wrapper


@contextmanager
def blaming(key: str, failure: str, remedy: str) -> Generator[None]:
    """Turn whatever a library raises into an error of `key`. An error in a user's file passes through."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if ran_user_code(error):
            raise
        cause = str(error).partition(" was raised from the environment creator")[0].rstrip(".")
        raise ConfigError(key, f"{failure}: {type(error).__name__}: {cause[:400]}. {remedy}") from error
