"""Planning a run: its config is checked against its environment and the machine, and nothing is written."""

import logging
from os.path import isfile, relpath
from pathlib import Path

from ..core.config.buffer import RolloutBuffer
from ..core.config.loader import (
    Sources,
    code_references,
    map_code,
)
from ..core.config.schedule import peak, zero_from
from ..core.config.schema import Config
from ..core.errors import ConfigError
from ..core.user_code import UserCode
from ..core.wording import clipped
from ..envs.probe import probe_env
from .factory.callbacks import rehearse_callbacks
from .kinds.base import Plan
from .kinds.table import kind_class, kind_of
from .run_dir.folder import RECORD, RunFolder
from .run_dir.init_from import with_inherited_defaults
from .run_dir.spec import RunSpec, packages_of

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
