"""Writes a loop's results into its run folder."""

from collections.abc import Callable

import numpy as np

from ...core.errors import RunError
from ...core.types import State, Weights
from ..kind import Kind
from ..loop_state import LoopState, counters_of
from ..protocols import Checkpointed
from .files import writing
from .folder import RunFolder, platform_record
from .metrics import MetricsLog
from .policy_file import policy_path, write_policy


class FolderRecorder:
    """Saves a run's logs, policies, states and record.

    Opening the recorder with a state puts the logs and policies back as they were at that checkpoint.
    """

    def __init__(self, folder: RunFolder, kind: Kind, state: State | None) -> None:
        self._folder, self._spec, self._findings = folder, kind.spec, kind.findings
        self._is_luckiest = kind.task(kind.config).is_luckiest
        self._metrics = MetricsLog(folder.path, kind.config, state and state["metrics"])
        self.log = self._metrics.write
        self._best: State | None = None
        self._inexact: list[State] = state["inexact_resumes"] if state else []
        self.saved = self._recorded(counters_of(state))
        """Where the run stood at its newest checkpoint."""
        self.has_checkpoint = state is not None
        self.on_checkpoint: Callable[[], object] = lambda: None
        """The function to call once a state holds the whole log."""
        self.diagnosis: State | None = None
        """The fields of a finished run's `Diagnosis`, which the record holds."""
        if state:
            self._save_policy("last", state["last"], self.saved["steps"])
        if state and state["best"]:
            self.save_best(**state["best"])
        else:
            with writing(folder.path):
                policy_path(folder.path, "best").unlink(missing_ok=True)

    def save_best(self, weights: Weights, step: int) -> None:
        self._best = {"weights": weights, "step": step}
        self._save_policy("best", weights, step)

    def best_weights(self) -> Weights:
        assert self._best is not None
        return self._best["weights"]

    def save_checkpoint(self, loop: Checkpointed) -> None:
        weights, step = loop.agent.q_function.weights(), loop.counters.steps
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise RunError(
                "the weights are non-finite (NaN or infinity), so training has diverged. Lower agent.lr."
            )
        state = {
            "setup": self._spec.describe(),
            "platform": platform_record(),
            "loop": loop.state(),
            "last": weights,
            "best": self._best,
            "metrics": self._metrics.state(),
            "inexact_resumes": self._inexact,
        }
        self._folder.write_state(step, state, self._spec.config.train.keep_checkpoints)
        self.saved, self.has_checkpoint = self._recorded(loop.counters), True
        self.on_checkpoint()
        self._save_policy("last", weights, step)
        self.set_status("running")

    def note_inexact(self, step: int, cause: str) -> None:
        if (entry := {"step": step, "cause": cause}) not in self._inexact:
            self._inexact.append(entry)
        self.set_status("running")

    def set_status(self, status: str, error: str | None = None) -> None:
        progress = self.saved | self._findings() | ({"error": error} if error else {})
        progress |= {"diagnosis": self.diagnosis} if self.diagnosis else {}
        progress |= {"inexact_resumes": self._inexact}
        self._folder.write_record(self._spec, status, progress)

    def _recorded(self, counters: LoopState) -> State:
        """Return the counters for the record, whose `best_return` must owe nothing to luck."""
        return counters.recorded() | ({"best_return": None} if self._is_luckiest else {})

    def _save_policy(self, name: str, weights: Weights, step: int) -> None:
        write_policy(policy_path(self._folder.path, name), self._spec, weights, step, self._findings())

    def close(self) -> None:
        self._metrics.close()
