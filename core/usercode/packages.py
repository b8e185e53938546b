"""A user's own package that a config names as `module:Name`, in place of `file.py:Name`."""

from collections.abc import Iterable
from contextlib import suppress
from os.path import isfile
from pathlib import Path

from .scan import MODULE_REFERENCE, NEVER_LOCAL, is_installed, named_files, places_of
from .stored import checksum, digest

_MOST_FILES = 1_000


def as_file_reference(reference: str, folder: Path) -> str:
    """Rewrite `module:Name` as `file.py:Name` if the module lies in `folder`, and Python does not find it."""
    if (match := MODULE_REFERENCE.fullmatch(reference)) and match[1] not in NEVER_LOCAL:
        stem = (match[1] + match[2]).replace(".", "/")
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if isfile(folder / file) and not places_of(match[1]):
                return f"{file}:{match[3]}"
    return reference


def package_checksums(references: Iterable[str]) -> dict[str, str]:
    """Return a checksum of each package in `references` that may be edited, as after `pip install -e`.

    It covers the package's Python files, and the data files that they name.
    """
    names = {match[1] for reference in references if (match := MODULE_REFERENCE.fullmatch(reference))}
    found = {}
    for name in sorted(names - NEVER_LOCAL):
        if (places := places_of(name)) and not is_installed(places[0]):
            with suppress(OSError):
                found[name] = _checksum(places[0].parent if places[0].stem == "__init__" else places[0])
    return found


def _checksum(place: Path) -> str:
    sources = sorted(place.rglob("*.py"))[:_MOST_FILES] if place.is_dir() else [place]
    named = named_files(sources, place if place.is_dir() else place.parent, as_scripts=True)
    files = sources + [path for path in named if path.suffix != ".py"]
    return digest(" ".join(str(checksum(file)) for file in files[:_MOST_FILES]).encode())
