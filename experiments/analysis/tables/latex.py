"""Tables as LaTeX that pdflatex compiles with no package, whatever their text holds."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .table import MISSING, Table

_START = r"""% \input this file in a paper that loads booktabs, or compile it alone.
\ifdefined\section\def\rlrunend{}\else
  \documentclass{article}\usepackage{booktabs}\def\rlrunend{\end{document}}\begin{document}
\fi
\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}\providecommand{\bottomrule}{\hline}
"""
_WIDTH, _HEIGHT = 88, 42
"""The characters and the lines of small print that fit on the narrow page of the class `article`."""
_NAME, _TITLE = 26, 20
"""The characters in a line of the first column, and of a title."""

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
    table = replace(
        table,
        titles=[_wrapped(title, _TITLE) for title in table.titles],
        rows=[[_wrapped(row[0], _NAME), *row[1:]] for row in table.rows],
    )
    caption = " ".join([*table.caption, table.method]).strip()
    pages, room = [[]], _HEIGHT - len(caption) // 60
    for part in table.split(_WIDTH, lambda cell: max(map(len, cell.split("\n")))):
        head, rows = _lines(part.titles) + 2, []
        room -= head
        for row in part.rows:
            if (room := room - _lines(row)) < 0 and (rows or pages[-1]):
                pages[-1] += [_tabular(part.titles, rows)] if rows else []
                pages.append([])
                room, rows = _HEIGHT - head - _lines(row), []
            rows.append(row)
        pages[-1].append(_tabular(part.titles, rows))
    notes = [rf"\parbox{{\linewidth}}{{\raggedright {escaped(note)}}}" for note in table.footnotes]
    if sum(len(note) // _WIDTH + 1.5 for note in table.footnotes) > max(room, 0):
        pages.append([])
    pages[-1] += notes
    for number, page in enumerate(pages):
        title = escaped(f"{table.caption[0]} Continued." if number else caption)
        body = "\\par\\smallskip\n".join(f"{block}\n" for block in page)
        yield (
            f"\n\\begin{{table*}}[tp]\n\\centering\n\\caption{{{title}}}\n\\smallskip\\footnotesize\n"
            f"\\setlength{{\\tabcolsep}}{{4pt}}\n{body}\\end{{table*}}\n"
        )


def _tabular(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head = [_stacked(titles[0], "b", "l"), *(_stacked(title, "b", "r") for title in titles[1:])]
    body = [[_stacked(row[0], "t", "l"), *map(_number, row[1:])] for row in rows]
    first, *others = (" & ".join(row) + r" \\" for row in (head, *body))
    start = rf"\begin{{tabular}}{{@{{}}l{'r' * (len(titles) - 1)}@{{}}}}"
    return "\n".join([start, r"\toprule", first, r"\midrule", *others, r"\bottomrule", r"\end{tabular}"])


def _stacked(text: str, edge: str, side: str) -> str:
    """Write a cell of one line or more. A line's first `[` or `*` would be read as part of the row's end."""
    lines = [re.sub(r"^(?=[\[*])", "{}", escaped(line)) for line in text.split("\n")]
    stack = r"\\".join(lines)
    return rf"\begin{{tabular}}[{edge}]{{@{{}}{side}@{{}}}}{stack}\end{{tabular}}" if lines[1:] else stack


def _number(cell: str) -> str:
    return "--" if cell == MISSING else re.sub(r"-(?=\d)", "$-$", escaped(cell))


def _wrapped(text: str, characters: int) -> str:
    return textwrap.fill(text, characters, break_on_hyphens=False)


def _lines(row: Sequence[str]) -> int:
    return 1 + max(cell.count("\n") for cell in row)
