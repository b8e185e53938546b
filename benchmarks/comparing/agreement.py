"""The statistics of `rl compare` beside rliable's, on the same scores.

It needs only NumPy of ours, so run it in an environment of its own:  pip install rliable "pandas<3"
"""

import runpy
from pathlib import Path

import numpy as np
from rliable import library, metrics

OURS = runpy.run_path(str(Path(__file__).parents[2] / "experiments" / "analysis" / "statistics.py"))
SHAPES = ((5, 1), (10, 1), (10, 5), (5, 26))
"""Runs and tasks."""
RESAMPLES, PAIR_RESAMPLES = 10_000, 1_000
"""rliable's resamples for the IQM, and its slow ones for the probability of improvement."""


def row(name: str, ours: tuple[float, float, float], points: dict, intervals: dict) -> str:
    theirs = [float(np.squeeze(points["x"])), *np.ravel(intervals["x"])]
    gaps = np.abs(np.subtract(ours, theirs))
    shown = [f"{value:.4f} [{low:.4f}, {high:.4f}]" for value, low, high in (ours, theirs)]
    share = gaps[1:].max() / (theirs[2] - theirs[1])
    return f"| {name} | {shown[0]} | {shown[1]} | {gaps[0]:.0e} | {share:.1%} |"


def report() -> None:
    rng = np.random.default_rng(0)
    np.random.seed(0)  # rliable draws from the global generator.
    print(
        "| Statistic | rlrun | rliable | Gap in the value | Gap in an end, by the width |\n"
        + "|---" * 5
        + "|"
    )
    for runs, tasks in SHAPES:
        own, other = rng.lognormal([[[0.3]], [[0.0]]], 0.7, (2, runs, tasks)).round(1)  # Rounded, for ties.
        size = f"{runs} runs, {tasks} task{'s' * (tasks > 1)}"
        theirs = library.get_interval_estimates(
            {"x": own}, lambda scores: np.array([metrics.aggregate_iqm(scores)]), reps=RESAMPLES
        )
        print(row(f"IQM, {size}", OURS["estimate_iqm"](list(own.T)), *theirs), flush=True)
        theirs = library.get_interval_estimates(
            {"x": (own, other)}, metrics.probability_of_improvement, reps=PAIR_RESAMPLES
        )
        ours = OURS["estimate_improvement"](list(own.T), list(other.T))
        print(row(f"Improvement, {size}", ours, *theirs), flush=True)
