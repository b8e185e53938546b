"""Learning curves, each a group's IQM and its interval along training, as a figure for a paper."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import needs_extra
from ...engine.kind import Task
from ...engine.storage import files as storage
from .find_runs import Warn
from .groups import Group
from .run import ScoredRun
from .scoring import Scoring
from .statistics import FEWER_RESAMPLES, iqm, iqm_interval

with needs_extra("plot", "--plot", "plotting"):
    from matplotlib import rc_context
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

MOST_GROUPS = 16
_COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's colours for colour-blind readers, without their yellow, which is too faint on white."""
_MARKERS = "osD^vPX*"
_DASHES = ("-", "--", "-.")
_WIDTH = 6.5
"""The width of a page's text, in inches."""
_LEGEND_CHARACTERS = 100
_SHARE = "Share of training"
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # Names are the user's text, and may hold dollar signs.
    "text.usetex": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "rlrun",
}
_UNDATED = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
"""The metadata that leaves the date out of each format, so that the same runs give the same bytes."""
_MOST_POINTS = 100


class Curve(NamedTuple):
    x: np.ndarray
    iqm: np.ndarray
    band: np.ndarray
    """[2, points]: the ends of the 95% interval."""
    extent: tuple[float, float]
    """The lowest and the highest value of any run."""


def task_curve(runs: Sequence[ScoredRun], scoring: Scoring) -> Curve:
    """Return the curve of raw scores against steps, or for a search against trials."""
    times = [scoring.curve(run)[0] / run.trial_steps for run in runs]
    points = _points(times)
    return _curve(points, [_held(runs, scoring, times, points)])


def aggregate_curve(group: Group, scoring: Scoring, lengths: dict[Task, int]) -> Curve:
    """Return the curve of normalised scores against the share of training, since tasks differ in length."""
    times = {
        task: [scoring.curve(run)[0] / lengths[task] for run in group.runs[task]] for task in scoring.shared
    }
    points = _points([shares for own in times.values() for shares in own])
    scores = [
        scoring.scaled(task, _held(group.runs[task], scoring, own, points)) for task, own in times.items()
    ]
    return _curve(points, scores)


def _points(evaluated_at: Sequence[np.ndarray]) -> np.ndarray:
    """Choose the points to draw, from where every run has a value to where the longest ends."""
    points = np.unique(np.concatenate(evaluated_at))
    points = points[points >= max(own[0] for own in evaluated_at)]
    return points[np.linspace(0, len(points) - 1, min(len(points), _MOST_POINTS)).round().astype(int)]


def _held(
    runs: Sequence[ScoredRun], scoring: Scoring, times: Sequence[np.ndarray], points: np.ndarray
) -> np.ndarray:
    """Return [points, runs]: each run's latest value. A run that has ended keeps its last."""
    latest = [np.searchsorted(own, points, "right") - 1 for own in times]
    return np.stack([scoring.curve(run)[2, index] for run, index in zip(runs, latest, strict=True)], 1)


def _curve(x: np.ndarray, tasks: Sequence[np.ndarray]) -> Curve:
    values = np.concatenate(tasks, -1)
    return Curve(x, iqm(tasks), iqm_interval(tasks, FEWER_RESAMPLES), (values.min(), values.max()))


class _Panel(NamedTuple):
    title: str
    x_label: str
    y_label: str
    curves: dict[int, Curve]
    """The curves, by their group's place in the legend."""


def draw_curves(groups: Sequence[Group], scoring: Scoring, path: Path, warn: Warn) -> None:
    """Write the figure to `path`. `groups` are the baseline and then the others, the best first."""
    if len(groups) > MOST_GROUPS:
        warn(f"Plotted: the baseline and the best {MOST_GROUPS - 1} of {len(groups) - 1:,} other groups.")
    kind = path.suffix.lower()[1:]
    with rc_context(_STYLE), storage.replacing(path) as partial:
        figure = curves_figure(groups[:MOST_GROUPS], scoring)
        figure.savefig(partial, format=kind, dpi=300, metadata=_UNDATED[kind])


def curves_figure(groups: Sequence[Group], scoring: Scoring) -> Figure:
    panels = _panels(groups, scoring)
    columns = min(math.ceil(math.sqrt(len(panels))), 4) if len(panels) != 3 else 3
    rows = math.ceil(len(panels) / columns)
    labels = [textwrap.fill(group.name, _LEGEND_CHARACTERS - 10) for group in groups]
    across = max(1, min(len(groups), 4, _LEGEND_CHARACTERS // (max(map(len, labels)) + 8)))
    legend_lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / across)
    height = rows * (1.4 + 2.0 / columns) + 0.18 * legend_lines
    figure = Figure(figsize=(max(_WIDTH, 2.1 * columns), height), layout="constrained")
    for number, panel in enumerate(panels, 1):
        _draw_panel(figure.add_subplot(rows, columns, number), panel)
    # Handles that are given outright keep a label that starts with an underscore.
    handles = [Line2D([], [], **_line_style(index)) for index in range(len(groups))]
    figure.legend(handles, labels, loc="outside lower center", ncols=across, frameon=False, fontsize=8)
    return figure


def _panels(groups: Sequence[Group], scoring: Scoring) -> list[_Panel]:
    runs = [run for group in groups for run in group.all_runs]
    tasks = sorted({run.task for run in runs}, key=lambda task: task.name)
    panels = []
    if len(scoring.shared) > 1:
        lengths = {task: max(1, *(run.steps for run in runs if run.task == task)) for task in tasks}
        curves = {index: aggregate_curve(group, scoring, lengths) for index, group in enumerate(groups)}
        panels.append(_Panel(f"{len(scoring.shared)} environments", _SHARE, "Normalised score", curves))
    for task in tasks:
        curves = {
            index: task_curve(group.runs[task], scoring)
            for index, group in enumerate(groups)
            if task in group.runs
        }
        panels.append(_Panel(task.name, *task.axes, curves))
    return panels


def _draw_panel(axes: Axes, panel: _Panel) -> None:
    for index, curve in panel.curves.items():
        style = _line_style(index)
        if len(curve.x) == 1:  # A band needs a width.
            axes.vlines(curve.x, *curve.band, color=style["color"], alpha=0.4, linewidth=3)
        else:
            axes.fill_between(curve.x, *curve.band, color=style["color"], alpha=0.13, linewidth=0)
        every = max(1, len(curve.x) // 8)
        layer = 3 if index == 0 else 2
        axes.plot(curve.x, curve.iqm, markevery=(index % every, every), zorder=layer, **style)
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=f"{panel.y_label}\n(IQM, 95% interval)", xlim=0)
    # The band of two or three seeds may reach far past all values, and must not flatten the curves.
    extents = [end for curve in panel.curves.values() for end in curve.extent]
    if margin := 0.05 * (max(extents) - min(extents)):
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, min(extents) - margin), min(high, max(extents) + margin))
    is_share = panel.x_label == _SHARE
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10], integer=not is_share))
    axes.xaxis.set_major_formatter(PercentFormatter(1) if is_share else EngFormatter(sep=""))
    axes.grid(alpha=0.25, linewidth=0.5)


def _line_style(index: int) -> dict[str, Any]:
    """Return the style of a group's curve. Its marker tells it apart in a grey print too."""
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "linestyle": _DASHES[index // len(_COLOURS)],
        "linewidth": 1.4,
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 4,
    }
