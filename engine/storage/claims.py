"""Finds what a config can import, call or send to besides a run's stored files, all of which needs trust."""

import json
import re
from collections.abc import Collection, Iterable
from os.path import isabs

from ...core.config.fields import Tree, is_user_code
from ...core.config.loader import code_references, keyed_references
from ...core.config.schema import Config
from ...core.usercode.scan import places_of

_BUILT_IN = re.compile(
    r"""
    (ale_py|gymnasium|minatar|minigrid|popgym)(\.gym)?:[\w/-]+-v\d+
    | (gymnasium|minigrid|popgym)\.wrappers(\.\w+)*[:.][A-Z]\w*
    | pettingzoo\.classic\.\w+(:(raw_)?env)?
    | torch\.optim:[A-Z]\w*
    | alphabeta:\d+
    """,
    re.VERBOSE,
)
"""The names with a module that stand for a registered task, wrapper or game, or an optimizer of torch."""
_WITH_EFFECTS = re.compile(r"RecordVideo|GymV2\dEnvironment")
"""The built-ins whose keyword arguments write files or import modules."""


def names_installed_code(key: str, text: str) -> bool:
    """Whether a config's value imports or calls something other than a user's file or a built-in."""
    if is_user_code(text) or key.endswith("opponent"):  # Another run's policy is checked when it is read.
        return False
    if _WITH_EFFECTS.search(text):
        return True
    if text.isidentifier():  # A game's id may be a bare module.
        return not key.endswith("kind") and bool(places_of(text))
    is_module = ":" in text or all(part.isidentifier() for part in text.split("."))
    return is_module and not _BUILT_IN.fullmatch(text)


def installed_references(tree: Tree) -> list[str]:
    return [text for key, text in keyed_references(tree) if names_installed_code(key, text)]


def uncopied_code(config: Config) -> list[str]:
    """Return what a config imports, calls or sends to, and of which a run has no copy."""
    tree = config.model_dump()
    return [*installed_references(tree), *filter(isabs, code_references(tree)), *tracker_programs(config)]


def tracker_programs(config: Config) -> list[str]:
    """Name each tracker with its options, so that trust in one server or project is none in another."""
    options = [(each.kind, each.kwargs.model_dump(exclude_defaults=True)) for each in config.train.trackers]
    return [f"the tracker {kind} {json.dumps(own) if own else ''}".strip() for kind, own in options]


def program_claims(programs: Iterable[str], own_packages: Collection[str] = ()) -> dict[str, str]:
    """Return the claims of references and commands, but for those within the user's `own_packages`."""
    foreign = (text for text in programs if text.partition(":")[0].partition(".")[0] not in own_packages)
    return {f"program {text}": text for text in foreign}
