"""What may change when a run resumes, and the record that the run keeps of it."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from ...core.config import yaml_text
from ...core.config.fields import Mark, is_within
from ...core.config.keys import marked_keys
from ...core.config.loader import flatten
from ...core.config.schema import Config
from ...core.types import State

RETUNABLE = marked_keys(Mark.RETUNABLE)
"""The keys and sections whose change alters what a run learns."""
CHANGEABLE = (*RETUNABLE, *marked_keys(Mark.CHANGEABLE))
"""The keys and sections that a resumed run of some kind may change."""

Differences = dict[str, tuple[Any, Any]]
"""The old and the new value of each key that changes. A key with a slash is a file, with its checksums."""


def can_change(config: Config, key: str) -> bool:
    """Whether a resumed run may change a dotted key. A part keeps its `kind`, since its state is saved."""
    allowed = (*RETUNABLE, *marked_keys(Mark.CHANGEABLE, type(config.env)))
    return key in allowed or any(key.startswith(f"{each}.") and key != f"{each}.kind" for each in allowed)


def changeable_keys(config: Config) -> list[str]:
    """List the entries of `CHANGEABLE` that this config has."""
    stored = flatten(config.model_dump()).keys() - config.env.UNSTORED
    keys = [key for key in stored if can_change(config, key)]
    return [entry for entry in CHANGEABLE if any(is_within(key, entry) for key in keys)]


def retuned(before: Config, after: Config) -> Differences:
    def value(config: Config, key: str) -> Any:
        return reduce(lambda tree, name: (tree or {}).get(name), key.split("."), config.model_dump())

    pairs = {key: (value(before, key), value(after, key)) for key in RETUNABLE}
    return {key: (old, new) for key, (old, new) in pairs.items() if old != new}


def with_change(changes: list[State], step: int, differences: Differences) -> list[State]:
    """Add a change that holds from `step`, which is where the run's newest whole state stands.

    A recorded change that no saved step has come after holds from there too, so the two become one. A change
    at step 0 is not recorded: the run is then simply one with other settings.
    """
    merged: Differences = {}
    pending = [_differences(change) for change in changes if change["step"] >= step]
    for each in [*pending, differences]:
        merged |= {key: (merged.get(key, (old,))[0], new) for key, (old, new) in each.items()}
    values = {key: new for key, (old, new) in merged.items() if old != new}
    change = {"step": step, "values": values, "before": {key: merged[key][0] for key in values}}
    return [each for each in changes if each["step"] < step] + ([change] if values and step else [])


def _differences(change: State) -> Differences:
    return {key: (change["before"][key], new) for key, new in change["values"].items()}


def edits_in(changes: Iterable[State]) -> dict[str, str | None]:
    """Return the latest checksum of each file that was edited."""
    return {key: value for change in changes for key, value in change["values"].items() if "/" in key}


def describe(change: State) -> str:
    """Return one recorded change in words."""

    def text(value: Any) -> str:
        return yaml_text.dump(value, inline=True).strip()

    return "; ".join(
        f"the edited {key} is used" if "/" in key else f"{key} is {text(new)}, and was {text(old)}"
        for key, (old, new) in _differences(change).items()
    )
