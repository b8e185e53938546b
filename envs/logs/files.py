"""Reads the columns that a section names from a CSV or Parquet file."""

import hashlib
from io import StringIO
from itertools import islice
from pathlib import Path

from ...core.errors import ConfigError, needs_extra
from ...core.tables import find_column, find_header, read_text, split_rows
from ...core.wording import clipped, did_you_mean, size_text
from .section import LogsEnv

with needs_extra("logs", "env.kind", "reading a table"):
    import polars as pl

MAX_BYTES = 500_000_000
MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000
"""The limit for a table's rows times its columns, and for its rows times the values of an observation."""
_TOP = 2**20
"""The characters at the top of a file among which its header is sought."""


def refusal(env: LogsEnv, problem: str) -> ConfigError:
    return ConfigError("env.path", f"{clipped(env.path, 400)} {problem}.")


def _too_large() -> str:
    return f"is larger than the limit of {size_text(MAX_BYTES)}"


def checksum(env: LogsEnv) -> str:
    """Return the checksum of a section's file, and refuse a file that is not the one that it names."""
    path = Path(env.path)
    moved = " If it has moved, add env.path=FILE" if env.checksum else ""
    try:
        if not path.is_file():
            raise refusal(env, f"is no file.{moved}".rstrip("."))
        if path.stat().st_size > MAX_BYTES:
            raise refusal(env, f"{_too_large()}. Keep fewer rows or columns")
        with path.open("rb") as file:
            found = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"
    except OSError as error:
        raise refusal(env, f"cannot be read: {error.strerror}") from error
    if env.checksum not in (None, found):
        raise refusal(
            env,
            "has changed: it is not the table that the run was trained on. Put that back, or give its place "
            "as env.path=FILE. To learn from this one, start a new run, without env.checksum",
        )
    return found


def read_columns(env: LogsEnv) -> tuple[dict[str, pl.Series], pl.Series, str]:
    """Return each column by the title that the section gives it, the rows' numbers, and any separator.

    Text has lost the spaces around it, an empty cell is null, and rows that hold nothing are left out.
    """
    try:
        frame, numbers, separator = _parquet(env) if is_parquet(env) else _csv(env)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = clipped(str(error).strip().partition("\n")[0].rstrip("."), 200)
        hint = "" if is_parquet(env) else ". Check that each quote is closed"
        raise refusal(env, f"cannot be read: {cause}{hint}") from error
    except ValueError as error:
        raise refusal(env, str(error).removeprefix("it ")) from error
    return {column.name: column for column in frame}, numbers, separator


def is_parquet(env: LogsEnv) -> bool:
    return Path(env.path).suffix.lower() in (".parquet", ".pq")


def _parquet(env: LogsEnv) -> tuple[pl.DataFrame, pl.Series, str]:
    with Path(env.path).open("rb") as file:  # Given a name, polars would take it for a pattern or an address.
        source = pl.scan_parquet(file)
        header = source.collect_schema().names()
        places = _places(env, header)
        _check_size(source.select(pl.len()).collect().item(), len(places))
        frame = source.select(pl.nth(place).alias(title) for title, place in places.items()).collect()
    frame = frame.with_columns(pl.selectors.by_dtype(pl.Categorical, pl.Enum).cast(pl.String))
    frame = _stripped(frame.with_columns(pl.selectors.float().fill_nan(None)))
    has_any = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return frame.filter(has_any), has_any.arg_true() + 1, ""


def _csv(env: LogsEnv) -> tuple[pl.DataFrame, pl.Series, str]:
    text = read_text(Path(env.path), MAX_BYTES, _too_large(), save_as='"CSV UTF-8", or as Parquet')
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    _, start, separator, header = find_header(text[:_TOP], [title for _, title in env.roles()])
    places = _places(env, header)
    _check_size(text.count("\n") - start, len(header))
    top = StringIO(text[:_TOP])
    list(islice(split_rows(top, separator), start))
    # One column more than the header has shows the rows that are too long.
    titles = separator.join(map(str, range(len(header) + 1)))
    data = f"{titles}\n{text[top.tell() :]}".encode()
    del text
    frame = pl.read_csv(data, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    frame = frame.with_columns(pl.all().str.replace(r'^\s+"([^"]*)"\s*$', "$1"))
    frame = _stripped(frame)
    if (too_long := frame[:, -1].is_not_null()).any():
        raise ValueError(
            f"has more cells in row {too_long.arg_true()[0] + start + 1:,} than its header has titles. "
            f"Put quotes around a cell that holds {separator!r}"
        )
    for column in frame:
        lines = column.filter(has_lines := column.str.contains("\n", literal=True))
        breaks, cells = (lines.str.count_matches(each, literal=True) for each in ("\n", separator))
        if (holds_rows := cells >= breaks * (len(header) - 1)).any():
            row = has_lines.arg_true().filter(holds_rows)[0] + start + 1
            raise ValueError(
                f"has a quote in row {row:,} that takes in the rows below it. Close or remove it"
            )
    is_header = pl.all_horizontal(
        pl.nth(place).eq_missing(header[place].strip()) for place in places.values()
    )
    is_data = frame.select(pl.any_horizontal(pl.all().is_not_null()) & ~is_header).to_series()
    frame = frame.select(pl.nth(place).alias(title) for title, place in places.items())
    return frame.filter(is_data), is_data.arg_true() + start + 1, separator


def _stripped(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.selectors.string().str.strip_chars().replace("", None))


def _places(env: LogsEnv, header: list[str]) -> dict[str, int]:
    """Return the index of each column that the section names."""
    places: dict[str, int] = {}
    for key, title in env.roles():
        if (place := find_column(title, header)) is None:
            hint = did_you_mean(title, header) or f" Its titles are: {clipped(', '.join(header), 300)}."
            raise ConfigError(key, f"{env.id} has no column {clipped(title)}.{hint if header else ''}")
        if title not in places and place in places.values():
            raise ConfigError(key, f"names the column {header[place]} a second time. Name it once.")
        places[title] = place
    return places


def _check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS:
        raise ValueError(f"has more than the limit of {MAX_ROWS:,} rows")
    if rows * columns > MAX_CELLS:
        raise ValueError(f"has more than the limit of {MAX_CELLS:,} cells")
