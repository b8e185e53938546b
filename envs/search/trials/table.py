"""Writes a search's table of trials, and reads such tables, Optuna's and spreadsheets' too."""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ....core.config import yaml_text
from ....core.csv_text import Numbers, unguarded, write_rows
from ....core.errors import InputError
from ....core.tables import Limits, Sheet, find_column, read_sheet
from ....core.wording import clipped
from ..section.space import value_text
from ..space import Choices, Params, Space
from .trial import Trial

TRIALS = "trials.csv"
MAX_BYTES = 50_000_000
MAX_ROWS, MAX_CELLS, MAX_LINE = 100_000, 10_000_000, 1_000_000
_PREFIX = "params_"
"""Optuna's prefix for a parameter's column. We add it where a name would clash with our own columns."""
_OWN_COLUMNS = ("trial", "status", "score", "seconds", "error", "value", "state")
_UNFINISHED = re.compile(r"(?i)(TrialState\.)?(pruned|fail(ed)?|running|waiting|crashed|killed|error)")
"""The states of a trial without a final score. Optuna's pruned trials do have a value, but a partial one."""


def table_of(burned_in: Sequence[Trial], trials: dict[int, Trial], names: Sequence[str]) -> bytes:
    header = [
        _PREFIX + name if name.lower() in _OWN_COLUMNS or name.startswith(_PREFIX) else name for name in names
    ]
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
    required = [name for name in space.axes if name not in space.conditions]
    try:
        sheet = read_sheet(path, required, Limits(MAX_BYTES, MAX_LINE, MAX_ROWS, MAX_CELLS), _PREFIX)
        yield from _trials(sheet, space, score_column)
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from error


def _trials(sheet: Sheet, space: Space, score_column: str | None) -> Iterator[Row]:
    header, rows, missing = sheet
    if missing:
        raise ValueError(
            f"it has no column for {clipped(', '.join(missing))}. A header must name each parameter"
        )
    columns = {name: i for name in space.axes if (i := find_column(name, header, _PREFIX)) is not None}
    others = ["" if index in columns.values() else title for index, title in enumerate(header)]
    score = _score_column(others, score_column)
    _refuse_other_parameters(others, rows.values())
    states = [index for index, title in enumerate(others) if title.strip().lower() in ("state", "status")]
    ranges = [index for name, index in columns.items() if not isinstance(space.axes[name], Choices)]
    summaries = sheet.summaries(index for index in range(len(header)) if index not in columns.values())
    numbers = Numbers(row[index] for row in rows.values() for index in (score, *ranges))
    for number, row in rows.items():
        if problem := _problem(sheet, row, summaries.get(number), states):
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


def _problem(sheet: Sheet, row: list[str], summary: str | None, states: list[int]) -> str | None:
    if summary:
        return f"its label {clipped(summary)} marks a summary, not a trial"
    if sheet.overflows(row):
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


def _score_column(header: list[str], given: str | None) -> int:
    for title in [given] if given else ["score", "value"]:
        if (index := find_column(title, header)) is not None:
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
