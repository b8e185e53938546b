"""What a policy keeps of its table: the columns, their categories, and the actions as the file has them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np

from ..csv_text import Numbers
from ..wording import clipped


@dataclass(frozen=True)
class Labels:
    columns: dict[str, list[str] | None]
    """The categories of each observed column, or None for one of numbers."""
    actions: list[Any]
    decimal_comma: bool = field(compare=False)
    """Whether the file wrote 1.25 as 1,25. A row's numerals are read as its own were."""

    @property
    def amounts(self) -> np.ndarray | None:
        """The actions as numbers, if they all are."""
        are_numbers = all(type(action) in (int, float) for action in self.actions)
        return np.array(self.actions, float) if are_numbers else None

    def coded(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Return the observed cells of a row, with each category as its index. Cells may also be columns."""
        found = {}
        for title, categories in self.columns.items():
            try:
                cells = np.asarray(row[title], object)
            except (KeyError, IndexError, TypeError, ValueError):
                raise ValueError(
                    f"the row has no column {title}. Give a mapping with {', '.join(self.columns)}."
                ) from None
            values = [
                _code(title, cell, categories) if categories else _number(title, cell, self.decimal_comma)
                for cell in cells.flat
            ]
            found[title] = np.reshape(values, cells.shape)
        return found


def folded(text: str) -> str:
    """Return what the usual misspellings of a category share: those in letter case, width or a full stop."""
    return normalize("NFKC", text).casefold().rstrip(".")


def _number(title: str, cell: Any, decimal_comma: bool) -> float:
    examples = ["0,5"] if decimal_comma else []  # `Numbers` infers the decimal mark from what it is shown.
    try:
        number = float(Numbers([cell, *examples]).read(cell) if isinstance(cell, str) else cell)
    except (TypeError, ValueError):
        number = np.nan
    if not np.isfinite(number):
        raise ValueError(f"the column {title} must hold a number, not {clipped(repr(cell))}.")
    return number


def _code(title: str, cell: Any, categories: list[str]) -> int:
    text = str(cell).strip()
    if text in categories:
        return categories.index(text)
    spellings = {folded(text), text.removesuffix(".0")}  # Such as Python's True, or a data frame's 3.0.
    if len(alike := [code for code, each in enumerate(categories) if folded(each) in spellings]) == 1:
        return alike[0]
    raise ValueError(
        f"the logs never had {clipped(repr(cell))} in the column {title}, "
        f"only {clipped(', '.join(categories), 300)}."
    )
