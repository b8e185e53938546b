"""Performance profiles: the share of a group's runs that beat each score, as in Agarwal et al. 2021."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from ..groups import Group
from ..scoring import Scoring
from ..statistics import FEWER_RESAMPLES, beating, interval, mean
from .style import add_legend, band_style, fitted, line_style, new_figure

_MOST_POINTS = 150
_LONG_TAIL = 4
"""The normalised score past which a few runs would crowd all others into a corner of a linear axis."""


def profiles_figure(groups: Sequence[Group], scoring: Scoring, width: float) -> Figure:
    scores = [scoring.scores(group) for group in groups]
    values = np.concatenate([task for tasks in scores for task in tasks])
    margin = 0.04 * (np.ptp(values) or max(1, abs(values[0])))
    has_tail = bool(scoring.scales) and np.abs(values).max() > _LONG_TAIL
    ends = [values.min() - (0.05 if has_tail else margin), values.max() + margin]
    figure = new_figure(width, min(0.68 * width, 2.8))
    axes = figure.add_subplot()
    for index, tasks in enumerate(scores):
        own = np.unique(np.concatenate(tasks))
        own = own[np.linspace(0, len(own) - 1, min(len(own), _MOST_POINTS)).round().astype(int)]
        levels = np.concatenate([ends[:1], own, ends[1:]])[:: scoring.sign]  # From the worst to the best.
        beats = beating([scoring.sign * task for task in tasks], scoring.sign * levels)
        band = interval(mean, beats, FEWER_RESAMPLES).clip(0, 1)
        axes.fill_between(levels, *band, step="post", **band_style(index, len(groups)))
        every = max(1, len(levels) // 7)
        inner = slice(1 + index % every, -1, every)  # The frame would cut a marker at either end in half.
        marked = {"drawstyle": "steps-post", "markevery": inner}
        axes.plot(levels, mean(beats), **marked, **line_style(index))
    if has_tail:
        axes.set_xscale("symlog", base=2, linthresh=1, linscale=1.5)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    label = fitted(scoring.label + (", logarithmic past 1" if has_tail else ""), width - 0.8)
    axes.set(xlabel=label, xlim=ends, ylim=(-0.03, 1.03))
    axes.set_ylabel(f"Runs {'above' if scoring.sign > 0 else 'below'} this score")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    add_legend(figure, [group.name for group in groups], "Bands are 95% intervals.")
    return figure
