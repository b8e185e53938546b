"""The files that a sweep's configs name, such as `agent.init_from`. The sweep trains from its own copies."""

import hashlib
import re
from pathlib import Path

from ...core.config.fields import Mark
from ...core.config.keys import marked_keys
from ...core.config.loader import flatten
from ...core.config.schema import Config
from ...engine.storage.folder import RunFolder
from ...engine.storage.policy_file import policy_path
from .grid import safe_name

_COPY = re.compile(r".*[/\\]inputs[/\\]([0-9a-f]{16})[/\\]([^/\\]+)")


def given_paths(config: Config) -> dict[str, Path]:
    """Return the paths that a config names, by dotted key."""
    values = flatten(config.model_dump())
    paths = {key: values.get(key) for key in marked_keys(Mark.PATH)}
    # The list `files` is left out, since it travels with the code.
    return {key: Path(path) for key, path in paths.items() if path and isinstance(path, str)}


def plan_copy(path: Path) -> tuple[str, dict[str, Path]]:
    """Return the name of a file's or folder's copy within the sweep, and the files to copy by their names.

    Of a run's folder, only the best policy is copied.
    """
    label = safe_name("_".join(path.parts[-2:]))[-80:]
    if RunFolder(path).is_run() or policy_path(path, "best").is_file():
        path, label = policy_path(path, "best"), f"{label}.safetensors"
    inner = sorted(file for file in path.rglob("*") if file.is_file())
    files = {f"/{file.relative_to(path).as_posix()}": file for file in inner} or {"": path}
    digest = hashlib.sha256()
    for name, file in files.items():
        with file.open("rb") as stream:
            digest.update(name.encode() + hashlib.file_digest(stream, "sha256").digest())
    copy = f"inputs/{digest.hexdigest()[:16]}/{label}"
    return copy, {copy + name: file for name, file in files.items()}


def content_name(path: str) -> str:
    """Name a sweep's copy by its content, which stays the same when the sweep moves. Other paths stay."""
    return f"{match[2]}@{match[1][:8]}" if (match := _COPY.fullmatch(path)) else path
