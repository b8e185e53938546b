"""Evaluation in a single copy that resets within the step."""

from collections.abc import Sequence

from ....core.types import EpisodeStart
from .rounds import Rounds


class LoneCopy(Rounds):
    """Plays on in the episode that the task has begun by itself, if that is the next one to score.

    A further reset would drop it, so a task that loads the next day at each reset would skip every other day.
    """

    _next_number: int | None = None

    def reset_together(self, starts: Sequence[EpisodeStart]) -> None:
        if starts[0].number == self._next_number and self._envs.ready(()):
            self._envs.go_on()
        else:
            super().reset_together(starts)
        self._next_number = starts[0].number + 1
