"""How the messages of an environment's worker hold observations, functions and classes."""

from typing import Any

from ..copies import Copies


def rows_of(copies: Copies) -> list[list[memoryview]]:
    """Return, for each copy, the live bytes of its observation and of its mask, which payloads consist of."""
    arrays = [array for array in (copies.observations, copies.masks) if array is not None]
    return [[array[env].data.cast("B") for array in arrays] for env in range(len(copies.scores))]


def name_of(definition: Any) -> str:
    """Return the name by which a worker finds one of rlrun's functions or classes."""
    return f"{definition.__module__}:{definition.__name__}"
