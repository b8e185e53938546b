"""Finding the runs, the sweeps and other tools' TensorBoard logs in and below some folders."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from os.path import isdir, realpath
from pathlib import Path

from ...core.errors import InputError
from ...core.wording import clipped
from ...engine.storage.folder import RECORD
from ...engine.storage.metrics import METRICS_FILE
from ..sweeps.folder import MANIFEST, Manifest, SweepFolder

Warn = Callable[[str], None]


@dataclass
class Found:
    """The contents of some folders. A run is here once, under the first path that reached it."""

    runs: list[Path] = field(default_factory=list)
    """Within a sweep, the runs are in the order of its values, so that its first values are the baseline."""
    sweeps: dict[Path, Manifest] = field(default_factory=dict)
    event_folders: dict[Path, Path] = field(default_factory=dict)
    """Each folder of another tool's TensorBoard events, with the innermost given folder that holds it."""
    empty: list[Path] = field(default_factory=list)
    """The given folders that hold no run."""


def find_runs(folders: Iterable[Path], warn: Warn) -> Found:
    """Search the folders, following links, and never looking inside a run of rlrun."""
    found, first_paths = Found(), {}
    for top in folders:
        if not isdir(top):  # noqa: PTH112 (never raises)
            raise InputError(f"{clipped(str(top))} is no folder. Give runs, or folders that hold runs.")
        runs, sweeps, event_folders = _walk(top, warn)
        found.empty += [] if runs or event_folders else [top]
        found.runs += [path for path in runs if first_paths.setdefault(realpath(path), path) is path]
        for path, manifest in sweeps.items():
            found.sweeps[first_paths.setdefault(realpath(path), path)] = manifest
        for path in event_folders:
            path = first_paths.setdefault(realpath(path), path)
            owners = (found.event_folders.get(path, top), top)
            found.event_folders[path] = max(owners, key=lambda owner: len(realpath(owner)))
    found.runs = list(dict.fromkeys(found.runs))
    return found


def _walk(top: Path, warn: Warn) -> tuple[list[Path], dict[Path, Manifest], list[Path]]:
    def unreadable(error: OSError) -> None:
        warn(f"Skipped {error.filename}: {error.strerror}.")

    runs, sweeps, event_folders, seen = [], {}, [], set()
    for name, inner, files in os.walk(top, onerror=unreadable, followlinks=True):
        folder, is_new = Path(name), (real := realpath(name)) not in seen
        # A run that has lost its record is still found, so that it is skipped by name.
        is_run = RECORD in files or {METRICS_FILE, "config.yaml"} <= {*files}
        seen.add(real)
        inner[:] = sorted(inner, key=_seeds_by_number) if is_new and not is_run else []
        if not is_new:
            continue
        if is_run:
            runs.append(folder)
        elif MANIFEST in files and (manifest := _manifest(folder)):
            sweeps[folder] = manifest
            places = {point.name: place for place, point in enumerate(manifest.points)}
            inner.sort(key=lambda name: places.get(name, len(places)))
        elif any("tfevents" in file for file in files):
            event_folders.append(folder)
    return runs, sweeps, event_folders


def _seeds_by_number(name: str) -> str:
    return f"seed={name[5:]:0>20}" if name.startswith("seed=") else name


def _manifest(sweep: Path) -> Manifest | None:
    try:
        return SweepFolder(sweep).read()
    except InputError:
        return None  # Its runs are whole without it.
