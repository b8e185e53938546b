"""Stores a search's trials. Each gets a file as soon as it ends, so that a resume never repeats it."""

import logging
import os
from contextlib import suppress
from itertools import count
from pathlib import Path

from ....core.config.loader import tree_text
from ....core.config.yaml_text import dump
from ....core.errors import DamagedFileError
from ....core.types import State
from ....core.usercode.code import UserCode
from ....engine.storage import files as storage
from ..objectives.tuned_config import best_config
from ..results import BEST_CONFIG, BEST_PARAMS
from ..section.env import SearchEnv
from .burn_in import read_burn_in
from .table import TRIALS, line_of, table_of
from .trial import Trial, best_of

log = logging.getLogger(__name__)


class TrialStore:
    """The trials of a run. `state` is its environment's state at the checkpoint to go on from, if any."""

    def __init__(
        self, run: Path, config: SearchEnv, state: State | None, code: UserCode | None = None
    ) -> None:
        self._run, self._config, self._code = run, config, code or UserCode()
        if state:
            known = [Trial(**trial) for trial in state["trials"]]
            self.burned_in, own = known[: state["burned_in"]], known[state["burned_in"] :]
        else:
            self.burned_in, own = read_burn_in(config, run), []
        self.trials = dict(enumerate(own, 1))
        """The trials by number. After a kill, there may be more here than the loop has seen."""
        for path in sorted(run.glob("trials/*.json")):
            if path.stem.isdecimal() and int(path.stem) not in self.trials:
                try:
                    self.trials[int(path.stem)] = Trial(**storage.read_json(path, "trial")["trial"])
                except DamagedFileError as error:
                    log.warning("%s That trial runs again.", error)
        self._best: Trial | None = None
        self._next = 1
        self._written: dict[str, bytearray] = {}
        """What each of the files for people holds, unless the user has edited it."""
        self._recognize_files(len(own))
        self._write_table()
        self._write_best()

    def _recognize_files(self, checkpointed: int) -> None:
        """Tell the run's own files from edited ones. A kill may have left them behind the trials' files."""
        names, in_order = list(self._config.space), sorted(self.trials.items())
        oldest = table_of(self.burned_in, dict(in_order[:checkpointed]), names)
        found = self._read(TRIALS) or b""
        if found.startswith(oldest) and table_of(self.burned_in, self.trials, names).startswith(found):
            self._written[TRIALS] = bytearray(found)
        trials = [*self.burned_in, *(trial for _, trial in in_order)]
        earlier = trials[: max(len(self.burned_in) + checkpointed, len(trials) - 1)]
        for best in filter(None, (best_of(each, self._config) for each in (earlier, trials))):
            for name, data in self._best_files(best).items():
                if self._read(name) == data:
                    self._written[name] = bytearray(data)

    def _read(self, name: str) -> bytes | None:
        path = self._run / name
        with storage.writing(path):
            return path.read_bytes() if path.is_file() else None

    def _write(self, name: str, data: bytes) -> None:
        """Write a file for people, and keep the one that is there if it is the user's edit."""
        if (found := self._read(name)) != data:
            if found is not None and found != self._written.get(name):
                storage.set_aside(self._run / name)
            storage.write_bytes(self._run / name, data)
        self._written[name] = bytearray(data)

    def add_next(self, trial: Trial, details: str | None) -> int:
        """Store a trial under the first number that is free, and return that."""
        self._next = next(number for number in count(self._next) if number not in self.trials)
        self.add(self._next, trial, details)
        return self._next

    def cause_of(self, number: int) -> str | None:
        """Return a failed trial's traceback, or else its error."""
        with suppress(DamagedFileError):
            return storage.read_json(self.path_of(number), "trial")["traceback"] or self.trials[number].error
        return self.trials[number].error

    def add(self, number: int, trial: Trial, details: str | None) -> None:
        storage.write_json(self.path_of(number), "trial", {"trial": trial._asdict(), "traceback": details})
        is_last = number > max(self.trials, default=0)
        self.trials[number] = trial
        if not (is_last and self._append_to_table(line_of(number, trial, list(self._config.space)))):
            self._write_table()
        self._write_best()

    def path_of(self, number: int) -> Path:
        return self._run / "trials" / f"{number:07d}.json"

    def _write_table(self) -> None:
        self._write(TRIALS, table_of(self.burned_in, self.trials, list(self._config.space)))

    def _append_to_table(self, line: bytes) -> bool:
        """Add a row to the table, unless someone else has changed its size. Returns whether it did."""
        size = len(self._written[TRIALS])
        with suppress(OSError), (self._run / TRIALS).open("r+b", buffering=0) as file:
            if file.seek(0, os.SEEK_END) == size:
                if file.write(line) == len(line):
                    self._written[TRIALS] += line
                    return True
                file.truncate(size)  # Half a row could be misread as burn-in.
        return False

    def _write_best(self) -> None:
        best = best_of([*self.burned_in, *self.trials.values()], self._config)
        if best is not None and best is not self._best:
            self._best = best
            for name, data in self._best_files(best).items():
                self._write(name, data)

    def _best_files(self, best: Trial) -> dict[str, bytes]:
        title = f"# The best trial so far. It scored {best.score!r}.\n"
        files = {BEST_PARAMS: title + dump(best.params)}
        if self._config.objective.config is not None:
            title += "# That was on another seed. One that no trial used gives a score free of its luck.\n"
            files[BEST_CONFIG] = title + tree_text(best_config(self._config, best.params, self._code))
        return {name: text.encode() for name, text in files.items()}

    def findings(self) -> State:
        best, trials = self._best, [*self.trials.values()]  # Another thread may be adding one.
        return {
            "best_score": best and best.score,
            "best_params": best and best.params,
            "trials": len(trials),
            "failed_trials": sum(trial.score is None for trial in trials),
            "pruned_trials": sum(trial.forecast is not None for trial in trials),
        }
