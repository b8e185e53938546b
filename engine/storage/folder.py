"""A run's folder: creating and locking it, and its `run.json`, config and states for resuming."""

import logging
import platform
import re
from collections.abc import Generator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import datetime
from functools import cache
from importlib.metadata import version
from os.path import isfile
from pathlib import Path

import psutil

from ...core.errors import DamagedFileError, InputError
from ...core.types import State
from ...core.usercode.stored import copies_in, holds_private_files
from ...core.wording import listed
from ..loop_state import LoopState
from . import files as storage
from .lock import try_lock
from .spec import RunSpec

log = logging.getLogger(__name__)

RECORD = "run.json"
LOCK = ".lock"
_REPLAY_LOG = "loop/replay/log/"
"""The branch of a state that holds the buffer. It is memory-mapped, since a second copy may not fit."""
_PACKAGES = ("rlrun", "gymnasium", "numba", "numpy", "scipy", "torch")


@cache
def platform_record() -> State:
    """Return the versions and the machine, on which a bit-for-bit resume depends."""
    return {
        "versions": {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}},
        "machine": {
            "system": platform.system(),
            "architecture": platform.machine(),
            "host": platform.node(),
            "cores": psutil.cpu_count(),
        },
        "kernels": 2,  # Raise it with any change that makes the compiled learner round differently.
    }


class RunFolder:
    def __init__(self, path: Path) -> None:
        self._given, self.path = path, path.absolute()  # A user's code may change the working directory.
        self._checkpoints = self.path / "checkpoints"
        self._named: set[Path] = set()
        """The sources that `write_sources` has put in the folder or found there."""

    @property
    def shown(self) -> Path:
        """The path for messages: as it was given, or absolute if the working directory has changed."""
        return self._given if self._given.absolute() == self.path else self.path

    @classmethod
    def create(cls, out: str | Path | None, name: str, under: Path = Path("runs")) -> "RunFolder":
        """Create the folder `out`, or without one, a new folder in `under` named by the time."""
        path = Path(out) if out is not None else under / f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
        try:
            if out is not None:
                path.mkdir(parents=True, exist_ok=True)
                return cls(path)
            path.parent.mkdir(exist_ok=True)
            stem, number = path.name, 1
            while True:
                with suppress(FileExistsError):
                    path.mkdir()
                    return cls(path)
                number += 1
                path = path.with_name(f"{stem}-{number}")
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(
                f"cannot create the folder {path}: {cause}. Choose another with --out."
            ) from error

    @classmethod
    def claimed(cls, out: str | Path | None, name: str) -> "AbstractContextManager[RunFolder]":
        """Return a context that creates and locks a folder as `create` does, and refuses a used one.

        A relative path is resolved now, and not when the context is entered.
        """
        place = cls(Path("runs" if out is None else out))

        @contextmanager
        def claim() -> Generator[RunFolder]:
            folder = cls.create(None if out is None else place.shown, name, place.shown)
            if not folder.has_lock_file():  # Taking the lock would write one into a folder that is not ours.
                folder.refuse_if_used()
            with folder.locked():
                folder.refuse_if_used()
                yield folder

        return claim()

    def refuse_if_used(self) -> None:
        """Refuse a folder that has files, other than those of a run killed before its first record."""
        try:
            names = {path.name for path in self.path.iterdir()}
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}. Choose another --out.") from error
        if names - {LOCK, RECORD + storage.PARTIAL}:
            advice = ", or continue it with `rl resume`" if self.is_run() else ""
            raise InputError(
                f"{self.shown} is not empty, and is never overwritten. Choose another --out{advice}."
            )

    def is_run(self) -> bool:
        return isfile(self.path / RECORD) or bool(self._states())  # noqa: PTH113

    def has_lock_file(self) -> bool:
        return isfile(self.path / LOCK)  # noqa: PTH113 (never raises)

    @contextmanager
    def locked(self) -> Generator[None]:
        """Keep other processes out of the folder, or raise `InputError` if one is in it."""
        with ExitStack() as stack:
            try:
                file = stack.enter_context((self.path / LOCK).open("ab", buffering=0))
                is_ours = try_lock(file)
            except OSError as error:
                raise InputError(f"cannot write in {self.path}: {error.strerror}.") from error
            if not is_ours:
                raise InputError(f"{self.shown} is in use by another process. Wait for it, or stop it first.")
            yield

    def write_record(self, spec: RunSpec, status: str, progress: State) -> None:
        """Write `run.json`. What `progress` leaves out is as in a run that has not begun."""
        progress = LoopState().recorded() | {"inexact_resumes": []} | progress
        record = {"status": status, **progress, **platform_record(), "setup": spec.describe()}
        storage.write_json(self.path / RECORD, "run", record, spec.code.holds_private_files)
        if self._named:  # The code may have come to use further files.
            self._write_copies(spec, only_new=True)

    def read_record(self) -> State | None:
        try:
            return storage.read_json(self.path / RECORD, "run")
        except DamagedFileError as error:
            log.warning("%s It is skipped.", error)
            return None

    def write_sources(self, spec: RunSpec, replaces: str = "") -> None:
        """Write `config.yaml` and what it refers to. A file that someone changed is set aside, not lost."""
        for name, text in {"config.yaml": spec.config_text, **spec.files}.items():
            self._write_source(Path(Path(name).name), text.encode(), 0o666, replaces)
        self._write_copies(spec)

    def _write_copies(self, spec: RunSpec, only_new: bool = False) -> None:
        copied = []
        for label, stored in spec.code.stored.items():
            for name, data in copies_in(stored).items():
                path, mode = Path(label, name), stored["modes"].get(name, 0o666) & 0o777
                if not (only_new and path in self._named) and self._write_source(path, data, mode):
                    copied.append(path.as_posix())
        if copied:
            log.info("Copied into the run: %s.", listed(copied, 10))

    def _write_source(self, name: Path, data: bytes, mode: int, replaces: str = "") -> bool:
        """Write a file unless it is there already, and return whether it was written."""
        if name.anchor or ".." in name.parts:
            raise InputError(f"stored code has the path {name}, which leaves the run folder.")
        self._named.add(name)
        found = path.read_bytes() if (path := self.path / name).is_file() else None
        if found == data:
            return False
        if found is not None and found != replaces.encode():
            storage.set_aside(path)
        storage.write_bytes(path, data, mode)
        return True

    def write_state(self, step: int, state: State, keep: int) -> None:
        """Save a state, and only then remove all but the newest `keep`."""
        storage.write_tensors(
            self.state_path(step), "state", state, holds_private_files(state["setup"]["code"])
        )
        self.prune(step, keep)

    def state_path(self, step: int) -> Path:
        return self._checkpoints / f"state-{step:012d}.safetensors"

    def prune(self, step: int, keep: int) -> None:
        """Keep the newest `keep` states up to `step`. Any later state is damaged, and is removed too."""
        kept = [path for path in self._states() if path.name <= self.state_path(step).name][:keep]
        with storage.writing(self._checkpoints):
            # safetensors' own temporary files, which only a kill leaves behind, start with ".tmp".
            leftovers = [*self._checkpoints.glob(f"*{storage.PARTIAL}"), *self._checkpoints.glob(".tmp*")]
            for path in {*self._states(), *leftovers} - {*kept}:
                path.unlink()

    def read_state(self) -> State | None:
        """Return the newest state that is not damaged, or None if there is none."""
        for path in self._states():
            try:
                return storage.read_tensors(path, "state", mapped=(_REPLAY_LOG,))
            except DamagedFileError as error:
                log.warning("%s It is skipped.", error)
        return None

    def _states(self) -> list[Path]:
        """Return the paths of the states, the newest first."""
        paths = self._checkpoints.glob("state-*.safetensors")
        return sorted((path for path in paths if re.fullmatch(r"state-\d{12,}", path.stem)), reverse=True)
