"""Saves what a user's part changes without declaring it: its attributes, and the global generators."""

import json
import random
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import numpy as np

from ..core.errors import RunError
from ..core.seeds import generator
from ..core.types import State
from ..core.usercode.global_random import OwnStreams
from ..core.usercode.plain_state import pack, placed_like, unpack
from .parts import Parts, is_module, is_user_defined, method_of

_GLOBAL_STATES = {
    "random": ("getstate", "setstate"),
    "numpy.random": ("get_state", "set_state"),
    "torch": ("get_rng_state", "set_rng_state"),
}
"""The functions of each module that read and write its global generator."""
_FROZEN = "$frozen"
"""Marks saved weights, which are loaded into the layers that the part has built."""


class AgentParts(Parts):
    """An agent's parts, of which the user's own resume exactly even without a `state()`."""

    def __init__(self, parts: dict[str, Any], seed: int) -> None:
        super().__init__(parts)
        own = {name: part for name, part in parts.items() if part is not None and is_user_defined(part)}
        self._attributes = {
            name: Attributes(part)
            for name, part in own.items()
            if name != "optimizer" and not method_of(part, "state")  # An optimizer has its `state_dict`.
        }
        self._modules = [module for module in _GLOBAL_STATES if own and module in sys.modules]
        self.randomness: AbstractContextManager[None] = nullcontext()
        """A block to call the parts in, within which the global generators are seeded from the run."""
        if own:
            self.randomness = streams = OwnStreams(self._modules)
            streams.seed(int(generator(seed, "own parts").integers(2**32)))
        self._undrawn = {module: _digest(packed) for module, packed in self._generators().items()}

    def _generators(self) -> State:
        with self.randomness:
            return {
                name: pack(getattr(sys.modules[name], _GLOBAL_STATES[name][0])()) for name in self._modules
            }

    def state(self) -> State:
        found = {f"{name}.attributes": each.state() for name, each in self._attributes.items()}
        found["generators"] = _changed(self._generators(), self._undrawn)
        return super().state() | {key: values for key, values in found.items() if values}

    def load_state(self, state: State, device: str = "cpu") -> None:
        for name, attributes in self._attributes.items():
            attributes.load_state(state.get(f"{name}.attributes", {}), device)
        with self.randomness:
            for name, packed in state.get("generators", {}).items():
                if name in self._modules:
                    getattr(sys.modules[name], _GLOBAL_STATES[name][1])(unpack(packed))
        super().load_state(state, device)


class Attributes:
    """The plain values, generators and frozen layers that a part holds, itself or in objects of its own file.

    Only those that have changed since it was built are saved, so that a resumed run may have other `kwargs`.
    """

    def __init__(self, part: object) -> None:
        self._part, self._first = part, fingerprints(part)

    def state(self) -> State:
        return _changed(dict(_packed(self._part)), self._first)

    def load_state(self, state: State, device: str) -> None:
        holders = dict(_holders(self._part))
        for path, packed in state.items():
            prefix, _, name = path.rpartition(".")
            if prefix in holders:
                saved, present = unpack(packed, device), getattr(holders[prefix], name, None)
                _restore(holders[prefix], name, saved if device == "cpu" else placed_like(saved, present))


def fingerprints(part: object) -> dict[str, str]:
    """Return a text for each attribute that could be saved, which changes when the attribute does."""
    return {path: _digest(value) for path, value in _packed(part)}


def _changed(packed: State, first: dict[str, str]) -> State:
    return {name: value for name, value in packed.items() if _digest(value) != first.get(name)}


def weights_in(value: Any) -> list[Any]:
    """Return the torch parameters in a value, which may be a module or a container."""
    weights = []
    for each in _leaves(value):
        if is_module(each):
            weights += each.parameters()
        elif "torch" in sys.modules and isinstance(each, sys.modules["torch"].nn.Parameter):
            weights.append(each)
    return weights


def frozen_in(value: Any) -> list[Any]:
    """Return the parameters and buffers in a value whose weights are all frozen."""
    weights = weights_in(value)
    if not weights or any(each.requires_grad for each in weights):
        return []
    return weights + [buffer for each in _leaves(value) if is_module(each) for buffer in each.buffers()]


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | deque | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _digest(packed: Any) -> str:
    return json.dumps(packed, default=lambda array: hash(array.tobytes()))


def _holders(holder: object, path: str = "self", outer: tuple[int, ...] = ()) -> Iterator[tuple[str, object]]:
    yield path, holder
    for name, value in getattr(holder, "__dict__", {}).items():
        if type(value).__module__ == type(holder).__module__ and id(value) not in outer:
            yield from _holders(value, f"{path}.{name}", (*outer, id(holder)))


def _packed(part: object) -> Iterator[tuple[str, Any]]:
    for prefix, holder in _holders(part):
        # A module's own tables and trained weights are saved with the networks, and a copy would untie them.
        tables = vars(sys.modules["torch"].nn.Module()) if is_module(holder) else {}
        for name, value in getattr(holder, "__dict__", {}).items():
            with suppress(TypeError, RecursionError):
                if name in tables:
                    continue
                if not weights_in(value):
                    yield f"{prefix}.{name}", pack(_plain(value))
                elif frozen := frozen_in(value):
                    yield f"{prefix}.{name}", pack({_FROZEN: frozen})


def _plain(value: Any) -> Any:
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.random.RandomState):
        return value.get_state()
    return value.getstate() if isinstance(value, random.Random) else value


def _restore(holder: object, name: str, saved: Any) -> None:
    present = getattr(holder, name, None)
    if isinstance(present, np.random.Generator):
        present.bit_generator.state = saved
    elif isinstance(present, np.random.RandomState):
        present.set_state(saved)
    elif isinstance(present, random.Random):
        present.setstate(saved)
    elif isinstance(saved, dict) and _FROZEN in saved:
        frozen = frozen_in(present)
        if [each.shape for each in frozen] != [each.shape for each in saved[_FROZEN]]:
            raise RunError(
                f"{type(holder).__name__} makes the layers in self.{name} as it runs, so their saved weights "
                "have no place to go. Make them all in prepare(context), and copy weights into them."
            )
        for tensor, stored in zip(frozen, saved[_FROZEN], strict=True):
            tensor.copy_(stored)
    elif isinstance(present, dict) and isinstance(saved, dict):  # A defaultdict or a Counter stays one.
        present.clear()
        for key, value in saved.items():
            present[key] = value
    else:
        setattr(holder, name, saved)
