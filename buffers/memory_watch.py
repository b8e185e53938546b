"""Checks the free memory as a compressed store grows, since the system would kill the run without a word."""

import logging

from ..core.errors import RunError
from ..core.system import machine
from ..core.wording import size_text

log = logging.getLogger(__name__)

INTERVAL = 32 * 2**20
"""The bytes by which a store grows between two looks at the free memory."""


class MemoryWatch:
    """Warns once if a store will not fit when it is full, and raises just before the memory runs out."""

    def __init__(self) -> None:
        self._next_look, self._has_warned = INTERVAL, False

    def check(self, held: int, rows: int, capacity: int) -> None:
        """Check a store that is about to grow, in which `rows` of `capacity` rows take `held` bytes."""
        if held < self._next_look:
            return
        free, to_come = machine.free_memory(), held * capacity // rows - held
        found = f"the replay buffer's {rows:,} observations take {size_text(held)} when compressed"
        if free < 2 * INTERVAL:
            raise RunError(
                f"{found}, and only {size_text(free)} of memory is left. "
                "Resume with more memory, or start again with a smaller buffer.capacity."
            )
        if free < to_come and not self._has_warned:
            self._has_warned = True
            log.warning(
                "So far, %s. At that rate it needs %s more to fill up, but only %s of memory is left. "
                "Free some memory, or start again with a smaller buffer.capacity.",
                found,
                size_text(to_come),
                size_text(free),
            )
        self._next_look = held + INTERVAL
