"""Converts the state of a user's part to the arrays and JSON values that a checkpoint holds, and back.

JSON alone would silently turn a tuple into a list and a dict's keys into text, and nothing is pickled. So
each such value is stored as a mapping with one key, which names its type.
"""

import sys
from collections import deque
from typing import Any

import numpy as np

SUPPORTED = (
    "numbers, text, bytes, None, NumPy arrays, tensors, and dicts, lists, tuples, sets and deques of them"
)
_MANY_BYTES = 4096
"""Fewer bytes are stored as hex, since each array takes an entry in a file's limited header."""


def pack(value: Any) -> Any:
    """Return `value` in a form that can be stored. Raises `TypeError` for a type that cannot be."""
    if _is_tensor(value):
        return {"$tensor" if value.is_cpu else "$device_tensor": value.detach().cpu().numpy()}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return value if isinstance(value, np.ndarray) else {"$number": np.asarray(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list):
        return [pack(item) for item in value]
    if isinstance(value, dict):
        return {"$dict": [[pack(key), pack(item)] for key, item in value.items()]}
    if isinstance(value, bytes):
        return {"$bytes": value.hex() if len(value) < _MANY_BYTES else np.frombuffer(value, np.uint8)}
    if isinstance(value, deque):
        return {"$deque": [pack(list(value)), value.maxlen]}
    if isinstance(value, tuple):
        return {"$tuple": pack(list(value))}
    if isinstance(value, set):
        return {"$set": pack(sorted(value, key=repr))}
    raise TypeError(f"a {type(value).__name__} cannot be saved. A state may hold {SUPPORTED}")


def unpack(value: Any, device: str = "cpu") -> Any:
    """Return the value that `pack` was given, with plain dicts. A tensor from a GPU goes to `device`."""
    if isinstance(value, list):
        return [unpack(item, device) for item in value]
    if not isinstance(value, dict):
        return value.copy() if isinstance(value, np.ndarray) else value
    ((kind, content),) = value.items()
    content = unpack(content, device)
    if kind in ("$tensor", "$device_tensor"):
        import torch

        return torch.tensor(content).to("cpu" if kind == "$tensor" else device)
    readers = {
        "$number": lambda array: array[()],
        "$dict": dict,
        "$bytes": lambda stored: bytes.fromhex(stored) if isinstance(stored, str) else stored.tobytes(),
        "$deque": lambda both: deque(*both),
        "$tuple": tuple,
        "$set": set,
    }
    return readers[kind](content)


def placed_like(value: Any, like: Any) -> Any:
    """Move each tensor of a state to the GPU if its counterpart is there, for a run that began on the CPU."""
    if _is_tensor(value) and _is_tensor(like):
        return value if like.is_cpu else value.to(like.device)
    if isinstance(value, dict) and isinstance(like, dict):
        return {key: placed_like(item, like.get(key)) for key, item in value.items()}
    if isinstance(value, list | tuple) and isinstance(like, list | tuple) and len(value) == len(like):
        return type(value)(map(placed_like, value, like))
    return value


def _is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)
