"""A user's own `file.py:Name`: importing it, and keeping a copy that travels with a run."""

import logging
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from ..config.fields import split_code
from ..errors import ConfigError
from ..wording import clipped, did_you_mean, listed, size_text
from . import global_random, trust
from .given import GivenEnv
from .project import Project
from .scan import root_holding, root_of
from .stored import (
    Addition,
    FolderKey,
    StoredFolder,
    copy_of_folder,
    holds_private_files,
    new_folder,
    write_copies,
)

log = logging.getLogger(__name__)

MAX_SOURCE_BYTES = 5_000_000
MAX_SHARED_BYTES = 20_000_000
"""The most that `files` may list. Every policy and state holds it."""

PATH_RULE = "A path is relative to the config file, or on the command line to the working directory."


class UserCode:
    """The user code of one run, with its data files.

    A stored config refers to `code/file.py:Name`, a path within the run folder. Such a reference runs the
    originals for as long as they are unchanged, and otherwise the stored copies. An absolute import is
    looked for in the folders above a file, as far up as any of `limits`.
    """

    def __init__(self, stored: dict[str, StoredFolder] | None = None, limits: Collection[Path] = ()) -> None:
        self.stored = stored or {}
        """What is kept of each folder, by its name in the run: `code`, then `code2` and so on."""
        self.limits = limits
        self.shared_paths: Collection[Path] = ()
        """What the config's `files` lists, which the next folder to be adopted is made to hold."""
        self.given: GivenEnv | None = None
        """The environment that a caller handed over in Python. It is never stored."""
        self._projects: dict[str, Project] = {}
        self._modules: dict[str, ModuleType] = {}
        self._additions: list[Addition] = []

    @classmethod
    def from_description(cls, stored: Mapping[str, Any]) -> "UserCode":
        """Read the `code` of a stored file. Call `trust.admit` before running it."""
        return cls({label: copy_of_folder(folder) for label, folder in stored.items()})

    def describe(self) -> dict[str, Any]:
        for project in self._projects.values():
            project.forget_outputs()
        return {
            label: {key: value for key, value in folder.items() if key != "is_foreign"}
            for label, folder in self.stored.items()
        }

    @property
    def holds_private_files(self) -> bool:
        return holds_private_files(self.stored)

    def additions(self) -> list[Addition] | None:
        """Return the changes to `stored` since the last call, for another process to `merge`."""
        if not self._additions:
            return None
        found, self._additions[:] = self._additions[:], []
        return found

    def merge(self, additions: list[Addition] | None) -> None:
        for label, table, key, value in additions or ():
            if label in self.stored:
                _change(self.stored[label], label, self._additions, table, key, value)

    def adopt(self, key: str, reference: str) -> str:
        """Copy the file of an absolute reference, and import it. Return the reference for storing."""
        file, name = _split(key, reference)
        path = Path(file)
        if not path.is_absolute():
            return reference  # It is stored already.
        try:
            with path.open("rb") as stream:
                source = stream.read(MAX_SOURCE_BYTES + 1)
        except OSError as error:
            problem = f"cannot read {clipped(file, 400)}: {error.strerror}."
            raise ConfigError(key, f"{problem} {PATH_RULE}") from error
        if len(source) > MAX_SOURCE_BYTES:
            raise ConfigError(
                key, f"{clipped(file, 400)} is larger than the limit of {size_text(MAX_SOURCE_BYTES)}."
            )
        if b"\0" in source:
            raise ConfigError(key, f"{clipped(file, 400)} is not UTF-8 text. Save it as UTF-8.")
        label = self._label_for(path)
        project = self._projects[label]
        project.add(path)
        reference = f"{label}/{path.relative_to(project.root).as_posix()}:{name}"
        self.module(key, reference)
        return reference

    def _label_for(self, path: Path) -> str:
        root = root_holding(root_of(path, self.limits), self.shared_paths, self.limits)
        for label, project in self._projects.items():
            imported = (project.root / name for name in self.stored[label]["files"])
            if project.root == root or path in imported:
                return label
        labels = (f"code{number}" if number > 1 else "code" for number in count(1))
        label = next(label for label in labels if label not in self.stored)
        trust.remember([trust.folder_claim(root)])
        self.stored[label] = new_folder(str(root))
        self._projects[label] = self._open(label)
        return label

    def share(self, path: str) -> str:
        """Copy a file or a folder that the config's `files` lists. Return its path for storing."""
        if not (given := Path(path)).is_absolute():
            return path  # It is stored already.
        label = next((label for label, each in self._projects.items() if each.root in given.parents), None)
        if label is None:
            rule = "List files or folders within the project of your own code, which reads them from there."
            raise ConfigError("files", f"{clipped(path, 400)} is not with the config's code. {rule}")
        inner = (each for each in given.rglob("*") if "/." not in f"/{each.relative_to(given).as_posix()}")
        files = [each for each in (sorted(inner) if given.is_dir() else [given]) if each.is_file()]
        if not files:
            raise ConfigError("files", f"{clipped(path, 400)} is missing, or holds no file. {PATH_RULE}")
        project, folder = self._projects[label], self.stored[label]
        files = [each for each in files if each.relative_to(project.root).as_posix() not in folder["shared"]]
        size = sum(len(folder["data"][name]) for name in folder["shared"]) * 3 // 4
        if (size := size + sum(each.stat().st_size for each in files)) > MAX_SHARED_BYTES:
            problem = f"they take {size_text(size)}, and a policy holds {size_text(MAX_SHARED_BYTES)}."
            raise ConfigError("files", f"{problem} Hand larger data on by itself.")
        try:
            for file in files:
                project.share(file)
        except OSError as error:
            raise ConfigError("files", f"cannot read {error.filename}: {error.strerror}.") from error
        return f"{label}/{given.relative_to(project.root).as_posix()}"

    def note_named(self, texts: Collection[str]) -> None:
        """Keep a checksum of each file that one of `texts` names, since compiled code may read it."""
        for project in self._projects.values():
            for text in texts:
                project.note_named(text)

    def original(self, key: str, reference: str) -> str:
        """Return the absolute reference from which a stored one was adopted."""
        label, _, name = reference.partition("/")
        return str(Path(self.stored[label]["origin"], name)) if label in self.stored else reference

    def add_data_like(self, earlier: "UserCode") -> None:
        """Keep the data files that an earlier version of this code had met, as they are now."""
        for label in self._projects.keys() & earlier.stored.keys():
            self._projects[label].add_like(earlier.stored[label])

    def module(self, key: str, reference: str) -> tuple[ModuleType, str]:
        """Return the module that a stored reference names, and the name within it."""
        file, name = _split(key, reference)
        label, _, filename = file.partition("/")
        if label not in self.stored or filename not in self.stored[label]["files"]:
            raise ConfigError(key, f"{file} is not among the code that was stored with the run.")
        if label not in self._projects:
            self._projects[label] = self._open(label)
        if file not in self._modules:
            project = self._projects[label]
            with global_random.seeded(0):  # What a file draws as it is imported is the same in every process.
                self._modules[file] = project.importer.module(project.root / filename)
        return self._modules[file], name

    def load(self, key: str, reference: str) -> Any:
        module, name = self.module(key, reference)
        if not callable(getattr(module, name, None)):
            hint = did_you_mean(name, [other for other, value in vars(module).items() if callable(value)])
            raise ConfigError(key, f"{module.__file__} defines no class or function {name}.{hint}")
        return getattr(module, name)

    def write(self, root: Path) -> None:
        """Write the copies under `root`."""
        for label, folder in self.stored.items():
            write_copies(folder, root / label, root)

    def neighbours(self, folder: Path) -> AbstractContextManager[None]:
        """Let a library import, by their plain names, the modules that a file in `folder` can import."""
        holders = [each for each in self._projects.values() if folder.is_relative_to(each.root)]
        nearest = max(holders, key=lambda each: len(each.root.parts), default=None)
        return nearest.importer.plain_names() if nearest else nullcontext()

    def _open(self, label: str) -> Project:
        # With a reference back to this object, the temporary folder would wait for a search for cycles.
        project = Project(self.stored[label], partial(_change, self.stored[label], label, self._additions))
        if project.edited:
            log.warning(
                "Edited since the run stored it: %s. The edit is not used. "
                "To use it, add --use-edits to `rl resume` or `rl eval`.",
                listed(project.edited, 10),
            )
        return project


def _change(
    folder: StoredFolder, label: str, noted: list[Addition], table: FolderKey, key: str, value: Any
) -> None:
    """Set an entry of a stored folder, or with None remove it."""
    entries = cast(dict[str, Any], folder[table])
    if entries.get(key) != value:
        noted.append((label, table, key, value))
        entries[key] = value
        if value is None:
            del entries[key]


def _split(key: str, reference: str) -> tuple[str, str]:
    file, name = split_code(reference)
    if not name:
        raise ConfigError(key, f"name a class in the file, as in {clipped(Path(file).name)}:MyClass.")
    return file, name
