"""Brings a file that an earlier release stored into the present format, as it is read.

Each module is one format's step. Its `MIGRATIONS` has a pure function for each kind of file that changed, and
one under `setup` for the run's spec, which several kinds carry. A function must leave what is already in its
format as it is, since a format gained keys while it was current, and a record may be amended in place.

A migrated file keeps its `format`, and so does its spec. Configs have their own steps, in `core/config`.
"""

from collections.abc import Callable

from ....core.types import State
from . import to_format_2, to_format_3, to_format_4, to_format_5

_STEPS = {
    2: to_format_2.MIGRATIONS,
    3: to_format_3.MIGRATIONS,
    4: to_format_4.MIGRATIONS,
    5: to_format_5.MIGRATIONS,
}


def migrated(stored: State) -> State:
    """Return the content of a stored file of any kind in the present format."""
    written_in, kind = stored["format"], stored["kind"]
    for step in (step for target, step in _STEPS.items() if written_in < target):
        stored = _with_specs(stored, lambda spec: {"format": written_in} | spec)
        if "setup" in step:
            stored = _with_specs(stored, step["setup"])
        if kind in step:
            stored = step[kind](stored)
    return stored


def _with_specs(stored: State, change: Callable[[State], State]) -> State:
    """Return a file with `change` applied to each spec. A sweep has one for each point, and a trial none."""
    if "points" in stored:
        return stored | {"points": [_with_specs(point, change) for point in stored["points"]]}
    return stored | {"setup": change(stored["setup"])} if "setup" in stored else stored
