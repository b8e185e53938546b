"""Short names for groups of runs, from the settings in which they differ."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from os.path import commonprefix

from ...core.config.fields import Follows, is_within
from ...core.config.keys import all_keys
from ...core.config.schema import ENV_SECTIONS
from .settings import CHANGES, NO_CHANGES, RESOLVED, Settings

BASE = "base"
ONLY = "all runs"
OURS = "rlrun"
"""The name of rlrun's one group, where other tools have groups too."""

_MOST_KEYS = 3
_LARGEST_ABLATION = 100
_LONGEST_VALUE = 48
_CONTEXT = 12
"""The characters that a long value keeps at each end, and on each side of a difference."""
_NUMBER = re.compile(r"(?<![\w.])(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d+)?(?![\w.])")


def differences(groups: Sequence[Settings]) -> list[Settings]:
    """Return each group's settings, without those that all share."""
    shared = set.intersection(*(set(group.items()) for group in groups))
    return [{key: value for key, value in group.items() if (key, value) not in shared} for group in groups]


def name_groups(groups: Sequence[Settings], lone_name: str = ONLY) -> list[str]:
    """Give each group its own name. In an ablation those are `base`, and each variant's change from it."""
    if len(groups) == 1:
        return [lone_name]
    groups = _short_differences(groups)
    base = _ablated(groups)
    if base is None:
        return _grid_names(groups)
    names = [_spelled(group, _changes(base, group)) or BASE for group in groups]
    namesakes = defaultdict(list)
    for index, name in enumerate(names):
        namesakes[name].append(index)
    for indices in (indices for indices in namesakes.values() if len(indices) > 1):
        for index, more in zip(indices, _grid_names(differences([groups[i] for i in indices])), strict=True):
            names[index] += f" {more}"
    return names


def grid_names(groups: Sequence[Settings]) -> list[str]:
    """Name each of several different settings by the keys that vary."""
    return _grid_names(_short_differences(groups))


def _short_differences(groups: Sequence[Settings]) -> list[Settings]:
    groups = differences(groups)
    values = defaultdict(set)
    for key, value in (item for group in groups for item in group.items()):
        values[key].add(value)
    short = {key: (_own_changes if key == CHANGES else _shortened)(own) for key, own in values.items()}
    return [{key: short[key].get(value, value) for key, value in group.items()} for group in groups]


def without_code_folder(text: str) -> str:
    """Write each `code/file.py:Name` as the user did, without the folder in which a run stores the file."""
    return re.sub(r"""(?<![^=" ])code/(?=[^=]+?\.py:)""", "", text)


def meant_name(given: str, names: Collection[str]) -> str:
    """Return the one of `names` that a user's text spells, or else that text.

    A sweep's command and its folders may say `agent.lr=1e-3` where the group is named `agent.lr=0.001`.
    """
    if given in names:
        return given
    found = [name for name in names if _parts(name) == _parts(given)]
    return found[0] if len(found) == 1 else given


def _parts(name: str) -> set[str]:
    """Return a name's `key=value` parts, with one spelling for each number."""
    text = _NUMBER.sub(lambda number: repr(float(number[0])), without_code_folder(name))
    return {"".join(part.split()) for part in re.split(r"[ ,]+(?=[\w.]+=)", text)}


def _shortened(values: Collection[str]) -> dict[str, str]:
    """Shorten the values of one key. A long one keeps its ends, and wherever it parts from another."""
    texts = {value: without_code_folder(value) for value in values}

    def excerpt(text: str) -> str:
        if len(text) <= _LONGEST_VALUE:
            return text
        shared = (commonprefix([text, other]) for other in texts.values())  # noqa: RUF071 (not paths)
        places = {0, len(text), *map(len, shared)}
        pieces, end = [], 0
        for place in sorted(places):
            start = place - _CONTEXT if place - _CONTEXT > end + 3 else end
            pieces.append(("..." if start > end else "") + text[start : place + _CONTEXT])
            end = place + _CONTEXT
        return "".join(pieces)

    short = {value: excerpt(text) for value, text in texts.items()}
    # Values that repeat themselves can have equal excerpts. Those are shown whole.
    uses = Counter(short.values())
    return {value: text for value, text in short.items() if uses[text] == 1}


def _own_changes(values: Collection[str]) -> dict[str, str]:
    """Leave out the changes on resuming that every group has had."""
    changes = {value: re.findall(r"(.+?@\d+)(?:,|$)", value) for value in values}
    shared = set.intersection(*map(set, changes.values()))
    own = {value: [each for each in found if each not in shared] for value, found in changes.items()}
    return {value: ",".join(found) or "(no more)" for value, found in own.items() if shared}


def _ablated(groups: Sequence[Settings]) -> Settings | None:
    """Find the group from which three quarters of the others differ in one setting, not all in the same.

    A sweep of a kind and of one kind's own key has that shape too, but is a grid.
    """
    if len(groups) > _LARGEST_ABLATION:
        return None
    common = set.intersection(*map(set, groups))
    for base in groups:
        single = [keys[0] for group in groups if len(keys := _changes(base, group)) == 1]
        if len(single) >= 0.75 * (len(groups) - 1) and len(common.intersection(single)) > 1:
            return base
    return None


def _changes(base: Settings, group: Settings) -> list[str]:
    changed = [key for key, value in group.items() if base.get(key, value) != value]
    return [key for key in changed if not follows(key, changed)] or changed


def follows(key: str, changed: Collection[str]) -> bool:
    """Whether `key` may have changed only because another did."""
    causes = (cause for start, cause in _causes() if is_within(key, start) and cause != key)
    section, is_keyword, _ = key.partition(".kwargs.")
    if is_keyword and section != "env" and f"{section}.kind" in changed:
        return True
    return key in RESOLVED or any(cause in changed for cause in causes)


@cache
def _causes() -> set[tuple[str, str]]:
    """Return each key that may follow from another, with that one. The keys within it follow too."""
    causes = {("train.steps", section.LENGTH_KEY) for section in ENV_SECTIONS}
    for key in all_keys():
        causes |= {(key.dotted, key.dotted)} if key.lists_sections else set()  # For the keys of its items.
        for mark in key.marks(Follows):
            causes |= {(f"{key.dotted}.{mark.part}".rstrip("."), cause) for cause in mark.keys}
    return causes


def _grid_names(groups: Sequence[Settings]) -> list[str]:
    """Name groups by the keys that vary. A key that follows from another is named only where needed."""
    keys = dict.fromkeys(key for group in groups for key in group)
    chosen = [key for key in keys if all(key in group for group in groups) and not follows(key, keys)]
    ranked = sorted(keys, key=lambda key: (key not in chosen, follows(key, keys)))

    def told_apart(by: list[str]) -> int:
        return len({tuple(map(group.get, by)) for group in groups})

    needed: list[str] = []
    for key in ranked:
        if told_apart([*needed, key]) > told_apart(needed):
            needed.append(key)
    needed += [CHANGES] if CHANGES in keys and CHANGES not in needed else []
    others = [key for key in chosen if key not in needed]
    room = max(0, _MOST_KEYS - len(needed))
    shown, rest = [key for key in ranked if key in needed + others[:room]], len(others[room:])
    return [(_spelled(group, shown) or BASE) + (f" (+{rest} more)" if rest else "") for group in groups]


def _spelled(group: Settings, keys: Sequence[str]) -> str:
    is_hard = group.get("agent.target.tau") == "null"
    keys = ["agent.target.every" if is_hard and key == "agent.target.tau" else key for key in keys]
    keys = [key for key in dict.fromkeys(keys) if key in group]
    keys = [key for key in keys if (key, group[key]) != (CHANGES, NO_CHANGES)] or keys
    return " ".join(f"{key}={group[key]}" for key in keys)
