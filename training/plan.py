"""Planning a run: its config is checked against its environment and the machine, and nothing is written."""

from dataclasses import replace
from os.path import isfile
from pathlib import Path

from ..core.config.loader import Sources
from ..core.config.schema import Config
from ..core.errors import ConfigError
from ..core.usercode import trust
from ..core.usercode.code import UserCode
from ..engine.control import ControlKind
from ..engine.factory.callbacks import rehearse_callbacks
from ..engine.factory.hardware import resolve
from ..engine.idle import check_learning
from ..engine.kind import Plan, kind_class, kind_of, programs_of
from ..engine.storage.init_from import with_inherited_defaults
from ..engine.storage.spec import RunSpec, adopted, packages_of
from .given import identify
from .stored_configs import with_stored_code


def make_plan(sources: Sources, may_idle: bool = False) -> Plan:
    """Plan a new run. Unless it `may_idle`, it must be long enough for its updates and its resets."""
    sources = with_inherited_defaults(sources)
    given = sources.validate()
    files = [Path(layer.source) for layer in sources.layers if isfile(layer.source)]  # noqa: PTH113 (never raises)
    code = sources.code or UserCode(limits=[Path.cwd(), *(file.parent.resolve() for file in files)])
    code.given = sources.given_env
    config = _with_adopted_code(given, sources, code)
    with sources.blame():
        spec = RunSpec(config, code, kind_class(config).probe(config.env, code), packages=packages_of(config))
        if defaults := kind_of(spec).task_defaults(given):
            given = replace(sources, task_defaults=defaults).validate()
            config = _with_adopted_code(given, sources, code)
        spec = replace(spec, config=config, packages=spec.packages | identify(spec))
        check_learning(config, may_idle)
        plan = _plan_of(spec, given)
        rehearse_callbacks(plan.spec.config, code, spec.interface.spaces)
    trust.remember(plan.spec.claims(programs_of(plan.spec.config)))
    return plan


def plan_part(sources: Sources) -> Plan:
    """Plan a run that is a part of another, such as a search's trial, whose score shows if it was idle."""
    return make_plan(sources, may_idle=True)


def _plan_of(spec: RunSpec, given: Config) -> Plan:
    """Fit a run to its task and then to this machine, and try its parts."""
    kind = kind_of(kind_of(spec).fit_to_task(given, plan_part))
    if isinstance(kind, ControlKind):
        kind = kind_of(kind.fit_evaluation(given, plan_part))
    opponent_files, memory, cost = kind.opponent_files(), kind.memory_needed(), kind.network_cost()
    resolved = resolve(kind.spec, cost)
    return kind_of(resolved).rehearse(Plan(resolved, memory, cost.parameters, None, opponent_files))


def _with_adopted_code(given: Config, sources: Sources, code: UserCode) -> Config:
    named = with_stored_code(given, sources.layers, code)
    if sources.code:  # A search's trial keeps no policy.
        named = named.model_copy(update={"files": []})
    with sources.blame():
        try:
            return adopted(named, code)
        except ImportError as error:
            if advice := given.env.advice_on_import(error):
                raise ConfigError("env.id", advice) from error
            raise
