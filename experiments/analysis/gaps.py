"""What a run's curve means where its log lacks the measure, so that an earlier value never stands in."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...core.config.schema import Config
from ...core.errors import InputError
from ...core.measures import CUT_GAMES, SUCCESS, measure_name
from ...core.types import Metrics, State
from ...core.wording import listed
from .metrics import CUTS, EPISODE, Metric, read_curve
from .run import ScoredRun

_ZERO_IF_ABSENT = (f"eval/{SUCCESS}", EPISODE + SUCCESS, CUTS, f"eval/{CUT_GAMES}")
"""The tags that count something, and that a log may leave out where there was none."""


def value_in(metrics: Metrics, tag: str) -> float | None:
    """Return what one evaluation's metrics say of a tag."""
    return metrics.get(tag, 0.0 if tag in _ZERO_IF_ABSENT and not tag.startswith(EPISODE) else None)


def whole_curve(run: Path, tag: str) -> np.ndarray:
    """Return a tag's curve, with the zeros that its log leaves out."""
    curve = read_curve(run, tag)
    if tag not in _ZERO_IF_ABSENT:
        return curve
    zeros = _absent(run, tag, curve)
    zeros[2] = 0
    curve = np.concatenate([curve, zeros], 1)
    return curve[:, curve[0].argsort(kind="stable")]


def is_unreported(run: Path, record: State, config: Config, tag: str, part: str) -> bool:
    """Whether a tag of `env.info` has no mean in that `part` of a run, since an episode left the key out."""
    names = map(measure_name, getattr(config.env, "info", ()))
    if not record["steps"] or tag not in [start + name for name in names for start in ("eval/", EPISODE)]:
        return False
    curve = read_curve(run, tag)
    reported, gaps = (steps[steps <= record["steps"]] for steps in (curve[0], _absent(run, tag, curve)[0]))
    if part == "curve" or tag.startswith(EPISODE):
        return gaps.size > 0
    if part in record["retests"]:
        return tag not in record["retests"][part]
    return bool(gaps.max(initial=0) > reported.max(initial=0))


def _absent(run: Path, tag: str, curve: np.ndarray) -> np.ndarray:
    """Return the points of the evaluations, or of the training episodes, that the tag's `curve` lacks."""
    returns = read_curve(run, f"{tag.partition('/')[0]}/return")
    return returns[:, ~np.isin(returns[0], curve[0])]


def check_reported(runs: Sequence[ScoredRun], metric: Metric) -> None:
    """Refuse runs whose score would leave out episodes, which may well be their worst."""
    if lacking := [run.path for run in runs if run.is_unreported]:
        raise InputError(
            f"some episodes of {listed(lacking, 3)} did not report {metric.name}, and a mean of the others "
            "could flatter. Let the task report it in every episode, or give --metric return."
        )
