"""Planning a run: its config is checked against its environment and the machine, and nothing is written."""

import logging
from os.path import isfile, relpath
from pathlib import Path

from ..core.config.loader import (
    Sources,
    code_references,
    map_code,
)
from ..core.config.schema import Config
from ..core.errors import ConfigError
from ..core.user_code import UserCode
from ..core.wording import clipped
from ..envs.probe import probe_env
from .factory.callbacks import rehearse_callbacks
from .idle import check_learning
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
        check_learning(config)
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


warn_if_idle = check_learning
