"""What a run keeps of one folder of a user's code, and the part of that which a policy file may hold."""

import hashlib
import os
from base64 import b64decode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from os.path import isdir, isfile, normpath, relpath
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, cast, get_args

from ..errors import InputError

FolderKey = Literal[
    "files", "data", "modes", "shared", "checksums", "unread", "listings", "expected", "outputs"
]
TABLES: tuple[FolderKey, ...] = get_args(FolderKey)
PathTable = Literal["checksums", "unread", "listings"]
_BY_PATH: tuple[PathTable, ...] = get_args(PathTable)
"""The tables whose keys are absolute paths. A *name*, in the others, is a path within the folder."""
Addition = tuple[str, FolderKey, str, Any]
"""One change to what is stored: the folder's label, its table, a key, and the new value or None."""
ANY_CONTENT = ""
"""A policy's checksum for a private file, whose true checksum would help to guess a password in it."""


class StoredFolder(TypedDict):
    origin: str
    files: dict[str, str]
    """The text of each Python file that a config names or that has been imported, by name."""
    data: dict[str, str]
    """The other copies, in Base64, by name."""
    modes: dict[str, int]
    """The permissions of each file in the folder that the code has used, by name."""
    shared: dict[str, bool]
    """The names in `data` that the config's `files` lists."""
    checksums: dict[str, str]
    """The checksum of each file that the code has read, and that no copy stands in for."""
    unread: dict[str, str]
    """The checksum of each file that the code has only named or listed. Compiled code may have read it."""
    listings: dict[str, str]
    """The checksum of the names that match `FOLDER/*` or `FOLDER/*.suffix`, where the code lists a folder."""
    expected: dict[str, str]
    """The checksum that a file must have if the code comes to use it, by `hidden_name`."""
    outputs: dict[str, Literal["new", "rewritten", "folder"]]
    """What the code has written whole, such as a cache, by name. Other code may since have replaced it."""
    is_foreign: NotRequired[bool]
    """Whether the user has never trusted `origin`, so that only the files above may be taken from it."""


def new_folder(origin: str) -> StoredFolder:
    return cast(StoredFolder, {"origin": origin} | {table: {} for table in TABLES})


def copy_of_folder(stored: StoredFolder) -> StoredFolder:
    """Return a folder with tables of its own. It is never foreign, whatever a stored file says."""
    return cast(StoredFolder, {"origin": stored["origin"]} | {table: dict(stored[table]) for table in TABLES})


def name_in(stored: StoredFolder, path: Path) -> str | None:
    """Return a file's path within the folder, or None if it lies outside."""
    origin = Path(stored["origin"])
    return path.relative_to(origin).as_posix() if origin in path.parents else None


def hidden_name(stored: StoredFolder, path: Path) -> str:
    """Return a key for a file that gives neither its name nor its place away."""
    return digest(os.fsencode(name_in(stored, path) or path))


def is_private(mode: int) -> bool:
    return not mode & 0o044


def holds_private_files(folders: Mapping[str, StoredFolder]) -> bool:
    """Whether a copy is of a file that only its owner may read. Whatever holds it is as private."""
    return any(
        is_private(mode) and _is_copied(folder, name)
        for folder in folders.values()
        for name, mode in folder["modes"].items()
    )


def _is_copied(stored: StoredFolder, name: str) -> bool:
    return name in stored["files"] or name in stored["data"]


def copy_of(stored: StoredFolder, name: str | None) -> bytes | None:
    if name in stored["files"]:
        return stored["files"][name].encode(errors="surrogateescape")
    return b64decode(stored["data"][name]) if name in stored["data"] else None


def copies_in(stored: StoredFolder) -> dict[str, bytes]:
    """Return the content of each copied file, by name."""
    return {name: copy_of(stored, name) or b"" for name in stored["files"] | stored["data"]}


def fingerprints(folder: StoredFolder) -> dict[str, str]:
    """Return the checksum of each file and listing that a folder knows.

    The keys are names, and for what lies outside the folder the ends of paths, so they hold on any machine.
    """
    paths = {Path(path): value for table in _BY_PATH for path, value in folder[table].items()}
    found = {name_in(folder, path) or "/".join(path.parts[-2:]): value for path, value in paths.items()}
    return found | {name: digest(content) for name, content in copies_in(folder).items()}


def write_copies(stored: StoredFolder, folder: Path, within: Path) -> None:
    for name, content in copies_in(stored).items():
        path = folder / name
        if not path.resolve().is_relative_to(within.resolve()):
            raise InputError(f"stored code has the path {name}, which leaves the run folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(stored["modes"].get(name, 0o644) & 0o777 | 0o600)


def differing(stored: StoredFolder, tables: Iterable[PathTable] = ()) -> dict[Path, tuple[str, str | None]]:
    """Return the stored and the present checksum of each original that has changed or is gone.

    That covers the entries of `tables`, or without any, the copies.
    """
    then = {Path(path): value for table in tables for path, value in stored[table].items()}
    if not tables:
        then = {Path(stored["origin"], name): digest(content) for name, content in copies_in(stored).items()}
    pairs = {path: (value, checksum(path)) for path, value in then.items()}
    return {path: pair for path, pair in pairs.items() if not fits(*pair)}


def fits(then: str, now: str | None) -> bool:
    return now is not None and then in (now, ANY_CONTENT)


def portable(stored: StoredFolder) -> StoredFolder:
    """Return the part of a folder that goes into a policy file: no path, and no data but the shared."""
    origin, shared = Path(stored["origin"]), stored["shared"]
    found = new_folder("")
    found["files"], found["shared"], found["expected"] = stored["files"], shared, dict(stored["expected"])
    found["data"] = {name: stored["data"][name] for name in shared}
    found["modes"] = {name: mode for name, mode in stored["modes"].items() if _is_copied(found, name)}
    read = {origin / name: digest(b64decode(text)) for name, text in stored["data"].items()}
    read |= {Path(path): value for path, value in stored["checksums"].items()}
    for path, value in read.items():
        if (name := name_in(stored, path)) and name not in shared:
            found["checksums"][name] = ANY_CONTENT if is_private(stored["modes"].get(name, 0o644)) else value
    others = {Path(path): value for table in _BY_PATH for path, value in stored[table].items()}
    for path, value in others.items():
        name = name_in(stored, path)
        matches = [each for each in read if each.parent == path.parent and each.match(path.name)]
        if name and str(path) in stored["listings"] and matches:
            is_whole = all(name_in(stored, each) in shared for each in matches)
            found["listings"][name] = _names_digest(matches) if is_whole else value
        elif name not in found["checksums"] and not _is_private_file(path):
            found["expected"][hidden_name(stored, path)] = value
    return found


def _is_private_file(path: Path) -> bool:
    return isfile(path) and is_private(path.stat().st_mode)


def relocate(stored: StoredFolder, place: Path) -> None:
    """Follow a folder that was moved or copied with the run at `place`, or find one for a policy file."""
    old, near = Path(stored["origin"]), [Path.cwd(), *place.parents]
    if stored["origin"] and isdir(old):
        places = _copies_around(place, old)
    else:  # The code may lie some levels down in a larger project.
        places = [
            each.joinpath(*old.parts[start:]) for start in range(len(old.parts), -1, -1) for each in near
        ]
    holding = (each for each in places if all(isfile(each / name) for name in stored["files"]))
    origin = next(holding, old if stored["origin"] else near[0])
    if origin == old:
        return

    def moved(path: Path) -> Path:
        if not path.is_absolute() or old in path.parents:
            return origin / (name_in(stored, path) or path)
        if path.anchor != old.anchor:
            return path
        beside = Path(normpath(origin / relpath(path, old)))
        return beside if checksum(beside) else path

    for table in _BY_PATH:
        paths = {str(moved(Path(path))): value for path, value in stored[table].items()}
        stored[table].clear()
        stored[table].update(paths)
    stored["origin"] = str(origin)


def _copies_around(place: Path, origin: Path) -> list[Path]:
    """Return where `origin` would lie if the user works in a copy of a project that also holds the run."""
    return [
        top / origin.relative_to(first)
        for top in place.parents
        if Path.cwd().is_relative_to(top) and not origin.is_relative_to(top)
        for first in (origin, *origin.parents)
        if not place.is_relative_to(first) and (first / place.relative_to(top)).exists()
    ]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def checksum(path: Path) -> str | None:
    """Return the digest of a file, or of the names that match `FOLDER/*…`, or None if there is neither."""
    with suppress(OSError, ValueError):
        if isfile(path):
            status = path.stat()
            if status.st_size < _WORTH_REMEMBERING:
                return digest(path.read_bytes())
            return _large_digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if path.name.startswith("*") and isdir(path.parent):
            return _names_digest(entries(path))
    return None


_WORTH_REMEMBERING = 10_000_000


@lru_cache(4096)
def _large_digest(path: Path, *stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _names_digest(paths: Iterable[Path]) -> str:
    return digest(b"/".join(os.fsencode(path.name) for path in sorted(paths)))


def entries(pattern: Path) -> list[Path]:
    """Return what matches `FOLDER/*` or `FOLDER/*.suffix`, apart from hidden files."""
    found = (path for path in pattern.parent.iterdir() if path.name.endswith(pattern.name[1:]))
    return sorted(path for path in found if not path.name.startswith((".", "__pycache__")))
