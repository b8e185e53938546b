"""The copy that a run keeps of one folder of a user's code, and running that copy."""

import hashlib
import logging
import os
import time
import weakref
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from os.path import abspath, isdir, isfile
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import NotRequired, TypedDict

from ..errors import InputError
from ..wording import size_text
from .importer import Importer
from .scan import RLRUN, is_installed, named_files, python_files
from .watch import watch

log = logging.getLogger(__name__)

MAX_DATA_BYTES = 5_000_000
"""The most data that is copied from one folder. Every checkpoint and policy file holds it."""
MAX_DATA_FILES = 1_000
"""The most data files of one folder that are copied or have their checksum kept."""
_SYSTEM_FOLDERS = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share")


class StoredFolder(TypedDict):
    """What a run keeps of one folder."""

    origin: str
    files: dict[str, str]
    """The text of each Python file that the config's files import, by its path within the folder."""
    data: NotRequired[dict[str, str]]
    """The other files that the code names or reads, in Base64. They are added as the run meets them."""
    checksums: NotRequired[dict[str, str]]
    """The checksums of what the code reads but no copy can stand in for, by absolute path."""


def copies_in(stored: StoredFolder) -> dict[str, bytes]:
    """Return the content of each copied file, by its path within the folder."""
    data = {name: b64decode(text) for name, text in stored.get("data", {}).items()}
    return data | {name: text.encode(errors="surrogateescape") for name, text in stored["files"].items()}


def write_copies(stored: StoredFolder, folder: Path, within: Path) -> None:
    for name, content in copies_in(stored).items():
        path = folder / name
        if not path.resolve().is_relative_to(within.resolve()):
            raise InputError(f"stored code has the path {name}, which leaves the run folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def differing(stored: StoredFolder) -> list[Path]:
    """Return the originals that are gone, or that no longer equal their copies."""
    originals = {Path(stored["origin"], name): content for name, content in copies_in(stored).items()}
    return [path for path, content in originals.items() if checksum(path) != digest(content)]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def checksum(path: Path) -> str | None:
    """Return the digest of a file's content or of the names in a folder, or None if there is neither."""
    with suppress(OSError, ValueError):
        if isdir(path):
            return digest(b"/".join(os.fsencode(entry.name) for entry in _entries(path)))
        if isfile(path):
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return None


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__pycache__")))


class Snapshot:
    """Runs one folder's code, from the originals or from the copies, and adds what it reads to `stored`.

    `on_first_new` is told of the first file that the code reads and that `stored` did not know.
    """

    def __init__(
        self,
        stored: StoredFolder,
        use_copies: bool = False,
        on_first_new: Callable[[Path], None] | None = None,
    ) -> None:
        self._stored, self._origin = stored, Path(stored["origin"])
        self._on_first_new = on_first_new
        self._began = time.time_ns()
        self._read: dict[str, int] = {}
        """When each file that the code has read was last modified."""
        self._written: set[str] = set()
        self._warned_of: set[Path | str] = set()
        self._scratch: Path | None = None
        self.root = self._lay_out() if use_copies else self._origin
        """The folder that runs."""
        for name, then in stored.get("checksums", {}).items():
            if checksum(Path(name)) != then:
                self._warn_of_change(Path(name))

    @cached_property
    def importer(self) -> Importer:
        source = weakref.WeakMethod(self._source)  # Modules are never freed, but the copies must be.
        importer = Importer(self.root, lambda path: (source() or Path.read_bytes)(path))
        watch(importer, self)
        return importer

    def add(self, file: Path) -> None:
        """Copy a Python file, what it imports, and the data files that they name."""
        sources = python_files(file, self.root)
        for source in sources:
            text = source.read_bytes().decode(errors="surrogateescape")
            self._stored["files"].setdefault(source.relative_to(self.root).as_posix(), text)
        for path in named_files(sources, self.root):
            with suppress(OSError):
                self._keep(path)

    def add_like(self, earlier: StoredFolder) -> None:
        """Keep, as they are now, the data files that an earlier snapshot of this folder had met."""
        copied = [Path(earlier["origin"], name) for name in earlier.get("data", {})]
        for path in [*copied, *map(Path, earlier.get("checksums", {}))]:
            with suppress(OSError):
                self._keep(path, can_copy=path in copied)

    def _source(self, path: Path) -> bytes:
        """Give a module's stored text, so that an edit during the run does not reach a later import."""
        name = path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else None
        if name in self._stored["files"]:
            return self._stored["files"][name].encode(errors="surrogateescape")
        content = path.read_bytes()
        if name is not None:
            content = b64decode(
                self._stored.setdefault("data", {}).setdefault(name, b64encode(content).decode())
            )
        return content

    def on_read(self, path: str) -> None:
        file = abspath(path)
        if file in self._written or not isfile(file):
            return
        modified, before = os.stat(file).st_mtime_ns, self._read.get(file)
        if modified == before:
            return
        self._read[file] = modified
        original = self._original(Path(file))
        can_copy = Path(path).is_absolute()  # A path from the working directory never leads to a copy.
        if (then := self._checksum_kept(original)) is not None:
            if before is None and str(original) in self._stored.get("checksums", {}):
                return  # It was checked on opening, and may be large.
            if checksum(Path(file)) != then:
                self._warn_of_change(original)
            elif not can_copy and self._stored.get("data", {}).pop(self._name(original) or "", None):
                self._keep(original, can_copy)
            return
        is_output = self._began <= modified <= time.time_ns()  # A simulator's process may have written it.
        if not is_output and self._keep(original, can_copy) and self._on_first_new:
            self._on_first_new(original)
            self._on_first_new = None

    def on_list(self, path: str) -> None:
        """Keep the files of a folder of data, since the code may pick any of them."""
        folder = self._original(Path(abspath(path)))
        is_data = self._origin in folder.parents and not any(folder.glob("*.py"))
        if is_data and self._checksum_kept(folder) is None and self._keep(folder, can_copy=False):
            for entry in _entries(folder):
                self.on_read(str(Path(path, entry.name)))

    def on_write(self, path: str) -> None:
        """Forget a file that the code writes, such as its log. It is no part of the task."""
        if (file := abspath(path)) not in self._written:
            self._written.add(file)
            original = self._original(Path(file))
            self._stored.get("data", {}).pop(self._name(original) or "", None)
            for each in (original, original.parent):
                self._stored.get("checksums", {}).pop(str(each), None)

    def _name(self, original: Path) -> str | None:
        return original.relative_to(self._origin).as_posix() if self._origin in original.parents else None

    def _original(self, path: Path) -> Path:
        if self._scratch and path.is_relative_to(self._scratch):
            return self._origin.anchor / path.relative_to(self._scratch)
        return path

    def _checksum_kept(self, original: Path) -> str | None:
        name, data = self._name(original), self._stored.get("data", {})
        if name in self._stored["files"]:
            return digest(self._source(self.root / name))
        if name in data:
            return digest(b64decode(data[name]))
        return self._stored.get("checksums", {}).get(str(original))

    def _keep(self, original: Path, can_copy: bool = True) -> bool:
        """Copy a file or else note its checksum, and return whether either was done."""
        name, stored = self._name(original), self._stored
        if self._checksum_kept(original) is not None or not _belongs_to_task(original, name):
            return False
        if len(stored.get("data", {})) + len(stored.get("checksums", {})) >= MAX_DATA_FILES:
            limit = f"The code in {self._origin} reads more than {MAX_DATA_FILES:,} files."
            self._warn_once("file limit", f"{limit} The run keeps no copy or checksum of the others.")
            return False
        if name is not None and can_copy:
            used = sum(map(len, stored.get("data", {}).values())) * 3 // 4
            if used + original.stat().st_size <= MAX_DATA_BYTES:
                stored.setdefault("data", {})[name] = b64encode(original.read_bytes()).decode()
                return True
            limit = f"The code in {self._origin} has more than {size_text(MAX_DATA_BYTES)} of data"
            consequence = f"so the run holds no copy of {name} and any further files. Keep them as they are."
            self._warn_once("size limit", f"{limit}, {consequence}")
        if found := checksum(original):
            stored.setdefault("checksums", {})[str(original)] = found
        return True

    def _warn_of_change(self, original: Path) -> None:
        fate = "has changed" if os.path.exists(original) else "is gone"  # noqa: PTH110
        consequence = "and no copy stands in for it. Scores may differ from the run's own."
        self._warn_once(original, f"{original} {fate} since the run first read it, {consequence}")

    def _warn_once(self, subject: Path | str, message: str) -> None:
        if subject not in self._warned_of:
            self._warned_of.add(subject)
            log.warning("%s", message)

    def _lay_out(self) -> Path:
        """Write the copies into a temporary folder, and link to the originals of all else around them.

        The folder repeats the whole original path, so that the code also finds `../data/map.txt`.
        """
        scratch = self._scratch = Path(mkdtemp(prefix="rlrun-")).resolve()
        weakref.finalize(self, _remove, scratch, os.getpid())

        def mirrored(path: Path) -> Path:
            return Path(abspath(scratch / Path(abspath(path)).relative_to(Path(abspath(path)).anchor)))

        write_copies(self._stored, mirrored(self._origin), scratch)
        links = [Path(name) for name in self._stored.get("checksums", {}) if isfile(name)]
        for path in links:
            mirrored(path).parent.mkdir(parents=True, exist_ok=True)
        inner = [self._original(path) for path in mirrored(self._origin.parent).rglob("*") if path.is_dir()]
        for folder in (self._origin.parent, *inner):
            with suppress(OSError, ValueError):  # The original is gone, or this is another machine.
                links += (path for path in folder.iterdir() if path.name != "__pycache__")
        for path in links:
            with suppress(OSError):  # A copy is there already.
                mirrored(path).symlink_to(path)
        return mirrored(self._origin)


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A simulator's forked worker ends before the run does.
        rmtree(folder, ignore_errors=True)


def _belongs_to_task(path: Path, name: str | None) -> bool:
    """Whether a file is part of the task. Hidden ones hold secrets and caches, and are never kept."""
    parts = Path(name).parts if name else path.parts
    is_library = is_installed(path) or (path.suffix == ".py" and path.is_relative_to(RLRUN))
    is_system = name is None and any(map(path.is_relative_to, _SYSTEM_FOLDERS))
    return not (is_library or is_system or any(part.startswith((".", "__pycache__")) for part in parts))
