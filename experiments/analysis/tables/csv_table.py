"""A comparison as CSV, with every digit."""

from collections.abc import Sequence

from ....core.csv_text import write_rows
from ..summary import Comparison, GroupSummary


def as_csv(comparison: Comparison) -> bytes:
    """Write a row for each group. Over several tasks, each one's raw scores add columns."""
    several = comparison.tasks if len(comparison.tasks) > 1 else []
    rows = [_cells(comparison, group, several) for group in comparison.groups]
    return write_rows([list(rows[0]), *(row.values() for row in rows)])


def _cells(comparison: Comparison, group: GroupSummary, environments: Sequence[str]) -> dict[str, object]:
    def fields(source: object, *names: str, prefix: str = "") -> dict[str, object]:
        return {prefix + name: None if source is None else getattr(source, name) for name in names}

    cells = fields(group, "name", "runs", "iqm", "ci_low", "ci_high", "unfinished")
    improvement = comparison.over_baseline(group)
    cells |= fields(
        improvement, "over", "probability", "ci_low", "ci_high", "p_value", "verdict", prefix="improvement_"
    )
    if group.to_target:
        cells |= fields(group.to_target, "reached", "steps", "seconds", prefix="target_")
    for name in environments:
        cells |= fields(group.environments.get(name), "runs", "iqm", "ci_low", "ci_high", prefix=f"{name} ")
    cells |= fields(group, "failed", "stopped_early")
    cells |= fields(improvement, "p_adjusted", prefix="improvement_")
    cells |= fields(comparison, "metric", "scores")
    return cells | {name: int(bool(getattr(comparison, name))) for name in ("validation", "training", "cut")}
