"""Brings a config that an earlier release stored into the present format, so that it trains as it did."""

from copy import deepcopy
from typing import Any

from .fields import Tree, lower


def migrated(stored: Tree) -> Tree:
    """Return a stored config in today's terms. Those of formats 1 to 3 do not name their format."""
    return stored if "format" in stored else _to_format_4(deepcopy(stored))


def was_stored(tree: Tree) -> bool:
    """Whether a run wrote this config, which then spells out keys that a person would not give together."""
    train = _section(tree, "train")
    return {"seed", "defaults", "buffer"} <= tree.keys() and {"keep_checkpoints", "precision"} <= train.keys()


def _to_format_4(tree: Tree) -> Tree:
    tree.setdefault("defaults", 1)  # The first edition of the defaults did not name itself.
    agent = _section(tree, "agent")
    if agent.get("losses") == [] and not _section(tree, "buffer").get("dataset"):
        agent["losses"] = "auto"  # The empty list gave way to a data set's loss.
    if "ensemble" in agent and not agent.get("model"):
        agent["model"] = "ensemble"  # It was a search's only model before the key existed.
    head = _section(agent, "head")
    if "v_max" in head and _has_default_support(agent):
        head.setdefault("clip_returns", False)  # Nobody chose this support, so returns beyond it are a fault.
    _agent_to_format_4(agent)
    if (tuned := _section(tree, "env", "objective", "config")) and "format" not in tuned:
        tuned.setdefault("defaults", tree["defaults"])
        _agent_to_format_4(_section(tuned, "agent"))
    return tree


def _agent_to_format_4(agent: Tree) -> None:
    backup, head = _section(agent, "backup"), _section(agent, "head")
    for key, default in (("temperature", 0.03), ("clip", -1)):
        if backup.get(key) == default:  # It applied to the scaled rewards, as null does now.
            backup[key] = None
    if lower(head.get("kind")) in ("c51", "hl_gauss"):
        head.setdefault("clip_returns", True)


def _has_default_support(agent: Tree) -> bool:
    """Whether a head's support is null or 1 / (1 - gamma) either way, which a run wrote in place of null."""
    head, gamma = agent["head"], agent.get("gamma")
    bound = round(1 / (1 - gamma), 6) if isinstance(gamma, float) and gamma < 1 else None
    return (head.get("v_min"), head["v_max"]) in ((None, None), (bound and -bound, bound))


def _section(tree: Any, *path: str) -> Tree:
    """Return the mapping under a path of keys, or an empty one if there is none."""
    for key in path:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree if isinstance(tree, dict) else {}
