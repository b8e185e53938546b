"""Rewords pydantic's validation errors as a dotted key, a cause and a remedy."""

import re
from collections.abc import Iterator

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ..errors import ConfigError
from ..wording import nearest
from .fields import Section, Tree, UnknownKind, section_for, sections_in, shown
from .keys import all_keys
from .schema import Config

_EXPECTED = {
    "model_type": "a section of keys",
    "dict_type": "a mapping such as {name: value}",
    "list_type": "a list in square brackets",
    "string_type": "text",
}
_EXAMPLES = {
    "env": "env: {id: CartPole-v1}",
    "env.id": "env: {id: CartPole-v1}",
    "env.objective": "objective: {python: objective.py:score}",
}
_OTHER_TOOLS = {
    "learning_rate": "agent.lr",
    "buffer_size": "buffer.capacity",
    "total_timesteps": "train.steps",
    "learning_starts": "train.warmup",
    "train_freq": "train.every",
    "gradient_steps": "train.updates",
    "target_update_interval": "agent.target",
    "exploration_fraction": "agent.epsilon",
    "max_grad_norm": "agent.grad_clip",
    "net_arch": "agent.network.hidden",
}
"""Our keys for Stable-Baselines3's arguments, which no spelling would suggest."""
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
_COMMA_HINT = "Inside braces a comma starts a new key, so write numbers like 0.5 or 10_000."


def explain(error: ValidationError, tree: Tree | None = None) -> ConfigError:
    """Reword the first problem. An unknown key goes first, since a misspelt key is often also a missing one.

    `tree` is the config that was validated. Its kinds decide which keys are suggested.
    """
    details = min(
        error.errors(), key=lambda details: details["type"] not in ("extra_forbidden", "invalid_key")
    )
    key = ".".join(str(part) for part in details["loc"] if part != "[key]")
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, UnknownKind):
        key += ".kind"
    return ConfigError(key, str(cause) if cause else _problem(details, _keys_for(error, tree)))


def _keys_for(error: ValidationError, tree: Tree | None) -> list[str]:
    """List the keys that could have been meant. Without a tree, the error may be of one section."""
    if tree is not None:
        return list(dict.fromkeys(keys_of(Config, tree)))
    section = next((key.section for key in all_keys() if key.section.__name__ == error.title), Config)
    return [key.dotted for key in all_keys()] if section is Config else list(section.model_fields)


def keys_of(section: type[Section], tree: Tree, prefix: str = "") -> Iterator[str]:
    """Yield the dotted keys of a section, and of those within it, for the kinds that `tree` gives them."""
    for name, field in section.model_fields.items():
        yield prefix + name
        sections, value = sections_in(field.annotation), tree.get(name)
        for item in (value if isinstance(value, list) and value else [value]) if sections else ():
            given = item if isinstance(item, dict) else {}
            if inner := section_for(sections, given):
                yield from keys_of(inner, given, f"{prefix}{name}.")


def _problem(details: ErrorDetails, keys: list[str]) -> str:
    kind, location = details["type"], details["loc"]
    given, context = details["input"], details.get("ctx", {})
    if kind == "invalid_key" or location[-1:] == ("[key]",):
        return f"a key must be a word, not {shown(given)}. {_COMMA_HINT}"
    if kind == "extra_forbidden":
        section = ".".join(part for part in location[:-1] if isinstance(part, str))
        return f"unknown key. {_remedy(section, str(location[-1]), keys)}"
    if kind == "missing":
        example = _EXAMPLES.get(".".join(map(str, location)))
        return f"is missing. Add it, as in `{example}`." if example else "is missing. Add it."
    if kind == "list_type" and isinstance(given, dict):
        return f"must be {_EXPECTED[kind]}, not {shown(given)}. Give the whole list: its items have no keys."
    if kind in _EXPECTED:
        return f"must be {_EXPECTED[kind]}, not {shown(given)}."
    for name, words in _BOUNDS.items():
        if name in context:
            return f"must be {words} {context[name]:g}, not {shown(given)}."
    if kind in ("too_long", "too_short"):
        return f"{details['msg'].replace('List should', 'must').replace(' after validation', '')}."
    return f"{details['msg'].replace('Input should', 'must')}, not {shown(given)}."


def _remedy(section: str, name: str, keys: list[str]) -> str:
    prefix = f"{section}." if section else ""
    if re.search("[:=]", name):
        return "Write each key as `key: value`, with a space after the colon."
    if name == "extends":
        return "It belongs at the top level of a file."
    if "." in name.strip("."):
        nested = name.replace(".", ": {") + ": ..." + "}" * name.count(".")
        return f"In a file, nest it as `{nested}`. Dotted keys are for the command line."
    siblings = list(dict.fromkeys(key for key in keys if key.rpartition(".")[0] == section))
    names = [sibling.removeprefix(prefix) for sibling in siblings] + ([] if section else ["extends"])
    own = f" An argument of the class goes under {prefix}kwargs." if "kwargs" in names else ""
    if kinds := [str(key.kind) for key in all_keys() if key.dotted == prefix + name]:
        others = ", ".join(other for other in names if other != "kind")
        instead = f" This kind has keys of its own: {others}." if name == "kwargs" and others else own
        return f"It applies only with {prefix}kind: {' or '.join(kinds)}.{instead}"
    elsewhere = [key for key in keys if key.rpartition(".")[2] == name or key == _OTHER_TOOLS.get(name)]
    if match := nearest(name, names):
        elsewhere.insert(len(elsewhere) if name.lower() != match else 0, prefix + match)
    if elsewhere:
        return f"Did you mean {' or '.join(list(dict.fromkeys(elsewhere))[:3])}?"
    return f"The keys here are {', '.join(names)}.{own}"
