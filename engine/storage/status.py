"""Reading a run's record from outside: its config, and the status that its process really has."""

import platform
import re
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ...core.config.schema import Config
from ...core.types import State
from . import files as storage
from .folder import LOCK, RECORD
from .lock import may_be_locked
from .metrics import METRICS_FILE
from .spec import stored_config

DIED = "died"
"""The status of a run whose process ended without recording why, as after SIGKILL or a power cut."""
FAILURES = ("failed", DIED)
_SEED = re.compile(r"^seed: (\d+)$", re.MULTILINE)
_QUIET_SECONDS = 600
"""How long after its last write another machine's run counts as live. Its lock may not show here."""


def read_record(run: Path) -> State:
    """Read a run's record. Its status is `died` if it says `running` while no process holds the lock."""
    record = storage.read_json(run / RECORD, "run")
    if record["status"] != "running" or may_be_locked(run / LOCK):
        return record
    is_elsewhere = record["machine"]["host"] != platform.node()
    if is_elsewhere and time.time() - last_written(run) < _QUIET_SECONDS:
        return record
    record = storage.read_json(run / RECORD, "run")  # The run may have ended well since the first reading.
    return record | {"status": DIED} if record["status"] == "running" else record


def score_of(record: State) -> float | None:
    """Return a run's latest score: that of new episodes, if its last evaluation is what stopped it."""
    return record["eval_return"] if record["final_return"] is None else record["final_return"]


def config_and_seed(spec: State) -> tuple[Config, int]:
    """Return a stored config with a seed of 0, and its real seed. The seeds of a sweep share one parse."""
    seeds = _SEED.findall(spec["config"])
    return _parsed(_SEED.sub("seed: 0", spec["config"], 1)), int(seeds[0]) if seeds else 0


@lru_cache(1024)
def _parsed(text: str) -> Config:
    return stored_config({"config": text}, RECORD)


def last_written(run: Path) -> float:
    """Return the time at which a run last wrote its record or its log."""
    times = [0.0]
    for name in (RECORD, METRICS_FILE):
        with suppress(OSError):
            times.append((run / name).stat().st_mtime)
    return max(times)
