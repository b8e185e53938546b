"""The compiled twin of `Adam` in `learners/optimizers.py`, and the target's update, on flat vectors."""

import math

import numpy as np

from ....core.kernels.jit import lean_kernel
from ....core.kernels.simd import LANES, fma, full, load, total
from ...networks.layout import ADAM_BETAS

_BETA1, _BETA2 = ADAM_BETAS
_ZERO = np.float32(0)
_TINY = np.float32(1e-30)
"""Moments below this become 0. Those of a dead unit decay into denormals, which many CPUs are slow on."""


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
) -> float:
    """Clip the gradient, take a step of Kingma and Ba 2015, and count it. Return the unclipped norm."""
    even, odd = full(0.0), full(0.0)  # One sum would wait for its own latency.
    for i in range(0, len(grads), 2 * LANES):
        even, odd = (
            fma(load(grads, i), load(grads, i), even),
            fma(load(grads, i + LANES), load(grads, i + LANES), odd),
        )
    norm = math.sqrt(np.float64(total(even + odd)))
    updates[0] += 1
    factor, t = np.float32(min(1.0, clip / (norm + 1e-6))), float(updates[0])
    step, correction = np.float32(lr / (1 - _BETA1**t)), np.float32(1 / math.sqrt(1 - _BETA2**t))
    for i in range(len(params)):
        g = grads[i] * factor
        m = np.float32(_BETA1) * first[i] + np.float32(1 - _BETA1) * g
        v = np.float32(_BETA2) * second[i] + np.float32(1 - _BETA2) * g * g
        first[i], second[i] = _ZERO if abs(m) < _TINY else m, _ZERO if v < _TINY else v
        params[i] -= step * m / (np.sqrt(v) * correction + np.float32(eps))
    return norm


@lean_kernel
def blend(target: np.ndarray, online: np.ndarray, tau: float) -> None:
    for i in range(len(target)):
        target[i] = online[i] if tau == 1 else target[i] + np.float32(tau) * (online[i] - target[i])
