"""Finds the files of a user's code and data that have changed since a run stored them."""

from collections.abc import Mapping
from pathlib import Path

from .project import changed
from .scan import named_files, python_files
from .stored import Addition, StoredFolder, checksum, differing, hidden_name, name_in

Edits = dict[str, tuple[str, str | None]]
"""The stored and the present checksum of each thing that has changed, by name. None says that it is gone."""


def edited_files(folders: Mapping[str, StoredFolder]) -> Edits:
    found = {}
    for label, folder in folders.items():
        origin = Path(folder["origin"])
        pairs = differing(folder) | differing(folder, ["checksums", "unread", "listings"])
        sources = [each for name in folder["files"] for each in python_files(origin / name, origin)]
        pairs |= _unexpected(folder, [*sources, *named_files(sources, origin)])
        for path, pair in pairs.items():
            found[f"{label}/{name}" if (name := name_in(folder, path)) else path.as_posix()] = pair
    return found


def require_same_data(folders: Mapping[str, StoredFolder]) -> None:
    """Refuse data that has changed, where no copy can stand in for it."""
    for folder in folders.values():
        for path, (_, now) in differing(folder, ["checksums"]).items():
            raise changed(path, is_gone=now is None)
        origin = Path(folder["origin"])
        named = named_files([origin / name for name in folder["files"]], origin) if folder["expected"] else []
        pairs = differing(folder, ["unread"]) | _unexpected(folder, named)
        for path, (_, now) in pairs.items():
            if now is not None and not folder.get("is_foreign"):
                raise changed(path, is_gone=False)


def new_checksums(folders: Mapping[str, StoredFolder]) -> list[Addition]:
    """Return the changes by which a run takes the data of which it has no copy as that is now."""
    return [
        (label, table, str(path), now)
        for label, folder in folders.items()
        for table in ("checksums", "unread")
        for path, (_, now) in differing(folder, [table]).items()
        if now or table == "checksums"
    ]


def _unexpected(folder: StoredFolder, paths: list[Path]) -> dict[Path, tuple[str, str | None]]:
    """Return the expected and the present checksum of each of `paths` where the two differ."""
    expected = {path: folder["expected"].get(hidden_name(folder, path)) for path in paths}
    return {path: (then, now) for path, then in expected.items() if then and then != (now := checksum(path))}
