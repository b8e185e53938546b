"""How often `rl compare` calls one of several equal groups `better` or `worse`, in simulated studies."""

from collections.abc import Callable

import numpy as np

from rlrun.experiments.analysis.significance import pairs_to_test, verdicts

Draw = Callable[[np.random.Generator, int], np.ndarray]

SCORES: dict[str, Draw] = {
    "Normal": lambda rng, runs: rng.normal(size=runs),
    "Two values, half each": lambda rng, runs: 1.0 * (rng.random(runs) < 0.5),
    "Two values, 1 in 10": lambda rng, runs: 1.0 * (rng.random(runs) < 0.1),
}
SEEDS = ((3, 3), (5, 5), (10, 10), (20, 20), (50, 50), (50, 5))
"""The seeds of the baseline, and of each other group."""
GROUPS = (2, 4, 12)


def has_verdict(groups: list[np.ndarray]) -> bool:
    """Whether any pair that `rl compare` tests is called different. The first group is the baseline."""
    pairs = pairs_to_test(range(1, len(groups)), 0)
    scores = [([groups[own]], [groups[other]]) for own, other in pairs]
    found = verdicts(scores, [other == 0 for _, other in pairs])
    return any(each.verdict in ("better", "worse") for each in found)


def false_share(draw: Draw, groups: int, seeds: tuple[int, int], studies: int) -> float:
    rng, sizes = np.random.default_rng([groups, *seeds]), [seeds[0], *[seeds[1]] * (groups - 1)]
    return float(np.mean([has_verdict([draw(rng, size) for size in sizes]) for _ in range(studies)]))


def report(studies: int) -> None:
    titles = [f"{own} seeds" if own == other else f"{own} against {other}" for own, other in SEEDS]
    print("| Scores | Groups |", " | ".join(titles), "|\n" + "|---" * (2 + len(titles)) + "|")
    for name, draw in SCORES.items():
        for groups in GROUPS:
            shares = (f"{false_share(draw, groups, seeds, studies):.1%}" for seeds in SEEDS)
            print(f"| {name} | {groups} |", " | ".join(shares), "|", flush=True)
    print(f"\nAt a true rate of 5%, a figure has a standard error of {(0.05 * 0.95 / studies) ** 0.5:.2%}.")
