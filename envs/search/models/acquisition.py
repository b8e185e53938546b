"""Finds the untried point with the highest expected improvement (Jones et al. 1998)."""

import math

import numpy as np

from .gaussian_process import GaussianProcess
from .view import SearchView

_RANDOM_POINTS, _FIRST_MUTATIONS, _LATER_MUTATIONS, _ROUNDS = 120, 480, 150, 3
_CAUTION = 1.5
"""The factor on the model's deviations. Fitted to few and clustered trials, it is too sure of itself."""
_STEP_SIZES = (0.003, 0.4)
_PARENTS = 5


def log_expected_improvement(means: np.ndarray, deviations: np.ndarray, incumbent: float) -> np.ndarray:
    """Return log E[max(reward - incumbent, 0)], in a form that does not underflow (Ament et al. 2023)."""
    from scipy.special import erfcx

    z = ((means - incumbent) / deviations).clip(-1e6, 1e6)
    mills = math.sqrt(math.pi / 2) * erfcx(np.abs(z) / math.sqrt(2))
    below = -(z**2) / 2 - math.log(2 * math.pi) / 2 + np.log1p(-np.abs(z) * mills)
    return np.log(deviations) + np.where(z > 0, np.log(np.abs(z) + np.exp(below) + 1e-300), below)


def most_promising(
    model: GaussianProcess, view: SearchView, taken: np.ndarray, pending: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Climb from the best trials and from random points. `taken` are the points that may not be chosen."""
    is_choice, seen = np.array(view.categories) > 0, set(map(bytes, taken))
    anywhere = view.snap(rng.random((_RANDOM_POINTS, len(is_choice))))

    def untried(points: np.ndarray) -> list[np.ndarray]:
        return [*{key: point for point in view.snap(points) if (key := bytes(point)) not in seen}.values()]

    def best_of(points: list[np.ndarray]) -> np.ndarray:
        means, deviations = model.predict(candidates := np.array(points))
        promise = log_expected_improvement(means, _CAUTION * deviations, model.incumbent)
        return candidates[np.argsort(-promise)[:_PARENTS]]

    ranked = model.points[np.argsort(-model.rewards, kind="stable")] if model.is_informed else anywhere
    candidates = untried(np.vstack([anywhere, _mutations(ranked, _FIRST_MUTATIONS, is_choice, rng)]))
    if not (candidates and model.is_informed):
        return [*candidates, *anywhere][0]
    model.believe(pending)
    best = best_of(candidates)
    for _ in range(_ROUNDS):
        best = best_of(untried(np.vstack([best, _mutations(best, _LATER_MUTATIONS, is_choice, rng)])))
    return best[0]


def _mutations(ranked: np.ndarray, count: int, is_choice: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Change some parameters of the first few points: each by a Gaussian step, or to a random value."""
    parents = ranked[np.minimum(rng.geometric(0.4, count), len(ranked)) - 1]
    sizes = np.exp(rng.uniform(*np.log(_STEP_SIZES).tolist(), size=(count, 1)))
    stepped = (parents + sizes * rng.standard_normal(parents.shape)).clip(0, 1)
    redrawn = is_choice | (rng.random((count, 1)) < 0.4)
    draws = rng.random(parents.shape)  # A step mostly changes many parameters, and a new draw few.
    changes = (draws == draws.min(1, keepdims=True)) | (
        draws < rng.random((count, 1)) ** np.where(redrawn, 4, 0.5)
    )
    return np.where(changes, np.where(redrawn, rng.random(parents.shape), stepped), parents)
