"""Writing and reading a policy file."""

from os.path import isdir, isfile
from pathlib import Path
from typing import NamedTuple

from ...core.config import yaml_text
from ...core.config.loader import config_text, tree_text
from ...core.config.train import MAX_EPISODES
from ...core.errors import DamagedFileError, InputError
from ...core.types import State, Weights
from ...core.usercode.stored import portable
from . import files as storage
from .folder import RECORD, RunFolder
from .shared_config import shared_text, with_places
from .spec import RunSpec

CHECKPOINTS = ("best", "last")
_PORTABLE_SINCE = 4
"""The format since which a policy leaves paths and data to its run's record."""


class StoredPolicy(NamedTuple):
    spec: RunSpec
    weights: Weights
    step: int
    path: Path
    findings: State | None = None
    """What the kind of environment adds, such as a search's best trial."""


def policy_path(run: Path, checkpoint: str) -> Path:
    return run / "checkpoints" / f"{checkpoint}.safetensors"


def write_policy(
    path: Path, spec: RunSpec, weights: Weights, step: int, findings: State | None = None
) -> None:
    content = {"setup": _portable(spec), "step": step, "weights": weights, "findings": findings or None}
    storage.write_tensors(path, "policy", content, is_private=spec.code.holds_private_files)


def _portable(spec: RunSpec) -> State:
    """Describe a run for a file that people share: with no path of this machine, and no data but `files`."""
    stored = spec.describe() | {"files": {}, "changes": []}
    config = spec.config.without_trackers()
    return stored | {
        "config": shared_text(spec.config_text if config == spec.config else config_text(config)),
        "code": {label: portable(each) for label, each in stored["code"].items()},
    }


def _with_record(stored: State, run: Path) -> State:
    """Add to a policy's spec what only its run's record holds, if the policy lies in its run's folder."""
    if stored["format"] < _PORTABLE_SINCE or not isfile(run / RECORD):  # noqa: PTH113
        return stored
    record = RunFolder(run).read_record()
    if not record or record["format"] < _PORTABLE_SINCE:
        return stored
    own: State = record["setup"]
    is_its_code = own["code"].keys() == stored["code"].keys() and all(
        folder["files"].items() <= own["code"][label]["files"].items()
        for label, folder in stored["code"].items()
    )
    if not is_its_code:
        return stored
    shared, local = (yaml_text.parse(each["config"], str(run)) for each in (stored, own))
    return stored | {"config": tree_text(with_places(shared, local)), "code": own["code"]}


def read_policy(source: str | Path, checkpoint: str) -> StoredPolicy:
    """Read a policy file, or the `checkpoint` of a run folder, whose code the user must trust."""
    stored = read_weights(source, checkpoint)
    run = Path(source) if isdir(source) else stored.path.absolute().parent.parent  # noqa: PTH112
    stored.spec.require_trust(run if isdir(source) or RunFolder(run).is_run() else stored.path)  # noqa: PTH112
    return stored


def read_weights(source: str | Path, checkpoint: str) -> StoredPolicy:
    """Read a policy as `read_policy` does, for a caller that runs none of its code."""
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
    spec = RunSpec.from_description(_with_record(stored["setup"], path.absolute().parent.parent), str(path))
    return StoredPolicy(spec, stored["weights"], stored["step"], path, stored["findings"])


def check_checkpoint(checkpoint: str) -> None:
    if checkpoint not in CHECKPOINTS:
        raise InputError(f"the checkpoint must be best or last, not {checkpoint!r}.")


def check_episodes(episodes: int) -> None:
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes must be between 1 and {MAX_EPISODES:,}, not {episodes}.")
