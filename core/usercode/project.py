"""Runs one folder of a user's code, and keeps a copy or a checksum of each file that it uses."""

import os
import subprocess
import time
import weakref
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from os.path import abspath, isdir, isfile, lexists
from pathlib import Path
from typing import Any

from ..errors import ChangedFileError, ConfigError
from . import trust
from .importer import Importer
from .scan import RLRUN, is_installed, loaded_modules, named_files, python_files
from .scratch import Scratch
from .stored import (
    FolderKey,
    StoredFolder,
    checksum,
    copy_of,
    differing,
    digest,
    entries,
    fits,
    hidden_name,
    is_private,
    name_in,
)
from .watch import watch

MAX_DATA_BYTES = 5_000_000
"""The most data that is copied from one folder unasked. Every state holds it."""
MAX_DATA_FILES = 1_000
"""The most data files of one folder that are copied unasked, and the most unread ones with a checksum."""
_SYSTEM_FOLDERS = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share")

OnChange = Callable[[FolderKey, str, Any], None]
"""Takes the table of a stored folder, a key, and its new value or None."""


class Project:
    """Runs the originals while they equal the copies, and otherwise the copies. It adds to `stored`."""

    def __init__(self, stored: StoredFolder, on_change: OnChange) -> None:
        self._stored, self._origin, self._on_change = stored, Path(stored["origin"]), on_change
        originals = differing(stored)
        self.edited = [path for path, (_, now) in originals.items() if now]
        """The originals that are still there, and no longer equal their copies."""
        needs_copies = stored.get("is_foreign") or originals or differing(stored, ["listings"])
        self._scratch = Scratch(stored) if needs_copies else None
        self.root = self._scratch.root if self._scratch else self._origin
        """The folder that runs."""
        self._began, self._first_folder = time.time_ns(), Path.cwd()
        self._read: dict[str, int] = {}
        """When each file that the code has read was last modified."""
        self._written: set[Path] = set()
        self._listed: set[Path] = set()
        self._starts_programs = False
        self._importable: dict[str, bytes] = {}
        """The text of the files that the code may yet import, so that an edit does not reach the run."""

    @cached_property
    def importer(self) -> Importer:
        importer = Importer(self.root, _weakly(self._source))
        weakref.finalize(self, importer.finish).atexit = False
        watch(importer, self)
        return importer

    def add(self, file: Path) -> None:
        """Copy a Python file, and note what it may import and the data files that those name."""
        sources = python_files(file, self.root)
        for source in sources:
            if (name := source.relative_to(self.root).as_posix()) not in self._stored["files"]:
                self._importable.setdefault(name, source.read_bytes())
                if not is_private(source.stat().st_mode):
                    self._set("expected", hidden_name(self._stored, source), digest(self._importable[name]))
        self._source(file)
        # Importing a module again runs nothing that the watch could see.
        for path in loaded_modules(sources, self.root):
            if not is_installed(path) and path.suffix == ".py":
                self.on_read(str(path))
        for path in named_files(sources, self.root):
            if path not in sources:
                self._note_unread(path)

    def note_named(self, text: str) -> None:
        """Note the file that a text names, from the working directory or from this folder."""
        for folder in (self._first_folder, self._origin):
            if (path := Path(abspath(folder / text))).suffix and path not in self._written:
                self._note_unread(path)

    def share(self, file: Path) -> None:
        """Copy a file for the policies to hold, even if it is private."""
        name = file.relative_to(self.root).as_posix()
        if name not in self._stored["files"]:
            self._drop(self._origin / name)
            self._copy("data", name, file.read_bytes(), file)
            self._set("shared", name, True)

    def add_like(self, earlier: StoredFolder) -> None:
        """Keep, as they are now, the files that an earlier version of this folder had met."""
        for name in earlier["data"].keys() - earlier["shared"].keys():
            if isfile(path := Path(earlier["origin"], name)) and not self._is_kept(path):
                self._keep(path, can_copy=True)
        for path in map(Path, earlier["checksums"]):
            if isfile(path) and not self._is_kept(path):
                self._keep(path, can_copy=False)
        for path in map(Path, earlier["listings"]):
            self._note_listing(path)

    def forget_outputs(self) -> None:
        """Forget the unread files that have changed under the running code, which compiled code writes."""
        for path in map(Path, list(self._stored["unread"])):
            if self._is_fresh(path):
                self._forget(path)
        for name in [name for name in self._stored["outputs"] if not self._scratch]:
            if not lexists(self._origin / name):
                self._set("outputs", name, None)

    def _source(self, path: Path) -> bytes:
        """Return the text with which to import a module, and copy it if it is new."""
        if (name := name_in(self._stored, original := self._original(path))) is None:
            return path.read_bytes()
        if (content := copy_of(self._stored, name)) is None:
            content = self._importable.pop(name) if name in self._importable else path.read_bytes()
            self._check(original, digest(content))
        if name not in self._stored["files"]:
            self._drop(original)
            self._copy("files", name, content, path)
        return content

    def on_read(self, path: str) -> None:
        file = Path(abspath(path))
        original = self._original(file)
        if not isfile(file):
            if hidden_name(self._stored, original) in self._stored["expected"]:
                raise changed(original, is_gone=True)
            return
        if original in self._written or self._read.get(str(file)) == (modified := file.stat().st_mtime_ns):
            return
        name, is_kept = name_in(self._stored, original), self._is_kept(original)
        if name in self._stored["files"] or name in self._importable:  # These run with their stored text.
            return
        # A path from the user's working directory never leads to a copy.
        can_copy = Path(path).is_absolute() or Path.cwd() != self._first_folder
        if self._is_fresh(file) and (self._starts_programs or not is_kept):  # The task's simulator wrote it.
            self._forget(original)
        elif _belongs_to_task(original, name):
            self._check(original, checksum(file))
            if name in self._stored["shared"] and not can_copy:
                problem = f"the code opens {name} from the working directory, where a policy's copy is not."
                raise ConfigError("files", f"{problem} Open it as `Path(__file__).parent / …`.")
            if not is_kept or (name in self._stored["data"] and not can_copy):
                self._keep(original, can_copy)
            if original.parent in self._listed and original.suffix not in ("", ".py"):
                self._note_listing(original.with_name(f"*{original.suffix}"))
        self._read[str(file)] = modified

    def on_list(self, path: str) -> None:
        """Note the names in a folder. In one that also holds code, only the types that are read count."""
        seen = Path(abspath(path))
        folder = self._original(seen)
        if folder in self._written or not _belongs_to_task(folder, name_in(self._stored, folder / "*")):
            return
        own = [each for each in map(Path, self._stored["listings"]) if each.parent == folder]
        if self._is_fresh(seen) and folder != self._origin:
            self._forget(folder / "*")
            return
        for pattern in {*own, folder / "*"}:
            self._check(pattern, checksum(seen / pattern.name))
        if self._origin.is_relative_to(folder) or any(seen.glob("*.py")):
            self._listed.add(folder)
        elif isdir(seen):
            self._note_listing(folder / "*")

    def on_write(self, path: str) -> None:
        if (original := self._original(Path(abspath(path)))) not in self._written:
            self._forget(original)

    def on_replace(self, path: str, is_folder: bool) -> None:
        """Note a file that the code writes whole, or a folder that it makes."""
        file, outputs = Path(abspath(path)), self._stored["outputs"]
        name = name_in(self._stored, self._original(file))
        if name and name not in outputs and len(outputs) < MAX_DATA_FILES and "__pycache__" not in name:
            self._set("outputs", name, "folder" if is_folder else "rewritten" if lexists(file) else "new")
        if self._scratch and not is_folder:
            self._scratch.detach(file)
        self.on_write(path)

    def on_update(self, path: str) -> None:
        """Note a file that is opened to read and write, as by `np.memmap`. It is data until it changes."""
        file = Path(abspath(path))
        if not isfile(file) or self._is_fresh(file):
            self.on_write(path)
        elif (original := self._original(file)) not in self._written:
            if name_in(self._stored, original) not in self._stored["shared"]:
                self._set("checksums", str(original), None)
                self._set("data", name_in(self._stored, original) or "", None)
            self._note_unread(original)

    def on_program(self) -> None:
        self._starts_programs = True

    def _original(self, path: Path) -> Path:
        return self._scratch.original(path) if self._scratch else path

    def _is_fresh(self, path: Path) -> bool:
        """Whether a file or folder has changed since this code was opened."""
        return os.path.exists(path) and self._began <= path.stat().st_mtime_ns <= time.time_ns()  # noqa: PTH110

    def _is_kept(self, original: Path) -> bool:
        name, stored = name_in(self._stored, original), self._stored
        return name in stored["files"] or name in stored["data"] or str(original) in stored["checksums"]

    def _check(self, original: Path, now: str | None) -> None:
        """Refuse a file or a listing that is not what the run knows it as."""
        stored, copy = self._stored, copy_of(self._stored, name_in(self._stored, original))
        known = [stored[table].get(str(original)) for table in ("checksums", "unread", "listings")]
        known += [
            None if copy is None else digest(copy),
            stored["expected"].get(hidden_name(stored, original)),
        ]
        if not all(then is None or fits(then, now) for then in known):
            raise changed(original, is_gone=not isdir(original.parent) or now is None)

    def _keep(self, original: Path, can_copy: bool) -> None:
        """Copy a file that the code has read, or else keep its checksum."""
        self._drop(original)
        name, status, data = name_in(self._stored, original), original.stat(), self._stored["data"]
        used = sum(len(data[each]) for each in data.keys() - self._stored["shared"].keys()) * 3 // 4
        has_room = len(data) < MAX_DATA_FILES and used + status.st_size <= MAX_DATA_BYTES
        if name and can_copy and has_room and not is_private(status.st_mode) and not _is_ignored(original):
            self._copy("data", name, original.read_bytes(), original)
            return
        self._set("checksums", str(original), checksum(original))
        if name:
            self._set("modes", name, status.st_mode & 0o777)

    def _copy(self, table: FolderKey, name: str, content: bytes, file: Path) -> None:
        text = content.decode(errors="surrogateescape") if table == "files" else b64encode(content).decode()
        trust.remember([trust.copy_claim(name, content)])
        self._set("modes", name, file.stat().st_mode & 0o777 if isfile(file) else None)
        self._set(table, name, text)

    def _note_unread(self, path: Path) -> None:
        is_new = not self._is_kept(path) and str(path) not in self._stored["unread"]
        has_room = len(self._stored["unread"]) < MAX_DATA_FILES
        if is_new and has_room and isfile(path) and _belongs_to_task(path, name_in(self._stored, path)):
            self._check(path, found := checksum(path))
            self._set("unread", str(path), found)

    def _note_listing(self, pattern: Path) -> None:
        if str(pattern) not in self._stored["listings"] and (found := checksum(pattern)):
            self._set("listings", str(pattern), found)
            for path in entries(pattern):
                if path not in self._written:
                    self._note_unread(path)

    def _forget(self, original: Path) -> None:
        """Forget a file that the task writes, such as its log, and the listing of its folder."""
        self._written |= {original, original.parent} - {self._origin}
        if name_in(self._stored, original) not in self._stored["files"] | self._stored["shared"]:
            self._drop(original)
        for pattern in ("*", f"*{original.suffix}"):
            self._drop(original.parent / pattern)

    def _drop(self, original: Path) -> None:
        for table in ("checksums", "unread", "listings"):
            self._set(table, str(original), None)
        self._set("expected", hidden_name(self._stored, original), None)
        self._set("data", name_in(self._stored, original) or "", None)

    def _set(self, table: FolderKey, key: str, value: Any) -> None:
        if self._stored[table].get(key) != value:
            self._on_change(table, key, value)


def changed(path: Path, is_gone: bool) -> ChangedFileError:
    """Return the refusal of a file that the task needs, and that is not what the run had."""
    subject = path.parent if path.name.startswith("*") else path
    if is_gone:
        return ChangedFileError(
            f"the task needs {subject}, which is missing, and no copy stands in for it. Put it there, or "
            "work in the project's folder. A policy file alone holds only the data that `files` lists."
        )
    return ChangedFileError(
        f"{subject} has changed since the run first used it, so scores would not be the run's own. Put it "
        "back, or add --use-edits to `rl eval` or `rl resume`. If the task itself rewrites it, give it a "
        "name that begins with a dot."
    )


def _weakly(source: Callable[[Path], bytes]) -> Callable[[Path], bytes]:
    """Let the modules ask a project for their text, without keeping it alive."""
    method = weakref.WeakMethod(source)
    return lambda path: (method() or Path.read_bytes)(path)


def _belongs_to_task(path: Path, name: str | None) -> bool:
    """Whether a file is part of the task. Hidden ones hold secrets and caches, and are never kept."""
    parts = Path(name).parts if name else path.parts
    is_library = is_installed(path) or (path.suffix == ".py" and path.is_relative_to(RLRUN))
    is_system = name is None and any(map(path.is_relative_to, _SYSTEM_FOLDERS))
    return not (is_library or is_system or any(part.startswith((".", "__pycache__")) for part in parts))


def _is_ignored(path: Path) -> bool:
    """Whether git ignores a file. Where git cannot say, any `.gitignore` above it is taken to."""
    if not any(lexists(folder / name) for folder in path.parents for name in (".git", ".gitignore")):
        return False
    with suppress(OSError):
        command = ["git", "-c", "core.fsmonitor=false", "check-ignore", "--quiet", "--", f"./{path.name}"]
        asked = subprocess.run(command, cwd=path.parent, stdin=subprocess.DEVNULL, capture_output=True)
        if asked.returncode in (0, 1):
            return asked.returncode == 0
    return any(isfile(folder / ".gitignore") for folder in path.parents)
