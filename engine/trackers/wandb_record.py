"""A run's record in Weights & Biases."""

import os
import secrets
import shutil
from pathlib import Path

import wandb  # pyright: ignore[reportMissingImports]

from .base import Line, Record, Status, TrackedRun

STEP = "global_step"
"""The axis of the charts, under the name that W&B gives it in TensorBoard's logs. W&B's own step must rise
with each call, and several lines may share a step of ours. So that one numbers the lines."""
_EXIT_CODES: dict[Status, int] = {"finished": 0, "failed": 1, "interrupted": 255}
_NOT_ONLINE = ("offline", "dryrun", "disabled")
_MAX_NAME, _MAX_JOB_TYPE = 128, 64
_NOTHING_OF_THE_MACHINE = {
    **dict.fromkeys(("x_disable_meta", "x_disable_stats", "x_disable_machine_info"), True),
    **dict.fromkeys(("disable_git", "disable_code"), True),
    **dict.fromkeys(("save_code", "x_save_requirements"), False),
    "console": "off",
    "host": "",
}
"""W&B would otherwise send paths, the host's name, the git remote and the installed packages."""


class WandbRecord(Record):
    def __init__(self, run: TrackedRun, id: str | None) -> None:
        options = run.options
        asked = _mode_where_started() if options["mode"] == "online" else options["mode"]
        mode = {"mode": asked} if asked in _NOT_ONLINE else {}
        settings = wandb.setup(wandb.Settings(silent=True, **mode, **_NOTHING_OF_THE_MACHINE)).settings
        is_online = settings.mode not in _NOT_ONLINE
        self.id = id or secrets.token_hex(8)
        self._run = wandb.init(
            id=self.id,
            resume="allow" if is_online else None,
            project=options["project"] or settings.project or "rlrun",
            entity=options["entity"],
            name=run.name[-_MAX_NAME:],
            group=options["group"] or (run.sweep and run.sweep.name[-_MAX_NAME:]),
            job_type=run.variant and run.variant[-_MAX_JOB_TYPE:],
            tags=options["tags"] or None,
            config=run.config,
            allow_val_change=True,
        )
        self._run.define_metric(STEP)
        self._run.define_metric("*", step_metric=STEP)
        # An offline record cannot be continued, so it is written again from its first line.
        self._held = self._run.step if is_online else 0
        self._folder = None if self._run.disabled else Path(self._run.dir).parent
        self.place = str((self._run.url if is_online else self._folder) or "")

    def add(self, lines: list[Line]) -> None:
        for line in lines:
            if line.number >= self._held:
                row = line.metrics | {STEP: line.step, "_timestamp": line.time}
                self._run.log(row, step=line.number, commit=True)

    def close(self, status: Status) -> None:
        self._run.finish(_EXIT_CODES[status])
        if self._folder:
            # These hold a part of the same lines, which `wandb sync` would send again.
            for earlier in {*self._folder.parent.glob(f"offline-run-*-{self.id}*")} - {self._folder}:
                shutil.rmtree(earlier)


def _mode_where_started() -> str | None:
    """Return what `wandb offline` has set in the shell's directory, which a user's code may have left."""
    if "WANDB_MODE" in os.environ or "PWD" not in os.environ:
        return None
    return wandb.Settings(root_dir=os.environ["PWD"]).read_system_settings().all().get("mode")
