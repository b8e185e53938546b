"""Proportional prioritized replay (Schaul et al. 2016, "Prioritized Experience Replay")."""

import math
from typing import Literal

import numpy as np

from ...core.config.buffer import PrioritizedBuffer
from ...core.kernels.jit import kernel
from ...core.kernels.program import Call, Draw, Prefix
from ...core.types import Metrics, State
from ..settings import checked
from .base import Clock, Sampler
from .sum_tree import SumTree

_MIN_PRIORITY, _MAX_PRIORITY = 1e-30, 1e200
"""The bounds of a priority. One of 0 would mark an empty slot, and their sum must stay finite."""

_MAX_WEIGHT = float(np.finfo(np.float32).max)


@kernel
def _to_priorities(
    errors: np.ndarray, largest: float, low: float, high: float, eps: float, alpha: float
) -> float:
    """Replace each error by its priority, and return the largest of those and `largest`."""
    for i in range(len(errors)):
        priority = (min(max(abs(errors[i]), low), high) + eps) ** alpha
        errors[i] = min(max(priority, _MIN_PRIORITY), _MAX_PRIORITY)
        largest = max(largest, errors[i])
    return largest


@kernel
def _beta(first: float, done: int, steps: int) -> float:
    return first + (1 - first) * (min(done / steps, 1.0) if steps else 0.0)


@kernel
def _importance_weights(
    priorities: np.ndarray,
    total: np.ndarray,
    minimum: np.ndarray,
    count: int,
    by_batch: bool,
    beta: float,
    weights: np.ndarray,
) -> None:
    """Write (N * P) ** -beta, which is (mean priority / priority) ** beta.

    With `by_batch` or a `minimum`, it is divided by the weight of the lowest priority in the batch or in all.
    """
    reference = minimum[0] if len(minimum) else total[0] / count
    if by_batch:
        reference = np.inf
        for priority in priorities:
            reference = min(reference, priority)
    for i in range(len(priorities)):
        weights[i] = min((reference / priorities[i]) ** beta, _MAX_WEIGHT)


@kernel
def _fill(values: np.ndarray, value: float) -> None:
    for i in range(len(values)):
        values[i] = value


class Prioritized(Sampler):
    """Draws a transition in proportion to `(clip(|error|, error_min, error_max) + eps) ** alpha`.

    A new transition gets the highest priority so far, which starts at 1. The importance weight is
    `(N * P) ** -beta`, divided as `normalize` says.
    """

    slot_bytes = 19
    uses_errors = True

    def __init__(
        self,
        alpha: float = 0.6,
        eps: float = 0.01,
        error_min: float | None = 0.0,
        error_max: float | None = 1.0,
        beta: float = 0.4,
        beta_steps: int | None = 200_000,
        beta_unit: Literal["updates", "steps", "episodes"] = "updates",
        normalize: Literal["batch", "memory", "none"] = "batch",
    ) -> None:
        self._settings = settings = checked(
            PrioritizedBuffer,
            alpha=alpha,
            eps=eps,
            error_min=error_min,
            error_max=error_max,
            beta=beta,
            beta_steps=beta_steps,
            beta_unit=beta_unit,
            normalize=normalize,
        )
        self._rule = (settings.error_min or 0.0, settings.error_max or math.inf, settings.eps, settings.alpha)
        self._by_batch = settings.normalize == "batch"

    def reset(self, size: int) -> None:
        self._tree = SumTree(size, with_minimum=self._settings.normalize == "memory")
        self.count = 0
        self._max_priority = np.ones(())

    def grow(self, size: int) -> None:
        state = self.state()
        self.reset(size)
        self.load_state(state)

    def add(self, slots: np.ndarray) -> None:
        priorities = np.empty(len(slots))
        priorities.fill(self._max_priority.item())
        self._tree.assign(slots, priorities)
        self.count += len(slots)

    def remove(self, slots: np.ndarray) -> None:
        self._tree.assign(slots, np.zeros(len(slots)))
        self.count -= len(slots)

    def record_changes(self, count: np.ndarray, removed: Prefix, added: Prefix) -> list[Call]:
        priorities = np.zeros(len(added.array))
        return [
            self._tree.record_assign(removed, np.zeros(len(removed.array))),
            Call(_fill, priorities, self._max_priority),
            self._tree.record_assign(added, priorities),
        ]

    def update(self, slots: np.ndarray, errors: np.ndarray) -> None:
        priorities = np.array(errors, np.float64)
        self._max_priority[()] = _to_priorities(priorities, self._max_priority.item(), *self._rule)
        self._tree.assign(slots, priorities)

    def record_update(self, slots: Prefix, errors: Prefix) -> list[Call]:
        convert = Call(_to_priorities, errors, self._max_priority, *self._rule, into=self._max_priority)
        return [convert, self._tree.record_assign(slots, errors.array)]

    def beta(self, clock: Clock) -> float:
        return _beta(*self._schedule(clock))

    def _schedule(self, clock: Clock) -> tuple[float, int, int]:
        return self._settings.beta, getattr(clock, self._settings.beta_unit), self._settings.beta_steps or 0

    def draw(
        self, count: int, replacement: bool, rng: np.random.Generator, clock: Clock
    ) -> tuple[np.ndarray, np.ndarray]:
        slots, priorities = self._tree.draw(rng.random(count), replacement)
        weights = np.empty(count, np.float32)
        _importance_weights(
            priorities, *self._tree.roots, self.count, self._by_batch, self.beta(clock), weights
        )
        return slots, weights

    def record_draw(
        self,
        count: np.ndarray,
        replacement: bool,
        rng: np.random.Generator,
        clock: Clock,
        slots: np.ndarray,
        weights: np.ndarray,
    ) -> list[Call]:
        (randoms, priorities), beta = np.zeros((2, len(slots))), np.zeros(())
        return [
            Draw(rng, randoms),
            self._tree.record_draw(randoms, replacement, slots, priorities),
            Call(_beta, *self._schedule(clock), into=beta),
            Call(_importance_weights, priorities, *self._tree.roots, count, self._by_batch, beta, weights),
        ]

    @property
    def priorities(self) -> np.ndarray:
        """Each slot's priority, 0 where it holds no transition."""
        return self._tree.leaves

    def metrics(self, clock: Clock) -> Metrics:
        mean = {"buffer/priority_mean": self._tree.total / self.count} if self.count else {}
        return {"buffer/beta": self.beta(clock), "buffer/priority_max": self._max_priority.item(), **mean}

    def state(self) -> State:
        slots = np.flatnonzero(self.priorities)
        return {"slots": slots, "priorities": self.priorities[slots], "highest": self._max_priority.item()}

    def load_state(self, state: State) -> None:
        self._tree.assign(np.array(state["slots"], np.int64), np.array(state["priorities"]))
        self.count, self._max_priority[()] = len(state["slots"]), state["highest"]
