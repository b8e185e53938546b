"""A user's own `file.py:Name`: importing it, and keeping a copy that travels with a run."""

import inspect
import logging
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from pathlib import Path
from traceback import walk_tb
from types import FrameType, ModuleType
from typing import Any

from . import global_random
from .config.fields import split_code
from .errors import ConfigError
from .project.importer import MARK
from .project.scan import root_of
from .project.snapshot import Snapshot, StoredFolder, checksum, copies_in, differing, digest, write_copies
from .wording import clipped, did_you_mean, size_text

log = logging.getLogger(__name__)

MAX_SOURCE_BYTES = 5_000_000
_MOST_NAMES = 10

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
        self._snapshots: dict[str, Snapshot] = {}
        self._modules: dict[str, ModuleType] = {}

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
        snapshot = self._snapshots[label]
        snapshot.add(path)
        reference = f"{label}/{path.relative_to(snapshot.root).as_posix()}:{name}"
        self.module(key, reference)
        return reference

    def _label_for(self, path: Path) -> str:
        root = root_of(path, self.limits)
        for label, snapshot in self._snapshots.items():
            imported = (snapshot.root / name for name in self.stored[label]["files"])
            if snapshot.root == root or path in imported:
                return label
        labels = (f"code{number}" if number > 1 else "code" for number in count(1))
        label = next(label for label in labels if label not in self.stored)
        self.stored[label] = {"origin": str(root), "files": {}}
        self._snapshots[label] = Snapshot(self.stored[label])
        return label

    def original(self, key: str, reference: str) -> str:
        """Return the absolute reference from which a stored one was adopted."""
        label, _, name = reference.partition("/")
        return str(Path(self.stored[label]["origin"], name)) if label in self.stored else reference

    def edits(self) -> dict[str, tuple[str, str | None]]:
        """Return the stored and the present checksum of each file whose original has changed or is gone."""
        found = {}
        for label, folder in self.stored.items():
            for name, content in copies_in(folder).items():
                found[f"{label}/{name}"] = digest(content), checksum(Path(folder["origin"], name))
            for name, then in folder.get("checksums", {}).items():
                found[Path(name).as_posix()] = then, checksum(Path(name))
        return {name: (then, now) for name, (then, now) in found.items() if then != now}

    def add_data_like(self, earlier: "UserCode") -> None:
        """Keep the data files that an earlier version of this code had met, as they are now."""
        for label in self._snapshots.keys() & earlier.stored.keys():
            self._snapshots[label].add_like(earlier.stored[label])

    def module(self, key: str, reference: str) -> tuple[ModuleType, str]:
        """Return the module that a stored reference names, and the name within it."""
        file, name = _split(key, reference)
        label, _, filename = file.partition("/")
        if label not in self.stored or filename not in self.stored[label]["files"]:
            raise ConfigError(key, f"{file} is not among the code that was stored with the run.")
        if label not in self._snapshots:
            self._snapshots[label] = self._open(label)
        if file not in self._modules:
            snapshot = self._snapshots[label]
            with global_random.seeded(0):  # What a file draws as it is imported is the same in every process.
                self._modules[file] = snapshot.importer.module(snapshot.root / filename)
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
        holders = [each for each in self._snapshots.values() if folder.is_relative_to(each.root)]
        nearest = max(holders, key=lambda each: len(each.root.parts), default=None)
        return nearest.importer.plain_names() if nearest else nullcontext()

    def _open(self, label: str) -> Snapshot:
        stored = self.stored[label]
        names = [f"{label}/{name}" for name in stored["files"]]
        log.warning("Running the Python code that was stored with this run: %s", _listed(names))
        changed = differing(stored)
        if changed and any(checksum(Path(stored["origin"], name)) for name in stored["files"]):
            log.warning(
                "Edited since the run stored it: %s. The edit is not used. "
                "To use it, add --use-edits to `rl resume` or `rl eval`.",
                _listed([str(path) for path in changed]),
            )
        return Snapshot(stored, bool(changed), _log_uncopied)


def _log_uncopied(path: Path) -> None:
    log.info("The run holds no earlier copy of %s, so it is read as it is now.", path)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(clipped, names[:_MOST_NAMES])) + more


def _split(key: str, reference: str) -> tuple[str, str]:
    file, name = split_code(reference)
    if not name:
        raise ConfigError(key, f"name a class in the file, as in {clipped(Path(file).name)}:MyClass.")
    return file, name


def ran_user_code(error: BaseException) -> bool:
    """Whether an exception passed through a user's file, whose author then needs the traceback."""
    errors: list[BaseException] = [error]
    # A library may raise the error again as a new one, as `gymnasium.make` does.
    while (cause := errors[-1].__cause__) is not None and cause not in errors:
        errors.append(cause)
    frames = (frame for link in errors for frame, _ in walk_tb(link.__traceback__))
    return isinstance(error, SyntaxError) or any(map(is_users_frame, frames))


def is_users_frame(frame: FrameType) -> bool:
    return MARK in frame.f_globals


def call_with_kwargs(key: str, function: Callable[..., Any], kwargs: dict[str, Any], *arguments: Any) -> Any:
    """Call with the keyword arguments under a config key, and blame that key if they do not fit."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # Compiled code need not have one.
        return function(*arguments, **kwargs)
    try:
        signature.bind(*arguments, **kwargs)
    except TypeError as error:
        name = getattr(function, "__name__", "it")
        takes = ", ".join(list(signature.parameters)[len(arguments) :]) or "no keywords"
        raise ConfigError(key, f"{name} {error}. It takes {takes}.") from None
    return function(*arguments, **kwargs)
