"""Tables as LaTeX that pdflatex compiles with no package, whatever their text holds."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..wrapping import wrapped
from .table import GAP, MISSING, Table

_START = r"""% \input this file in a paper that loads booktabs, or compile it alone.
\ifdefined\section\def\rlrunend{}\else
  \documentclass{article}\usepackage{booktabs}\def\rlrunend{\end{document}}\begin{document}
\fi
\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}\providecommand{\bottomrule}{\hline}
"""
_WIDTH, _HEIGHT = 88, 42
"""The characters and the lines of small print that fit on the narrow page of the class `article`."""
_NARROWEST_NAME, _LONGEST_WORD = 14, 24

_GREEK = (
    "alpha beta gamma delta zeta eta theta iota kappa mu nu xi pi rho sigma tau upsilon phi chi psi omega "
    "Gamma Delta Theta Xi Pi Sigma Upsilon Phi Psi Omega"
)
_MATH = {
    unicodedata.lookup(f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name}"): f"\\{name}"
    for name in _GREEK.split()
}
_MATH |= {"ε": r"\varepsilon", "λ": r"\lambda", "Λ": r"\Lambda", "±": r"\pm", "→": r"\to", "∞": r"\infty"}
_MATH |= {"≤": r"\le", "≥": r"\ge", "≠": r"\ne", "≈": r"\approx", "·": r"\cdot", "†": r"\dagger"}
_MATH |= {"\N{MULTIPLICATION SIGN}": r"\times", "\N{MINUS SIGN}": "-", "²": "^2", "³": "^3", "°": r"^\circ"}
_MATH |= {"<": "<", ">": ">", "|": "|", "\\": r"\backslash", "{": r"\{", "}": r"\}"}
_TEXT = {character: rf"\ensuremath{{{name}}}" for character, name in _MATH.items()}
"""The LaTeX of each character that is not itself, in LaTeX's default fonts."""
_TEXT |= {character: f"\\{character}" for character in "#%&_"}
_TEXT |= {character: rf"\texttt{{\char{ord(character)}}}" for character in '"^~'}
_TEXT |= {"$": r"\textup{\char36}", "`": "{`}", "\N{EN DASH}": "{--}", "\N{EM DASH}": "{---}"}
_TEXT |= {"\N{LEFT SINGLE QUOTATION MARK}": "{`}", "\N{RIGHT SINGLE QUOTATION MARK}": "{'}"}
_TEXT |= {"“": "{``}", "”": "{''}", "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "ł": r"\l{}"}
_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip(_MARKS, "`'^~=u.\"rHvc", strict=True))
"""LaTeX's command for each of Unicode's combining accents."""


def as_latex(tables: Sequence[Table]) -> str:
    return _START + "".join(text for table in tables for text in _floats(table)) + "\\rlrunend\n"


def unprintable(latex: str) -> list[str]:
    """Return the characters for which the LaTeX has only a code, since pdflatex has no glyph for them."""
    return [chr(int(code, 16)) for code in dict.fromkeys(re.findall(r"\{\[U\+(\w+)\]\}", latex))]


def escaped(text: str) -> str:
    """Return LaTeX that prints `text`. Pairs such as `--` are kept from becoming one sign."""
    pieces = re.split(
        r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)|(?<=[!?])(?=`)",
        unicodedata.normalize("NFC", re.sub(r"\s", " ", text)),
    )
    return "{}".join("".join(map(_character, piece)) for piece in pieces)


def _character(character: str) -> str:
    if character in _TEXT:
        return _TEXT[character]
    if " " <= character <= "~":
        return character
    letter, *marks = parts = unicodedata.normalize("NFKD", character)
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return "".join(map(_character, parts)) if parts != character else f"{{[U+{ord(character):04X}]}}"


def _floats(table: Table) -> Iterator[str]:
    """Yield the table as one float or, if it would not fit on a page, as several."""
    caption = " ".join([*table.caption, table.method]).strip()
    pages, room = [[]], _HEIGHT - len(caption) // 60
    for part in _narrowed(table).split(_WIDTH, _width):
        head, rows = _lines(part.titles) + 2, []
        if pages[-1] and room < head + sum(map(_lines, part.rows)):
            pages.append([])
            room = _HEIGHT
        room -= head
        for row in part.rows:
            if (room := room - _lines(row)) < 0 and rows:
                pages[-1].append(_tabular(part.titles, rows))
                pages.append([])
                room, rows = _HEIGHT - head - _lines(row), []
            rows.append(row)
        pages[-1].append(_tabular(part.titles, rows))
    notes = [rf"\parbox{{\linewidth}}{{\raggedright {escaped(note)}}}" for note in table.footnotes]
    if sum(len(note) // _WIDTH + 1.5 for note in table.footnotes) > max(room, 0):
        pages.append([])
    pages[-1] += notes
    for number, page in enumerate(pages):
        title = (
            r"\addtocounter{table}{-1}\caption{Continued.}"
            if number
            else rf"\caption{{{_with_minus(caption)}}}"
        )
        start = [
            r"\begin{table*}[tp]",
            r"\centering",
            title,
            r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}",
        ]
        yield "\n".join(["", *start, "\n\\par\\smallskip\n".join(page), r"\end{table*}", ""])


def _narrowed(table: Table) -> Table:
    """Wrap each title to its column, and the first column to the room that the others leave."""
    titles, room = [table.titles[0]], _WIDTH
    for title, *cells in list(zip(table.titles, *table.rows, strict=True))[1:]:
        longest_word = max(map(len, title.split()))
        for_title = min(max(longest_word, len(title) / 3), _LONGEST_WORD)
        titles.append(wrapped(title, max(for_title, *map(len, cells))))
        room -= GAP + max(map(_width, [titles[-1], *cells]))
    room = room if room >= _NARROWEST_NAME else _LONGEST_WORD
    return replace(table, titles=titles, rows=[[wrapped(row[0], room), *row[1:]] for row in table.rows])


def _tabular(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head = [_stacked(titles[0], "b", "l"), *(_stacked(title, "b", "r") for title in titles[1:])]
    body = [[_stacked(row[0], "t", "l"), *map(_number, row[1:])] for row in rows]
    end = r" \\" + r" \noalign{\smallskip}" * any(_lines(row) > 1 for row in rows)
    first, *others = (" & ".join(row) + end for row in (head, *body))
    start = rf"\begin{{tabular}}{{@{{}}l{'r' * (len(titles) - 1)}@{{}}}}"
    return "\n".join([start, r"\toprule", first, r"\midrule", *others, r"\bottomrule", r"\end{tabular}"])


def _stacked(text: str, edge: str, side: str) -> str:
    """Write a cell of one line or more. A line's first `[` or `*` would be read as part of the row's end."""
    lines = [re.sub(r"^(?=[\[*])", "{}", escaped(line)) for line in text.split("\n")]
    stack = r"\\".join(lines)
    return rf"\begin{{tabular}}[{edge}]{{@{{}}{side}@{{}}}}{stack}\end{{tabular}}" if lines[1:] else stack


def _number(cell: str) -> str:
    return "--" if cell == MISSING else _with_minus(cell)


def _with_minus(text: str) -> str:
    """Escape a text, and give its negative numbers a minus in place of a hyphen."""
    return re.sub(r"(?<![^ \[])-(?=\d)|(?<=\de)-(?=\d)", "$-$", escaped(text))


def _width(cell: str) -> int:
    return max(map(len, cell.split("\n")))


def _lines(row: Sequence[str]) -> float:
    """Return a row's height in lines, with the space that sets one of several lines apart."""
    breaks = max(cell.count("\n") for cell in row)
    return breaks + 1.3 if breaks else 1
