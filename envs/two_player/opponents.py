"""How a game's opponent is named: by a built-in name, as `file.py:Name`, or by the path of a policy."""

import re

from ...core.config.fields import is_user_code

KEYS = ("opponent", "eval_opponent")
"""The keys of the `env` section that name an opponent."""
SELF, POOL, RANDOM = "self", "pool", "random"
MAX_DEPTH = 12
CHOICES = "random, alphabeta:DEPTH on Connect Four, file.py:Name, or the path of a run or a policy file"

_ALPHA_BETA = re.compile(r"alpha[-_ ]?beta[-_:= ]*(\d*)", re.IGNORECASE)


def is_path(name: str) -> bool:
    return not (name.lower() in (SELF, POOL, RANDOM) or is_alpha_beta(name) or is_user_code(name))


def is_alpha_beta(name: str) -> bool:
    return _ALPHA_BETA.fullmatch(name) is not None


def checked(name: str) -> str:
    """Return an opponent's name in its usual spelling, or raise `ValueError`."""
    if not (match := _ALPHA_BETA.fullmatch(name)):
        return name if is_path(name) or is_user_code(name) else name.lower()
    if not match[1] or len(match[1]) > 2 or not 1 <= int(match[1]) <= MAX_DEPTH:
        raise ValueError(f"alpha-beta needs a depth from 1 to {MAX_DEPTH}, as in alphabeta:4.")
    return f"alphabeta:{int(match[1])}"


def checked_for_evaluation(name: str) -> str:
    if checked(name) == SELF:
        raise ValueError(f"a policy draws level with itself, which measures nothing. Give {CHOICES}.")
    if checked(name) == POOL:
        raise ValueError(f"the pool is for training, and eval/rating measures against it. Give {CHOICES}.")
    return checked(name)


def lookahead_depth(name: str) -> int:
    """Return the plies that a built-in opponent looks ahead, which for random play is 0."""
    return int(name.partition(":")[2] or 0)
