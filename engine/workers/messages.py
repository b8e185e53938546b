"""What passes through a worker's pipes: a line of JSON, and then the raw bytes of any observations."""

import json
from importlib import import_module
from typing import IO, Any

from ..copies import Copies

Message = tuple[Any, bytes]


def write_message(pipe: IO[bytes], value: Any, payload: bytes = b"") -> None:
    pipe.write(json.dumps([value, len(payload)]).encode() + b"\n" + payload)
    pipe.flush()


def read_message(pipe: IO[bytes]) -> Message | None:
    """Return the next message, or None if the other process has ended, perhaps in the middle of one."""
    if not (line := pipe.readline()).endswith(b"\n"):
        return None
    value, size = json.loads(line)
    payload = pipe.read(size)
    return (value, payload) if len(payload) == size else None


def rows_of(copies: Copies) -> list[list[memoryview]]:
    """Return, for each copy, the live bytes of its observation and of its mask, which payloads consist of."""
    arrays = [array for array in (copies.observations, copies.masks) if array is not None]
    return [[array[env].data.cast("B") for array in arrays] for env in range(len(copies.scores))]


def name_of(definition: Any) -> str:
    """Return the name by which a worker finds one of rlrun's functions or classes."""
    return f"{definition.__module__}:{definition.__name__}"


def named(name: str) -> Any:
    module, _, definition = name.partition(":")
    return getattr(import_module(module), definition)
