"""Reads a table's cells as numbers, categories, flags or times, and names the cell that is none."""

import math
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from ...core.csv_text import Numbers
from ...core.errors import ConfigError
from ...core.spaces.labels import folded
from ...core.wording import clipped
from .files import pl

MAX_CATEGORIES = 1_000
_PLAIN = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
_GROUPED_OR_DECIMAL = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}($|[eE])"
_WHOLE = r"^[-+]?[1-9]\d{0,2}$"
_NUMBER_LIKE = r"^[-+\x{2212}]?[.,]?\d[\d.,\s']*([eE][-+]?\d+)?\s?%?$"
_CODE = r"^(0\d|\d{16,}$)"
"""A numeral that would lose digits as a number."""
_DATE_LIKE = r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b"
_MEASURE = r"^[-+]?\p{Sc}?\s?[-+]?\d[\d.,:]*\s?[^\d\s]{0,8}$"
_MOST_MEASURES = 20
"""More measures than this, such as `$5` or `2.5 mm`, are not meant as categories."""
_DAY, _MONTH, _YEAR = r"0?[1-9]|[12]\d|3[01]", r"0[1-9]|1[0-2]", r"(?:19|20)\d\d"
_NUMERAL_DATES = [
    rf"^(?<c>{_DAY})(?<b>{_MONTH})(?<a>{_YEAR})$",
    rf"^(?<b>[1-9]|{_MONTH})(?<c>[0-3]\d)?(?<a>{_YEAR})$",
    rf"^(?<c>{_DAY})\.(?<b>[1-9]|{_MONTH})\.?$",
    rf"^(?<b>[1-9]|{_MONTH})\.(?<a>{_YEAR})$",
    rf"^(?<a>{_YEAR})\.(?<b>0?[1-9]|[1-4]\d|5[0-3])$",
]
"""Dates that pass for numbers, but sort otherwise: by the parts a, b and c."""
_DECADE = 3653 * 86_400 * 10**6
"""In microseconds."""
_NO_VALUE = r"(?i)^(#?n/?a|nan|null)$"
_FLAGS = dict.fromkeys(("true", "t", "yes", "y"), "1") | dict.fromkeys(("false", "f", "no", "n"), "0")
_DAYS = [
    *(mark.join(order) for mark in "-/." for order in ("Ymd", "dmy", "mdy", "dmY", "mdY")),
    *("y-m-d", "d b Y", "d-b-y", "d-b-Y", "b d, Y", "b d Y", "d B Y", "B d, Y"),
]
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%H:%M:%S%.f%#z", "%H:%M%#z", "%I:%M:%S %p", "%I:%M %p"]


def _formats(days: list[str]) -> list[str]:
    """Return the `strptime` formats of these forms of a day, each alone and with each time of day."""
    dates = ["".join(f"%{each}" if each.isalpha() else each for each in day) for day in days]
    clocks = ["", *(gap + clock for gap in " T" for clock in _CLOCKS)]
    return [date + clock for date, clock in product(dates, clocks)]


_DATE_FORMATS, _YEAR_FIRST = _formats(_DAYS), _formats(["y/m/d", "y.m.d"])


class Cells:
    """The columns of one file. `rows` are their rows' numbers in it, and `path` is for messages."""

    def __init__(
        self, columns: dict[str, pl.Series], rows: pl.Series, separator: str, path: str, numeric: list[str]
    ) -> None:
        """`numeric` are the titles of the columns whose numerals show which decimal mark the file has."""
        self._columns, self._rows, self._path = columns, rows, clipped(path, 400)
        texts = [columns[title] for title in numeric if columns[title].dtype == pl.String]
        # Only a numeral's shape says anything of the mark, and a million numerals have few shapes.
        shapes = [each.filter(each.str.contains("[.,]")).str.replace_all(r"[1-9]|\B0", "1") for each in texts]
        self._numbers = Numbers(shape for each in shapes for shape in each.unique())
        self._may_group_by_points, self._shows_mark, self.decimal_comma = separator == ";", False, False
        with suppress(ValueError):
            self._shows_mark, self.decimal_comma = True, self._numbers.read("1,111") < 2

    def refusal(self, title: str, index: int, problem: str) -> ConfigError:
        return ConfigError("env.path", f"{self._path}, row {self.row(index):,}, column {title}: {problem}.")

    def row(self, index: int) -> int:
        return self._rows[int(index)]

    def refuse_any(self, title: str, is_wrong: np.ndarray, problem: str) -> None:
        """Refuse the first cell that `is_wrong`. The `problem` follows its text in a sentence."""
        if is_wrong.any():
            cell = self.value(title, index := int(is_wrong.argmax()))
            others = (
                f" ({count:,} cells of the column are like that)" if (count := is_wrong.sum()) > 1 else ""
            )
            what = "the cell is empty. Fill it in, or leave its episode out"
            raise self.refusal(
                title, index, (what if cell is None else f"{clipped(str(cell))} {problem}") + others
            )

    def value(self, title: str, index: int) -> Any:
        return self._columns[title][int(index)]

    def is_empty(self, title: str) -> np.ndarray:
        return self._columns[title].is_null().to_numpy()

    def texts(self, title: str) -> pl.Series:
        column = self._columns[title]
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
            raise self.refusal(title, 0, f"a cell must be a number or text, not {column.dtype}")
        return column.cast(pl.String)

    def matches(self, title: str, pattern: str) -> np.ndarray:
        return self.texts(title).str.contains(pattern).fill_null(False).to_numpy()

    def parsed(self, title: str) -> np.ndarray:
        """Return a column as floats, with NaN for each cell that is no number."""
        if (column := self._columns[title]).dtype.is_numeric():
            return column.cast(pl.Float64).to_numpy()
        texts = self.texts(title)
        is_plain = texts.str.contains(_PLAIN) & ~texts.str.contains(_GROUPED_OR_DECIMAL)
        plain = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        if not self._shows_mark and (self._may_group_by_points or self.matches(title, _WHOLE).any()):
            problem = "may hold a decimal mark or a thousands mark. Write 1234 or 1.2340"
            self.refuse_any(title, self.matches(title, _GROUPED_OR_DECIMAL), problem)
        others = texts.filter(~is_plain & texts.str.contains(_NUMBER_LIKE)).unique(maintain_order=True)
        read = pl.Series([self._number(title, text) for text in others], dtype=pl.Float64)
        found = texts.replace_strict(others, read, default=None, return_dtype=pl.Float64)
        return np.where(is_plain.fill_null(False).to_numpy(), plain.to_numpy(), found.to_numpy())

    def _number(self, title: str, text: str) -> float:
        try:
            number = self._numbers.read(text)
        except ValueError as error:
            raise self.refusal(title, (self.texts(title) == text).arg_true()[0], str(error)) from error
        return float(number) if type(number) in (int, float) else math.nan

    def numbers(self, title: str, needed: np.ndarray) -> np.ndarray:
        """Return a column of numbers, which is 0 in the rows that are not `needed`. True counts as 1."""
        values = self.parsed(title)
        if np.isnan(values[needed]).all():
            values = self._flags(title)
        return self._finite(title, values, needed, "is no number")

    def _finite(self, title: str, values: np.ndarray, needed: np.ndarray, problem: str) -> np.ndarray:
        self.refuse_any(title, np.isnan(values) & needed, problem)
        self.refuse_any(title, (np.abs(values) > 1e30) & needed, "is too large")
        return np.where(needed, values, 0.0)

    def _flags(self, title: str) -> np.ndarray:
        digits = self.texts(title).str.to_lowercase().replace(_FLAGS).str.replace(",", ".", literal=True)
        return digits.cast(pl.Float64, strict=False).to_numpy()

    def flags(self, title: str) -> np.ndarray:
        """Return a column of true and false, in which an empty cell is false."""
        values = self._flags(title)
        self.refuse_any(title, ~np.isin(values, (0, 1)) & ~self.is_empty(title), "is neither true nor false")
        return values == 1

    def observed(self, title: str, is_exact: bool) -> tuple[np.ndarray, list[str] | None]:
        """Return an observed column as numbers and None, or as codes and the categories that they index."""
        every = np.ones(len(self._rows), bool)
        if not is_exact:
            if self.matches(title, _DATE_LIKE).all():
                raise self.refusal(title, 0, "no later decision has these dates. Observe the weekday, say")
            if not np.isnan(values := self.parsed(title)).all():
                problem = f"is no number, unlike other cells. Mend it, or add env.categories=[{title}]"
                return self._finite(title, values, every, problem), None
            if self.texts(title).n_unique() > _MOST_MEASURES and self.matches(title, _MEASURE).all():
                problem = f"is no plain number. Remove the unit, or add env.categories=[{title}]"
                self.refuse_any(title, every, problem)
        return self.categories(title, every, is_exact)

    def actions(self, title: str, needed: np.ndarray, is_exact: bool) -> tuple[np.ndarray, list[Any]]:
        """Return the codes of the actions, and those as numbers if they all are, or else as text."""
        values = self.parsed(title) if not is_exact else np.full(len(needed), np.nan)
        if np.isnan(values[needed]).any() or self.matches(title, _CODE).any():
            is_missing = self.matches(title, _NO_VALUE) & np.isfinite(values).any()
            self.refuse_any(title, is_missing, "is no action. Fill it in, or leave its episode out")
            return self.categories(title, needed, is_exact)
        amounts = np.unique(self._finite(title, values, needed, "is no number")[needed])
        self._check_count(title, len(amounts))
        is_whole = (amounts % 1 == 0).all()
        return np.searchsorted(amounts, values), [
            int(each) if is_whole else each for each in amounts.tolist()
        ]

    def categories(self, title: str, needed: np.ndarray, is_exact: bool) -> tuple[np.ndarray, list[str]]:
        self.refuse_any(title, self.is_empty(title) & needed, "")
        texts = self.texts(title)
        self._check_count(title, len(found := texts.drop_nulls().unique()))
        labels = sorted(found, key=lambda label: (folded(label), label))
        codes = texts.cast(pl.Enum(labels)).to_physical().fill_null(0).to_numpy().astype(np.int64)
        for code in range(1, 0 if is_exact else len(labels)):
            if folded(labels[code]) == folded(labels[code - 1]):
                rarer, usual = sorted((code - 1, code), key=lambda each: np.count_nonzero(codes == each))
                problem = f"is also spelled {labels[usual]}. Mend it, or add env.categories=[{title}]"
                self.refuse_any(title, (codes == rarer) & needed, problem)
        return codes, labels

    def _check_count(self, title: str, count: int) -> None:
        if count > MAX_CATEGORIES:
            problem = f"has {count:,} different values, and the limit is {MAX_CATEGORIES:,}. Group them"
            raise ConfigError("env.path", f"{self._path}: the column {title} {problem}.")

    def groups(self, title: str) -> np.ndarray:
        """Return a number for each row, which those with the same cell share."""
        self.refuse_any(title, self.is_empty(title), "")
        if self._columns[title].dtype == pl.String:
            problem = "is a number that has lost digits, so episodes may have merged. Save the column as text"
            self.refuse_any(title, self.matches(title, r"^\d[.,]\d{1,9}E\+\d\d$"), problem)
        names = self.texts(title).str.replace(r"^(\d+)\.0$", "$1")  # A data frame writes 7 as 7.0 at times.
        return names.rank("dense").to_numpy().astype(np.int64)

    def times(self, title: str, groups: np.ndarray) -> np.ndarray:
        """Return values that put the rows of each of the `groups` in the order of a column's times."""
        self.refuse_any(title, self.is_empty(title), "")
        if (column := self._columns[title]).dtype.is_temporal():
            return column.to_physical().to_numpy()
        texts, problem = self.texts(title), "may be day first or month first"
        if (whole := texts.cast(pl.Int64, strict=False)).is_not_null().all():
            readings = [whole.to_numpy()]  # Nanoseconds would lose their last digits as floats.
        elif not np.isnan((values := self.parsed(title))[0]):
            readings = [self._finite(title, values, np.ones(len(values), bool), "is no number")]
        else:
            found = _dates(texts, [*_DATE_FORMATS, *_CLOCKS, "%Y-%m"])
            if not (readings := _complete(found)):
                best = min(found, key=pl.Series.null_count, default=column.clear(len(column)))
                self.refuse_any(
                    title, best.is_null().to_numpy(), "is no time. Write dates as 2025-01-31 14:30"
                )
            # So many years may be the days of a month.
            if np.ptp(readings[0]) > _DECADE and (others := _complete(_dates(texts, _YEAR_FIRST))):
                readings, problem = readings + others, "may be day first or year first"
        if others := _numeral_dates(texts):
            readings, problem = readings + others, "may be a number or a date"
        first, *orders = (np.lexsort((each, groups)) for each in readings)
        for order in orders:
            is_unclear = np.isin(np.arange(len(first)), first[first != order])
            self.refuse_any(title, is_unclear, f"{problem}. Write dates as 2025-01-31")
        return readings[0]


def _complete(readings: list[pl.Series]) -> list[np.ndarray]:
    return [each.to_numpy() for each in readings if not each.has_nulls()]


def _numeral_dates(texts: pl.Series) -> list[np.ndarray]:
    """Return values that sort a column of numerals as dates, under each form that fits them all."""
    forms = [form for form in _NUMERAL_DATES if texts.str.contains(form).all()]
    parts = [texts.str.extract_groups(form).struct.unnest().cast(pl.Int64).fill_null(0) for form in forms]
    return [each.select(sorted(each.columns)).to_struct().rank("dense").to_numpy() for each in parts]


def _dates(texts: pl.Series, forms: list[str]) -> list[pl.Series]:
    """Return a column as microseconds, under each of the `forms` that fits its first cell."""

    def read(texts: pl.Series, form: str) -> pl.Series:
        if form.startswith("%Y") != texts[0][:4].isdecimal() or (form == "%Y-%m" and len(texts[0]) > 7):
            return texts.clear(len(texts))
        dated, form = (texts + "-01", "%Y-%m-%d") if form == "%Y-%m" else (texts, form)
        dated, form = (dated, form) if "%d" in form else ("2000-01-01 " + dated, f"%Y-%m-%d {form}")
        return dated.str.to_datetime(form, time_unit="us", strict=False).to_physical()

    readings = []
    for form in forms:
        with suppress(pl.exceptions.PolarsError):
            readings += [read(texts, form)] if read(texts[:1], form)[0] is not None else []
    return readings
