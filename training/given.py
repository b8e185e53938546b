"""`env=`, with which a caller hands over an environment, its class or a function in place of `env.id`."""

from dataclasses import replace
from typing import Any

from ..core.config.env import EnvSection
from ..core.config.evaluation import evaluated
from ..core.config.fields import Section, Tree, kind_name, section_for, shown
from ..core.config.loader import ConfigLayer, GivenConfig, Overrides, Sources, given_values, load_sources
from ..core.config.schema import ENV_SECTIONS
from ..core.errors import ConfigError, InputError
from ..core.usercode.given import GivenEnv, is_given_id
from ..engine.control import ControlKind
from ..engine.kind import kind_of
from ..engine.storage.spec import RunSpec

SOURCE = "env="


def sources_with(config: GivenConfig, overrides: Overrides, env: Any) -> Sources:
    """Load a config whose `env.id` stands for `env`, unless that is None. With `env`, it may be empty."""
    if env is None:
        return load_sources(config, overrides)
    sources, given = load_sources({"env": {}} if config == {} else config, overrides), GivenEnv(env)
    if isinstance(keys := sources.given().get("env"), dict):
        _require_offer(section_for([*ENV_SECTIONS], keys))
    layer = ConfigLayer(SOURCE, {"env": {"id": given.id}})
    return replace(sources, layers=[*sources.layers, layer], given_env=given)


def _require_offer(section: type[Section] | None) -> None:
    """Refuse a kind of environment that takes no `env=`. An unknown one has an error of its own."""
    if section and issubclass(section, EnvSection) and SOURCE not in section.OFFERS:
        kind = kind_name(section)
        remedy = "Leave it out, and name your code in the config as file.py:Name."
        raise InputError(f"env= takes the place of a Gymnasium task, and env.kind is {kind}. {remedy}")


def evaluation_layer(spec: RunSpec, env: Any) -> ConfigLayer:
    """Hand `env` to a stored run for an evaluation, and return the layer of config that names it."""
    _require_offer(type(spec.config.env))
    spec.code.given = given = GivenEnv(env)
    keys: Tree = {} if given.takes_keywords else {"kwargs": None}
    return ConfigLayer(SOURCE, {"env": keys | {"id": given.id, "workers": 0}})


def refuse_replaced_keywords(spec: RunSpec, overrides: Overrides) -> None:
    """Refuse to evaluate with a stored keyword in place of one that `env` binds, such as a test period."""
    asked = {key.partition("kwargs.")[2].partition(".")[0] for key in given_values(overrides)}
    stored = evaluated(spec.config).env.model_dump()["kwargs"]
    for name, value in spec.code.given.bound_keywords.items() if spec.code.given else ():
        is_same = isinstance(value, type(stored.get(name))) and value == stored.get(name)
        if name in stored and name not in asked and not is_same:
            raise InputError(
                f"env= binds {name}, and the run's own {name}={shown(stored[name])} would replace that. Give "
                f"the object that it makes, or choose with the override env.kwargs.{name}=VALUE."
            )


def hand_back(spec: RunSpec, env: Any) -> None:
    """Hand `env` to a run that resumes, which must have begun with one."""
    if env is not None:
        if not is_given_id(spec.config.env.id):
            raise InputError(f"the run makes its own environment, {spec.config.env.id}. Leave out env=.")
        spec.code.given = GivenEnv(env)


def identify(spec: RunSpec) -> dict[str, str]:
    """Note and return the checksums of a run's given environment, if it has one that can train."""
    if not (given := spec.code.given):
        return {}
    env, kind = spec.config.env, kind_of(spec)
    assert isinstance(kind, ControlKind)
    if given.is_object and env.count > 1:
        problem = f"is {env.count}, and env= is a single object. Give its class, or a function."
        raise ConfigError("env.count", problem)
    given.checksums = kind.given_checksums()
    if spec.config.eval.env and not given.is_object and is_given_id(kind.evaluated.env.id):
        validation = kind.evaluated.given_checksums()
        given.checksums |= {f"{name} in validation": value for name, value in validation.items()}
    return given.checksums
