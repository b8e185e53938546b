"""Atari games as a kind of environment."""

from typing import Any


def __getattr__(name: str) -> Any:
    """Give `AtariGame` on demand, since reading this kind's section must not need the emulator."""
    if name != "AtariGame":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .game import AtariGame

    return AtariGame
