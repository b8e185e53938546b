"""The eight functions on which the search's defaults were tuned. Each is minimised."""

import math
from functools import partial
from typing import Any

import numpy as np

from rlrun.envs.search.objectives.functions import FUNCTIONS
from rlrun.envs.search.section.space import builtin_space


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


def _built_in(name: str, params: dict[str, Any]) -> float:
    return FUNCTIONS[name](_vector(params))


branin, hartmann4, hartmann6, styblinski_tang = (partial(_built_in, name) for name in FUNCTIONS)


def _cube(size: int, low: float, high: float) -> dict[str, Any]:
    return {f"x{i}": {"low": low, "high": high} for i in range(size)}


SPACES_AND_MINIMA = {
    "branin": (builtin_space("branin"), 5 / (4 * math.pi)),
    "hartmann4": (builtin_space("hartmann4"), -3.7298406),
    "hartmann6": (builtin_space("hartmann6"), -3.3223680),
    "styblinski_tang": (builtin_space("styblinski_tang"), -39.1661657 * 4),
    "ackley": (_cube(5, -15, 30), 0),
    "rastrigin": (_cube(4, -4, 6), 0),
    "rosenbrock": (_cube(6, -2, 2), 0),
    "mixed": (
        {
            "optimizer": {"choices": ["sgd", "adam", "rmsprop"]},
            "activation": {"choices": ["relu", "tanh", "gelu", "sigmoid"]},
            "lr": {"low": 1e-5, "high": 1, "log": True},
            "layers": {"low": 1, "high": 8, "type": "int"},
            "width": {"low": 16, "high": 1024, "type": "int", "log": True},
            "dropout": {"low": 0, "high": 0.8},
        },
        0,
    ),
}
