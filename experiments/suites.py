"""Published agents' scores on the shipped suites, and how a run's protocol differs from theirs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from typing import Any

from ..core.config import yaml_text
from ..core.config.fields import Mark, is_within
from ..core.config.keys import marked_keys
from ..core.config.loader import Sources, flatten, override_layers
from ..core.config.presets import suite_paths
from ..core.config.schema import Config
from .sweeps.tasks import TaskFile

_EXPERIENCE = ("train.steps", "env.frame_skip", "env.full_action_space", "agent.init_from", "buffer.dataset")
"""The keys that decide how much an agent has to learn from, and among which actions."""


@dataclass(frozen=True)
class PublishedAgent:
    suite: str
    name: str
    source: str
    protocol: str
    """What its scores measure, in a sentence."""
    scores: dict[str, float]
    """Its mean return by the task's name. It may lack some tasks."""
    keys: dict[str, Any]
    """Its protocol as overrides of the suite's. A mapping has a value for each task."""

    def differences(self, task: str, trained: Config, scored: Config, episodes: int) -> list[str]:
        """Say how a run's protocol differs: in what it learned from, and in what its score means."""
        keys = {key: value[task] if isinstance(value, dict) else value for key, value in self.keys.items()}
        published = Sources(self.suite, [_suite(self.suite).layers[task], *override_layers(keys)]).validate()
        compared = (*_EXPERIENCE, *keys, *marked_keys(Mark.SCORING, type(scored.env)))
        found = _differing(scored, published, compared)
        of_training = _differing(trained, published, [key for key in compared if not key.startswith("eval.")])
        found += [f"in training, {text}" for text in of_training if text not in found]
        if episodes < published.eval.episodes:
            found.append(f"a score is of {episodes:,} of the suite's {published.eval.episodes:,} episodes")
        return found


def _differing(config: Config, published: Config, keys: Sequence[str]) -> list[str]:
    ours, theirs = flatten(config.model_dump()), flatten(published.model_dump())
    values = {
        key: (_shown(ours.get(key)), _shown(theirs.get(key)))
        for key in ours | theirs
        if is_within(key, *keys)
    }
    return [f"{key} is {own}, not {other}" for key, (own, other) in values.items() if own != other]


def published_agents(suite: str) -> list[PublishedAgent]:
    """Return a suite's published agents. A suite that this release does not ship has none."""
    if suite not in suite_paths():
        return []
    entries = yaml_text.read(suite_paths()[suite].parent / "published" / f"{suite}.yaml")
    good = {task: scores[1] for task, scores in _suite(suite).references.items() if scores}
    return [
        PublishedAgent(suite, name, **entry | ({"scores": good} if entry["scores"] == "reference" else {}))
        for name, entry in entries.items()
    ]


@cache
def _suite(name: str) -> TaskFile:
    return TaskFile.at(suite_paths()[name], name)


def _shown(value: Any) -> str:
    if type(value) in (int, float):
        return f"{value:,.10g}"
    if isinstance(value, str) and PurePath(value).is_absolute():  # A paper's table needs no folders.
        return PurePath(value).name
    return "unset" if value in (None, {}, []) else yaml_text.dump(value, inline=True).strip()
