"""Reasons to distrust a comparison, as sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...core.wording import counted, listed
from ...engine.kind import Task
from .groups import Group
from .names import ONLY
from .scoring import Scoring
from .settings import CHANGES, NO_CHANGES
from .significance import ALPHA
from .statistics import ENOUGH_SEEDS
from .summary import Improvement


def caveats(groups: Sequence[Group], scoring: Scoring) -> Iterator[str]:
    """Yield the warnings that follow from the runs themselves."""
    yield from _failures(groups, scoring)
    runs = [run for group in groups for run in group.all_runs]
    if waiting := [run.path for run in runs if run.is_unfinished]:
        yield f"Unfinished, and scored by the last evaluation so far: {listed(waiting)}."
    if changed := [group.name for group in groups if group.settings.get(CHANGES, NO_CHANGES) != NO_CHANGES]:
        yield (
            f"Changed on resuming, and so not pooled with other runs: {listed(changed)}. If those runs were "
            "picked by how they were doing, that biases their groups and the ones that they left."
        )
    if cut := [run.path for run in runs if run.is_cut]:
        yield f"Evaluation cut off episodes that the task had not ended, in {listed(cut, 3)}."
    yield from _lengths(groups)
    yield from _gaps(groups, scoring.shared)
    if inexact := [
        f"{run.path} (step {each['step']:,}: {each['cause']})" for run in runs for each in run.inexact_resumes
    ]:
        yield f"Did not resume exactly: {listed(inexact)}."
    yield from _kinds_of_score(groups, scoring)
    if few := [
        group.name
        for group in groups
        if any(
            len(group.runs[task]) < ENOUGH_SEEDS and not task.is_estimated for task in scoring.tasks(group)
        )
    ]:
        yield (
            f"Too few seeds to tell, in {'every group' if len(few) == len(groups) > 1 else listed(few)}. "
            f"A verdict needs {ENOUGH_SEEDS}, and 10 or more give narrow intervals."
        )


def out_of_reach(improvements: Sequence[Improvement]) -> Iterator[str]:
    """Explain the verdicts that are `unclear` only because many groups are compared."""
    unclear = [each for each in improvements if each.verdict == "unclear"]
    if names := [each.group for each in unclear if each.p_value is not None and each.p_value < ALPHA]:
        yield (
            f"Unclear only after correcting for the number of groups: {listed(names)}. "
            "Among this many, luck alone often gives such a difference. More seeds would tell."
        )


def _kinds_of_score(groups: Sequence[Group], scoring: Scoring) -> Iterator[str]:
    if scoring.is_validation:
        yield (
            "These are validation scores, from the eval.env that chose each best policy. For test scores, "
            "give `rl eval DIR --save NAME` the keys of a third task, and add --scores NAME."
        )
    if len(groups) > 1 and any(run.is_luckiest for group in groups for run in group.all_runs):
        yield (
            "For a verdict on searches, score their best parameters anew with `rl eval DIR --save NAME`, "
            "and add --scores NAME."
        )
    if estimated := [task.name for task in scoring.shared if task.is_estimated]:
        yield (
            f"The scores on {listed(estimated)} are estimates. Intervals here show the spread over seeds "
            "alone, and `rl eval` gives an estimate's own. Curves are of the episodes that chose the policy."
        )


def _failures(groups: Sequence[Group], scoring: Scoring) -> Iterator[str]:
    for group in groups:
        for task, runs in group.runs.items():
            if failed := [run.path for run in runs if run.has_failed]:
                yield (
                    f"Failed: {len(failed):,} of the {_runs_of(group, len(runs))} on {task.name}, "
                    f"namely {listed(failed, 3)}. Each ranks below every run that did not fail, and in an "
                    f"aggregate counts as {scoring.worst[task]:.6g}. `rl runs` gives the causes."
                )


def _runs_of(group: Group, count: int) -> str:
    return counted(count, "run") + ("" if group.name == ONLY else f" of {group.name}")


def _lengths(groups: Sequence[Group]) -> Iterator[str]:
    steps = defaultdict(set)
    for run in (run for group in groups for run in group.all_runs if not run.has_failed):
        steps[run.task].add(run.steps)
    for task, found in steps.items():
        if max(found) > 1.01 * min(found):  # Environments that step together overshoot the end a little.
            yield f"The runs on {task.name} have different lengths: {min(found):,} to {max(found):,} steps."


def _gaps(groups: Sequence[Group], shared: Sequence[Task]) -> Iterator[str]:
    if not shared:
        yield "No task has every group. Each IQM is over the group's own, so they do not compare."
        return
    for task in dict.fromkeys(task for group in groups for task in group.runs if task not in shared):
        lacking = [group.name for group in groups if task not in group.runs]
        yield f"{task.name} is left out of the aggregate, since it has no runs of {listed(lacking)}."
