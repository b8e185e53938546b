"""Objectives beside the built-in ones. Each has a minimum of 0, away from the middle of its space."""

import math
from typing import Any

import numpy as np


def _vector(params: dict[str, Any]) -> np.ndarray:
    return np.array([*params.values()])


def ackley(params: dict[str, Any]) -> float:
    """A narrow funnel under ripples."""
    x = _vector(params)
    return (
        20 + math.e - 20 * math.exp(-0.2 * math.sqrt(np.mean(x**2))) - math.exp(np.cos(2 * np.pi * x).mean())
    )


def rastrigin(params: dict[str, Any]) -> float:
    """A bowl under deep ripples, with ten valleys along each axis."""
    x = _vector(params)
    return (10 + x**2 - 10 * np.cos(2 * np.pi * x)).sum()


def rosenbrock(params: dict[str, Any]) -> float:
    """A curved valley that follows no axis."""
    x = _vector(params)
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def mixed(params: dict[str, Any]) -> float:
    """Like a network's loss: the best rate depends on the optimizer, and the best width on the depth."""
    best_rate, floor = {"sgd": (3e-2, 0.3), "adam": (1e-3, 0.0), "rmsprop": (3e-4, 0.15)}[params["optimizer"]]
    return (
        floor
        + {"relu": 0.1, "tanh": 0.4, "gelu": 0.0, "sigmoid": 0.8}[params["activation"]]
        + 0.5 * math.log10(params["lr"] / best_rate) ** 2
        + 0.1 * (params["layers"] - 3) ** 2
        + 0.1 * math.log2(params["width"] * params["layers"] / 384) ** 2
        + 4 * (params["dropout"] - 0.2) ** 2
    )
