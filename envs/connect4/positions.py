"""Reads test positions, which come with a perfect solver's score for each move."""

import logging
import re
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from ...core.tables import HEADER_WITHIN, read_text, split_rows
from ...core.wording import clipped, size_text
from .game import Game
from .rules import COLUMNS

log = logging.getLogger(__name__)

MAX_BYTES = 5_000_000
MAX_LINE = 100_000
_NUMBER = re.compile(r"[-+]?[0-9]{1,50}(\.[0-9]{0,50})?([eE][-+]?[0-9]{1,2})?")
_COLUMN_LABELS = ("1234567", "0123456", "abcdefg")
_MOVES_TITLES = ("moves", "sequence", "position", "history", "move", "pos", "game")
"""The words that mark the column of moves in a header, the surest first."""


class Positions(NamedTuple):
    """Boards, and the solver's score for each move on them."""

    boards: np.ndarray
    scores: np.ndarray
    """[positions, COLUMNS]: positive wins, 0 draws and negative loses. A full column has -inf."""

    def correct(self, values: np.ndarray) -> np.ndarray:
        """Return whether each position's best-valued move keeps its result. Tied moves share the credit."""
        values = np.where(np.isfinite(self.scores), values, -np.inf)
        chosen = values == values.max(1, keepdims=True)
        keeps_result = np.sign(self.scores) == np.sign(self.scores.max(1, keepdims=True))
        return (chosen & keeps_result).sum(1) / chosen.sum(1)


def read_positions(path: Path) -> Positions:
    """Read a file with a position on each line: its moves as columns 1 to 7, and then seven scores.

    A full column's score is `-`. A header may put these fields in another order, and among others.
    """
    boards, scores, header, titles = [], [], None, []
    for number, text in enumerate(_lines(path), 1):
        if len(text) > MAX_LINE:
            raise InputError(
                f"{path}, line {number}: it has more than {MAX_LINE:,} characters. Give each position a line."
            )
        line = re.sub(r"#(\s.*)?$", "", text).replace("\N{MINUS SIGN}", "-")
        if not (fields := _fields(line)) or (header and line == header.line):
            continue
        try:
            if not boards and not header and len(titles) < HEADER_WITHIN:
                if header := _header(line):
                    continue
                if _is_title(fields):
                    titles.append(str(number))
                    continue
            moves, *cells = header.pick(line) if header else _without_remark(fields)
            game = _game(moves)
            scores.append(_scores(cells, game))
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}.") from error
        boards.append(game.boards[0])
    if not boards:
        raise InputError(f"{path} holds no positions. A line is the moves, as in 4453, then seven scores.")
    if titles:
        log.warning("%s, line %s is taken for a title, and skipped.", path, " and ".join(titles))
    return Positions(np.array(boards), np.array(scores))


def _lines(path: Path) -> list[str]:
    try:
        text = read_text(path, MAX_BYTES, f"is larger than {size_text(MAX_BYTES)}. Split it")
    except ValueError as error:
        raise InputError(f"{path} {error}.") from error
    return re.split(r"\r\n?|\n", text)


def _fields(line: str, separator: str | None = None) -> list[str]:
    """Split a line as CSV. Where it lacks the separator, split it at any, and drop the empty fields."""
    if separator and separator in line:
        return [cell.strip() for cell in next(split_rows([line], separator))]
    return re.findall(r'[^\s,;"]+', line)


class _Header(NamedTuple):
    line: str
    separator: str | None
    places: list[int]
    """The indices of the moves and of the seven scores among a line's fields."""

    def pick(self, line: str) -> list[str]:
        fields, width = _fields(line, self.separator), len(_fields(self.line, self.separator))
        if any(_NUMBER.fullmatch(field) for field in fields[width:]):
            raise ValueError(f"it has {len(fields)} fields, and the header has {width}")
        return [fields[place] if place < len(fields) else "" for place in self.places]


def _header(line: str) -> _Header | None:
    """Read a line as a header, if it labels seven columns alike, as `c1` to `c7` or `a` to `g`."""
    for separator in (*"\t;,", None):
        if separator and separator not in line:
            continue
        titles = [title.casefold() for title in _fields(line, separator)]
        if not (scores := _score_places(titles)):
            continue
        others = {place: title for place, title in enumerate(titles) if place not in scores}
        if others and not any(_NUMBER.fullmatch(title) for title in others.values()):
            return _Header(line, separator, [_moves_place(others), *scores])
    return None


def _score_places(titles: list[str]) -> list[int]:
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for place, title in enumerate(titles):
        if found := re.fullmatch(r"(\D*)(\d)(\D*)", title) or re.fullmatch(r"(|.*[\W_])([a-g])()", title):
            groups[f"{found[1]}N{found[3]}"][found[2]] = place
    whole = {name: group for name, group in groups.items() if "".join(sorted(group)) in _COLUMN_LABELS}
    chosen = [group for name, group in whole.items() if len(whole) == 1 or "score" in name]
    if whole and len(chosen) != 1:
        raise ValueError("several sets of columns could hold the scores. Call them score1 to score7")
    return [place for group in chosen for _, place in sorted(group.items())]


def _moves_place(titles: dict[int, str]) -> int:
    """Return which of the columns besides the scores holds the moves."""
    named = [place for place, title in titles.items() if title]
    equal = ([place for place in named if titles[place] == word] for word in _MOVES_TITLES)
    holding = ([place for place in named if word in titles[place]] for word in _MOVES_TITLES)
    places = next(filter(None, (*equal, *holding)), named or [min(titles)])
    if len(places) > 1:
        raise ValueError("several columns could hold the moves. Call one of them moves")
    return places[0]


def _is_title(fields: list[str]) -> bool:
    """Whether a line above the positions is text. A position with one spoilt field is not."""
    numbers = sum(field == "-" or bool(_NUMBER.fullmatch(field)) for field in fields)
    return numbers < min(COLUMNS, len(fields)) and not re.fullmatch("[1-7]+", fields[0])


def _without_remark(fields: list[str]) -> list[str]:
    has_remark = len(fields) > 1 + COLUMNS and fields[1 + COLUMNS][0].isalpha()
    return fields[: 1 + COLUMNS] if has_remark else fields


def _whole_number(field: str) -> int | None:
    """Read 18 also as pandas and spreadsheets write it: 18.0, 18,0 or 1.8E+01."""
    text = re.sub(r",0+$", "", field)
    return int(value) if _NUMBER.fullmatch(text) and (value := Decimal(text)) == int(value) else None


def _game(field: str) -> Game:
    moves = field
    if not field.isdigit() and (number := _whole_number(field)) is not None:
        moves = str(number)
        if number > 2**53 and number in (float(number), Decimal(repr(float(number)))):
            raise ValueError(f"the moves {field} were saved as a rounded number. Save that column as text")
    if not re.fullmatch("[1-7]+", moves):
        raise ValueError(f"the moves must be columns 1 to 7, not {clipped(field, 50)}")
    game = Game(int(move) - 1 for move in moves)
    if game.is_over:
        raise ValueError("the game is already over")
    return game


def _scores(fields: list[str], game: Game) -> list[float]:
    if len(fields) != COLUMNS:
        problem = f"{COLUMNS} scores must follow the moves, not {len(fields)}"
        advice = "With further columns, add a header, as in id,moves,c1,c2,c3,c4,c5,c6,c7"
        raise ValueError(f"{problem}. {advice}" if len(fields) > COLUMNS else problem)
    scores = []
    for column, (field, is_legal) in enumerate(zip(fields, game.legal, strict=True), 1):
        score = _whole_number(field) if is_legal else -np.inf if field in ("-", "") else None
        if score is None:
            expected = "a whole number" if is_legal else "- because it is full"
            raise ValueError(f"the score of column {column} must be {expected}, not {clipped(field, 50)}")
        scores.append(float(score))
    return scores
