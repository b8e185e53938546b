"""Proposes candidates for a search's next trial. Points are [count, parameters], in [0, 1]."""

import numpy as np

from .view import SearchView

JUMP_SHARE = 0.3
"""The share of trials that jump: they redraw one parameter of the best trial, and keep the rest."""
RANDOM_SHARE = 0.05
"""The share of trials that redraw every parameter. The remaining trials take a local step."""
_MIN_DISTANCE = 0.1
"""The least distance of a jump or a random point from earlier trials. Without it, Q stays near those."""
_STEP_SIZES = (0.01, 0.4)
_MEAN_RANK = 3
"""The mean rank of the trial from which a local step starts. The rank is drawn geometrically."""


def latin_hypercube(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Draw points such that each parameter has one value in each of `count` stretches (McKay et al. 1979)."""
    return (rng.random((count, size)).argsort(0) + rng.random((count, size))) / count


def propose(view: SearchView, taken: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return up to `count` candidates, which are all local steps, all jumps or all random points.

    None of them is among the `taken` points, unless every point of the space is.
    """
    points, rewards = view.tried()
    ranked, is_choice = points[np.argsort(-rewards, kind="stable")], np.array(view.categories) > 0
    anywhere, draw = rng.random((count, len(is_choice))), rng.random()
    if draw < RANDOM_SHARE or len(np.unique(rewards)) < 2:  # Among equals, the best trial is no guide.
        moves = [(anywhere, _MIN_DISTANCE)]
    else:
        one = np.arange(len(is_choice)) == rng.integers(len(is_choice), size=(count, 1))
        moves = [(np.where(one, anywhere, ranked[0]), _MIN_DISTANCE), (anywhere, _MIN_DISTANCE)]
        if draw >= RANDOM_SHARE + JUMP_SHARE:
            moves.insert(0, (_local_steps(ranked, anywhere, is_choice, rng), 0.0))
    for candidates, wanted in moves:
        candidates = view.snap(candidates)
        distances = _distances(candidates, taken, is_choice)
        if distances.any():
            return candidates[(distances > 0) & (distances >= min(wanted, np.quantile(distances, 0.75)))]
    return view.snap(anywhere)


def _local_steps(
    ranked: np.ndarray, anywhere: np.ndarray, is_choice: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Take Gaussian steps of many sizes from the best trials. Longer steps change more choices."""
    count = len(anywhere)
    parents = ranked[np.minimum(rng.geometric(1 / _MEAN_RANK, count), len(ranked)) - 1]
    sizes = np.exp(rng.uniform(*np.log(_STEP_SIZES).tolist(), size=(count, 1)))
    stepped = (parents + sizes * rng.standard_normal(parents.shape)).clip(0, 1)
    return np.where(is_choice, np.where(rng.random(parents.shape) < sizes, anywhere, parents), stepped)


def _distances(candidates: np.ndarray, points: np.ndarray, is_choice: np.ndarray) -> np.ndarray:
    """Return each candidate's distance to the nearest of `points`. Any two choices are 1 apart."""
    from scipy.spatial.distance import cdist  # Every run imports this module, and only a search should wait.

    squares = cdist(candidates[:, ~is_choice], points[:, ~is_choice], "sqeuclidean")
    if is_choice.any():
        squares += is_choice.sum() * cdist(candidates[:, is_choice], points[:, is_choice], "hamming")
    return np.sqrt(squares.min(1, initial=1.0))
