"""Writes a search's table of trials, and reads such tables, Optuna's and spreadsheets' too."""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Sequence
from io import StringIO
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ....core.config import yaml_text
from ....core.csv_text import Numbers, unguarded, write_rows
from ....core.errors import InputError
from ....core.wording import clipped, size_text
from ..section.space import value_text
from ..space import Choices, Params, Space
from .trial import Trial

TRIALS = "trials.csv"
MAX_BYTES = 50_000_000
MAX_ROWS, MAX_CELLS, MAX_LINE = 100_000, 10_000_000, 1_000_000
_HEADER_WITHIN = 50
_PREFIX = "params_"
"""Optuna's prefix for a parameter's column. We add it where a name would clash with our own columns."""
_OWN_COLUMNS = ("trial", "status", "score", "seconds", "error", "value", "state")
_UNFINISHED = re.compile(r"(?i)(TrialState\.)?(pruned|fail(ed)?|running|waiting|crashed|killed|error)")
"""The states of a trial without a final score. Optuna's pruned trials do have a value, but a partial one."""
_SUMMARY = re.compile(
    r"(?i)[a-z. ]{0,20}\b(min(imum)?|max(imum)?|lowest|highest|worst|mean|average|avg|median|sum"
    r"|(sub)?total|count|std|stde?v|stddev|sd|deviation|variance)\b[a-z. ]{0,20}:?"
)


def table_of(burned_in: Sequence[Trial], trials: dict[int, Trial], names: Sequence[str]) -> bytes:
    header = [_PREFIX * (name.lower() in _OWN_COLUMNS or name.startswith(_PREFIX)) + name for name in names]
    numbered = [*((None, trial) for trial in burned_in), *sorted(trials.items())]
    rows = (_cells(number, trial, names) for number, trial in numbered)
    return write_rows([["trial", "status", "score", *header, "seconds", "error"], *rows])


def line_of(number: int, trial: Trial, names: Sequence[str]) -> bytes:
    """Return a trial's row, to append to a table of the trials before it."""
    return write_rows([_cells(number, trial, names)]).removeprefix(BOM_UTF8)


def _cells(number: int | None, trial: Trial, names: Sequence[str]) -> list[Any]:
    ending = "complete" if trial.is_complete else "failed" if trial.score is None else "pruned"
    values = {
        name: value if type(value) in (int, float) else value_text(value)
        for name, value in trial.params.items()
    }
    return [
        number,
        "burn-in" if number is None else ending,
        trial.score,
        *map(values.get, names),
        trial.seconds,
        trial.error,
    ]


class Row(NamedTuple):
    place: str
    """Where the trial stands, for messages. In a table it is "row N", numbered as in a spreadsheet."""
    params: Params
    score: Any
    problem: str | None = None


def read_table(path: Path, space: Space, score_column: str | None) -> Iterator[Row]:
    try:
        header, rows = _header_and_rows(
            _text(path), [name for name in space.axes if name not in space.conditions]
        )
        columns = {name: index for name in space.axes if (index := _column_of(name, header)) is not None}
        others = ["" if index in columns.values() else title for index, title in enumerate(header)]
        score = _score_column(others, score_column)
        _refuse_other_parameters(others, rows.values())
        states = [index for index, title in enumerate(others) if title.strip().lower() in ("state", "status")]
        ranges = [index for name, index in columns.items() if not isinstance(space.axes[name], Choices)]
        summaries = _summary_rows(
            rows, [index for index in range(len(header)) if index not in columns.values()]
        )
        numbers = Numbers(row[index] for row in rows.values() for index in (score, *ranges))
        for number, row in rows.items():
            if problem := summaries.get(number) or _problem(row, len(header), states):
                yield Row(f"row {number}", {}, None, problem)
                continue
            try:
                params = {
                    name: _choice(row[index], axis.choices, numbers)
                    if isinstance(axis := space.axes[name], Choices)
                    else numbers.read(row[index])
                    for name, index in columns.items()
                }
                yield Row(f"row {number}", params, numbers.read(row[score]))
            except ValueError as error:
                raise ValueError(f"row {number}: {error}") from None
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}: {error}.") from error


def _summary_rows(rows: dict[int, list[str]], columns: list[int]) -> dict[int, str]:
    """Find the rows that one of `columns` labels as a summary."""
    found = {}
    for index in columns:
        cells = {number: row[index].strip() for number, row in rows.items()}
        labels = {number: cell for number, cell in cells.items() if _SUMMARY.fullmatch(cell)}
        if 2 * len(labels) > len(rows) and len(set(labels.values())) < len(labels):
            continue  # They are the column's own values, such as a kind of pooling.
        found |= labels
        if index == 0:  # Beneath numbered trials, any word is a label.
            words = dict(takewhile(lambda item: not item[1].isdecimal(), reversed(cells.items())))
            is_numbered = all(
                cell.isdecimal() or not cell for number, cell in cells.items() if number not in words
            )
            if is_numbered and len(words) < len(cells):
                found |= {number: word for number, word in words.items() if word}
    return {
        number: f"its label {clipped(label)} marks a summary, not a trial" for number, label in found.items()
    }


def _problem(row: list[str], width: int, states: list[int]) -> str | None:
    if any(cell.strip() for cell in row[width:]):
        return "it has more cells than the header. Quote a cell that holds the separator"
    unfinished = [row[index].strip() for index in states if _UNFINISHED.fullmatch(row[index].strip())]
    return f"its state is {unfinished[0]}" if unfinished else None


def _refuse_other_parameters(titles: list[str], rows: Collection[list[str]]) -> None:
    """Refuse a table whose trials vary a parameter that this search lacks, since its scores would mislead."""
    is_ours = titles[:3] + titles[-2:] == list(_OWN_COLUMNS[:5])
    for index, title in enumerate(titles):
        is_parameter = title.startswith(_PREFIX) or (is_ours and title and title not in _OWN_COLUMNS)
        if is_parameter and len({row[index] for row in rows} - {""}) > 1:
            raise ValueError(
                f"its trials also vary {clipped(title.removeprefix(_PREFIX))}, which env.space lacks. Add it "
                "there, with choices: [VALUE] to fix it, or delete the column if it does not matter"
            )


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {size_text(MAX_BYTES)}")
        if any(len(line[0]) > MAX_LINE for line in re.finditer(rb"[^\r\n]+", data)):
            raise ValueError(f"it has a line longer than the limit of {size_text(MAX_LINE)}")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise ValueError(f"it cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise ValueError('it is not UTF-8 text. Save it as "CSV UTF-8"') from error


def _header_and_rows(text: str, names: list[str]) -> tuple[list[str], dict[int, list[str]]]:
    """Return the header, and the rows below it by their numbers.

    The header is the first row that names every parameter. The separator is the one under which it does.
    """

    def records(separator: str) -> Iterator[tuple[int, list[str]]]:
        return enumerate(
            csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True), 1
        )

    tops = [
        ([name for name in names if _column_of(name, row) is None], number, separator, row)
        for separator in ",;\t|"
        for number, row in islice(records(separator), _HEADER_WITHIN)
    ]
    missing, start, separator, header = min(tops, key=lambda top: len(top[0]), default=(names, 0, ",", []))
    if missing:
        raise ValueError(
            f"it has no column for {clipped(', '.join(missing))}. A header must name each parameter"
        )
    rows = {}
    for number, row in islice(records(separator), start, None):
        if any(cell.strip() for cell in row) and row != header:
            rows[number] = row + [""] * (len(header) - len(row))
        if len(rows) > MAX_ROWS:
            raise ValueError(f"it has more than the limit of {MAX_ROWS:,} rows")
        if len(rows) * len(header) > MAX_CELLS:
            raise ValueError(f"it has more than the limit of {MAX_CELLS:,} cells")
    return header, rows


def _find(title: str, header: list[str]) -> int | None:
    """Return the index of the column `title`. Letter case counts only where it tells two columns apart."""
    titles = [unguarded(cell).strip() for cell in header]
    found = [i for i, each in enumerate(titles) if each == title]
    found = found or [i for i, each in enumerate(titles) if each.casefold() == title.casefold()]
    if len(found) > 1:
        raise ValueError(f"it has {len(found)} columns called {clipped(title)}. Keep one")
    return found[0] if found else None


def _column_of(name: str, header: list[str]) -> int | None:
    prefixed = _find(_PREFIX + name, header)
    return _find(name, header) if prefixed is None else prefixed


def _score_column(header: list[str], given: str | None) -> int:
    for title in [given] if given else ["score", "value"]:
        if (index := _find(title, header)) is not None:
            return index
    titles = clipped(", ".join(filter(None, header)) or "nothing")
    raise ValueError(
        f"it has no column {given or 'score or value'}. Besides the parameters, it has {titles}. "
        "Name the one with the scores, as in burn_in: {file: trials.csv, column: loss}"
    )


def _choice(cell: str, choices: list[Any], numbers: Numbers) -> Any:
    """Return the choice that a cell means. Other programs write 16.0 for 16, TRUE, or nothing for null."""
    text = unguarded(cell)
    for spelling in (str, str.strip, lambda text: text.strip().casefold()):
        found = [choice for choice in choices if spelling(value_text(choice)) == spelling(text)]
        if len(found) == 1:
            return found[0]
    if re.match(r"\s*[\[{(]", text):
        try:
            return yaml_text.parse(text.replace("(", "[").replace(")", "]"), "")
        except InputError:
            return text
    return numbers.read(text)
