"""How much each parameter matters: Sobol's total effects, by the estimator of Jansen 1999."""

from collections.abc import Callable

import numpy as np

from ....core.seeds import generator
from .gaussian_process import GaussianProcess, affordable
from .held_out import is_predictable

_SAMPLES = 100_000
_ITERATIONS, _FEWEST_TRIALS, _MOST_PARAMETERS = 40, 10, 64


def importance(
    points: np.ndarray, rewards: np.ndarray, categories: list[int], snap: Callable[[np.ndarray], np.ndarray]
) -> list[float] | None:
    """Return each parameter's share of the effects, or None if the trials do not tell them.

    An effect is how far a Gaussian process's prediction moves when that parameter alone is drawn again. Such
    shares sum to 1 even for pure noise, so they are given only if it predicts trials that it has not seen.
    """
    if len(rewards) < _FEWEST_TRIALS or len(categories) > _MOST_PARAMETERS:
        return None
    model, kept = GaussianProcess(categories), affordable(points, rewards)
    if not is_predictable(points[kept], rewards[kept], categories):
        return None
    model.fit(points[kept], rewards[kept], _ITERATIONS)
    size = len(categories)
    first, second = generator(0, "importance").random((2, int(np.clip(_SAMPLES / size**2, 100, 1_000)), size))
    base = model.predict(snap(first))[0]
    changed = (model.predict(snap(np.where(alone, second, first)))[0] for alone in np.eye(size, dtype=bool))
    effects = np.array([np.mean((each - base) ** 2) for each in changed])
    return (effects / (effects.sum() or 1)).tolist()
