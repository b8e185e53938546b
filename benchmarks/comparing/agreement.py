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


def report() -> None:
    rng = np.random.default_rng(0)
    np.random.seed(0)  # rliable draws from the global generator.
    print("| Runs | Tasks | Gap in the IQM | Gap in P(beats) | Our interval's width, by rliable's |")
    print("|---" * 5 + "|")
    for runs, tasks in SHAPES:
        own, other = rng.lognormal([[[0.3]], [[0.0]]], 0.7, (2, runs, tasks)).round(1)  # Rounded, for ties.
        iqm, low, high = OURS["estimate_iqm"](list(own.T))
        points, intervals = library.get_interval_estimates(
            {"x": own}, lambda scores: np.array([metrics.aggregate_iqm(scores)]), reps=OURS["RESAMPLES"]
        )
        improvement = OURS["estimate_improvement"](list(own.T), list(other.T)).value
        gaps = abs(iqm - points["x"][0]), abs(improvement - metrics.probability_of_improvement(own, other))
        widths = (high - low) / np.ptp(intervals["x"])
        print(f"| {runs} | {tasks} | {gaps[0]:.0e} | {gaps[1]:.0e} | {widths:.2f} |", flush=True)
