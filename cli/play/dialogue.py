"""The questions that every game in the terminal asks."""

import sys
from typing import TextIO

from rich.console import Console

QUIT, UNDO = ("q", "quit", "exit"), ("u", "undo")


class Dialogue:
    """Talks to a person, who answers on stdin."""

    def __init__(self, stream: TextIO) -> None:
        self._console = Console(file=stream, highlight=False, markup=False, emoji=False, soft_wrap=True)

    def _ask(self, prompt: str) -> str | None:
        """Return the person's answer in lower case, or None if they quit."""
        self._console.print(prompt, end=" ")
        line = sys.stdin.readline()
        if not line or not sys.stdin.isatty():
            self._console.print()
        return None if not line or line.strip().lower() in QUIT else line.strip().lower()

    def _ask_who_starts(self) -> bool | None:
        while (answer := self._ask("Would you like to start? [Y/n]")) is not None:
            if answer in ("", "y", "yes", "n", "no"):
                return not answer.startswith("n")
            self._console.print("Please type y or n, or q to quit.")
        return None

    def _wants_to_undo_the_end(self) -> bool:
        return self._ask("The game is over. Type u to undo, or press Enter to leave:") in UNDO
