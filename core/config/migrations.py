"""Brings a config that an earlier release stored into the present format, so that it trains as it did."""

from copy import deepcopy

from .fields import Tree


def migrated(stored: Tree) -> Tree:
    """Return a stored config in today's terms. Those of formats 1 to 3 do not name their format."""
    return stored if "format" in stored else _to_format_4(deepcopy(stored))


def _to_format_4(tree: Tree) -> Tree:
    tree.setdefault("defaults", 1)  # The first edition of the defaults did not name itself.
    return tree
