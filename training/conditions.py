"""Evaluating a stored policy under other `env` and `eval` keys, or with edited code."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.config.fields import Mark, TrainingOnly
from ..core.config.keys import all_keys, marked_keys
from ..core.config.loader import (
    COMMAND_LINE,
    ConfigLayer,
    Overrides,
    Sources,
    flatten,
    given_values,
    override_layers,
    stored_sources,
)
from ..core.errors import ConfigError
from ..engine.kind import kind_of
from ..engine.storage.policy_file import StoredPolicy
from ..engine.storage.spec import RunSpec, adopted
from .given import evaluation_layer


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
    return stored._replace(spec=_overridden(spec, layers, overrides) if overrides or layers else spec)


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
    layers = [*layers, *override_layers(overrides)]
    if spec.config.eval.env:  # The run's validation task must not hide a test task that is given as `env`.
        on_top = [{"eval": {"env": each.tree["env"]}} for each in layers if "env" in each.tree]
        layers = [*(ConfigLayer(COMMAND_LINE, tree) for tree in on_top), *layers]
    stored = stored_sources(spec.config_text, COMMAND_LINE)
    config = Sources(stored.name, [*stored.layers, *layers]).validate()
    code = spec.code
    code.limits = [Path.cwd()]
    return replace(spec, config=adopted(config, code))
