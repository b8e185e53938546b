"""A temporary folder in which a run's copies stand in for originals that have changed or are gone."""

import filecmp
import logging
import os
import shutil
import weakref
from contextlib import suppress
from os.path import abspath, isdir, isfile, lexists
from pathlib import Path
from tempfile import mkdtemp

from platformdirs import user_state_path

from ..wording import listed
from .stored import StoredFolder, checksum, differing, write_copies

log = logging.getLogger(__name__)


class Scratch:
    """Holds the copies, and links to the originals of all else around them.

    It repeats the whole original path, so that the code also finds `../data/map.txt`. When it is freed, each
    file that the code has written in it moves to where the code would have written it.
    """

    def __init__(self, stored: StoredFolder) -> None:
        self._origin = origin = Path(stored["origin"])
        self._top = Path(mkdtemp(prefix="rlrun-")).resolve()
        self.root = self._mirrored(origin)
        laid_out: dict[Path, int] = {}
        home = Path(origin.anchor) if isdir(origin) and not stored.get("is_foreign") else None
        weakref.finalize(self, _clear, self._top, laid_out, home, os.getpid())
        try:
            write_copies(stored, self.root, self._top)
            if not stored.get("is_foreign"):
                self._link_originals(stored)
            for path in map(Path, stored["unread"]):  # An empty file keeps a listing whole. Reading it fails.
                if not lexists(mirrored := self._mirrored(path)) and self._is_listed(path, stored):
                    mirrored.parent.mkdir(parents=True, exist_ok=True)
                    if mirrored.parent.resolve().is_relative_to(self._top):
                        mirrored.touch()
        finally:
            laid_out |= {path: path.lstat().st_mtime_ns for path in _files_in(self._top)}

    def original(self, path: Path) -> Path:
        return self._origin.anchor / path.relative_to(self._top) if path.is_relative_to(self._top) else path

    def detach(self, path: Path) -> None:
        """Remove a link that is about to be overwritten, so that the project's file stays as it is."""
        if path.is_symlink() and path.parent.resolve().is_relative_to(self._top):
            path.unlink()

    def _mirrored(self, path: Path) -> Path:
        path = Path(abspath(path))
        return self._top / path.relative_to(path.anchor)

    def _is_listed(self, path: Path, stored: StoredFolder) -> bool:
        return any(str(path.with_name(pattern)) in stored["listings"] for pattern in _patterns(path))

    def _link_originals(self, stored: StoredFolder) -> None:
        """Link to the originals, but not to a file that has since joined a folder which the code lists.

        What the run has created is left out too. It may be a cache that now holds the work of other code.
        """
        outputs = {self._origin / name: how for name, how in stored["outputs"].items()}
        created = {path for path, how in outputs.items() if how == "new"}
        created |= {folder for path in created for folder in path.parents if outputs.get(folder) == "folder"}
        written = [path for path in outputs if isfile(path) and created.isdisjoint(path.parents)]
        closed = differing(stored, ["listings"])
        links = [Path(path) for path in stored["checksums"] | stored["unread"] if isfile(path)]
        for path in [*links, *written, *map(Path, stored["listings"])]:
            self._mirrored(path).parent.mkdir(parents=True, exist_ok=True)
        inner = (folder for folder, _, _ in os.walk(self._mirrored(self._origin.parent)))
        for folder in [self.original(Path(folder)) for folder in inner]:
            with suppress(OSError):
                links += (
                    path
                    for path in folder.iterdir()
                    if path not in created
                    and (isdir(path) or not any(path.with_name(each) in closed for each in _patterns(path)))
                )
        for path in links:
            if path.name != "__pycache__":
                with suppress(OSError):  # A copy is there already.
                    self._mirrored(path).symlink_to(path)


def _patterns(path: Path) -> list[str]:
    return ["*", f"*{path.suffix}"]


def _files_in(top: Path) -> list[Path]:
    walked = ((Path(folder), names) for folder, _, names in os.walk(top))
    return [folder / name for folder, names in walked if folder.name != "__pycache__" for name in names]


def _clear(top: Path, laid_out: dict[Path, int], home: Path | None, owner: int) -> None:
    """Move each written file to its place under `home`, or else to a spare one, and remove the folder."""
    if os.getpid() != owner:  # A simulator's forked worker ends before the run does.
        return
    displaced, is_emptied = [], True
    for path in _files_in(top):
        if path.is_symlink() or path.stat().st_mtime_ns == laid_out.get(path):
            continue
        target = home and home / path.relative_to(top)
        if not (target and _moved(path, target)):
            kept = next((spare for spare in _spare_places(path, target) if _moved(path, spare)), path)
            displaced.append(kept)
            is_emptied &= kept != path
    if displaced:
        log.warning(
            "The stored code wrote files whose place is taken or gone. They are kept as %s.",
            listed(displaced, 10),
        )
    if is_emptied:
        shutil.rmtree(top, ignore_errors=True)


def _spare_places(path: Path, target: Path | None) -> list[Path]:
    """Return where to keep a file that cannot become `target`: beside that, or in the user's state folder.

    The places go by content, so that repeating a command piles up nothing. Beside its target the file has
    another suffix, so that the project's code does not take it for one of its own.
    """
    content = str(checksum(path))[:8]
    beside = [target.with_name(f"{target.name}.stored-code-{content}")] if target else []
    return [*beside, user_state_path("rlrun", appauthor=False) / "outputs" / content / path.name]


def _moved(path: Path, target: Path) -> bool:
    with suppress(OSError):
        if not lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, target)
            return True
        return filecmp.cmp(path, target, shallow=False)
    return False
