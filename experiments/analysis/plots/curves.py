"""Learning curves: each group's IQM and its interval along training."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from ....engine.kind import Task
from ..groups import Group, tasks_of
from ..run import ScoredRun
from ..scoring import Scoring
from ..statistics import FEWER_RESAMPLES, interval, iqm
from .style import LINE_HEIGHT, add_legend, band_style, fitted, line_style, new_figure

_SHARE = "Share of training"
_MOST_POINTS = 100
_NARROWEST_PANEL = 1.25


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
    return Curve(x, iqm(tasks), interval(iqm, tasks, FEWER_RESAMPLES), (values.min(), values.max()))


class _Panel(NamedTuple):
    title: str
    x_label: str
    y_label: str
    curves: dict[int, Curve]
    """The curves, by their group's place in the legend."""


def curves_figure(groups: Sequence[Group], scoring: Scoring, width: float) -> Figure:
    panels = _panels(groups, scoring)
    square = 3 if len(panels) == 3 else math.ceil(math.sqrt(len(panels)))
    columns = max(1, min(square, int(width // _NARROWEST_PANEL)))
    rows, wide = math.ceil(len(panels) / columns), width / columns
    high = min(0.5 * wide + 0.55, 2.8)
    titles = [fitted(panel.title, wide - (0.4 if columns > 2 else 0.55)) for panel in panels]
    more_lines = sum(
        max(title.count("\n") for title in titles[row * columns :][:columns]) for row in range(rows)
    )
    figure = new_figure(width, rows * high + more_lines * LINE_HEIGHT + 0.15)
    for number, (panel, title) in enumerate(zip(panels, titles, strict=True)):
        axes = figure.add_subplot(rows, columns, number + 1, title=title)
        _draw_panel(axes, panel, wide)
        # A label stands once for the panels beside it or above it that have the same.
        if number % columns == 0 or panels[number - 1].y_label != panel.y_label:
            axes.set_ylabel(fitted(panel.y_label, high - 0.25))
        if number + columns >= len(panels) or panels[number + columns].x_label != panel.x_label:
            axes.set_xlabel(panel.x_label)
    has_repeats = any(len(group.all_runs) > 1 for group in groups)
    note = "Lines are IQMs, and bands their 95% intervals." if has_repeats else "Each line is a single run."
    add_legend(figure, [group.name for group in groups], note)
    return figure


def _panels(groups: Sequence[Group], scoring: Scoring) -> list[_Panel]:
    runs = [run for group in groups for run in group.all_runs]
    tasks = tasks_of(groups)
    panels = []
    if len(scoring.shared) > 1:
        lengths = {task: max(1, *(run.steps for run in runs if run.task == task)) for task in tasks}
        curves = {index: aggregate_curve(group, scoring, lengths) for index, group in enumerate(groups)}
        panels.append(
            _Panel(f"{len(scoring.shared)} tasks", _SHARE, scoring.label_of("Normalised score"), curves)
        )
    for task in tasks:
        curves = {
            index: task_curve(group.runs[task], scoring)
            for index, group in enumerate(groups)
            if task in group.runs
        }
        panels.append(_Panel(task.name, task.axes[0], scoring.label_of(task.axes[1]), curves))
    return panels


def _draw_panel(axes: Axes, panel: _Panel, inches: float) -> None:
    for index, curve in panel.curves.items():
        style = line_style(index)
        if len(curve.x) == 1:  # A band needs a width.
            axes.vlines(curve.x, *curve.band, color=style["color"], alpha=0.4, linewidth=3)
        else:
            axes.fill_between(curve.x, *curve.band, **band_style(index, len(panel.curves)))
        every = max(1, round(len(curve.x) / min(8, 2.5 * inches)))
        axes.plot(curve.x, curve.iqm, markevery=(index % every, every), **style)
    axes.set_xlim(0)
    # The band of two or three seeds may reach far past all values, and must not flatten the curves.
    extents = [end for curve in panel.curves.values() for end in curve.extent]
    if margin := 0.05 * (max(extents) - min(extents)):
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, min(extents) - margin), min(high, max(extents) + margin))
    is_share, ticks = panel.x_label == _SHARE, min(8, int(2.2 * inches) + 1)
    axes.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10], integer=not is_share))
    axes.xaxis.set_major_formatter(PercentFormatter(1) if is_share else EngFormatter(sep=""))
    axes.yaxis.set_major_locator(MaxNLocator(min(6, ticks + 1), steps=[1, 2, 2.5, 5, 10]))
    if max(map(abs, extents)) >= 5000:
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid()
