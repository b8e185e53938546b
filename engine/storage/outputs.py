"""Checks the path of a file that a user asks for, such as a plot or an exported policy."""

import os
from collections.abc import Sequence
from os.path import exists, isdir, lexists
from pathlib import Path

from ...core.errors import InputError
from ...core.wording import clipped
from .files import PARTIAL

_LONGEST_NAME = 255 - len(PARTIAL)


def check_output(path: Path, what: str, suffixes: Sequence[str], force: bool = False) -> None:
    """Refuse, before any work, a path that cannot be written, and without `force` one that is taken."""
    if path.suffix.lower() not in suffixes or isdir(path):  # noqa: PTH112 (never raises)
        endings = " or ".join(suffixes)
        raise InputError(f"{what}: {clipped(str(path))} must be a file that ends in {endings}.")
    check_place(path, what)
    if lexists(path) and not force:
        remedy = "Give another name, or add --force (force=True in Python) to replace it."
        raise InputError(f"{what}: {clipped(str(path), 400)} already exists. {remedy}")


def check_place(path: Path, what: str) -> None:
    """Refuse a path at which no file or folder can be made."""
    if "\0" in str(path) or any(len(os.fsencode(part)) > _LONGEST_NAME for part in path.parts):
        raise InputError(f"{what}: no file can have the name {clipped(str(path))}. Give a shorter one.")
    folder = next(parent for parent in path.absolute().parents if exists(parent))  # noqa: PTH110
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{what}: {folder} is no folder that you can write in.")
