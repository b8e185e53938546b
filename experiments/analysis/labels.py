"""The user's own names for groups and tasks, from `--label`."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from ...core.errors import InputError
from ...core.wording import clipped, did_you_mean, listed
from .names import meant_name

_LONGEST = 200


def parse_labels(texts: Sequence[str]) -> dict[str, str]:
    """Parse texts of the form `GROUP=LABEL`. They split at the last `=`, since a group's name has its own."""
    labels = {}
    for text in texts:
        name, _, label = (part.strip() for part in text.rpartition("="))
        if not name:
            raise InputError(
                f"--label: write GROUP=LABEL, as in agent.double=true=Double, not {clipped(text)}."
            )
        if labels.setdefault(name, label) != label:
            raise InputError(f"--label: {clipped(name)} has two labels.")
    return labels


def checked_labels(
    labels: Mapping[str, str], groups: Collection[str], tasks: Collection[str]
) -> dict[str, str]:
    """Return the labels by the names that they replace. Refuse any that name nothing, or would clash."""
    found, names = {}, [*groups, *tasks]
    for given, label in labels.items():
        name = meant_name(given, names)
        if name not in names:
            raise InputError(
                f"--label: no group or task is named {clipped(given)}.{did_you_mean(given, names)} "
                f"The groups are {listed(list(groups), 12)}. The label is what follows the last =."
            )
        if not (label.strip() and label.isprintable() and len(label) <= _LONGEST):
            raise InputError(
                f"--label: give {name} one line of 1 to {_LONGEST} characters, not {clipped(label)}."
            )
        found[name] = label
    for what, own in (("groups", groups), ("tasks", tasks)):
        uses = Counter(found.get(name, name) for name in own)
        if twice := [name for name, count in uses.items() if count > 1]:
            raise InputError(f"--label: two {what} would be named {twice[0]}.")
    return found
