"""The results that `rl eval --save` keeps in a run's folder, each under a name."""

import hashlib
import json
import re
from dataclasses import dataclass, fields
from os.path import isfile
from pathlib import Path

from ...core.errors import DamagedFileError, InputError
from ...core.types import Metrics, State
from ...core.usercode.stored import holds_private_files
from ...core.wording import clipped
from ...engine.storage import files as storage
from ...engine.storage.policy_file import policy_path

_FOLDER = "scores"


@dataclass(frozen=True)
class SavedScore:
    metrics: Metrics
    """The measures under their tags, such as `eval/return`."""
    returns: list[float]
    checkpoint: str
    step: int
    policy: str
    """The `policy_checksum` of the policy that was scored."""
    episodes: int
    seed: int
    depth: int
    nodes: int
    """The plies or the positions that a Connect Four player searched."""
    overrides: list[str]
    arguments: list[str]
    """The overrides and flags with which `rl eval` makes this score."""
    setup: State
    """The run's spec as it was scored, with the overrides, any opponent and any edits."""
    is_stale: bool = False
    """Whether the run's policy has changed since. It is found on reading, and not stored."""


_STORED = [field.name for field in fields(SavedScore) if field.name != "is_stale"]


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.+=-]{0,59}", name):
        raise InputError(
            f"{clipped(name)!r} cannot name a score. Give up to 60 letters, digits and signs of _.+=-, "
            "as in test or gravity-5."
        )


def score_path(run: Path, name: str) -> Path:
    """Return the file of a saved score. Case does not count in a name, as on some file systems."""
    check_name(name)
    return run / _FOLDER / f"{name.lower()}.json"


def saved_names(run: Path) -> list[str]:
    return sorted(path.stem for path in (run / _FOLDER).glob("*.json"))


def write_saved(run: Path, name: str, score: SavedScore) -> None:
    is_private = holds_private_files(score.setup["code"])
    storage.write_json(score_path(run, name), "score", {key: vars(score)[key] for key in _STORED}, is_private)


def read_saved(run: Path, name: str) -> SavedScore | None:
    """Return the score that a run keeps under a name, or None if it has none."""
    if not isfile(path := score_path(run, name)):  # noqa: PTH113 (never raises)
        return None
    stored = storage.read_json(path, "score")
    try:
        is_stale = policy_checksum(run, stored["checkpoint"]) != stored["policy"]
    except DamagedFileError:
        is_stale = False  # People delete checkpoints to save space, which leaves a score as true as it was.
    return SavedScore(**{key: stored[key] for key in _STORED}, is_stale=is_stale)


def policy_checksum(run: Path, checkpoint: str) -> str:
    """Return a checksum of what a run's policy has learned, which rewriting its config leaves as it is."""
    stored = storage.read_tensors(policy_path(run, checkpoint), "policy")
    digest = hashlib.sha256(json.dumps([stored["step"], stored["findings"]]).encode())
    for name, array in sorted(stored["weights"].items()):
        digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()[:16]
