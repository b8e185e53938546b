"""Reads and writes stored files. Each is replaced atomically, and has a format version and a checksum.

What is read comes out in the present format, whichever release wrote it.
"""

import errno
import json
import logging
import os
import sys
import time
import zlib
from collections.abc import Generator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from ...core.errors import DamagedFileError, InputError, RunError, WriteError
from ...core.types import State
from ...core.wording import size_text
from .migrations import migrated

log = logging.getLogger(__name__)

FORMAT = 5
PARTIAL = ".partial"
"""The suffix of a file that is still being written."""
UNSUPPORTED = (errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL)
"""The errors with which a network or FUSE mount answers an operation that it does not have."""
MAX_JSON_BYTES = 200_000_000
MAX_ARRAYS = 400_000
"""A safetensors header has a line for each array, and holds 100 MB."""
_MAX_METADATA_BYTES = 1_000_000
_ARRAY, _JSON = "$array", "$json"


def write_error(path: Path, error: Exception) -> WriteError:
    cause = getattr(error, "strerror", None) or error
    return WriteError(f"cannot write {path}: {cause}. Free some disk space, or check the permissions.")


@contextmanager
def writing(path: Path) -> Generator[None]:
    """Turn a failure to write `path` into a `WriteError`."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        raise write_error(path, error) from error


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Generator[Path]:
    """Yield a path to write to, which then replaces `path` in one step that survives a power cut."""
    partial = path.with_name(path.name + PARTIAL)
    with writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.unlink(missing_ok=True)
            partial.touch(mode | 0o600)
            yield partial
            sync(partial)
            _rename(partial, path)
        finally:
            partial.unlink(missing_ok=True)
        with suppress(PermissionError):  # Windows, and some mounts, do not let a folder be opened.
            sync(path.parent)


def sync(path: Path) -> None:
    """Flush a file or a folder to the disk, if its file system can."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # There, fsync stops at the drive's own cache.
            import fcntl

            with suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)


def _rename(source: Path, target: Path) -> None:
    """Replace `target`. Windows and SMB refuse that while a reader has it open, so try for three seconds."""
    for pause in (0.01, 0.1, 1, 2):
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


def write_bytes(path: Path, data: bytes, mode: int = 0o666) -> None:
    with replacing(path, mode) as partial:
        partial.write_bytes(data)


def copy(source: Path, target: Path) -> None:
    """Copy a file with its permissions."""
    write_bytes(target, source.read_bytes(), source.stat().st_mode & 0o777)


def set_aside(path: Path) -> None:
    """Keep a file that the user has edited as `NAME.changedN`, before the run writes its own version."""
    aside = next(p for n in count(1) if not (p := path.with_name(f"{path.name}.changed{n}")).exists())
    with writing(aside):
        path.rename(aside)
    log.warning("%s differs from what the run uses, so it is restored. Yours is now %s.", path, aside.name)


def write_json(path: Path, kind: str, content: State, is_private: bool = False) -> None:
    text = json.dumps(_with_checksum(kind, content, {}), indent=2)
    write_bytes(path, text.encode() + b"\n", 0o600 if is_private else 0o666)


def read_json(path: Path, kind: str) -> State:
    with _reading(path):
        if path.stat().st_size > MAX_JSON_BYTES:
            raise DamagedFileError(
                f"{path} is damaged: it is larger than the limit of {size_text(MAX_JSON_BYTES)}."
            )
        return migrated(_verified(path, kind, json.loads(path.read_bytes()), {}))


def write_tensors(path: Path, kind: str, content: State, is_private: bool = False) -> None:
    """Write a tree as a safetensors file, with its arrays as tensors and the rest as JSON metadata.

    JSON that is too long for the file's header becomes a tensor of bytes.
    """
    arrays: dict[str, np.ndarray] = {}
    metadata = json.dumps(_with_checksum(kind, _without_arrays(content, "", arrays), arrays))
    if len(arrays) > MAX_ARRAYS:
        raise RunError(
            f"cannot write {path}: it would hold {len(arrays):,} arrays, and the limit is {MAX_ARRAYS:,}. "
            "Let the `state()` of your own part stack its small arrays into a few large ones."
        )
    if len(metadata) > _MAX_METADATA_BYTES:
        arrays[_JSON], metadata = np.frombuffer(metadata.encode(), np.uint8), json.dumps({"format": FORMAT})
    with replacing(path, 0o600) as partial:
        save_file(arrays, partial, {"rlrun": metadata})
        with suppress(OSError):  # SMB and some WSL mounts have no chmod.
            partial.chmod(path.parent.stat().st_mode & (0o600 if is_private else 0o666))


def read_tensors(path: Path, kind: str, mapped: tuple[str, ...] = ()) -> State:
    """Read the tree that `write_tensors` wrote.

    Arrays under the `mapped` branches, such as "a/b/", are read-only memory maps, so they take no memory that
    the system cannot reclaim. Copy them and let them go, because the file keeps its disk space for as long as
    one lives.
    """
    with _reading(path):
        with safe_open(path, "np") as file:
            stored, names = json.loads((file.metadata() or {})["rlrun"]), file.keys()
            arrays = _views(path, [name for name in names if name.startswith(mapped)])
            arrays |= {name: file.get_tensor(name) for name in names if name not in arrays}
        if _JSON in arrays:
            stored = json.loads(arrays.pop(_JSON).tobytes())
        return migrated(_with_arrays(_verified(path, kind, stored, arrays), arrays))


def _views(path: Path, names: list[str]) -> dict[str, np.ndarray]:
    """Memory-map the named tensors, which safetensors itself would copy.

    The file holds the length of a JSON header in 8 bytes, then that header, and then the data.
    """
    if not names:
        return {}
    whole = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(whole[:8].tobytes(), "little")
    header, views = json.loads(whole[8:start].tobytes()), {}
    for name in names:
        code, (begin, end) = header[name]["dtype"], header[name]["data_offsets"]
        dtype = "?" if code == "BOOL" else f"<{code[0].lower()}{int(code[1:]) // 8}"  # F32 is <f4.
        views[name] = whole[start + begin : start + end].view(dtype).reshape(header[name]["shape"])
    return views


@contextmanager
def _reading(path: Path) -> Generator[None]:
    """Turn a failure to read `path` into an error that names the file and the cause."""
    try:
        yield
    except FileNotFoundError as error:
        raise DamagedFileError(f"{path} is missing.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
    except MemoryError as error:  # The file may be whole, so it must not be skipped as damaged.
        raise InputError(
            f"{path} cannot be read: its {size_text(path.stat().st_size)} do not fit in memory. "
            "Give this process more."
        ) from error
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedFileError(f"{path} is damaged, or was not written by rlrun.") from error


def _with_checksum(kind: str, content: State, arrays: dict[str, np.ndarray]) -> State:
    body = {"format": FORMAT, "kind": kind, **content}
    return {**body, "checksum": _checksum(body, arrays)}


def _verified(path: Path, kind: str, stored: State, arrays: dict[str, np.ndarray]) -> State:
    checksum = stored.pop("checksum", None)
    # A flipped bit can also raise the version. The checksum then fits the version that the file really has.
    if stored["format"] > FORMAT and all(
        checksum != _checksum(stored | {"format": known}, arrays) for known in range(1, FORMAT + 1)
    ):
        raise InputError(
            f"{path} has format version {stored['format']}, and this release reads up to {FORMAT}. "
            "Upgrade rlrun to open it."
        )
    if checksum != _checksum(stored, arrays):
        raise DamagedFileError(f"{path} is damaged: its checksum does not match.")
    if stored["kind"] != kind:
        raise InputError(f"{path} is a {stored['kind']} file, not a {kind} file.")
    return stored


def _checksum(body: State, arrays: dict[str, np.ndarray]) -> int:
    crc = zlib.crc32(json.dumps(body).encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(json.dumps([name, array.dtype.name, array.shape]).encode(), crc)
        crc = zlib.crc32(array.reshape(-1).view(np.uint8).data, crc)
    return crc


def _without_arrays(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """Return a tree as JSON values. Each array moves to `arrays`, and leaves its name in its place."""
    if isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        inner = {str(key): _without_arrays(item, f"{name}/{key}", arrays) for key, item in items}
        return inner if isinstance(value, dict) else list(inner.values())
    if isinstance(value, np.ndarray):
        arrays[name[1:]] = np.require(value, requirements="C")  # safetensors would scramble any other.
        return {_ARRAY: name[1:]}
    return value.item() if isinstance(value, np.generic) else value


def _with_arrays(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_with_arrays(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if _ARRAY in value:
        return arrays[value[_ARRAY]]
    return {key: _with_arrays(item, arrays) for key, item in value.items()}
