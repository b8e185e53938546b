"""What a resume changes in a sweep: more seeds, and overrides that keep the runs of a config alike."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.config import yaml_text
from ...core.config.fields import Mark, is_within, keys_overlap
from ...core.config.keys import marked_keys
from ...core.config.loader import COMMAND_LINE, Overrides, given_values
from ...core.config.schema import Config
from ...core.errors import ConfigError, InputError
from ...engine.idle import refuse_frozen_rate
from ...engine.kind import kind_class
from ...engine.storage.changes import RETUNABLE, can_change, changeable_keys, retuned
from .folder import Manifest, Point, Stage
from .grid import Values, as_overrides, check_seed_count, check_size
from .job import Job, jobs_of, override_stored_config


def with_seeds(manifest: Manifest, seeds: int | None) -> Manifest:
    """Grow a sweep to `seeds` runs of each config. The new seeds count up from its highest."""
    if seeds is None:
        return manifest
    check_seed_count(seeds)
    if seeds < len(manifest.seeds):
        raise InputError(
            f"the sweep already has {len(manifest.seeds):,} seeds, and never loses one. "
            "Give --seeds the total that you want."
        )
    check_size(len(manifest.points), seeds)
    first = max(manifest.seeds) + 1
    return replace(manifest, seeds=[*manifest.seeds, *range(first, first + seeds - len(manifest.seeds))])


def with_overrides(before: Manifest, overrides: Overrides, folder: Path) -> Manifest:
    """Apply overrides to every run, and refuse whatever any one run would refuse.

    A change to learning holds from the step of the furthest run, in all runs. One that stands earlier, or is
    added later, first trains up to that step as the others did. So the seeds of a config stay one group.
    """
    given = given_values(overrides)
    if not given:
        return before
    for point in before.points:  # Tasks may be of different kinds, which allow different changes.
        _check_keys(before.config(point), point, list(given))
    learning = {key: _text(value) for key, value in given.items() if is_within(key, *RETUNABLE)}
    others = {key: _text(value) for key, value in given.items() if key not in learning}
    after, furthest = replace(before, changes=before.changes | others), 0
    for point in before.points:
        config, old_steps = after.config(point), before.config(point).train.steps
        refuse_frozen_rate(after.config(point, learning))
        for job in jobs_of(folder, before, point):
            furthest = max(furthest, reached := job.read_record().get("steps", 0))
            if old_steps != config.train.steps < reached:
                problem = f"{job.name} is already at step {reached:,}. Give more."
                raise ConfigError(config.env.LENGTH_KEY, problem, COMMAND_LINE)
    _refuse_mixed_lengths(before, after)
    if not learning:
        return after
    starts = [min(furthest, before.config(point).train.steps) for point in before.points]
    points = [_staged(after, *each, learning) for each in zip(before.points, starts, strict=True)]
    return replace(after, points=points)


def override_finished_run(manifest: Manifest, job: Job) -> None:
    """Give the sweep's overrides to a run that needs no more training.

    Otherwise `train.stop_at=null` would part the seeds that had passed from those that never did.
    """
    monitoring = marked_keys(Mark.MONITORING)
    if values := {key: value for key, value in manifest.changes.items() if key in monitoring}:
        override_stored_config(job, as_overrides(values))


def _check_keys(config: Config, point: Point, keys: Sequence[str]) -> None:
    for key in keys:
        if not can_change(config, key):
            changeable = ", ".join(changeable_keys(config))
            raise ConfigError(
                key, f"cannot change when a sweep resumes. These can: {changeable}.", COMMAND_LINE
            )
        if any(keys_overlap(key, varied) for varied in point.values):
            problem = "is varied by this sweep, so it cannot have one value. Resume the runs one by one."
            raise ConfigError(key, problem, COMMAND_LINE)


def _refuse_mixed_lengths(before: Manifest, after: Manifest) -> None:
    """Refuse a length that would extend a short task, and so cut a long one short by the way."""
    gains = {
        point.name: after.config(point).train.steps - before.config(point).train.steps
        for point in before.points
    }
    shortened = min(before.points, key=lambda point: gains[point.name])
    if gains[shortened.name] < 0 < max(gains.values()):
        config = before.config(shortened)
        problem = (
            f"would extend some runs and shorten {shortened.name}, which has {config.train.steps:,} steps. "
            "Give at least that length, or resume single runs."
        )
        raise ConfigError(config.env.LENGTH_KEY, problem, COMMAND_LINE)


def _staged(manifest: Manifest, point: Point, step: int, learning: Values) -> Point:
    """Add a stage that begins at `step`. It stores whole values, so applying it twice changes nothing."""
    old, new = manifest.config(point), manifest.config(point, learning)
    if not (values := {key: _text(value) for key, (_, value) in retuned(old, new).items()}):
        return point
    if step >= new.train.steps:
        raise ConfigError(
            next(iter(learning)),
            f"a change holds from one step in all of a sweep's runs, and some have ended at step {step:,}. "
            f"Extend them with {new.env.LENGTH_KEY}=N, or resume single runs.",
            COMMAND_LINE,
        )
    length = math.ceil(step / kind_class(new).steps_per_unit(new))
    stage = Stage(step, {new.env.LENGTH_KEY: str(length)}, point.retuned | values)
    return replace(point, stages=[*point.stages, stage])


def _text(value: Any) -> str:
    """Return a value as an override's text, without a part's `kind`.

    A `kind` cannot change, and as an override its path would count from the working directory.
    """
    value = {key: item for key, item in value.items() if key != "kind"} if isinstance(value, dict) else value
    return yaml_text.dump(value, inline=True).strip()
