"""Brings a config that an earlier release stored into the present format, so that it trains as it did."""

from copy import deepcopy
from typing import Any

from ..errors import ConfigError
from .fields import Tree, is_on, is_user_code, lower

EDITION = "defaults"
"""The key by which formats 2 and 3 named the edition of their defaults. Today's are the second."""
_TUNED = ("env", "objective", "config")
_WRITTEN_BY_ALL = {"keep_checkpoints", "precision"}
_WRITTEN_BY_FORMAT_1 = _WRITTEN_BY_ALL | {"warmup", "log_episodes", "stop_at", "device", "threads"}
"""Keys of `train`. Format 1 has no key of its own, so it takes more of them to tell it from a person's."""
_UPGRADE = (
    "this key is gone. Remove it. In place of `defaults: 1` on a Gymnasium task, add whichever of these "
    "you do not give: `agent: {network: {layer_norm: false}, head: {loss: huber}, normalize_observations: "
    "false, normalize_rewards: false, lr: 1e-3, epsilon: {steps: 10_000}}` and `train: {every: 1, "
    "checkpoint_every: 10_000}`."
)


def migrated(stored: Tree) -> Tree:
    """Return a stored config in today's terms. Those of formats 1 to 3 do not name their format.

    The config that a search tunes keeps an `EDITION` of 1, since what it lacks differs from trial to trial.
    """
    tree = deepcopy(stored) if "format" in stored else _to_format_4(deepcopy(stored))
    if tree.get("format", 4) == 4:
        _to_format_5(tree)
    if (tuned := _section(tree, *_TUNED)).get(EDITION) == 2:
        del tuned[EDITION]
    if (buffer := _section(tree, "buffer")).get("dataset"):
        buffer.setdefault("held_out", 0.0)  # All of a data set was learned from, before the key existed.
    return _filled(tree, first_defaults(tree)) if tree.pop(EDITION, None) == 1 else tree


def was_stored(tree: Tree) -> bool:
    """Whether a run wrote this config, which then spells out keys that a person would not give together."""
    written = _WRITTEN_BY_ALL if tree.keys() & {EDITION, "format"} else _WRITTEN_BY_FORMAT_1
    return {"seed", "buffer"} <= tree.keys() and written <= _section(tree, "train").keys()


def refuse_edition(tree: Tree, source: str) -> None:
    """Refuse the key `defaults` in a config that no run stored."""
    for path in ((), _TUNED):
        if EDITION in _section(tree, *path):
            raise ConfigError(".".join((*path, EDITION)), _UPGRADE, source)


def first_defaults(given: Tree) -> Tree:
    """Return the values that the first edition of the defaults supplied to a config, where today's differ."""
    if lower(_section(given, "env").get("kind", "gym")) != "gym":
        return {}
    agent, head = _section(given, "agent"), _section(given, "agent", "head").get("kind", "scalar")
    first: Tree = {
        "agent": {
            "network": {"layer_norm": False},
            "normalize_observations": False,
            "normalize_rewards": False,
            "lr": 1e-3,
        },
        "train": {"checkpoint_every": 10_000},
    }
    if lower(head) == "scalar" or is_user_code(head):
        first["agent"]["head"] = {"loss": "huber"}
    if "epsilon" in agent or not is_on(agent.get("noisy")):  # Noise turns off an epsilon that is not given.
        first["agent"]["epsilon"] = {"steps": 10_000}
    if agent.get("memory") is None:  # Memory has a default of its own.
        first["train"]["every"] = 1
    return _lacking(given, first)


def _lacking(given: Tree, values: Tree) -> Tree:
    """Return those of `values` that a config does not give."""
    within = {
        key: _lacking(given[key], value)
        for key, value in values.items()
        if isinstance(value, dict) and isinstance(given.get(key), dict)
    }
    return {key: value for key, value in values.items() if key not in given} | {
        key: value for key, value in within.items() if value
    }


def _filled(tree: Tree, lacking: Tree) -> Tree:
    return tree | {key: _filled(tree[key], value) if key in tree else value for key, value in lacking.items()}


def _to_format_4(tree: Tree) -> Tree:
    tree.setdefault(EDITION, 1)  # The first edition of the defaults did not name itself.
    agent = _section(tree, "agent")
    if agent.get("losses") == [] and not _section(tree, "buffer").get("dataset"):
        agent["losses"] = "auto"  # The empty list gave way to a data set's loss.
    if "ensemble" in agent and not agent.get("model"):
        agent["model"] = "ensemble"  # It was a search's only model before the key existed.
    head = _section(agent, "head")
    if "v_max" in head and _has_default_support(agent):
        head.setdefault("clip_returns", False)  # Nobody chose this support, so returns beyond it are a fault.
    _agent_to_format_4(agent)
    if (tuned := _section(tree, *_TUNED)) and "format" not in tuned:
        tuned.setdefault(EDITION, tree[EDITION])
        _agent_to_format_4(_section(tuned, "agent"))
    return tree


def _to_format_5(tree: Tree) -> None:
    """Keep joint actions, which were the only ones, however many they are."""
    for config in filter(None, (tree, _section(tree, *_TUNED))):
        if lower(_section(config, "env").get("kind", "gym")) == "gym":
            config["agent"] = {"actions": "joint"} | _section(config, "agent")
    tree["format"] = 5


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
