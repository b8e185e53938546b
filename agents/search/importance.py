"""How much each parameter matters: Sobol's total effects, by the estimator of Jansen 1999."""

from collections.abc import Callable

import numpy as np

from ...core.seeds import generator
from .gaussian_process import GaussianProcess, affordable

_SAMPLES = 100_000
_ITERATIONS, _MOST_PARAMETERS = 40, 64


def importance(
    points: np.ndarray, rewards: np.ndarray, categories: list[int], snap: Callable[[np.ndarray], np.ndarray]
) -> list[float] | None:
    """Return each parameter's share of the effects, or None for equal rewards or too many parameters.

    An effect is how far a Gaussian process's prediction moves when that parameter alone is drawn again.
    """
    model, kept = GaussianProcess(categories), affordable(points, rewards)
    if len(categories) > _MOST_PARAMETERS or model.fit(points[kept], rewards[kept], _ITERATIONS) is None:
        return None
    size = len(categories)
    first, second = generator(0, "importance").random((2, int(np.clip(_SAMPLES / size**2, 100, 1_000)), size))
    base = model.predict(snap(first))[0]
    changed = (model.predict(snap(np.where(alone, second, first)))[0] for alone in np.eye(size, dtype=bool))
    effects = np.array([np.mean((each - base) ** 2) for each in changed])
    return (effects / (effects.sum() or 1)).tolist()
