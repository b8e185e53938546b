"""A table of text cells, and the digits of its numbers."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

MISSING = "-"
GAP = 3
"""The characters that the space between two columns takes."""


@dataclass(frozen=True)
class Table:
    """A table in any format. Only its caption, its titles and its first column may hold users' text."""

    caption: list[str]
    """Sentences, of which the first says what the table shows."""
    titles: list[str]
    rows: list[list[str]]
    method: str = ""
    """What a paper's reader must be told of the statistics, which the manual tells the user."""
    footnotes: list[str] = field(default_factory=list)

    def transposed(self, title: str) -> "Table":
        """Return the table with its rows as columns, and this title over the first."""
        titles, *rows = map(list, zip(self.titles, *self.rows, strict=True))
        return replace(self, titles=[title, *titles[1:]], rows=rows)

    def split(self, most: int, length: Callable[[str], int] = len) -> list["Table"]:
        """Deal the columns into tables that are at most `most` characters wide. Each repeats the first."""
        first, *widths = (max(map(length, column)) for column in zip(self.titles, *self.rows, strict=True))
        starts, used = [1], first
        for index, width in enumerate(widths, 1):
            if (used := used + GAP + width) > most and index > starts[-1]:
                starts, used = [*starts, index], first + GAP + width
        blocks = [slice(*ends) for ends in pairwise([*starts, None])]
        return [
            replace(
                self,
                titles=self.titles[:1] + self.titles[block],
                rows=[row[:1] + row[block] for row in self.rows],
            )
            for block in blocks
        ]


Figure = tuple[float | None, float | None, float | None]
"""A value and the ends of its interval."""


def figure_cells(figures: Sequence[Figure], decimals: int | None = None) -> list[str]:
    """Write figures in one unit with the same digits, as in `0.85 [0.71, 0.93]`."""
    style = _style(figures) if decimals is None else f"z.{decimals}f"

    def cell(value: float | None, low: float | None, high: float | None) -> str:
        interval = "" if low is None or high is None else f" [{low:{style}}, {high:{style}}]"
        return MISSING if value is None else f"{value:{style}}{interval}"

    return [cell(*figure) for figure in figures]


def _style(figures: Sequence[Figure]) -> str:
    """Show two digits of a typical interval's width and one of the narrowest, since further ones are noise.

    The largest value gets at most five digits, and three if there are no intervals.
    """
    largest = max((abs(value) for value, _, _ in figures if value), default=0)
    widths = [high - low for _, low, high in figures if low is not None and high is not None and high > low]
    if largest and not 1e-4 <= largest < 1e9:
        return "z.2e"
    decimals = _decimals(largest or 100, 3)
    if widths:
        wanted = max(_decimals(statistics.median(widths), 2), _decimals(min(widths), 1))
        decimals = min(wanted, _decimals(largest or 1, 5))
    return f"z.{max(0, decimals)}f"


def _decimals(value: float, digits: int) -> int:
    """Return the decimals with which a positive value has this many significant digits."""
    return digits - 1 - math.floor(math.log10(value))
