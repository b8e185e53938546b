"""From a config and a grid to runs that are known to work, and how many of them a machine takes at once."""

import json
import logging
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

from ...core.config import fields
from ...core.config.loader import (
    COMMAND_LINE,
    GivenConfig,
    Sources,
    config_text,
    load_sources,
    override_layers,
)
from ...core.config.schema import Config
from ...core.errors import ConfigError, InputError
from ...core.system.machine import cores, memory
from ...core.wording import clipped
from ...engine.factory.devices import planning_only
from ...engine.kind import Plan
from ...training.plan import make_plan
from .folder import Manifest, Point, copy_name
from .grid import TASK, Grid, Values, as_overrides
from .inputs import given_paths, plan_copy
from .tasks import TaskFile

log = logging.getLogger(__name__)

_PROCESS_BYTES = 300_000_000
"""What a worker process takes for torch and for compiling, beyond the memory that its run counts on."""


@dataclass(frozen=True)
class SweepPlan:
    name: str
    manifest: Manifest
    files: dict[str, Path]
    """The files to copy into the sweep's folder, by their names there."""


def plan_sweep(
    config: GivenConfig,
    grid: Grid,
    jobs: int | None,
    on_cluster: bool,
    stop: Event,
    tasks: TaskFile | None = None,
) -> SweepPlan:
    """Check each point as `training.check` does. The quick checks of all points come before the slow ones."""
    base = load_sources(config)
    named = tasks.named(grid.keys) if tasks else {}
    grid = grid.on_tasks([*named]) if tasks else grid
    sources, given, plans = {}, {}, {}
    for name, values in grid.points.items():
        with _naming(values):
            on_task = replace(base, layers=[*base.layers, tasks.layers[values[TASK]]]) if tasks else base
            overrides = {key: value for key, value in values.items() if key != TASK}
            sources[name] = _overridden(on_task, grid.fixed | overrides)
            given[name] = sources[name].validate()
    if tasks:
        for task in tasks.layers:
            names = [name for name, values in grid.points.items() if values[TASK] == task]
            tasks.check_reference(task, [given[name] for name in names])
    _refuse_duplicates(grid, {name: config_text(config) for name, config in given.items()})
    seeds = _seeds(grid, next(iter(sources.values())))
    for name, values in grid.points.items():
        if stop.is_set():
            raise KeyboardInterrupt
        with _naming(values), planning_only():
            plans[name] = _without_bulk(make_plan(sources[name]))
    _refuse_duplicates(
        grid,
        {
            name: json.dumps([plan.spec.describe(), plan.opponent_files], default=str)
            for name, plan in plans.items()
        },
    )

    share = 1  # A cluster gives each run one slot.
    if not on_cluster:
        asked = [config.train.threads for config in given.values()]
        needed = max(sum(plan.memory.values()) for plan in plans.values())
        jobs = min(jobs or jobs_that_fit(asked, needed), len(plans) * len(seeds))
        share = max(cores() // jobs, 1)
    files = {file: copy_name(file) for plan in plans.values() for file in plan.opponent_files.values()}
    points = [_point(name, grid.points[name], given[name], plans[name], share, files) for name in plans]
    paths = {name: given_paths(plan.spec.config) for name, plan in plans.items()}
    copies = {path: plan_copy(path) for path in {path for own in paths.values() for path in own.values()}}
    points = [
        replace(point, inputs={key: copies[path][0] for key, path in paths[point.name].items()})
        for point in points
    ]
    to_copy = {name: file for _, own in copies.values() for name, file in own.items()}
    to_copy |= {name: file for file, name in files.items()}
    return SweepPlan(base.name, Manifest(points, seeds, {}, named), to_copy)


def _without_bulk(plan: Plan) -> Plan:
    """Drop a plan's weights and its data set, which a sweep must not keep for each variant."""
    return replace(plan, spec=replace(plan.spec, checked_dataset=None), first_weights=None)


def check_jobs(jobs: int | None) -> None:
    if jobs is not None and (type(jobs) is not int or jobs < 1):
        raise InputError(f"--jobs must be a whole number of at least 1, not {jobs!r}.")


def job_count(manifest: Manifest, wanted: int | None, runs: int) -> int:
    """Return how many of the `runs` that are left train at once on this machine."""
    threads = [manifest.config(point).train.threads for point in manifest.points]
    fitting = jobs_that_fit(threads, max(point.memory_bytes for point in manifest.points))
    jobs = min(wanted or fitting, runs)
    if jobs > fitting:
        log.warning("--jobs is %s, but this machine has the cores and the memory for %s.", wanted, fitting)
    return jobs


def jobs_that_fit(threads: Sequence[int | str], memory_bytes: int) -> int:
    most = max(1 if count == "auto" else int(count) for count in threads)
    return max(min(cores() // most, memory() // (memory_bytes + _PROCESS_BYTES)), 1)


def _point(name: str, values: Values, given: Config, plan: Plan, share: int, files: dict[Path, str]) -> Point:
    """Store one config, with its threads settled so that no result depends on how the sweep resumes."""
    config: Config = plan.spec.config
    threads = min(plan.spec.threads, share) if given.train.threads == "auto" else given.train.threads
    for key, value in {
        "train.threads": threads,
        # An `auto` among these is for the machine that trains, which may have a GPU that this one lacks.
        "train.device": given.train.device,
        "train.precision": given.train.precision,
        "agent.backend": given.agent.backend,
    }.items():
        config = fields.with_value(config, key, value)
    opponents = {key: files[file] for key, file in plan.opponent_files.items()}
    unresolved = plan.spec.describe() | {"config": config_text(config)}
    return Point(name, values, unresolved, opponents, sum(plan.memory.values()))


def _overridden(sources: Sources, values: Values) -> Sources:
    return replace(sources, layers=sources.layers + override_layers(as_overrides(values)))


def _seeds(grid: Grid, sources: Sources) -> list[int]:
    def validated(seed: object) -> int:
        return _overridden(sources, {"seed": str(seed)}).validate().seed

    if grid.listed_seeds:
        seeds = [validated(seed) for seed in grid.listed_seeds]
        if len(set(seeds)) < len(seeds):
            raise ConfigError("seed", "lists one seed twice. Remove one.", COMMAND_LINE)
        return seeds
    first = sources.validate().seed
    return list(range(first, validated(first + grid.seeds - 1) + 1))


def _refuse_duplicates(grid: Grid, texts: dict[str, str]) -> None:
    first: dict[str, str] = {}
    for name, text in texts.items():
        if (earlier := first.setdefault(text, name)) != name:
            one, other = (_shown(grid.points[point]) for point in (earlier, name))
            raise InputError(f"`{one}` and `{other}` resolve to the same config. Remove one of the values.")


@contextmanager
def _naming(values: Values) -> Generator[None]:
    """Add the point's values to any `ConfigError` that is raised within."""
    try:
        yield
    except ConfigError as error:
        if values:
            error.problem += f"\nThis is in the runs with {_shown(values)}."
        raise


def _shown(values: Values) -> str:
    return clipped(" ".join(as_overrides(values)), 400)
