"""A run's record in MLflow."""

import json
import os
import re
import secrets
import time
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from zlib import crc32

from mlflow import MlflowClient, MlflowException  # pyright: ignore[reportMissingImports]
from mlflow.entities import Metric, Param, RunTag  # pyright: ignore[reportMissingImports]

from ...core.config.loader import flatten
from ..storage.lock import try_lock
from .base import Line, Record, Status, TrackedRun

_STATUSES: dict[Status, str] = {"finished": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}
_MAX_NAME, _MAX_VALUE = 250, 5_000
_TEXTS_IN_A_REQUEST = 25
"""A request may take 1 MB. MLflow's client splits a batch by its count alone."""


class MlflowRecord(Record):
    def __init__(self, run: TrackedRun, id: str | None) -> None:
        with _turn_in(run.sweep) if run.sweep else nullcontext("") as sweep_id:
            self._client = client = MlflowClient(run.options["tracking_uri"])
            if id is None or not self._exists(id):
                experiment, tags = self._experiment(run.options["experiment"]), {}
                if run.sweep:
                    tags["mlflow.parentRunId"] = self._parent(experiment, run.sweep.name, sweep_id)
                tags |= {"variant": run.variant} if run.variant else {}
                id = client.create_run(experiment, tags=tags, run_name=run.name[-_MAX_NAME:]).info.run_id
        self.id, self.place = str(id), f"the run {id}"
        client.update_run(self.id, "RUNNING")
        found = client.get_run(self.id).data
        self._describe(run, found.params, found.tags)
        self._earlier_names = set(found.metrics)
        self._earlier_steps = cache(self._steps_of)

    def add(self, lines: list[Line]) -> None:
        points = [
            Metric(name, value, round(1000 * line.time), line.step)
            for line in lines
            for tag, value in line.metrics.items()
            if line.step not in self._earlier_steps(name := allowed_name(tag))
        ]
        if points:
            self._client.log_batch(self.id, points, synchronous=True)

    def close(self, status: Status) -> None:
        self._client.set_terminated(self.id, _STATUSES[status])

    def _exists(self, id: str) -> bool:
        try:
            return self._client.get_run(id).info.lifecycle_stage == "active"
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False

    def _experiment(self, given: str | None) -> str:
        name = given or os.environ.get("MLFLOW_EXPERIMENT_NAME")
        if not name and (id := os.environ.get("MLFLOW_EXPERIMENT_ID")):
            return id
        found = self._client.get_experiment_by_name(name := name or "rlrun")
        return found.experiment_id if found else self._client.create_experiment(name)

    def _parent(self, experiment: str, name: str, sweep_id: str) -> str:
        """Return the id of the empty run under which MLflow shows the runs of a sweep."""
        if found := self._client.search_runs([experiment], f"tags.sweep_id = '{sweep_id}'"):
            return found[0].info.run_id
        parent = self._client.create_run(experiment, tags={"sweep_id": sweep_id}, run_name=name[-_MAX_NAME:])
        self._client.set_terminated(parent.info.run_id)
        return parent.info.run_id

    def _describe(self, run: TrackedRun, earlier: dict[str, str], earlier_tags: dict[str, str]) -> None:
        """Send the config as parameters. These cannot change, so a key's later value goes into a tag."""
        tags = {allowed_name(name): value for name, value in run.options["tags"].items()}
        params = []
        for key, value in flatten(run.config).items():
            name, tag = allowed_name(key), allowed_name(f"resumed.{key}")
            text = (value if isinstance(value, str) else json.dumps(value))[:_MAX_VALUE]
            if name not in earlier:
                params.append(Param(name, text))
            elif earlier_tags.get(tag, earlier[name]) != text:
                tags[tag] = text
        notes = [RunTag(name, text) for name, text in tags.items()]
        for start in range(0, max(len(params), len(notes)), _TEXTS_IN_A_REQUEST):
            part = slice(start, start + _TEXTS_IN_A_REQUEST)
            self._client.log_batch(self.id, params=params[part], tags=notes[part], synchronous=True)

    def _steps_of(self, name: str) -> set[int]:
        history = self._client.get_metric_history(self.id, name) if name in self._earlier_names else []
        return {point.step for point in history}


@cache
def allowed_name(name: str) -> str:
    """Return a name that MLflow takes. One that had to change ends in a checksum, so that none collide."""
    parts = (re.sub(r"[^\w.\- ]", "_", part).strip(". ") for part in name.split("/"))
    allowed = "/".join(filter(None, parts))
    if allowed == name and len(name) <= _MAX_NAME:
        return name
    return f"{allowed[: _MAX_NAME - 9]}_{crc32(name.encode(errors='replace')):08x}"


@contextmanager
def _turn_in(sweep: Path) -> Generator[str]:
    """Yield a sweep's id once no other run has it, since the first makes the database and the parent run."""
    with (sweep / ".mlflow").open("a+b", buffering=0) as file:
        while not try_lock(file):
            time.sleep(0.1)
        if not os.fstat(file.fileno()).st_size:
            file.write(secrets.token_bytes(8))
        file.seek(0)
        yield file.read(8).hex()
