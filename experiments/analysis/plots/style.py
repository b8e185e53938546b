"""What the figures share, so that a paper can print them: fonts, line styles, the legend and the file."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from ....engine.storage import files as storage
from ..find_runs import Warn
from ..wrapping import wrapped

FONT_SIZE = 8
LINE_HEIGHT = 1.2 * FONT_SIZE / 72
"""The height of a line of text, in inches."""
_COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's colours for colour-blind readers, without their yellow, which is too faint on white."""
_MARKERS = "osD^vPX*"
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (2, 1)))
_HANDLE = 0.6
"""The inches that a legend's entry needs beside its text."""
_STYLE: Any = {
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": FONT_SIZE - 1,
    "ytick.labelsize": FONT_SIZE - 1,
    "grid.alpha": 0.25,
    "grid.linewidth": 0.5,
    "text.parse_math": False,  # Names are the user's text, and may hold dollar signs.
    "text.usetex": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "rlrun",
}
_UNDATED = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
"""The metadata that leaves the date out of each format, so that the same runs give the same bytes."""


def write_figure(draw: Callable[[], Figure], path: Path, warn: Warn) -> None:
    """Write the figure that `draw` makes, and pass on matplotlib's warnings, such as of a missing glyph."""
    kind = path.suffix.lower()[1:]
    with (
        style.context(_STYLE),
        storage.replacing(path) as partial,
        warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught,
    ):
        draw().savefig(partial, format=kind, dpi=300, metadata=_UNDATED[kind])
    for text in dict.fromkeys(str(each.message) for each in caught):
        warn(f"{path}: {text}")


def new_figure(width: float, height: float) -> Figure:
    """Return an empty figure. Its right margin is for titles and labels that are wider than their panel."""
    return Figure(figsize=(width, height), layout=ConstrainedLayoutEngine(rect=(0, 0, 1 - 0.06 / width, 1)))


def line_style(index: int) -> dict[str, Any]:
    """Return the style of a group. Its dashes and its marker tell it apart in a grey print too."""
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "linewidth": 1.2,
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 3.5,
        "zorder": 3 if index == 0 else 2,
    }


def band_style(index: int, groups: int) -> dict[str, Any]:
    """Return the style of a group's interval. Many are fainter, or together they would hide the lines."""
    return {"color": _COLOURS[index % len(_COLOURS)], "alpha": min(0.15, 0.7 / groups), "linewidth": 0}


def text_width(text: str) -> float:
    """Return the inches that the longest line of a text takes."""
    font = FontProperties(size=FONT_SIZE)
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n"))
    return max(widths) / 72


def fitted(text: str, inches: float) -> str:
    """Break a text into lines that are no wider than `inches`."""
    return wrapped(text, inches, text_width)


def add_legend(figure: Figure, names: Sequence[str], title: str) -> None:
    """Put the legend below the panels, where it hides nothing, and make the figure that much taller."""
    width = figure.get_figwidth()
    labels = [fitted(name, width - _HANDLE - 0.1) for name in names]
    most = max(1, int(width // (max(map(text_width, labels)) + _HANDLE)))
    # Handles that are given outright keep a label that starts with an underscore.
    handles = [Line2D([], [], **line_style(index)) for index in range(len(names))]
    legend = figure.legend(
        handles,
        labels,
        title=fitted(title, width - 0.2),
        title_fontsize=FONT_SIZE - 1,
        loc="outside lower center",
        ncols=min(most, len(names)),
        frameon=False,
        handlelength=3,
        columnspacing=1.2,
        labelspacing=0.6 if "\n" in "".join(labels) else 0.3,
    )
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)
