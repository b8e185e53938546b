"""What the tables of a comparison hold: the groups, their scores by task, and published agents."""

from collections import defaultdict
from collections.abc import Sequence

from ....core.wording import counted, listed
from ..metrics import EPISODE, RETURN
from ..summary import Comparison, GroupSummary, OnEnvironment, Published, Standing
from .table import MISSING, Figure, Table, figure_cells
from .text import as_text

_SOURCES = {
    "given": "as given",
    "task": "the task's reference",
    "observed": "the worst and best evaluation here",
    "constant": "though all evaluations here are equal",
}
_SHARED_SCALES = {
    "human": "0 is random play and 1 is the human tester.",
    "success": "0 is no success and 1 is success in every episode.",
}
_IQM = "The IQM is the interquartile mean over runs, with its 95% stratified bootstrap interval."
_VERDICT = (
    " P is the probability that a run outscores one of the baseline. The verdict is that of a Mann-Whitney "
    "test within tasks at the 5% level, with Holm's correction."
)
_NOTHING = (None, None, None)


def tables_of(comparison: Comparison) -> list[Table]:
    tables = [_by_group(comparison), *([_by_task(comparison)] if len(comparison.tasks) > 1 else [])]
    for published in comparison.published:
        tables.append(_beside_published(comparison, published))
        tables += [_published_by_task(comparison, published)] if len(published.tasks) > 1 else []
    return tables


def as_lines(comparison: Comparison) -> list[str]:
    return as_text(tables_of(comparison))


def _by_group(comparison: Comparison) -> Table:
    groups = comparison.groups
    columns = {"Group": [group.name for group in groups], "Runs": [f"{group.runs:,}" for group in groups]}
    if any(group.failed for group in groups):
        columns["Failed"] = [f"{group.failed:,}" for group in groups]
    columns["IQM [95%]"] = figure_cells(list(map(_iqm, groups)))
    if len(groups) > 1:
        found = [comparison.over_baseline(group) for group in groups]
        chances = [(each.probability, each.ci_low, each.ci_high) if each else _NOTHING for each in found]
        columns["P(beats baseline) [95%]"] = figure_cells(chances, 2)
        columns["Verdict"] = [each.verdict if each else "baseline" for each in found]
    for group in groups:
        for title, cell in _times(group, comparison.target).items():
            columns.setdefault(title, []).append(cell)
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(_caption(comparison), list(columns), rows, _IQM + _VERDICT * (len(groups) > 1))


def _iqm(own: GroupSummary | OnEnvironment | None) -> Figure:
    """Return the IQM to show. Failed runs alone have none, since theirs would be another group's score."""
    return (own.iqm, own.ci_low, own.ci_high) if own and own.failed < own.runs else _NOTHING


def _times(group: GroupSummary, target: float | None) -> dict[str, str]:
    if (times := group.to_target) is None:
        return {}
    return {
        f"Reach {target:g}": f"{times.reached:,} of {group.runs:,}",
        "Median steps": MISSING if times.steps is None else f"{times.steps:,.0f}",
        "Seconds": MISSING if times.seconds is None else f"{times.seconds:,.1f}",
    }


def _caption(comparison: Comparison) -> list[str]:
    score = _score(comparison, bool(comparison.normalization))
    where = _where(comparison.environments) or "each group's tasks"
    lower = " Lower is better." if comparison.lower_is_better else ""
    caption = [f"{score.capitalize()} of {_scored_by(comparison)}, on {where}.{lower}"]
    caption += [f"Scored: {text}." for text in comparison.conditions]
    if comparison.validation:
        caption.append("These are no test scores: the same eval.env chose each run's best policy.")
    if comparison.training:
        caption.append("These are no test scores: each policy trained on this task.")
    if comparison.luckiest:
        caption.append("A search's score is that of its luckiest trial, which noise flatters.")
    if comparison.cut:
        caption.append(f"On {_where(comparison.cut)}, evaluation cut episodes short.")
    caption += [
        f"{name}: from step {start:,.0f} to {end:,.0f}."
        for name, (start, end) in (comparison.auc or {}).items()
    ]
    scales = comparison.normalization
    for source, text in _SHARED_SCALES.items():
        if tasks := [name for name, scale in scales.items() if scale.source == source]:
            caption.append(text if len(tasks) == len(scales) else f"{_where(tasks)}: {text}")
    return caption + [
        f"{name}: 0 is {scale.zero:.6g} and 1 is {scale.one:.6g}, {_SOURCES[scale.source]}."
        for name, scale in scales.items()
        if scale.source in _SOURCES
    ]


def _score(comparison: Comparison, is_normalised: bool) -> str:
    period = "validation " * comparison.validation + "training " * comparison.training
    return "normalised " * is_normalised + period + "score"


def _where(tasks: Sequence[str]) -> str:
    return ", ".join(tasks) if len(tasks) <= 6 else counted(len(tasks), "task")


def _scored_by(comparison: Comparison) -> str:
    if comparison.scores is not None:
        return f"the kept result {comparison.scores}, by its {comparison.metric}"
    if comparison.auc is not None:
        return f"the area under the curve of {comparison.metric}, as its mean height"
    if comparison.checkpoint == "best":
        where = "" if comparison.validation else " on new episodes"
        return f"the best policy, by its {comparison.metric}{where}"
    if comparison.metric == RETURN:
        return f"the {comparison.checkpoint} evaluation"
    if comparison.metric.startswith(EPISODE):
        return f"the mean {comparison.metric} in the {comparison.checkpoint} twentieth of each run"
    return f"the {comparison.checkpoint} {comparison.metric}"


def _by_task(comparison: Comparison) -> Table:
    counts = [own.runs for group in comparison.groups for own in group.environments.values()]
    usual = max(counts, key=counts.count)

    def remark(own: OnEnvironment | None) -> str:
        remarks = [counted(own.runs, "run")] if own and own.runs != usual else []
        remarks += [f"{own.failed:,} failed"] if own and own.failed else []
        return f" ({', '.join(remarks)})" if remarks else ""

    rows = []
    for task in comparison.tasks:
        found = [group.environments.get(task) for group in comparison.groups]
        cells = figure_cells(list(map(_iqm, found)))
        rows.append([task, *(cell + remark(own) for cell, own in zip(cells, found, strict=True))])
    score = _score(comparison, False)
    score += "" if comparison.scores is None else f" on {comparison.scores}"
    score += "" if comparison.metric == RETURN else f" ({comparison.metric})"
    caption = f"By task: the {score} in its own units, as the IQM [95%] of {counted(usual, 'run')}."
    is_cost = [scale.one < scale.zero for scale in comparison.normalization.values()]
    caption += " Lower is better." * (all(is_cost) if is_cost else comparison.lower_is_better)
    table = Table([caption], ["Task", *(group.name for group in comparison.groups)], rows)
    return table.transposed("Group") if len(comparison.groups) > len(rows) else table


def _beside_published(comparison: Comparison, published: Published) -> Table:
    standings, several = [*published.groups, *published.agents], len(published.tasks) > 1
    columns = {"Agent": _names(published, " (published)")}
    means = [_figure(each.mean, each.mean_ci) for each in standings]
    medians = [_figure(each.median, each.median_ci) for each in standings]
    cells = figure_cells(means + medians)
    columns["Mean [95%]"] = cells[: len(means)]
    if several:
        columns["Median [95%]"] = cells[len(means) :]
    columns["Protocol"] = ["ours"] * len(published.groups) + [
        "differs" if agent.differences else "see note" for agent in published.agents
    ]
    score = _score(comparison, bool(comparison.normalization))
    over = "each task's mean" if several else "the mean"
    caption = [
        f"Beside published agents, on {_where(published.tasks)} of {published.suite}: {over} {score}.",
        "Papers give means and no runs, so there is no IQM and no verdict.",
    ]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(caption, list(columns), rows, footnotes=_footnotes(published))


def _figure(value: float | None, interval: tuple[float, float] | None) -> Figure:
    return (value, *interval) if interval else (value, None, None)


def _published_by_task(comparison: Comparison, published: Published) -> Table:
    standings = [*published.groups, *published.agents]
    rows = [
        [task, *figure_cells([(each.scores.get(task), None, None) for each in standings])]
        for task in published.tasks
    ]
    caption = f"Beside published agents (*), by task: the mean {_score(comparison, False)}, in its own units."
    table = Table([caption], ["Task", *_names(published, "*")], rows)
    return table.transposed("Agent") if len(standings) > len(rows) else table


def _names(published: Published, mark: str) -> list[str]:
    return [each.name for each in published.groups] + [each.name + mark for each in published.agents]


def _footnotes(published: Published) -> list[str]:
    """Give each agent's source and protocol. Agents with the same note share it."""
    names = defaultdict(list)
    for agent in published.agents:
        names[_footnote(agent, published.tasks)].append(agent.name)
    return [f"{', '.join(own)}: {note}" for note, own in names.items()]


def _footnote(agent: Standing, tasks: Sequence[str]) -> str:
    note = " ".join(f"{text.rstrip('.')}." for text in (agent.source, agent.protocol) if text)
    if agent.differences:
        note += f" In our runs, {'; '.join(agent.differences)}."
    if lacking := [task for task in tasks if task not in agent.scores]:
        note += f" It has no score on {listed(lacking)}, and so no aggregate."
    return note
