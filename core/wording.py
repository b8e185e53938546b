"""Small pieces of the sentences that users read: suggestions, quotations, sizes and counts."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def nearest(word: str, options: Iterable[str]) -> str | None:
    """Return the option that `word` is most likely a misspelling of, if any is close."""
    by_lower = {option.lower(): option for option in options}
    matches = get_close_matches(word.lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def did_you_mean(word: str, options: Iterable[str]) -> str:
    """Return " Did you mean X?" to append to an error, or "" if no option is close."""
    match = nearest(word, options)
    return f" Did you mean {match}?" if match else ""


def clipped(text: str, limit: int = 200) -> str:
    """Shorten and escape a user's text, so that it fits on one line of an error."""
    text = text if len(text) <= limit else f"{text[: limit - 3]}..."
    return text if text and text.isprintable() else repr(text)


def listed(items: Sequence[object], most: int = 5) -> str:
    """Name the first few of some items, as in "a, b and 3 more"."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(clipped(str(item), 1000) for item in items[:most]) + rest


def size_text(size: float) -> str:
    """Format a number of bytes in decimal units, as in "1.5 MB"."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def counted(count: int, noun: str) -> str:
    """Format a count with its noun, as in "1 run" and "1,000 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
