"""Standard test functions, all to be minimised. Each takes its parameters in order, as a vector."""

import math
from collections.abc import Callable

import numpy as np

_DEPTHS = np.array([1.0, 1.2, 3.0, 3.2])
_WIDTHS = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def branin(x: np.ndarray) -> float:
    valley = x[1] - 5.1 * x[0] ** 2 / (4 * math.pi**2) + 5 * x[0] / math.pi - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x[0]) + 10)


def hartmann(x: np.ndarray) -> float:
    """Four Gaussian wells. In four dimensions it takes the first four of the six, and is not rescaled."""
    return float(-_DEPTHS @ np.exp(-(_WIDTHS[:, : len(x)] * (x - _CENTRES[:, : len(x)]) ** 2).sum(1)))


def styblinski_tang(x: np.ndarray) -> float:
    return float((x**4 - 16 * x**2 + 5 * x).sum() / 2)


FUNCTIONS: dict[str, Callable[[np.ndarray], float]] = {
    "branin": branin,
    "hartmann4": hartmann,
    "hartmann6": hartmann,
    "styblinski_tang": styblinski_tang,
}
