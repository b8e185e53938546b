"""The compiled twins of torch's Adam, AdamW and RAdam, and the target's update, on flat vectors."""

import math

import numpy as np

from ....core.config.agent import DqnSection
from ....core.config.parts import AdamOptimizer, AdamWOptimizer, RAdamOptimizer
from ....core.kernels.jit import lean_kernel
from ....core.kernels.simd import LANES, fma, full, load, total

_ZERO = np.float32(0)
_TINY = np.float32(1e-30)
"""Moments below this become 0. Those of a dead unit decay into denormals, which many CPUs are slow on."""


def adam_settings(agent: DqnSection) -> tuple[float | bool, ...]:
    """Return the arguments of `adam` that follow `lr`."""
    section = agent.optimizer
    assert isinstance(section, AdamOptimizer | AdamWOptimizer | RAdamOptimizer)
    decays = (0, section.weight_decay) if isinstance(section, AdamWOptimizer) else (section.weight_decay, 0)
    numbers = agent.adam_eps, agent.grad_clip or math.inf, *section.betas, *decays
    return *map(float, numbers), isinstance(section, RAdamOptimizer)


@lean_kernel
def adam(
    params: np.ndarray,
    grads: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    updates: np.ndarray,
    lr: float,
    eps: float,
    clip: float,
    beta1: float,
    beta2: float,
    penalty: float,
    decay: float,
    rectifies: bool,
) -> float:
    """Clip the gradient, take a step of Kingma and Ba 2015, and count it. Return the unclipped norm.

    `penalty` times the weights is added to the gradient, while `decay` shrinks them directly, as in AdamW.
    """
    even, odd = full(0.0), full(0.0)  # One sum would wait for its own latency.
    for i in range(0, len(grads), 2 * LANES):
        even, odd = (
            fma(load(grads, i), load(grads, i), even),
            fma(load(grads, i + LANES), load(grads, i + LANES), odd),
        )
    norm = math.sqrt(np.float64(total(even + odd)))
    updates[0] += 1
    factor, t = np.float32(min(1.0, clip / (norm + 1e-6))), float(updates[0])
    rate, unbiasing = lr / (1 - beta1**t), 1 / math.sqrt(1 - beta2**t)
    if rectifies:  # Liu et al. 2020, algorithm 2, with torch's threshold and place for `eps`.
        longest = 2 / (1 - beta2) - 1
        length = longest - 2 * t * beta2**t / (1 - beta2**t)
        if length > 5:
            variance = (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length)
            rate, unbiasing = rate * math.sqrt(variance) / unbiasing, 1.0
        else:  # The second moment is not yet to be trusted, so the step is one of plain momentum.
            unbiasing, eps = 0.0, 1.0
    step, correction, kept = np.float32(rate), np.float32(unbiasing), np.float32(1 - lr * decay)
    for i in range(len(params)):
        g = grads[i] * factor + np.float32(penalty) * params[i]
        m = np.float32(beta1) * first[i] + np.float32(1 - beta1) * g
        v = np.float32(beta2) * second[i] + np.float32(1 - beta2) * g * g
        first[i], second[i] = _ZERO if abs(m) < _TINY else m, _ZERO if v < _TINY else v
        params[i] = kept * params[i] - step * m / (np.sqrt(v) * correction + np.float32(eps))
    return norm


@lean_kernel
def blend(target: np.ndarray, online: np.ndarray, tau: float) -> None:
    for i in range(len(target)):
        target[i] = online[i] if tau == 1 else target[i] + np.float32(tau) * (online[i] - target[i])
