"""The compiled twin of `agents/heads.py`. Each head appends its kernels to a list of `calls`."""

import math
from typing import Any, NamedTuple

import numpy as np

from ....core.config.parts import C51Head, HeadConfig, HlGaussHead, QuantileHead, ScalarHead, SupportHead
from ....core.kernels.jit import lean_kernel
from ....core.kernels.program import Call
from ....core.kernels.simd import (
    LANES,
    aligned,
    exp,
    fma,
    full,
    if_less,
    largest,
    load,
    load_or,
    store,
    total,
)
from ....core.types import Weights
from ...units.support import SUPPORT_STATISTICS


class Target(NamedTuple):
    """What a head makes its target from."""

    next_outputs: np.ndarray
    """[batch, actions, atoms]"""
    policy: np.ndarray
    """[batch, actions]"""
    rewards: np.ndarray
    discounts: np.ndarray
    expected: np.ndarray
    """[batch]: the Q value that the target stands for."""


class Loss(NamedTuple):
    """Each transition's loss, its error for priorities, and the loss's gradient in its outputs."""

    losses: np.ndarray
    errors: np.ndarray
    slopes: np.ndarray


class Head:
    """What the compiled network asks of a head. The members are those of the torch `Head`."""

    atoms = 1
    statistic_names: tuple[str, ...] = ()
    value_range: Any = None

    def mean(self, calls: list[Call], outputs: np.ndarray) -> np.ndarray:
        """Reduce outputs [..., atoms] to Q values [...]."""
        if self.atoms == 1:
            return outputs.reshape(outputs.shape[:-1])
        return _weighted_sums(calls, outputs, np.full(self.atoms, 1 / self.atoms, np.float32))

    def loss(
        self, calls: list[Call], taken: np.ndarray, target: Target, out: Loss, statistics: np.ndarray
    ) -> None:
        """Fill `out` for the outputs [batch, atoms] of the actions taken, and the head's own statistics."""
        raise NotImplementedError

    def weights(self) -> Weights:
        """Return a copy of the head's own weights, which a policy holds among the network's."""
        return {}

    def load_weights(self, weights: Weights) -> None:
        """Take the head's own from among a network's weights."""

    def set_reward_scale(self, scale: float) -> None:
        """Take note of what the rewards are divided by."""


class Scalar(Head):
    def __init__(self, config: ScalarHead) -> None:
        self._delta = 1.0 if config.loss == "huber" else math.inf

    def loss(
        self, calls: list[Call], taken: np.ndarray, target: Target, out: Loss, statistics: np.ndarray
    ) -> None:
        calls.append(Call(_huber_loss, taken, target.expected, self._delta, *out))


@lean_kernel
def _huber_loss(
    taken: np.ndarray,
    target: np.ndarray,
    delta: float,
    losses: np.ndarray,
    errors: np.ndarray,
    slopes: np.ndarray,
) -> None:
    for b in range(len(taken)):
        error = taken[b, 0] - target[b]
        errors[b] = size = abs(error)
        quadratic = min(size, delta)
        losses[b], slopes[b, 0] = quadratic * (size - 0.5 * quadratic), math.copysign(quadratic, error)


class C51(Head):
    statistic_names = SUPPORT_STATISTICS

    def __init__(self, config: C51Head) -> None:
        assert config.v_min is not None and config.v_max is not None
        self.atoms, self._support = (
            config.atoms,
            np.linspace(config.v_min, config.v_max, config.atoms, dtype="f"),
        )
        self.value_range = config.v_min, config.v_max, (config.v_max - config.v_min) / (config.atoms - 1) / 2

    def mean(self, calls: list[Call], outputs: np.ndarray) -> np.ndarray:
        return _weighted_sums(calls, _softmax(calls, outputs)[0], self._support)

    def loss(
        self, calls: list[Call], taken: np.ndarray, target: Target, out: Loss, statistics: np.ndarray
    ) -> None:
        mass, projected = (
            _mixed(calls, _softmax(calls, target.next_outputs)[0], target.policy),
            aligned(taken.shape),
        )
        low, _, slack = self.value_range
        calls.append(Call(_project, mass, target.rewards, target.discounts, low, 2 * slack, projected))
        probabilities, log_totals = _softmax(calls, taken)
        calls.append(Call(_kl_loss, taken, probabilities, log_totals, projected, *out))
        calls.append(Call(_support_statistics, target.expected, *self.value_range, statistics))


def _softmax(calls: list[Call], logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities along the last axis, and for each row the log of the sum that divides them."""
    rows, probabilities = _rows(logits), aligned(logits.shape)
    calls.append(Call(_softmax_rows, rows, _rows(probabilities), log_totals := aligned((len(rows),))))
    return probabilities, log_totals


@lean_kernel
def _softmax_rows(logits: np.ndarray, probabilities: np.ndarray, log_totals: np.ndarray) -> None:
    for b in range(len(logits)):
        row, out, peaks, sums = logits[b], probabilities[b], full(-np.inf), full(0.0)
        for z in range(0, len(row), LANES):
            logit = load_or(row, z, -np.inf)
            peaks = if_less(peaks, logit, logit, peaks)
        peak = largest(peaks)
        for z in range(0, len(row), LANES):
            power = exp(load_or(row, z, -np.inf) - peak)
            store(out, z, power)
            sums += power
        log_totals[b], share = peak + np.log(total(sums)), np.float32(1) / total(sums)
        for z in range(0, len(row), LANES):
            store(out, z, load(out, z) * share)


@lean_kernel
def _project(
    mass: np.ndarray, rewards: np.ndarray, discounts: np.ndarray, low: float, gap: float, out: np.ndarray
) -> None:
    """Move each atom by its reward and discount, and share its mass between its two neighbours."""
    batch, atoms = mass.shape
    out[:] = 0
    for z in range(atoms):  # In the other order, each sum would wait for the one before.
        for b in range(batch):
            place = (rewards[b] + discounts[b] * (low + z * gap) - low) / gap
            place = min(place, atoms - 1.0) if place > 0 else 0.0  # A NaN must not become an index.
            below = min(int(place), atoms - 2)
            upper_share = mass[b, z] * np.float32(place - below)
            out[b, below] += mass[b, z] - upper_share
            out[b, below + 1] += upper_share


@lean_kernel
def _kl_loss(
    logits: np.ndarray,
    probabilities: np.ndarray,
    log_totals: np.ndarray,
    target: np.ndarray,
    losses: np.ndarray,
    errors: np.ndarray,
    slopes: np.ndarray,
) -> None:
    for b in range(len(logits)):
        loss = 0.0
        for z in range(logits.shape[1]):
            if target[b, z] != 0:
                loss += target[b, z] * (np.log(target[b, z]) - (logits[b, z] - log_totals[b]))
        losses[b], errors[b] = loss, max(loss, 0.0)
        for z in range(0, logits.shape[1], LANES):
            store(slopes[b], z, load(probabilities[b], z) - load(target[b], z))


@lean_kernel
def _support_statistics(values: np.ndarray, low: float, high: float, slack: float, out: np.ndarray) -> None:
    count, lowest, highest = 0, np.inf, -np.inf
    for value in values:
        count += value < low - slack or value > high + slack
        lowest, highest = min(lowest, value), max(highest, value)
    out[0], out[1], out[2] = (
        count / len(values),
        (lowest - low) / (high - low),
        (highest - low) / (high - low),
    )


class HlGauss(Head):
    statistic_names = SUPPORT_STATISTICS

    def __init__(self, config: HlGaussHead) -> None:
        assert config.v_min is not None and config.v_max is not None
        self.atoms, width = config.atoms, (config.v_max - config.v_min) / config.atoms
        self._edges, self._sigma = (
            np.linspace(config.v_min, config.v_max, config.atoms + 1),
            config.sigma * width,
        )
        self._centres = (self._edges[:-1] + width / 2).astype(np.float32)
        self.value_range = config.v_min, config.v_max, width / 2

    def mean(self, calls: list[Call], outputs: np.ndarray) -> np.ndarray:
        return _weighted_sums(calls, _softmax(calls, outputs)[0], self._centres)

    def loss(
        self, calls: list[Call], taken: np.ndarray, target: Target, out: Loss, statistics: np.ndarray
    ) -> None:
        calls.append(
            Call(_histograms, target.expected, self._edges, self._sigma, histograms := aligned(taken.shape))
        )
        probabilities, log_totals = _softmax(calls, taken)
        calls.append(Call(_cross_entropy, taken, probabilities, log_totals, histograms, self._centres, *out))
        calls.append(Call(_support_statistics, target.expected, *self.value_range, statistics))


@lean_kernel
def _histograms(means: np.ndarray, edges: np.ndarray, sigma: float, out: np.ndarray) -> None:
    """Write the share that each bin has of a Gaussian around each mean, clamped to the edges."""
    steepness = 1 / (math.sqrt(2) * sigma)
    for b in range(len(means)):
        mean = edges[0] if means[b] < edges[0] else edges[-1] if means[b] > edges[-1] else means[b]
        below = math.erf((edges[0] - mean) * steepness)
        share = 1 / (math.erf((edges[-1] - mean) * steepness) - below)
        for z in range(out.shape[1]):
            above = math.erf((edges[z + 1] - mean) * steepness)
            out[b, z], below = (above - below) * share, above


@lean_kernel
def _cross_entropy(
    logits: np.ndarray,
    probabilities: np.ndarray,
    log_totals: np.ndarray,
    target: np.ndarray,
    centres: np.ndarray,
    losses: np.ndarray,
    errors: np.ndarray,
    slopes: np.ndarray,
) -> None:
    for b in range(len(logits)):
        loss, error = full(0.0), full(0.0)
        for z in range(0, len(centres), LANES):
            slope = load(probabilities[b], z) - load(target[b], z)
            store(slopes[b], z, slope)
            loss = fma(load(target[b], z), log_totals[b] - load(logits[b], z), loss)
            error = fma(slope, load(centres, z), error)
        losses[b], errors[b] = total(loss), abs(total(error))


class Quantile(Head):
    def __init__(self, config: QuantileHead) -> None:
        self.atoms, self._kappa = config.quantiles, np.float32(config.kappa)
        self._taus = ((np.arange(self.atoms) + 0.5) / self.atoms).astype(np.float32)

    def loss(
        self, calls: list[Call], taken: np.ndarray, target: Target, out: Loss, statistics: np.ndarray
    ) -> None:
        following = _mixed(calls, target.next_outputs, target.policy)
        arguments = following, target.rewards, target.discounts, self._taus, self._kappa
        calls.append(Call(_quantile_loss, taken, *arguments, *out))


@lean_kernel
def _quantile_loss(
    taken: np.ndarray,
    following: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    taus: np.ndarray,
    kappa: float,
    losses: np.ndarray,
    errors: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Sum the quantile Huber loss over the estimates, and average it over the targets."""
    atoms, steepness = len(taus), np.float32(1 / max(kappa, 1e-30))
    for b in range(len(taken)):
        sums = full(0.0)
        for z in range(0, atoms, LANES):
            estimate, tau, loss, slope = load(taken[b], z), load(taus, z), full(0.0), full(0.0)
            for value in following[b]:
                error = rewards[b] + discounts[b] * value - estimate
                pull = error * steepness
                pull = if_less(pull, -1.0, -1.0, if_less(1.0, pull, 1.0, pull))
                weighted = pull * if_less(error, 0.0, 1.0 - tau, tau)
                loss, slope = fma(weighted, fma(pull, -0.5 * kappa, error), loss), slope - weighted
            store(slopes[b], z, slope * (1 / atoms))
            sums += if_less(0.0, tau, loss, 0.0)  # The lanes past the last estimate have a tau of 0.
        losses[b] = total(sums) / atoms
        errors[b] = losses[b] / atoms


def _rows(array: np.ndarray) -> np.ndarray:
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])


def _weighted_sums(calls: list[Call], outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sums = aligned(outputs.shape[:-1])
    calls.append(Call(_dot_rows, _rows(outputs), weights, sums.reshape(-1)))
    return sums


@lean_kernel
def _dot_rows(rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for b in range(len(rows)):
        sums = full(0.0)
        for z in range(0, len(weights), LANES):
            sums = fma(load(rows[b], z), load(weights, z), sums)
        out[b] = total(sums)


def _mixed(calls: list[Call], outputs: np.ndarray, policy: np.ndarray) -> np.ndarray:
    """Return the sum [batch, atoms] of each action's outputs times its weight in the policy."""
    calls.append(Call(_mix, outputs, policy, mixed := aligned(outputs.shape[::2])))
    return mixed


@lean_kernel
def _mix(outputs: np.ndarray, policy: np.ndarray, out: np.ndarray) -> None:
    for b in range(len(outputs)):
        for z in range(0, out.shape[1], LANES):
            sums = full(0.0)
            for a in range(policy.shape[1]):
                sums = fma(policy[b, a], load(outputs[b, a], z), sums)
            store(out[b], z, sums)


def atoms_of(config: HeadConfig) -> int:
    """Return a head's outputs for each action, which are known before its support is."""
    return config.atoms if isinstance(config, SupportHead) else build_head(config).atoms


def build_head(config: HeadConfig) -> Head:
    if isinstance(config, C51Head):
        return C51(config)
    if isinstance(config, HlGaussHead):
        return HlGauss(config)
    if isinstance(config, QuantileHead):
        return Quantile(config)
    assert isinstance(config, ScalarHead)
    return Scalar(config)
