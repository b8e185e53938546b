"""Eight functions that took no part in tuning the search. Tune nothing on them.

Each has a global minimum of 0. A seed lays every range around the optimum, so that the optimum lies 10% to
30% of the way in from one of its ends, and trying the middle earns nothing.
"""

import math
from typing import Any
from zlib import crc32

import numpy as np

Params = dict[str, Any]


def _vector(params: Params) -> np.ndarray:
    return np.array([*params.values()])


def _rotated(params: Params) -> np.ndarray:
    """Return the point in a fixed basis that follows no parameter's axis."""
    x = _vector(params)
    return np.linalg.qr(np.random.default_rng(0).normal(size=(len(x), len(x))))[0] @ x


def levy(params: Params) -> float:
    """A bowl with ripples that grow with the distance."""
    w = 1 + _vector(params) / 4
    inner = (w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + inner.sum() + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def griewank(params: Params) -> float:
    """A wide bowl, with a fine lattice of local minima at its bottom."""
    x = _vector(params)
    return 1 + (x**2).sum() / 4000 - np.cos(x / np.sqrt(np.arange(1, len(x) + 1))).prod()


def zakharov(params: Params) -> float:
    """A flat plate between very steep walls."""
    x = _vector(params)
    slope = 0.5 * np.arange(1, len(x) + 1) @ x
    return (x**2).sum() + slope**2 + slope**4


def ellipsoid(params: Params) -> float:
    """A rotated bowl that is a thousand times as steep one way as another."""
    z = _rotated(params)
    return np.logspace(0, 3, len(z)) @ z**2


def schaffer(params: Params) -> float:
    """Schaffer's F7, rotated: rugged rings at every scale."""
    z = _rotated(params)
    radii = np.hypot(z[:-1], z[1:])
    return np.mean(np.sqrt(radii) * (1 + np.sin(50 * radii**0.2) ** 2)) ** 2


def terraces(params: Params) -> float:
    """A rotated bowl that is cut into flat steps."""
    return (np.round(2 * _rotated(params)) ** 2).sum()


def few_matter(params: Params) -> float:
    """A kinked valley in three of its parameters. The others have no effect."""
    a, b, c = _vector(params)[[1, 6, 10]]
    return abs(a) + 3 * abs(b - a) + math.sqrt(abs(c))


def boosting(params: Params) -> float:
    """Like the loss of boosted trees: the rate trades against the rounds, and a high rate diverges."""
    rate, rounds, depth, penalty, rows = (params[key] for key in _BOOSTING)
    if rate > 30:
        return 10.0
    return (
        {"dart": 0.2, "linear": 1.0, "tree": 0.0, "forest": 0.5}[params["booster"]]
        + math.log1p(math.log(rate * rounds / 2_000) ** 2)
        + 0.1 * math.log(rate) ** 2
        + 0.02 * (depth - 20) ** 2 * (params["booster"] != "linear")
        + 0.3 * math.tanh(abs(math.log(penalty) - 0.2 * (depth - 20)))
        + 2 * rows**2
    )


_CUBES = {
    "levy": (5, 20),
    "griewank": (4, 200),
    "zakharov": (5, 10),
    "ellipsoid": (6, 10),
    "schaffer": (3, 10),
    "terraces": (8, 10),
    "few_matter": (12, 10),
}
"""The number of parameters, and the width of each range. The optimum is the origin."""
_BOOSTING = {
    "rate": (1, 10, {"log": True}),
    "rounds": (2_000, 5, {"log": True, "type": "int"}),
    "depth": (20, 20, {"type": "int"}),
    "penalty": (1, 12, {"log": True}),
    "rows": (0, 1, {}),
}
"""Each number's best value, the width of its range on its own scale, and its further keys."""
NAMES = (*_CUBES, "boosting")


def _range(rng: np.random.Generator, best: float, width: float, keys: Params) -> Params:
    below = width * abs(rng.integers(2) - rng.uniform(0.1, 0.3))
    offsets = np.array([-below, width - below])
    ends = best * np.exp(offsets) if keys.get("log") else best + offsets
    low, high = (ends.round().astype(int) if keys.get("type") == "int" else ends).tolist()
    return {"low": low, "high": high, **keys}


def space(name: str, seed: int) -> dict[str, Params]:
    rng = np.random.default_rng([crc32(name.encode()), seed])
    if name in _CUBES:
        size, width = _CUBES[name]
        return {f"x{index}": _range(rng, 0, width, {}) for index in range(size)}
    boosters = rng.permutation(["dart", "linear", "tree", "forest"]).tolist()
    return {"booster": {"choices": boosters}} | {key: _range(rng, *each) for key, each in _BOOSTING.items()}
