"""What a run was scored on, and how scores on different environments are brought to one scale."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.errors import InputError
from ...core.wording import clipped, did_you_mean
from ...engine.kind import Task

References = Mapping[str, tuple[float, float]]
"""The scores that become 0 and 1, by the name of their environment."""


@dataclass(frozen=True)
class Scale:
    zero: float
    one: float
    source: str
    """`given`, `human` or `observed`."""

    def normalized(self, scores: np.ndarray) -> np.ndarray:
        return (scores - self.zero) / (self.one - self.zero)


def scale_of(task: Task, evaluations: np.ndarray, references: References) -> Scale:
    """Take the user's reference, or else random and human play, or else the worst and best evaluation."""
    if task.name in references:
        return Scale(*references[task.name], "given")
    if task.random_and_human:
        return Scale(*task.random_and_human, "human")
    worst, best = [float(evaluations.min()), float(evaluations.max())][:: task.sign]
    return Scale(worst, best if best != worst else worst + task.sign * max(1, abs(worst)), "observed")


def check_references(references: References, tasks: Collection[Task]) -> None:
    signs = {task.name: task.sign for task in tasks}
    for name, (zero, one) in references.items():
        if name not in signs:
            hint = did_you_mean(name, signs) or f" They are on {', '.join(signs)}."
            raise InputError(f"--reference: no run is on {clipped(name)}.{hint}")
        if not 0 < (one - zero) * signs[name] < math.inf:
            raise InputError(
                f"--reference: give {name} a poor score and then a better one, not {zero:g},{one:g}."
            )


def parse_references(texts: Sequence[str]) -> References:
    """Parse texts of the form `ENV=POOR,GOOD`."""
    references = {}
    for text in texts:
        name, _, scores = text.rpartition("=")
        try:
            zero, one = map(float, scores.split(","))
        except ValueError:
            name = ""
        else:
            references[name] = (zero, one)
        if not name:
            raise InputError(
                f"--reference: write ENV=POOR,GOOD, as in CartPole-v1=22,500, not {clipped(text)}."
            )
    return references
