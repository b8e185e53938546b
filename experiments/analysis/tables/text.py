"""Tables as lines for a terminal, and as Markdown."""

import re
from collections.abc import Sequence

from .table import Table

_TERMINAL = 160
_MARKUP = re.compile(r"[\\`*_<>|&~$#^]|(?<=\])[(:]")
"""What Markdown would act on. Brackets alone are text, unless an address follows them."""


def as_text(tables: Sequence[Table]) -> list[str]:
    lines = []
    for table in tables:
        lines += ["", table.caption[0], *(f"  {sentence}" for sentence in table.caption[1:])]
        for part in table.split(_TERMINAL):
            lines += ["", *aligned_lines([part.titles, *part.rows])]
        lines += ["", *table.footnotes] if table.footnotes else []
    return lines[1:]


def aligned_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def as_markdown(tables: Sequence[Table]) -> str:
    paragraphs = []
    for table in tables:
        rows = [[_escaped(cell) for cell in row] for row in (table.titles, *table.rows)]
        rows.insert(1, [":--", *["--:"] * (len(table.titles) - 1)])
        paragraphs.append(_escaped(" ".join([*table.caption, table.method])))
        paragraphs.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        paragraphs += map(_escaped, table.footnotes)
    return "\n\n".join(paragraphs) + "\n"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
