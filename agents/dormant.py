"""Sokar et al. 2023, "The Dormant Neuron Phenomenon in Deep Reinforcement Learning"."""

import numpy as np

from ..core.types import Metrics
from .learners.base import QFunction

OBSERVATIONS = 128
"""The share of dormant units is measured on at most this many observations."""
_THRESHOLD = 0.025


def dormant_share(layers: list[np.ndarray]) -> float:
    """Return the share of dormant units, whose mean activation is at most 0.025 of their layer's.

    Each of `layers` holds the activations [..., units] of one layer.
    """
    means = [np.abs(layer).reshape(-1, layer.shape[-1]).mean(0) for layer in layers]
    return float(np.concatenate([each <= _THRESHOLD * each.mean() for each in means]).mean())


def dormant_metrics(q_function: QFunction, stacks: np.ndarray) -> Metrics:
    """Return `train/dormant` for a network's hidden dense layers, if it has any and `stacks` has rows."""
    layers = q_function.hidden_activations(stacks) if len(stacks) else []
    return {"train/dormant": dormant_share(layers)} if layers else {}
