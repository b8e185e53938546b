"""Chooses among a run's candidates on one part of the table, and scores the choice on another."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field

import numpy as np

from ...agents.actor import Values
from ...core.types import Metrics, State, Weights
from ...engine.estimation.estimate import Estimate, Estimator, Findings
from ...engine.evaluation.episodes import Evaluation, OnStep
from .candidates import Candidates

_MEASURES = ("low", "high", "logged_return", "gain_low", "gain_high", "unsupported")


@dataclass(frozen=True, repr=False)
class Estimated(Evaluation):
    """An evaluation that played no episodes. The fields of its `estimate` are also its own attributes."""

    estimate: Estimate = field(kw_only=True)

    @classmethod
    def of(cls, estimate: Estimate) -> "Estimated":
        return cls([], {name: asdict(estimate)[name] for name in _MEASURES}, estimate=estimate)

    @property
    def count(self) -> int:
        return self.estimate.episodes

    @property
    def mean_return(self) -> float:
        return self.estimate.mean_return

    @property
    def standard_error(self) -> float | None:
        return None if self.estimate.doubts else self.estimate.standard_error

    @property
    def low(self) -> float:
        return self.estimate.low

    @property
    def high(self) -> float:
        return self.estimate.high

    @property
    def logged_return(self) -> float:
        return self.estimate.logged_return

    def metrics(self) -> Metrics:
        return {
            f"eval/{name}": value for name, value in ({"return": self.mean_return} | self.summary).items()
        }

    def describe(self, score: str = "", unit: str = "") -> str:
        return "\n".join(self.estimate.describe())

    def __repr__(self) -> str:
        return f"Estimated(mean_return={self.mean_return:g}, low={self.low:g}, high={self.high:g})"


@dataclass(frozen=True)
class Choice:
    """A policy's estimate on the episodes that choose."""

    mean_return: float
    merit: float
    """The estimate, with the worst return for the share that is unsupported."""
    found: Findings

    def beats(self, merit: float | None) -> bool:
        """Whether it replaces an earlier policy. It has learned longer, so it does unless clearly worse."""
        return merit is None or self.merit + self.found.direct.error >= merit

    def is_clearly_above(self, other: "Choice") -> bool:
        return self.merit - other.merit > self.found.corrected.less(other.found.corrected).error

    def reaches(self, goal: float) -> bool:
        return self.merit >= goal

    def discounted_range(self) -> tuple[float, float]:
        return self.mean_return, self.mean_return

    def metrics(self) -> Metrics:
        return {
            "eval/return": self.mean_return,
            "eval/logged_return": self.found.logged.value,
            "eval/unsupported": self.found.unsupported,
        }


class Chooser:
    """The evaluator of a run on logs. Each evaluation also makes one of the candidates their leader."""

    def __init__(
        self,
        candidates: Candidates,
        choosing: Estimator,
        held_out: Callable[[Weights, int], Estimate],
        retests: State,
    ) -> None:
        """`retests` receives each held-out estimate under its policy's step."""
        self._candidates, self._choosing, self._held_out = candidates, choosing, held_out
        self._retests = retests

    def __call__(self, q_values: Values, on_step: OnStep) -> Choice:
        """Take the boldest candidate, unless a closer one is clearly better or the logs never explore."""
        choices = [self.score(member.q_function.q_values, on_step) for member in self._candidates.members]
        leader = 0 if choices[0].found.explores else len(choices) - 1
        for number in range(leader + 1, len(choices)):
            leader = number if choices[number].is_clearly_above(choices[leader]) else leader
        self._candidates.leader = leader
        return choices[leader]

    def score(self, q_values: Values, on_step: OnStep) -> Choice:
        on_step()
        found, (floor, ceiling) = self._choosing.findings(q_values), self._choosing.bounds
        value = float(np.clip(found.value, floor, ceiling))
        return Choice(value, value - found.unsupported * (value - floor), found)

    def retest(self, weights: Weights, step: int, on_step: OnStep) -> Estimated:
        on_step()
        self._retests[str(step)] = asdict(estimate := self._held_out(weights, step))
        return Estimated.of(estimate)

    def state(self) -> State:
        return {"retests": self._retests}
