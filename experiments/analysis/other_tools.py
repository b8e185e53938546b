"""Turns runs of Stable-Baselines3 and CleanRL into groups of a comparison, one for each folder named."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gymnasium import registry

from ...core.errors import InputError
from ...core.wording import listed
from ...engine.kind import Task
from .comparability import EPISODES
from .event_logs import EventLog, joined, read_event_logs
from .find_runs import Warn
from .metrics import EPISODE, Metric, binned
from .names import differences
from .run import ScoredRun


class Measure(NamedTuple):
    """A tag that another tool logs, with its meaning for the warning that says how it differs from ours."""

    tool: str
    tag: str
    meaning: str
    is_per_episode: bool = False


_SB3, _CLEANRL = "Stable-Baselines3", "CleanRL"
_CALLBACK = (
    "the mean over EvalCallback's episodes (5 by default), at its last call rather than at the run's end"
)
_ROLLING = "a running mean of the last 100 training episodes, which explore and lag behind the policy"
_EPISODES = "single training episodes, which explore, averaged here over each twentieth of the run"
_IN_TRAINING = {
    "return": [
        Measure(_SB3, "rollout/ep_rew_mean", _ROLLING),
        Measure(_CLEANRL, "charts/episodic_return", _EPISODES, True),
    ],
    "length": [
        Measure(_SB3, "rollout/ep_len_mean", _ROLLING),
        Measure(_CLEANRL, "charts/episodic_length", _EPISODES, True),
    ],
    "success_rate": [Measure(_SB3, "rollout/success_rate", _ROLLING)],
}
_IN_EVALUATION = {"return": "mean_reward", "length": "mean_ep_length", "success_rate": "success_rate"}
MEASURES = {EPISODE + name: measures for name, measures in _IN_TRAINING.items()} | {
    f"eval/{name}": [Measure(_SB3, f"eval/{theirs}", _CALLBACK), *_IN_TRAINING[name]]
    for name, theirs in _IN_EVALUATION.items()
}
"""By rlrun's tag: the other tools' tags that can stand for it, the closest first."""

_UNKNOWN = Task("an unnamed environment")
_PER_RUN = ("seed", "env_id", "exp_name", "track", "capture_video", "save_model", "cuda")
"""CleanRL's arguments that may differ within a group."""
_FINISHED_SHARE = 0.9
"""The logs do not say how a run ended, so one below this share of the longest counts as unfinished."""

OutsideGroups = dict[str, list[EventLog]]


def read_outside_groups(event_folders: Mapping[Path, Path], warn: Warn) -> OutsideGroups:
    """Read the logs under each given folder. A group has its folder's name, or its path if names clash."""
    names = {top: top.resolve().name for top in event_folders.values()}
    uses, groups = Counter(names.values()), defaultdict(list)
    for folder, top in event_folders.items():
        try:
            logs = read_event_logs(folder)
        except InputError as error:
            warn(f"Skipped {folder}: {error}")
        else:
            groups[names[top] if uses[names[top]] == 1 else str(top)] += logs
    return dict(groups)


def outside_tags(groups: OutsideGroups) -> set[str]:
    """Return the tags that the groups log, and those of rlrun for which they log a stand-in."""
    tags = {tag for logs in groups.values() for log in logs for tag in log.points}
    stood_for = {ours for ours, measures in MEASURES.items() if any(each.tag in tags for each in measures)}
    return tags | stood_for


def outside_runs(
    groups: OutsideGroups, metric: Metric, tasks: Collection[Task], warn: Warn
) -> list[ScoredRun]:
    """Turn the logs into runs. `tasks` are those of rlrun's runs in the same comparison."""
    logs = [log for own in groups.values() for log in own]
    named = {log.path: task for log in logs if (task := _named_task(log, tasks, metric))}
    known, runs = {*tasks, *named.values()} or {metric.on(_UNKNOWN)}, []
    for name, own in groups.items():
        if not (measures := _measures(name, own, metric.tag, warn)):
            continue
        unnamed = [log.path for log in own if log.path not in named]
        if unnamed and len(known) > 1:
            warn(
                f"Skipped {listed(unnamed)}: the logs do not name their environment. "
                "Keep such runs in a folder that has its name, as in CartPole-v1/DQN_1."
            )
        elif unnamed:
            named |= dict.fromkeys(unnamed, task := next(iter(known)))
            if task.name != _UNKNOWN.name:
                warn(f"The logs of {name} do not name their environment. It is taken to be {task.name}.")
        own = [log for log in own if log.path in named]
        for group, members in _by_method(name, own, named).items():
            runs += _runs(group, members, named, measures, metric.tag)
    return runs


def _measures(name: str, logs: Sequence[EventLog], tag: str, warn: Warn) -> list[Measure]:
    """Choose the tag that scores a group's runs of each tool, and say how it differs from rlrun's."""
    tags, by_tool = {tag for log in logs for tag in log.points}, {}
    for measure in MEASURES.get(tag, ()):
        if measure.tag in tags and by_tool.setdefault(measure.tool, measure) is measure:
            warn(
                f"{name} is scored by {measure.tool}'s {measure.tag}: {measure.meaning}.{_bias(measure, tag)}"
            )
    if by_tool:
        return list(by_tool.values())
    if tag in tags:
        return [Measure("", tag, "", is_per_episode="episodic_" in tag)]
    warn(f"Skipped the TensorBoard logs in {name}: they have nothing that stands for {tag}.")
    return []


def _bias(measure: Measure, tag: str) -> str:
    """Return a sentence on which side is favoured when `measure` stands in for rlrun's `tag`, if any is."""
    if measure.tag.startswith("eval/"):
        return " If a callback stopped a run at a reward threshold, its score was selected for passing."
    if tag.startswith("eval/"):
        return (
            f" That is not comparable with {tag}, which is from separate episodes that do not explore. "
            f"To compare training episodes on both sides, add --metric {EPISODE}{tag.removeprefix('eval/')}."
        )
    return ""


def _by_method(name: str, logs: Sequence[EventLog], tasks: Mapping[Path, Task]) -> OutsideGroups:
    """Split a folder's logs by what differs between those on one task, and name each group after it."""
    methods = defaultdict(list)
    for log in logs:
        methods[tasks[log.path]].append(_method(log))
    varied = sorted({key for own in methods.values() for each in differences(own) for key in each})
    groups = defaultdict(list)
    for log in logs:
        method = _method(log)
        groups[" ".join([name, *(f"{key}={method[key]}" for key in varied if key in method)])].append(log)
    return groups


def _runs(
    name: str, logs: Sequence[EventLog], tasks: Mapping[Path, Task], measures: Sequence[Measure], tag: str
) -> list[ScoredRun]:
    runs = []
    for task in dict.fromkeys(tasks[log.path] for log in logs):
        whole = joined([log for log in logs if tasks[log.path] == task])
        longest, seeds = max(log.steps for log in whole), {}
        for number, log in enumerate(whole):
            measure = next((each for each in measures if each.tag in log.points), measures[0])
            if log.goes_back(measure.tag):
                raise InputError(
                    f"the steps of {measure.tag} start again within {log.path}, so it is no single curve. "
                    "Log each run to a folder of its own, and let one that goes on keep counting its steps."
                )
            steps, curve = log.steps, log.curve(measure.tag)
            stands_in = tag.startswith("eval/") and not measure.tag.startswith("eval/")
            runs.append(
                ScoredRun(
                    log.path,
                    seeds.setdefault(log.arguments.get("seed", number), number),  # A repeat is one sample.
                    task,
                    "finished" if steps >= _FINISHED_SHARE * longest else "unfinished",
                    steps,
                    longest,
                    binned(curve, steps) if measure.is_per_episode else curve,
                    scoring={EPISODES: "training"} if stands_in else {},
                    outside_group=name,
                )
            )
    return runs


def _method(log: EventLog) -> dict[str, str]:
    """Return what a log tells of its method: CleanRL's arguments, or the name in a folder such as DQN_1."""
    if log.arguments:
        arguments = {key: value for key, value in log.arguments.items() if key not in _PER_RUN}
        return arguments | {"name": log.arguments.get("exp_name", "")}
    match = re.fullmatch(r"([A-Z][A-Z0-9]+)_\d+", log.path.name)
    return {"name": match[1]} if match else {}


def _named_task(log: EventLog, tasks: Collection[Task], metric: Metric) -> Task | None:
    """Find the environment that a folder on a log's path names, or else the log itself."""
    env_id = log.arguments.get("env_id")
    for name in [env_id] if env_id else []:
        if task := _matching(name, tasks):
            return task
    for name in reversed(log.path.absolute().parts[-4:]):
        if task := _matching(name, tasks):
            return task
        if name in registry and not env_id:
            return metric.on(Task(name))
    return metric.on(Task(env_id)) if env_id else None


def _matching(name: str, tasks: Collection[Task]) -> Task | None:
    """Find the task that another tool calls `name`.

    An Atari game's task has the game's bare name, and a user's own environment has its file in front.
    """
    game = re.sub(r"^ALE[/-]|(NoFrameskip|Deterministic)?-v\d+$", "", name)
    return next(
        (task for task in tasks if name in (task.name, task.name.rpartition(":")[2]) or game == task.name),
        None,
    )
