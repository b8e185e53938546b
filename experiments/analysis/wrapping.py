"""Breaks a long name into lines, for a table's cell or a figure."""

import re
from collections.abc import Callable

_BREAKS = (r"(?<==)", r"(?<=[_/,:-])|(?<=[a-z]\.)|(?<=[a-z])(?=[A-Z])", r"(?<=.)")
"""Where a word may break, from the best places to the worst."""


def wrapped(text: str, most: float, width: Callable[[str], float] = len) -> str:
    """Return a text in lines whose `width` is at most `most`. A word is broken only if it is too wide."""

    def pieces(part: str, level: int) -> list[str]:
        if level == len(_BREAKS) or width(part.strip()) <= most:
            return [part]
        return [piece for each in re.split(_BREAKS[level], part) for piece in pieces(each, level + 1)]

    lines = [""]
    for word in re.findall(r"\S+ ?", " ".join(text.split())):
        for index, piece in enumerate(own := pieces(word, 0)):
            starts_long_word = index == 0 and len(own) > 1
            if lines[-1] and (starts_long_word or width((lines[-1] + piece).strip()) > most):
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.strip() for line in lines if line.strip())
