"""Draws the figures that a user asks for."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..comparability import NOT_COMPARABLE
from ..find_runs import Warn
from ..groups import Group
from ..scoring import Scoring
from ..summary import Comparison
from .curves import curves_figure
from .intervals import intervals_figure
from .profiles import profiles_figure
from .style import write_figure

MOST_GROUPS = 16
_FIGURES = {"--plot": curves_figure, "--intervals": intervals_figure, "--profiles": profiles_figure}


def draw(
    flag: str,
    path: Path,
    groups: Sequence[Group],
    scoring: Scoring,
    comparison: Comparison,
    width: float,
    warn: Warn,
) -> None:
    """Write a flag's figure of the baseline and the best of `groups`, which are in order, the best first."""
    apart = {
        each.group for each in comparison.improvements if each.reason and each.over == comparison.baseline
    }
    first = sorted(groups, key=lambda group: group.name != comparison.baseline)[:MOST_GROUPS]
    shown = [_with_remarks(group, group.name in apart) for group in first]
    if len(shown) < len(groups):
        warn(f"{path} has the baseline and the best {MOST_GROUPS - 1} of {len(groups) - 1:,} other groups.")
    write_figure(lambda: _FIGURES[flag](shown, scoring, width), path, warn)


def _with_remarks(group: Group, is_apart: bool) -> Group:
    """Put in a group's name what a figure could not otherwise show."""
    failed = sum(run.has_failed for run in group.all_runs)
    holds = {
        NOT_COMPARABLE: is_apart,
        f"{failed:,} failed": failed,
        "episodes cut": any(run.is_cut for run in group.all_runs),
    }
    remarks = ", ".join(text for text, is_so in holds.items() if is_so)
    return replace(group, name=f"{group.name} ({remarks})") if remarks else group
