"""Planning a run: its config is checked against its environment and the machine, and nothing is written."""

import logging
from dataclasses import dataclass
from os.path import isfile, relpath
from pathlib import Path
from typing import Any

from ..buffers.frames import assumes_compression
from ..core.config.buffer import RolloutBuffer
from ..core.config.loader import (
    GivenConfig,
    Overrides,
    Sources,
    code_references,
    config_text,
    load_sources,
    map_code,
)
from ..core.config.schedule import peak, zero_from
from ..core.config.schema import Config
from ..core.errors import ConfigError, clipped
from ..core.user_code import UserCode
from ..envs.probe import probe_env
from .factory.callbacks import rehearse_callbacks
from .kinds.base import Plan
from .kinds.table import kind_class, kind_of
from .run_dir.folder import RECORD, RunFolder
from .run_dir.init_from import with_inherited_defaults
from .run_dir.spec import RunSpec, packages_of
from .survey import Survey

log = logging.getLogger(__name__)


def make_plan(sources: Sources) -> Plan:
    sources = with_inherited_defaults(sources)
    given, files = sources.validate(), _config_files(sources)
    for run in (RunFolder(file.parent) for file in files if RunFolder(file.parent).is_run()):
        _warn_of_missing_data(run)
        references = [clipped(reference, 400) for reference in code_references(given.model_dump())]
        announce_stored([*dict.fromkeys(references + kind_class(given).programs(given))])
    code = sources.code or UserCode(limits=[Path.cwd(), *(file.parent.resolve() for file in files)])
    with sources.blame():
        config = _with_adopted_code(given, code)
        interface = probe_env(config.env, code)
        warn_if_idle(config)
        plan = kind_of(RunSpec(config, code, interface, packages=packages_of(config))).plan(given, make_plan)
        rehearse_callbacks(plan.setup.config, code, interface.spaces)
        return plan


def _with_adopted_code(given: Config, code: UserCode) -> Config:
    try:
        return Config.model_validate(map_code(given.model_dump(), code.adopt))
    except ImportError as error:
        if advice := given.env.advice_on_import(error):
            raise ConfigError("env.id", advice) from error
        raise


def _config_files(sources: Sources) -> list[Path]:
    return [Path(layer.source) for layer in sources.layers if isfile(layer.source)]  # noqa: PTH113 (never raises)


def _warn_of_missing_data(run: RunFolder) -> None:
    """Name the files that the code in a run's folder looks for beside itself, and that were not copied."""
    record = run.read_record() if (run.path / RECORD).is_file() else None
    for label, stored in record["setup"]["code"].items() if record else ():
        for path in map(Path, stored.get("checksums", {})):
            wanted = run.path / label / relpath(path, stored["origin"])
            if path.is_relative_to(stored["origin"]) and not wanted.exists():
                log.warning("The run holds no copy of %s. If its code needs one, put it at %s.", path, wanted)


def announce_stored(programs: list[str]) -> None:
    """Name, before they run, the programs that a stored run asks for. Somebody else may have made it."""
    if programs:
        log.warning("The stored config runs %s.", ", ".join(programs))


def warn_if_idle(config: Config) -> None:
    """Say so if the run will take steps that it cannot learn from, or spend too long on each."""
    if config.train.warmup >= config.train.steps and not config.buffer.dataset:
        log.warning("train.warmup is not below train.steps, so this run will make no update.")
    if (
        isinstance(config.buffer, RolloutBuffer)
        and config.buffer.length * config.env.count > config.train.steps
    ):
        log.warning("buffer.length times env.count exceeds train.steps, so this run will make no update.")
    if (resets := getattr(config.agent, "resets", None)) and 2 * resets.every > config.train.steps:
        log.warning("agent.resets.every is over half of train.steps, so this run will never reset.")
    train = config.train
    if getattr(config.agent, "memory", None) and not train.offline and train.batch_size > train.every:
        log.warning(
            "With agent.memory, train.batch_size counts whole sequences, so this run will be slow. "
            "Without a preset's values it takes train.batch_size=8 train.every=32."
        )
    frozen_at = zero_from(config.agent.lr)
    if frozen_at is not None and frozen_at < config.train.steps:
        rate = peak(config.agent.lr) / 10
        log.warning(
            "agent.lr is 0 from step %s, so the later steps change no weight. To go on learning, add %s.",
            f"{frozen_at:,}",
            f"agent.lr.steps={config.train.steps}, or a constant rate such as agent.lr={rate:g}",
        )


@dataclass(frozen=True)
class Check:
    config: dict[str, Any]
    """The config with every key, and with each `auto` resolved."""
    yaml: str
    backend: str
    backend_reason: str
    observation: str
    actions: int
    masked: bool
    parameters: int
    memory_bytes: int
    memory: dict[str, int]
    """The parts of `memory_bytes`."""
    survey: Survey | None = None
    """What a brief random play of the task found. A game or a search has none."""
    assumes_compression: bool = False
    """Whether the buffer's part of `memory` counts on pictures compressing to a tenth."""


def check(config: GivenConfig, overrides: Overrides = ()) -> Check:
    """Validate a config as `train` would, say what it resolves to, and play its task. Nothing is written."""
    plan = make_plan(sources := load_sources(config, overrides))
    setup, spaces = plan.setup, plan.setup.interface.spaces
    shown = kind_of(setup).shown_config(sources.validate())
    resolved = Config.model_validate(map_code(shown.model_dump(), setup.code.original))
    return Check(
        config=resolved.model_dump(),
        yaml=config_text(resolved),
        backend=resolved.agent.backend,
        backend_reason=plan.backend_reason,
        observation=f"{spaces.dtype}{list(spaces.stack)}",
        actions=spaces.actions,
        masked=spaces.masked,
        parameters=plan.parameters,
        memory_bytes=sum(plan.memory.values()),
        memory=plan.memory,
        survey=kind_of(setup).survey(),
        assumes_compression=not isinstance(resolved.buffer, RolloutBuffer)
        and assumes_compression(spaces, resolved.buffer.capacity or resolved.train.steps),
    )
