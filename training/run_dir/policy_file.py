"""Writing and reading a policy file."""

from os.path import isdir, isfile
from pathlib import Path
from typing import NamedTuple

from ...core.errors import DamagedFileError, InputError
from ...core.types import State, Weights
from ..files import storage
from .folder import RunFolder
from .spec import RunSpec

CHECKPOINTS = ("best", "last")
MAX_EPISODES = 1_000_000


class StoredPolicy(NamedTuple):
    setup: RunSpec
    weights: Weights
    step: int
    path: Path
    findings: State | None = None
    """What the kind of environment adds, such as a search's best trial."""


def policy_path(run: Path, checkpoint: str) -> Path:
    return run / "checkpoints" / f"{checkpoint}.safetensors"


def write_policy(
    path: Path, setup: RunSpec, weights: Weights, step: int, findings: State | None = None
) -> None:
    content = {"setup": setup.describe(), "step": step, "weights": weights}
    storage.write_tensors(path, "policy", content | ({"findings": findings} if findings else {}))


def read_policy(source: str | Path, checkpoint: str) -> StoredPolicy:
    """Read a policy file, or the `checkpoint` of a run folder."""
    check_checkpoint(checkpoint)
    is_run = isdir(source)  # noqa: PTH112 (never raises)
    path = policy_path(Path(source), checkpoint) if is_run else Path(source)
    if not isfile(path) and not (is_run and path.parent.is_dir()):  # noqa: PTH113
        if is_run and RunFolder(Path(source)).is_run():
            raise InputError(
                f"{source} has no checkpoint yet. Let it train, or continue it with `rl resume`."
            )
        found = "holds no checkpoints" if is_run else "does not exist"
        remedy = (
            "Give a run folder that `rl train` made, one of a sweep's `seed=N` folders, or a policy file."
        )
        raise InputError(f"{source} {found}. {remedy}")
    try:
        stored = storage.read_tensors(path, "policy")
    except DamagedFileError as error:
        if not is_run:
            raise
        other = CHECKPOINTS[checkpoint == "best"]
        hint = " A run has none before its first evaluation." if other == "last" and not path.exists() else ""
        raise DamagedFileError(
            f"{error}{hint} Use the {other} checkpoint, or let `rl resume` write it."
        ) from error
    setup = RunSpec.from_description(stored["setup"], str(path))
    return StoredPolicy(setup, stored["weights"], stored["step"], path, stored.get("findings"))


def check_checkpoint(checkpoint: str) -> None:
    if checkpoint not in CHECKPOINTS:
        raise InputError(f"the checkpoint must be best or last, not {checkpoint!r}.")


def check_episodes(episodes: int) -> None:
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes must be between 1 and {MAX_EPISODES:,}, not {episodes}.")
