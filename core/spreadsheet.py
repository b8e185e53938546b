"""CSV in which text stays text. A spreadsheet would run a cell such as `=1+1` as a formula."""

import csv
import re
from collections.abc import Iterable
from io import StringIO

_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
"""With any apostrophes before it, so that text which already has one also comes back unchanged."""


def write_rows(rows: Iterable[Iterable[object]]) -> bytes:
    """Text that could pass for a formula gets a leading apostrophe. `None` is an empty cell.

    Text is quoted, so that no other separator splits it. The byte-order mark is for Excel.
    """
    stream = StringIO()
    csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_guarded, row) for row in rows)
    return stream.getvalue().encode("utf-8-sig", errors="backslashreplace")


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    """The text that `write_rows` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
