"""An rlrun config as a search's objective: checking it against the space, and training one trial of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import numpy as np

from ....core.config.explain import keys_of
from ....core.config.fields import Tree, names_code, shown
from ....core.config.loader import ConfigLayer, Sources, code_references, map_code, nest
from ....core.config.migrations import EDITION, first_defaults
from ....core.config.schema import Config
from ....core.config.train import Eval
from ....core.errors import ConfigError, CutOff, InputError, Interrupted, RunError
from ....core.seeds import generator
from ....core.types import Metrics
from ....core.usercode.code import UserCode
from ....engine.kind import Host, Planner, host
from ..section.env import SearchEnv
from ..section.space import Parameter
from ..space import Params, Space
from ..trials.outcomes import Objective, Report
from .build import build_objective

_PROBES = 30
_REPORTS = 10


def tuned_sources(config: SearchEnv, params: Params, code: UserCode | None = None) -> Sources:
    """Return the objective's config, with a trial's parameters as its overrides. `code` is the search's."""
    layers = [ConfigLayer("a trial", nest(key.split("."), value)) for key, value in params.items()]
    base = dict(config.objective.config or {})
    layers.insert(0, ConfigLayer("the objective", base))
    if base.pop(EDITION, None) == 1:  # A search that an early release stored.
        layers.append(ConfigLayer("the objective", first_defaults(Sources("", layers).given())))
    return Sources("trial", layers, code if code and code.stored else None)


def _validated(sources: Sources) -> Config:
    if isinstance((config := sources.validate()).env, SearchEnv):
        raise InputError("it is itself a search, which has no return to evaluate.")
    if config.env.IS_OFFLINE:
        raise InputError("trials on one table would use up the episodes that it holds out. Use `rl sweep`.")
    return config


def best_config(config: SearchEnv, params: Params, code: UserCode) -> Tree:
    """Return the objective's config with some parameters, and a seed that no trial used.

    On the trials' seed, training would only repeat the luck that made those parameters win.
    """
    tree = map_code(tuned_sources(config, params).given(), code.original)
    first = tuned_sources(config, {}).given().get("seed", 0)
    return tree | {"seed": int(generator(0, f"after {first}").integers(10**8, 10**9))}


def with_implied_conditions(config: SearchEnv) -> dict[str, Parameter]:
    """Return the space, in which a key that only some of the tuned kinds have exists only with those."""
    space = dict(config.space)
    for other, chooser in config.space.items():
        choices = chooser.choices or []
        if not (other.endswith(".kind") or any(isinstance(choice, dict) for choice in choices)):
            continue
        offered = [
            set(keys_of(Config, tuned_sources(config, {other: each}).with_defaults())) for each in choices
        ]
        for name, parameter in space.items():
            having = [choice for choice, keys in zip(choices, offered, strict=True) if _is_among(name, keys)]
            if 0 < len(having) < len(choices) and name != other:
                space[name] = parameter.model_copy(update={"when": {other: having} | (parameter.when or {})})
    return space


def _is_among(name: str, keys: set[str]) -> bool:
    section, has_kwargs, _ = name.partition(".kwargs.")
    return (f"{section}.kwargs" if has_kwargs else name) in keys


def check_tuned(config: SearchEnv, code: UserCode, planner: Planner) -> None:
    """Refuse a config that cannot train at any of some random points of the space.

    A config that is invalid only at some points is accepted, and those trials fail.
    """
    space, errors = Space(config.space), []
    probes = [space.decode(point) for point in _probes(space).tolist()]
    for params in probes:
        sources = tuned_sources(config, params, code)
        try:
            _check_direction(config, _validated(sources).eval)
            planner(sources)
        except InputError as error:
            errors.append(error)
        else:
            _check_choices(config, [params, *probes])
            return _check_code(config, code, planner)
    if isinstance(first := errors[0], ConfigError) and first.source == "a trial":
        raise ConfigError("env.space", f"{first.key}: {first.problem}")
    raise ConfigError("env.objective.config", str(first).removeprefix("the objective: "))


def _check_direction(config: SearchEnv, section: Eval) -> None:
    if section.sign < 0 and config.sign < 0:
        problem = f"a trial's score is {section.metric}, with its minus, so the lowest would be the worst."
        raise ConfigError("eval.metric", f"{problem} Remove the search's env.direction.")


def _check_choices(config: SearchEnv, probes: list[Params]) -> None:
    """Refuse a choice that is invalid whatever the other parameters are, such as a misspelt one."""

    def problem(params: Params, name: str) -> str | None:
        try:
            tuned_sources(config, params).validate()
        except ConfigError as error:
            return error.problem if error.key == name else None
        return None

    for name, parameter in config.space.items():
        having = [params for params in probes if name in params]
        for choice in (parameter.choices or ()) if having else ():
            if all(problem(params | {name: choice}, name) for params in having):
                raise ConfigError("env.space", f"{name}: {problem(having[0] | {name: choice}, name)}")


def _check_code(config: SearchEnv, code: UserCode, planner: Planner) -> None:
    """Refuse a choice whose code fits none of some trials. They would fail, and another choice would win."""

    def problem(params: Params) -> InputError | None:
        try:
            planner(tuned_sources(config, params, code))
        except InputError as error:
            return error
        return None

    space = Space(config.space)
    for column, (name, parameter) in enumerate(config.space.items()):
        for choice in parameter.choices or ():
            if not code_references(nest(name.split("."), choice), names_code):
                continue
            points = _probes(space)
            points[:, column] = space.axes[name].encode(choice)[0]
            trials = [params for params in map(space.decode, points.tolist()) if name in params]
            if trials and all(map(problem, trials)):
                cause = str(problem(trials[0])).removeprefix("a trial: ")
                raise ConfigError(f"env.space.{name}", f"the choice {shown(choice)} cannot train. {cause}")


def _probes(space: Space) -> np.ndarray:
    return generator(0, "probes").random((_PROBES, len(space)))


def objective_of(
    config: SearchEnv,
    code: UserCode,
    stop: Event,
    host: Host,
    seed: int | None = None,
    threads: int | None = None,
) -> Objective:
    """Return a search's objective, of whichever sort. The last three arguments matter only to a config."""
    train = None if config.objective.config is None else _TunedConfig(config, code, host, stop, seed, threads)
    return build_objective(config, code, stop, train)


@dataclass(frozen=True)
class _TunedConfig:
    """Trains a trial, and scores its last policy by `eval.metric`. All trials get the same seeds."""

    config: SearchEnv
    code: UserCode
    host: Host
    stop: Event
    seed: int | None
    """Replaces the config's own seed."""
    threads: int | None
    """The most threads that a trial may take."""

    def __call__(self, params: Params, report: Report) -> float:
        sources, scores = tuned_sources(self.config, params, self.code), []
        given = _validated(sources)
        changes: Tree = {"train": {"checkpoint_every": None}}
        if given.train.stop_at is None and not given.train.own_callbacks:  # Else evaluations can end the run.
            changes["eval"] = {
                "every": math.ceil(given.train.steps / _REPORTS) if self.config.prune else None
            }
        if self.threads and given.train.threads == "auto":
            wanted = int(self.host.plan(sources).spec.config.train.threads)
            changes["train"]["threads"] = min(wanted, self.threads)
        reporter = _Reporter(given.eval, lambda latest: report(fmean([*scores, latest])))
        for offset in range(self.config.objective.seeds):
            changes["seed"] = (given.seed if self.seed is None else self.seed) + offset
            scores.append(
                self._train(
                    replace(sources, layers=[*sources.layers, ConfigLayer("a trial", changes)]), reporter
                )
            )
        return fmean(scores)

    def _train(self, sources: Sources, reporter: "_Reporter") -> float:
        with TemporaryDirectory(prefix="rlrun-trial-") as folder:
            try:
                return reporter.score(self.host.train(sources, folder, self.stop, reporter).retests["last"])
            except Interrupted:
                raise CutOff from None
            except RunError as error:  # Its other lines point into the folder.
                raise RunError(str(error).splitlines()[0]) from error


@dataclass(frozen=True)
class _Reporter:
    """A callback that reports each evaluation's score."""

    section: Eval
    report: Callable[[float], None]

    def on_evaluation(self, run: object, metrics: Metrics) -> None:
        self.report(self.score(metrics))

    def score(self, metrics: Metrics) -> float:
        """Return an evaluation's `eval.metric`, with its sign, so that higher is better."""
        if self.section.tag not in metrics:
            raise RunError(f"an episode of its evaluation did not report {self.section.measure}.")
        return self.section.sign * metrics[self.section.tag]


def hosted_objective(*arguments: Any, **keywords: Any) -> Objective:
    """Build a search's objective outside its run: in a trial's own process, or for `rl eval`."""
    return objective_of(*arguments, host=host(), **keywords)
