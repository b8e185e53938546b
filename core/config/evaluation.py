"""The rules of `eval.env`, which is the task of evaluation, and of `eval.metric`, which chooses `best`."""

from collections.abc import Generator
from contextlib import contextmanager

from pydantic import ValidationError

from ..errors import ConfigError
from ..measures import measure_name
from .explain import explain
from .fields import Mark, TrainingOnly, lower, with_value
from .keys import keys_in
from .merge import merge
from .schema import Config
from .train import BUILT_IN_MEASURES


def evaluated(config: Config) -> Config:
    """Return the config as its evaluations see it, with `eval.env` laid over `env` and then emptied."""
    if not config.eval.env:
        return config
    section = type(config.env)
    own = config.env.model_dump()
    tree = merge(own, config.eval.env | {"kind": own["kind"]}, [section])
    with blaming_eval_env():
        try:
            env = section.model_validate(tree)
        except ValidationError as error:
            cause = explain(error)
            raise ConfigError(f"env.{cause.key}", cause.problem) from error
        config = with_value(with_value(config, "env", env), "eval.env", {})
        for key, value in env.implied(config, [f"env.{name}" for name in tree]).items():
            config = with_value(config, key, value) if key.startswith("env.") else config
        config.env.check(config)
    return _with_metric_read(config)


@contextmanager
def blaming_eval_env() -> Generator[None]:
    """Make the error of a key of `env` that of the same key of `eval.env`."""
    try:
        yield
    except ConfigError as error:
        if not error.key.startswith("env."):
            raise
        raise ConfigError(f"eval.{error.key}", error.problem, error.source) from error


def complete_evaluation(config: Config) -> Config:
    """Refuse an `eval.env` that no policy could play, and have the task report `eval.metric`."""
    layer, kind = config.eval.env, config.env.kind
    if lower(layer.get("kind", kind)) != kind:
        raise ConfigError("eval.env.kind", f"must be that of env, which is {kind}. Remove it.")
    other = evaluated(config).env.model_dump()
    changed = {f"env.{name}" for name, value in config.env.model_dump().items() if other[name] != value}
    for key in (key for key in keys_in(config.env, "env.") if key.dotted in changed):
        if key.has(Mark.INPUTS):
            problem = f"must equal {key.dotted}, because the policy's inputs depend on it. Remove it."
            raise ConfigError(f"eval.{key.dotted}", problem)
        for mark in key.marks(TrainingOnly):
            raise ConfigError(f"eval.{key.dotted}", f"does not change an evaluation. {mark.hint}")
    return _with_metric_read(config)


def _with_metric_read(config: Config) -> Config:
    """Add the key of `info` that `eval.metric` names to those that the environment reads."""
    name, keys = config.eval.measure, config.env.model_dump().get("info")
    if name in BUILT_IN_MEASURES:
        return config
    if keys is None:
        problem = f"env.kind: {config.env.kind} reports no {name}. Use return, discounted_return or length."
        raise ConfigError("eval.metric", problem)
    if name in map(measure_name, keys):
        return config
    return with_value(config, "env.info", [*keys, config.eval.metric.removeprefix("-")])
