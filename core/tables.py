"""Reads tables as people save them: with any separator, titles above, empty rows and summaries beneath.

A file that cannot be used raises `ValueError`, and the caller adds the file's name.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from .csv_text import unguarded
from .wording import clipped, size_text

HEADER_WITHIN = 50
"""The rows at the top of a file among which its header is sought."""
_SEPARATORS = ",;\t|"
_SUMMARY = re.compile(
    r"(?i)[a-z. ]{0,20}\b(min(imum)?|max(imum)?|lowest|highest|worst|mean|average|avg|median|sum"
    r"|(sub)?total|count|std|stde?v|stddev|sd|deviation|variance)\b[a-z. ]{0,20}:?"
)


class Limits(NamedTuple):
    file_bytes: int
    line_bytes: int
    rows: int
    cells: int


class Sheet(NamedTuple):
    """A header, and the rows below it as text. `csv_text.Numbers` reads the numbers among them."""

    header: list[str]
    rows: dict[int, list[str]]
    """The rows, numbered as in a spreadsheet. None is shorter than the header."""
    missing: list[str]
    """The columns that were asked for and that the header lacks. If there are any, no rows are read."""

    def overflows(self, row: list[str]) -> bool:
        """Whether a row has text beyond the header's last column."""
        return any(cell.strip() for cell in row[len(self.header) :])

    def summaries(self, columns: Iterable[int]) -> dict[int, str]:
        """Return the label of each row that one of `columns` marks as a summary, such as a mean."""
        found = {}
        for index in columns:
            cells = {number: row[index].strip() for number, row in self.rows.items()}
            labels = {number: cell for number, cell in cells.items() if _SUMMARY.fullmatch(cell)}
            if 2 * len(labels) > len(cells) and len(set(labels.values())) < len(labels):
                continue  # They are the column's own values, such as a kind of pooling.
            found |= labels
            if index == 0:  # Beneath numbered rows, any word is a label.
                words = dict(takewhile(lambda item: not item[1].isdecimal(), reversed(cells.items())))
                is_numbered = all(
                    cell.isdecimal() or not cell for number, cell in cells.items() if number not in words
                )
                if is_numbered and len(words) < len(cells):
                    found |= {number: word for number, word in words.items() if word}
        return found


def read_sheet(path: Path, columns: Sequence[str], limits: Limits, prefix: str = "") -> Sheet:
    """Read the table under the first row that names all `columns`, each with or without `prefix`.

    The separator is the one under which that row does so.
    """
    too_large = f"is larger than the limit of {size_text(limits.file_bytes)}"
    try:
        text = read_text(path, limits.file_bytes, too_large, save_as='"CSV UTF-8"')
    except ValueError as error:
        raise ValueError(f"it {error}") from error
    if any(len(line[0].encode()) > limits.line_bytes for line in re.finditer(r"[^\r\n]+", text)):
        raise ValueError(f"it has a line longer than the limit of {size_text(limits.line_bytes)}")
    missing, start, separator, header = find_header(text, columns, prefix)
    if missing:
        return Sheet(header, {}, missing)
    rows = {}
    for number, row in islice(_numbered(text, separator), start, None):
        if any(cell.strip() for cell in row) and row != header:
            rows[number] = row + [""] * (len(header) - len(row))
        if len(rows) > limits.rows:
            raise ValueError(f"it has more than the limit of {limits.rows:,} rows")
        if len(rows) * len(header) > limits.cells:
            raise ValueError(f"it has more than the limit of {limits.cells:,} cells")
    return Sheet(header, rows, [])


def find_header(text: str, columns: Sequence[str], prefix: str = "") -> tuple[list[str], int, str, list[str]]:
    """Find the first row that names the most of `columns`.

    Returns the columns that it lacks, its number from 1, its separator and its cells.
    """
    tops = [
        ([name for name in columns if find_column(name, row, prefix) is None], number, separator, row)
        for separator in _SEPARATORS
        for number, row in islice(_numbered(text, separator), HEADER_WITHIN)
    ]
    return min(tops, key=lambda top: len(top[0]), default=(list(columns), 0, ",", []))


def _numbered(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    return enumerate(split_rows(StringIO(text, newline=""), separator), 1)


def find_column(title: str, header: list[str], prefix: str = "") -> int | None:
    """Return the index of the column `prefix + title`, or else of `title`.

    Letter case counts only where it tells two columns apart.
    """
    if prefix and (index := find_column(prefix + title, header)) is not None:
        return index
    titles = [unguarded(cell).strip() for cell in header]
    found = [i for i, each in enumerate(titles) if each == title]
    found = found or [i for i, each in enumerate(titles) if each.casefold() == title.casefold()]
    if len(found) > 1:
        raise ValueError(f"it has {len(found)} columns called {clipped(title)}. Keep one")
    return found[0] if found else None


def read_text(path: Path, max_bytes: int, too_large: str, save_as: str = "UTF-8") -> str:
    """Read a UTF-8 file. An error's text, `too_large` among them, is a sentence without its subject."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            raise ValueError(too_large)
        return data.decode("utf-8-sig")
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise ValueError(f"is not UTF-8 text. Save it as {save_as}") from error


def split_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise ValueError(str(error)) from error
