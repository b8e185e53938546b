"""How often the 95% interval of `rl compare` covers the true IQM."""

import math
from collections.abc import Callable

import numpy as np

from rlrun.experiments.analysis.statistics import interval, iqm

Draw = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]

DISTRIBUTIONS: dict[str, Draw] = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "3 in 10 fail": lambda rng, shape: rng.normal(4.0 * (rng.random(shape) > 0.3), 0.4),
    "half hit a cap": lambda rng, shape: np.minimum(rng.normal(size=shape), 0),
}
SEEDS = (3, 5, 10)
TASKS = (1, 5)
AT_ONCE = 100
RESAMPLES = 1_000


def studies(draw: Draw, tasks: int, shape: tuple[int, ...], rng: np.random.Generator) -> list[np.ndarray]:
    """Each task has a level and a spread of its own."""
    return [0.5 * task + (1 + 0.25 * task) * draw(rng, shape) for task in range(tasks)]


def coverage(draw: Draw, tasks: int, seeds: int, repeats: int) -> float:
    rng = np.random.default_rng(0)
    truth, covered = iqm(studies(draw, tasks, (1_000_000,), rng)), []
    for batch in range(math.ceil(repeats / AT_ONCE)):
        low, high = interval(iqm, studies(draw, tasks, (AT_ONCE, seeds), rng), RESAMPLES, batch)
        covered.append((low <= truth) & (truth <= high))
    return float(np.mean(covered))


def report(repeats: int) -> None:
    titles = [f"Covers, {seeds} seeds" for seeds in SEEDS]
    print("| Scores | Tasks |", " | ".join(titles), "|\n" + "|---" * (2 + len(titles)) + "|")
    for tasks in TASKS:
        for name, draw in DISTRIBUTIONS.items():
            shares = [coverage(draw, tasks, seeds, repeats) for seeds in SEEDS]
            print(f"| {name} | {tasks} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)
