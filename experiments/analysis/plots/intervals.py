"""Each group's aggregate scores with their intervals, as in Figure 9 of Agarwal et al. 2021."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..groups import Group
from ..scoring import Scoring
from ..statistics import Statistic, estimate, iqm, mean, median, optimality_gap
from .style import FONT_SIZE, LINE_HEIGHT, fitted, line_style, new_figure, text_width

_NARROWEST_PANEL = 0.8
_TALLEST = 7
"""The inches that fit on a page. The last statistics are left out of a figure that would be taller."""


def intervals_figure(groups: Sequence[Group], scoring: Scoring, width: float) -> Figure:
    labels = [fitted(group.name, 0.4 * width) for group in groups]
    room = width - max(map(text_width, labels)) - 0.2
    # Each group is as tall as its name, so that names of several lines do not overlap.
    heights = [(label.count("\n") + 1) * LINE_HEIGHT + 0.07 for label in labels]
    places = [sum(heights[:index]) + height / 2 for index, height in enumerate(heights)]
    most_columns, most_rows = max(1, int(room // _NARROWEST_PANEL)), max(1, int(_TALLEST // sum(heights)))
    statistics = list(_statistics(scoring).items())[: most_columns * most_rows]
    rows = math.ceil(len(statistics) / most_columns)
    columns = math.ceil(len(statistics) / rows)
    caption = fitted(f"{scoring.label}, with 95% intervals", width - 0.2)
    height = rows * (sum(heights) + 0.45) + (caption.count("\n") + 1.5) * LINE_HEIGHT
    figure = new_figure(width, height)
    for number, (title, statistic) in enumerate(statistics):
        axes = figure.add_subplot(rows, columns, number + 1)
        for index, (group, place) in enumerate(zip(groups, places, strict=True)):
            value, low, high = estimate(statistic, scoring.scores(group))
            style = line_style(index) | {"linestyle": "none", "markersize": 4}
            if low is not None and high is not None:
                axes.plot([low, high], [place] * 2, "|-", color=style["color"], linewidth=1.2, markersize=7)
            axes.plot(value, place, **style)
        axes.set(title=title, ylim=(sum(heights), 0))
        axes.set_yticks(places, [""] * len(labels) if number % columns else labels, fontsize=FONT_SIZE)
        axes.tick_params("y", length=0)
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(max(2, int(2.5 * room / columns)), steps=[1, 2, 2.5, 5, 10]))
        axes.margins(x=0.08)
        axes.grid()
    figure.supxlabel(caption, fontsize=FONT_SIZE)
    return figure


def _statistics(scoring: Scoring) -> dict[str, Statistic]:
    """Return the statistics to draw, by title. The median needs several tasks, and the gap needs a scale."""
    found: dict[str, Statistic] = {"IQM": iqm, "Mean": mean}
    found |= {"Median": median} if len(scoring.scales) > 1 else {}
    return found | ({"Optimality gap": optimality_gap} if scoring.scales else {})
