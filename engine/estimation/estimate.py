"""A policy's estimated return beside that of the logs, with intervals, and the reasons to doubt it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...agents.actor import Values
from ...agents.exploration.base import greedy
from ...core.wording import counted
from .assumptions import IF_CUTS_ARE_ENDS, Test, biases
from .decisions import Decisions
from .features import features, relevance, standardized
from .fqe import Fit, Regression, evaluate
from .support import Support

FEWEST_EPISODES = 10
"""Fewer held-out episodes than this give no confident estimate."""
_FEWEST_FOLLOWED = 30
_FEWEST_EFFECTIVE = 8
_MOST_UNSUPPORTED = 0.05
_BATCH_ROWS = 1024
_BLOCK_ROWS = 12_000
"""More rows than this are estimated in blocks of episodes, which bounds the memory."""


@dataclass(frozen=True)
class Estimate:
    """Returns are discounted from the episodes' first rows, and intervals are of 95%."""

    mean_return: float
    low: float
    high: float
    standard_error: float
    logged_return: float
    """The mean return of the same episodes as they were played, over the same horizon."""
    gain_low: float
    gain_high: float
    """The interval of the policy's return less the logged behaviour's."""
    improves: bool
    """Whether the episodes show that the policy does better than the logged behaviour."""
    unsupported: float
    """The share of the policy's decisions, as discounted, that the episodes never tried in a like case."""
    doubts: list[str]
    """Why there is no confident number. With any, the intervals are all that the rewards' range allows."""
    episodes: int
    gamma: float
    horizon: int | None
    """The most steps that are counted, or None if the episodes all come to their end."""

    def describe(self) -> list[str]:
        """Return the estimate as lines for people."""
        steps = "" if self.horizon is None else f" over up to {counted(self.horizon, 'step')}"
        terms = "" if self.horizon == 1 else f", discounted by {self.gamma:g}{steps}"
        episodes = counted(self.episodes, "held-out episode")
        logged = f"The logs return {self.logged_return:.4g} in {episodes}{terms}."
        if self.doubts:
            return [
                f"No confident estimate: the return may be anything from {self.low:.4g} to {self.high:.4g}.",
                *(f"  {doubt}" for doubt in self.doubts),
                logged,
            ]
        verdict = "worse than" if self.gain_high < 0 else "not shown to be better than"
        return [
            f"Estimated return {self.mean_return:.4g} (95% interval {self.low:.4g} to {self.high:.4g}).",
            logged,
            f"The policy is {'better than' if self.improves else verdict} the logs: it gains "
            f"{self.gain_low:.3g} to {self.gain_high:.3g}. Unsupported decisions: {self.unsupported:.1%}.",
        ]


class Measured(NamedTuple):
    """A number that was estimated from episodes."""

    value: float
    influence: np.ndarray
    """[episodes]: how far each has moved the value."""
    unseen_error: float = 0.0
    """The likely size of the error that the influences do not show."""

    @property
    def error(self) -> float:
        return float(np.hypot(np.linalg.norm(self.influence), self.unseen_error))

    @classmethod
    def sum_of(cls, shares: np.ndarray) -> "Measured":
        """Return the sum of the episodes' `shares`."""
        return cls(float(shares.sum()), shares - shares.mean())

    def less(self, other: "Measured") -> "Measured":
        return Measured(self.value - other.value, self.influence - other.influence, self.unseen_error)

    def interval(self) -> tuple[float, float]:
        """Return Student's interval, with fewer degrees of freedom where a few episodes carry the weight."""
        count, squares = max(len(self.influence), 2), np.square(self.influence)
        unevenness = np.square(squares / squares.sum()).sum() - 1 / count if squares.sum() else 0
        freedom = np.clip(2 / max(unevenness, 1e-12), 1, count - 1)
        margin = float(stdtrit(freedom, 0.975) * self.error * np.sqrt(count / (count - 1)))
        return self.value - margin, self.value + margin


class Findings(NamedTuple):
    """What some episodes say of a policy."""

    direct: Measured
    """Fitted Q evaluation on all the rows, smoothed as far as predicts them best."""
    corrected: Measured
    """That fit, corrected on the rows that took the policy's action. It is doubly robust, and noisier."""
    logged: Measured
    modelled: Measured
    """The logged behaviour's return as the direct fit has it."""
    unsupported: float
    followed: int
    """How many rows took the policy's action."""
    effective: float
    """The effective number of the rows that stand for the states that the policy reaches (Kish)."""
    explores: bool
    contradicts_propensities: bool
    biases: dict[Test, Measured]
    """What breaches of the method's assumptions would add to the value."""

    @property
    def value(self) -> float:
        """The direct value, corrected as far as the correction stands out from its noise (James-Stein)."""
        correction = self.corrected.less(self.direct)
        noise = 2 * np.square(correction.influence).sum()
        return self.direct.value + max(1 - noise / max(correction.value**2, 1e-300), 0) * correction.value


class Estimator:
    """Estimates greedy policies on one set of episodes, which must have had no part in making them.

    `amounts` are the actions as numbers, if near ones are alike. `max_steps` shortens the horizon.
    """

    def __init__(
        self, data: Decisions, gamma: float, amounts: np.ndarray | None = None, max_steps: int | None = None
    ) -> None:
        self._data = data = data.with_time_limit_as_cut()
        self._gamma, self._amounts = gamma, amounts
        self._horizon = data.horizon(gamma)[:max_steps]
        self._is_endless = len(self._horizon) > data.lengths.max()
        rewards = data.rewards[data.decided]
        steps = float(self._horizon @ gamma ** np.arange(len(self._horizon)))
        totals = np.outer([rewards.min(), rewards.max()], [1 if data.terminated.any() else steps, steps])
        returns = data.returns(gamma, len(self._horizon))
        self.bounds = float(min(totals.min(), returns.min())), float(max(totals.max(), returns.max()))
        """The lowest and the highest return that the rewards allow."""

    def __call__(self, q_values: Values, doubts: tuple[str, ...] = ()) -> Estimate:
        """Estimate a policy. `doubts` are any that the caller already has."""
        found, (floor, ceiling) = self.findings(q_values, with_biases=True), self.bounds
        value, logged = float(np.clip(found.value, floor, ceiling)), found.logged.value
        all_doubts = [*doubts, *self._doubts(found)]
        # Where the policy is unsupported, it may earn anything.
        below, above = found.unsupported * (value - floor), found.unsupported * (ceiling - value)
        ends = [value, *found.corrected.interval()]
        # The fit's own errors cancel in the second difference, and a claim must stand under both.
        gains = [value - logged, *found.corrected.less(found.logged).interval()]
        gains += found.corrected.less(found.modelled).interval()
        if not self._data.terminated.any():
            # Where no end is marked, the early cuts may all be ends, though too few to raise a doubt.
            ended = found.corrected.less(found.biases[IF_CUTS_ARE_ENDS])
            ends += ended.interval()
            gains += ended.less(found.logged).interval()
        low, high = max(min(ends) - below, floor), min(max(ends) + above, ceiling)
        gain_low, gain_high = min(gains) - below, max(gains) + above
        if all_doubts:
            low, high, gain_low, gain_high = floor, ceiling, floor - logged, ceiling - logged
        if not found.explores:
            gain_low, gain_high = min(gain_low, 0.0), max(gain_high, 0.0)
        return Estimate(
            value,
            low,
            high,
            found.corrected.error,
            logged,
            gain_low,
            gain_high,
            gain_low > 1e-6 * max(abs(floor), abs(ceiling)),
            found.unsupported,
            all_doubts,
            len(self._data.sizes),
            self._gamma,
            None if self._is_endless else len(self._horizon),
        )

    def _doubts(self, found: Findings) -> Iterator[str]:
        if (episodes := len(self._data.sizes)) < FEWEST_EPISODES:
            yield f"An estimate needs {FEWEST_EPISODES} held-out episodes, and there are {episodes}."
            return
        if found.unsupported > _MOST_UNSUPPORTED:
            yield (
                f"{found.unsupported:.0%} of the policy's decisions are unsupported: the held-out episodes "
                "never tried them in a like case."
            )
        if found.followed < _FEWEST_FOLLOWED:
            yield (
                f"An estimate needs {_FEWEST_FOLLOWED} held-out rows with the policy's own action, and there "
                f"are {found.followed}."
            )
        if found.effective < _FEWEST_EFFECTIVE:
            yield "The policy leads to states that the held-out episodes hardly reached."
        if found.contradicts_propensities:
            yield (
                "The actions do not occur as often as their propensities say. Each must be the probability "
                "of the action that was taken, and each observation must have been known before the decision."
            )
        # With many rows even a harmless bias is clear, so it must also exceed the estimate's own error.
        yield from dict.fromkeys(
            test.doubt
            for test, bias in found.biases.items()
            if abs(bias.value) > max(test.clear * bias.error, found.corrected.error)
        )
        floor, ceiling = self.bounds
        misfit, slack = found.modelled.less(found.logged), 0.05 * max(abs(floor), abs(ceiling))
        if abs(misfit.value) > 3 * misfit.error + 0.05 * abs(found.logged.value) + 1e-3 * slack:
            yield (
                f"The fit gives the logs themselves a return of {found.modelled.value:.4g}, so the "
                "observations lack something that matters, such as the time."
            )
        if not floor - slack <= found.value <= ceiling + slack:
            yield "The fit is unstable: it leaves the range that the rewards allow."

    def findings(self, q_values: Values, with_biases: bool = False) -> Findings:
        data = self._data
        count = min(math.ceil(len(data.actions) / _BLOCK_ROWS), len(data.sizes))
        blocks = [np.arange(first, len(data.sizes), count) for first in range(count)]
        found = [self._findings(data.take(block), q_values, with_biases) for block in blocks]
        shares = np.array([len(block) for block in blocks]) / len(data.sizes)

        def joined(parts: tuple[Measured, ...]) -> Measured:
            values, influences, unseen = zip(*parts, strict=True)
            scaled = [share * each for share, each in zip(shares, influences, strict=True)]
            return Measured(float(shares @ values), np.concatenate(scaled), float(shares @ unseen))

        *measured, unsupported, followed, effective, explores, contradicts, tests = zip(*found, strict=True)
        direct, corrected, logged, modelled = map(joined, measured)
        return Findings(
            direct,
            corrected,
            logged,
            modelled,
            float(shares @ unsupported),
            sum(followed),
            float(shares @ effective),
            any(explores),
            any(contradicts),
            {test: joined(tuple(each[test] for each in tests)) for test in tests[0]},
        )

    def _findings(self, data: Decisions, q_values: Values, with_biases: bool) -> Findings:
        batches = np.array_split(data.observations, math.ceil(len(data.actions) / _BATCH_ROWS))
        values = np.concatenate([q_values(batch) for batch in batches])
        chosen, states = greedy(values, data.masks), standardized(data.observations)
        places = states * relevance(data.observations, q_values)
        taken, acted = features(
            places,
            values,
            self._amounts,
            np.where(data.decided, data.actions, chosen),
            chosen,
        )

        def evaluated(acted: np.ndarray, immediate: Regression, later: Iterable[Regression]) -> Fit:
            return evaluate(data, acted, immediate, later, self._gamma, self._horizon)

        def ridges(rows: np.ndarray, state_values: np.ndarray) -> Iterable[Regression]:
            goes_on = ~data.is_end[rows]
            return Regression.ridges(taken, rows, state_values[rows + goes_on] * goes_on)

        def measured(fit: Fit) -> Measured:
            return Measured(fit.value, np.bincount(data.episode, fit.influence), fit.unseen_error)

        decided, transitions = np.flatnonzero(data.decided), np.flatnonzero(data.has_outcome)
        immediate = next(Regression.ridges(taken, decided, data.rewards[decided]))
        # How much to smooth the later values depends on them, so a rough fit comes first.
        rough = evaluated(
            acted, immediate, ridges(transitions, acted @ (data.rewards[decided] @ immediate.solver))
        )
        direct = evaluated(acted, immediate, ridges(transitions, rough.state_values))
        weights = (data.actions == chosen) / (1.0 if data.propensities is None else data.propensities)
        corrected = evaluated(acted, next(immediate.corrections(weights)), direct.later.corrections(weights))
        # The logged behaviour did not act on a final observation.
        with_reply = decided[data.without(np.flatnonzero(~data.decided)).has_outcome]
        modelled = evaluated(taken, immediate, ridges(with_reply, rough.state_values))
        returns = data.returns(self._gamma, len(self._horizon))
        support = Support(data, states)
        tests = biases(data, places, chosen, acted, direct, self._gamma, self._horizon) if with_biases else {}
        return Findings(
            measured(direct),
            measured(corrected),
            Measured(returns.mean(), (returns - returns.mean()) / len(returns)),
            measured(modelled),
            support.unsupported_share(chosen, direct.visits),
            int(np.count_nonzero(weights)),
            float(direct.visits.sum() ** 2 / np.square(direct.visits).sum()),
            support.explores,
            support.contradicts_propensities(chosen, acted),
            {test: Measured.sum_of(shares) for test, shares in tests.items()},
        )
