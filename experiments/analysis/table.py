"""A comparison as a table: in CSV, and in lines for people."""

from collections.abc import Sequence

from ...core.csv_text import write_rows
from .metrics import EPISODE, RETURN
from .summary import Comparison, GroupSummary, OnEnvironment, ToTarget

_SOURCES = {
    "given": "as given",
    "human": "random and human play",
    "observed": "the worst and best evaluation here",
}


def as_csv(comparison: Comparison) -> bytes:
    """Write a row for each group. Over several environments, each one's raw scores add columns."""
    several = _several_environments(comparison)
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
    cells |= fields(group, "failed", "stopped_early") | fields(
        improvement, "p_adjusted", prefix="improvement_"
    )
    return cells


def as_lines(comparison: Comparison) -> list[str]:
    score = "Normalised score" if comparison.normalization else "Score"
    where = ", ".join(comparison.environments) or "each group's environments"
    lower = " Lower is better." if comparison.lower_is_better else ""
    lines = [f"{score} of {_scored_by(comparison)}, on {where}.{lower}"]
    lines += [
        f"  {name}: from step {start:,.0f} to {end:,.0f}."
        for name, (start, end) in (comparison.auc or {}).items()
    ]
    lines += [
        f"  {name}: 0 is {scale.zero:.6g} and 1 is {scale.one:.6g}, {_SOURCES[scale.source]}."
        for name, scale in comparison.normalization.items()
    ]
    lines += ["", *aligned_lines([_row(comparison, group) for group in comparison.groups])]
    for name in _several_environments(comparison):
        rows = [
            {
                name: group.name,
                **_counts(comparison, own),
                **_estimate("IQM", own.iqm, own.ci_low, own.ci_high),
            }
            for group in comparison.groups
            if (own := group.environments.get(name))
        ]
        lines += ["", *aligned_lines(rows)]
    return lines


def _scored_by(comparison: Comparison) -> str:
    if comparison.auc is not None:
        return f"the area under the curve of {comparison.metric}, as its mean height"
    if comparison.checkpoint == "best":
        return f"the best policy, by its {comparison.metric} on new episodes"
    if comparison.metric == RETURN:
        return f"the {comparison.checkpoint} evaluation"
    if comparison.metric.startswith(EPISODE):
        return f"the mean {comparison.metric} in the {comparison.checkpoint} twentieth of each run"
    return f"the {comparison.checkpoint} {comparison.metric}"


def _counts(comparison: Comparison, own: GroupSummary | OnEnvironment) -> dict[str, str]:
    """Return the cell that counts the runs, and one that counts the failures if any run has failed."""
    any_failed = any(each.failed for group in comparison.groups for each in group.environments.values())
    return {"Runs": f"{own.runs:,}"} | ({"Failed": f"{own.failed:,}"} if any_failed else {})


def _row(comparison: Comparison, group: GroupSummary) -> dict[str, str]:
    row = {"Group": group.name, **_counts(comparison, group)}
    row |= _estimate("IQM", group.iqm, group.ci_low, group.ci_high)
    if found := comparison.over_baseline(group):
        row |= _estimate("P(beats baseline)", found.probability, found.ci_low, found.ci_high, ".2f")
        row["Verdict"] = found.verdict
    elif len(comparison.groups) > 1:
        row |= {
            "P(beats baseline) [95%]": "-",
            "Verdict": "baseline" if group.name == comparison.baseline else "",
        }
    if group.to_target:
        row |= _times(f"Reach {comparison.target:g}", group.to_target, group.runs)
    return row


def _estimate(
    title: str, value: float | None, low: float | None, high: float | None, style: str = ""
) -> dict[str, str]:
    if value is None:
        return {f"{title} [95%]": "-"}
    style = style or (",.0f" if 1000 <= abs(value) < 1e9 else ".4g")
    interval = "" if low is None or high is None else f" [{low:{style}}, {high:{style}}]"
    return {f"{title} [95%]": f"{value:{style}}{interval}"}


def _times(title: str, times: ToTarget, runs: int) -> dict[str, str]:
    return {
        title: f"{times.reached:,} of {runs:,}",
        "Median steps": "-" if times.steps is None else f"{times.steps:,.0f}",
        "Seconds": "-" if times.seconds is None else f"{times.seconds:,.1f}",
    }


def aligned_lines(rows: Sequence[dict[str, str]]) -> list[str]:
    """Lay out rows in columns, under the keys of the first as titles."""
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def _several_environments(comparison: Comparison) -> list[str]:
    names = sorted({name for group in comparison.groups for name in group.environments})
    return names if len(names) > 1 else []
