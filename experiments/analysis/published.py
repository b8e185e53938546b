"""Sets published agents beside a user's groups, on the tasks of a shipped suite that all groups have."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...core.wording import listed
from ...engine.kind import Task
from ..suites import PublishedAgent, published_agents
from .groups import Group
from .metrics import RETURN, Metric
from .run import ScoredRun
from .scoring import AREA, Scoring
from .statistics import Tasks, estimate, mean, median
from .summary import Published, Standing


def beside_published(groups: Sequence[Group], scoring: Scoring) -> list[Published]:
    """Return a table for each suite. Papers give final returns, so no other score gets one."""
    if scoring.metric != Metric(RETURN) or scoring.method == AREA:
        return []
    suites: dict[str, dict[Task, str]] = defaultdict(dict)
    for run in (run for task in scoring.shared for group in groups for run in group.runs[task]):
        if run.entry and run.entry.suite:
            suites[run.entry.suite][run.task] = run.entry.name
    found = []
    for suite, names in suites.items():
        agents = [agent for agent in published_agents(suite) if agent.scores.keys() & names.values()]
        own = [_of_group(group, list(names), scoring) for group in groups]
        theirs = [_of_agent(agent, names, groups, scoring) for agent in agents]
        found += [Published(suite, [task.name for task in names], own, theirs)] if agents else []
    return found


def _of_group(group: Group, tasks: Sequence[Task], scoring: Scoring) -> Standing:
    raw = {task: scoring.raw(group.runs[task]) for task in tasks}
    scored = [task for task in tasks if not all(run.has_failed for run in group.runs[task])]
    means = {task.name: float(raw[task].mean()) for task in scored}
    return Standing(group.name, means, **_aggregates([scoring.scaled(*each) for each in raw.items()]))


def _of_agent(
    agent: PublishedAgent, names: dict[Task, str], groups: Sequence[Group], scoring: Scoring
) -> Standing:
    """Return a published agent's standing. It has no aggregate unless it has a score on each of our tasks."""
    raw = {task: agent.scores[name] for task, name in names.items() if name in agent.scores}
    scaled = [scoring.scaled(task, np.array([score], float)) for task, score in raw.items()]
    return Standing(
        agent.name,
        {task.name: score for task, score in raw.items()},
        **_aggregates(scaled) if len(raw) == len(names) else {},
        source=agent.source,
        protocol=agent.protocol,
        differences=_differences(agent, {task: names[task] for task in raw}, groups, scoring),
    )


def _aggregates(scores: Tasks) -> dict:
    found = {}
    for name, statistic in (("mean", mean), ("median", median)):
        value, low, high = estimate(statistic, scores)
        found |= {name: value, f"{name}_ci": None if low is None else (low, high)}
    return found


def _differences(
    agent: PublishedAgent, names: dict[Task, str], groups: Sequence[Group], scoring: Scoring
) -> list[str]:
    """Return how our runs depart from an agent's protocol, and where, unless that is everywhere."""
    places = defaultdict(dict)
    for group in groups:
        for task, name in names.items():
            runs = group.runs[task]
            for text in _of_configs(agent, name, runs) + _of_scores(runs, scoring):
                places[text][group.name, task.name] = None
    found = []
    for text, pairs in places.items():
        some_groups, some_tasks = (list(dict.fromkeys(side)) for side in zip(*pairs, strict=True))
        where = [f"in {listed(some_groups, 3)}"] * (len(some_groups) < len(groups))
        where += [f"on {listed(some_tasks, 3)}"] * (len(some_tasks) < len(names))
        found.append(f"{text} ({' '.join(where)})" if where else text)
    return found


def _of_configs(agent: PublishedAgent, task: str, runs: Sequence[ScoredRun]) -> list[str]:
    found, scored = [], [run for run in runs if not run.has_failed] or runs
    for run in {(id(run.config), id(run.trained)): run for run in scored}.values():  # Seeds share theirs.
        if run.config and run.trained:
            episodes = run.kept.episodes if run.kept else run.config.eval.episodes
            found += agent.differences(task, run.trained, run.config, episodes)
    return found


def _of_scores(runs: Sequence[ScoredRun], scoring: Scoring) -> list[str]:
    """Return the differences from any paper's protocol that no key of a config tells."""
    policies = {run.kept.checkpoint if run.kept else scoring.method for run in runs}
    holds = {
        "the best policy is scored": "best" in policies,
        "failed runs count as the worst": any(run.has_failed for run in runs),
        "runs are unfinished": any(run.is_unfinished for run in runs),
        "episodes are cut short": any(run.is_cut for run in runs),
        "runs stopped early": any(run.stopping_rule for run in runs),
        "runs are another tool's, whose protocol is unknown": any(run.outside_group for run in runs),
    }
    return [text for text, is_so in holds.items() if is_so]
