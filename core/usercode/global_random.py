"""The global random generators of Python, NumPy and torch, which users' environments may draw from.

rlrun itself never draws from them. Users' code runs with seeded stand-ins, so a script that calls `train()`
keeps its own. Only a process that rlrun has claimed, as `rl` and its workers do, is seeded for good.
"""

import _random
import ctypes
import random
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager
from importlib import import_module
from threading import RLock
from typing import Any, NamedTuple


class _Generator(NamedTuple):
    """How to handle one module's global generator. Each function first takes the module."""

    get: Callable[[Any], Any]
    set: Callable[[Any, Any], object]
    seed: Callable[[Any, int], object]
    new: Callable[[Any], Any]
    """Gives a state for `set` that shares nothing with the present one."""
    fingerprint: Callable[[Any], object]


_PYTHONS: Any = random._inst  # pyright: ignore[reportAttributeAccessIssue]
_TWISTER = ctypes.c_char * (_random.Random.__basicsize__ - object.__basicsize__)
_WORDS = memoryview(_TWISTER.from_address(id(_PYTHONS) + object.__basicsize__)).cast("B")
"""The state of Python's generator where it lies. `getstate` would take a quarter of a small update's time."""


def _get_pythons(_: object) -> tuple[bytes, float | None]:
    return _WORDS.tobytes(), _PYTHONS.gauss_next


def _set_pythons(_: object, state: tuple[bytes, float | None]) -> None:
    _WORDS[:], _PYTHONS.gauss_next = state


_GENERATORS = {
    "random": _Generator(
        get=_get_pythons,
        set=_set_pythons,
        seed=lambda random, seed: random.seed(seed),
        new=_get_pythons,
        fingerprint=lambda random: random.getstate(),
    ),
    "numpy.random": _Generator(  # Swapping the generator is far quicker than copying its state.
        get=lambda random: random.get_bit_generator(),
        set=lambda random, state: random.set_bit_generator(state),
        seed=lambda random, seed: random.seed(seed),
        new=lambda random: random.MT19937(0),
        fingerprint=lambda random: repr(random.get_state(legacy=False)),
    ),
    "torch": _Generator(
        get=lambda torch: torch.default_generator.get_state(),
        set=lambda torch, state: torch.default_generator.set_state(state),
        seed=lambda torch, seed: torch.default_generator.manual_seed(seed),
        new=lambda torch: torch.get_rng_state(),
        fingerprint=lambda torch: torch.get_rng_state().tolist(),
    ),
}

_is_claimed = False
_turn = RLock()
"""Threads share the generators, so they take turns. Swapping NumPy's under another thread can crash."""


def claim() -> None:
    """Allow rlrun to seed the global generators of this process."""
    global _is_claimed
    _is_claimed = True


def _loaded() -> list[str]:
    """Return the modules that can have been drawn from. Importing torch to seed it would take seconds."""
    return [name for name in _GENERATORS if name != "torch" or name in sys.modules]


def fingerprints() -> dict[str, object]:
    """Return a value for each global generator that changes when something draws from it."""
    return {name: _GENERATORS[name].fingerprint(import_module(name)) for name in _loaded()}


def drawn_since(before: dict[str, object]) -> set[str]:
    """Return the global generators that have been drawn from since they had these `fingerprints`."""
    return {name for name, now in fingerprints().items() if now != before.get(name, now)}


def constructing(seed: int) -> "OwnStreams":
    """Return the block in which to make a copy of a task. A claimed process also stays seeded after it."""
    for name in _loaded() if _is_claimed else ():
        _GENERATORS[name].seed(import_module(name), seed)
    return seeded(seed, with_torch=True)


def seeded(seed: int, with_torch: bool = False) -> "OwnStreams":
    """Return a block within which the global generators start from `seed`. After it they are as before."""
    streams = OwnStreams(name for name in _loaded() if with_torch or name != "torch")
    streams.seed(seed)
    return streams


class OwnStreams:
    """A private state of some global generators, which stands in for theirs within a `with` block."""

    def __init__(self, names: Iterable[str]) -> None:
        self._generators = [(_GENERATORS[name], import_module(name)) for name in names]
        self._states = [generator.new(module) for generator, module in self._generators]

    def seed(self, seed: int) -> None:
        with self:
            for generator, module in self._generators:
                generator.seed(module, seed)

    def _swap(self) -> None:
        for index, (generator, module) in enumerate(self._generators):
            other, self._states[index] = self._states[index], generator.get(module)
            generator.set(module, other)

    def __enter__(self) -> None:
        _turn.acquire()
        self._swap()

    def __exit__(self, *error: object) -> None:
        try:
            self._swap()
        finally:
            _turn.release()

    @contextmanager
    def in_place(self) -> Generator[None]:
        """Stand in for a long time, such as a whole run, during which other threads may take their turns."""
        with _turn:
            self._swap()
        try:
            yield
        finally:
            with _turn:
                self._swap()
