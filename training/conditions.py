"""Evaluating a stored policy under other `env` and `eval` keys, or with edited code."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.config.evaluation import evaluated
from ..core.config.fields import Mark, TrainingOnly, with_value
from ..core.config.keys import all_keys, marked_keys
from ..core.config.loader import (
    COMMAND_LINE,
    ConfigLayer,
    Overrides,
    config_text,
    flatten,
    given_values,
    override_layers,
    stored_sources,
)
from ..core.config.schema import Config
from ..core.errors import ConfigError
from ..engine.kind import kind_of
from ..engine.storage.policy_file import StoredPolicy
from ..engine.storage.spec import RunSpec, adopted
from .given import evaluation_layer, refuse_replaced_keywords


def under_conditions(
    stored: StoredPolicy, overrides: Overrides, use_edits: bool, env: Any = None
) -> StoredPolicy:
    """Return the policy with the overrides, any edits and any `env` applied. Its file is left as it is."""
    spec = stored.spec
    if use_edits:
        spec = spec.with_edits()
        if spec.code is not stored.spec.code:
            kind_of(spec).check_weights(stored.weights)
    spec.require_same_packages()
    layers = [] if env is None else [evaluation_layer(spec, env)]
    spec = _overridden(spec, layers, overrides) if overrides or layers else spec
    if layers:
        refuse_replaced_keywords(spec, overrides)
    return stored._replace(spec=spec)


def _overridden(spec: RunSpec, layers: list[ConfigLayer], overrides: Overrides) -> RunSpec:
    given, old = given_values(overrides), flatten(spec.config.model_dump())
    hints = {key.dotted: mark.hint for key in all_keys() for mark in key.marks(TrainingOnly)}
    for key, value in given.items():
        if key in old and old[key] == value:
            continue
        if key == "seed":
            raise ConfigError(key, "is the seed of training. Choose the episodes with --seed.", COMMAND_LINE)
        if key.partition(".")[0] not in ("env", "eval"):
            problem = "cannot change in an evaluation. Only the keys of env and eval can."
            raise ConfigError(key, problem, COMMAND_LINE)
        if key == "eval.metric":
            problem = "chose the best policy, and does not change an evaluation. env.info adds a measure."
            raise ConfigError(key, problem, COMMAND_LINE)
        if key in hints:
            raise ConfigError(key, f"does not change an evaluation. {hints[key]}", COMMAND_LINE)
        if ".".join(key.split(".")[:2]) in ("env.kind", *marked_keys(Mark.INPUTS)):
            raise ConfigError(key, "cannot change, because the policy's inputs depend on it.", COMMAND_LINE)
    config = _with_task_on_top(spec.config, [*layers, *override_layers(overrides)])
    code = spec.code
    code.limits = [Path.cwd()]
    return replace(spec, config=adopted(config, code))


def _with_task_on_top(config: Config, layers: list[ConfigLayer]) -> Config:
    """Lay overrides over a config, so that its task of validation does not hide a test task under `env`."""
    if not (config.eval.env and any("env" in layer.tree for layer in layers)):
        return _laid_over(config, layers)
    of_eval = [layer._replace(tree={"eval": layer.tree.get("eval")}) for layer in layers]
    validation = _laid_over(config, of_eval)
    test = evaluated(_laid_over(evaluated(validation), layers))
    # The keys that validation names stay in `eval.env`, so that a report shows what has become of them.
    return with_value(test, "eval.env", test.env.model_dump(include=set(validation.eval.env)))


def _laid_over(config: Config, layers: list[ConfigLayer]) -> Config:
    stored = stored_sources(config_text(config), COMMAND_LINE)
    return replace(stored, layers=[*stored.layers, *layers]).validate()
