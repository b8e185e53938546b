"""`train`, and the session in which one process builds a run's parts and trains them until it stops."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from shlex import quote
from threading import Event
from typing import Any

from ..core.config.loader import GivenConfig, Overrides, Sources
from ..core.errors import Interrupted, RlrunError, RunError, StopRequested, WriteError
from ..core.system.garbage import free_earlier_runs
from ..core.system.processes import ending_with_this_process
from ..core.types import State, Weights
from ..core.usercode.errors import ran_user_code
from ..core.usercode.trust import trusting
from ..engine.callbacks import Callbacks
from ..engine.evaluation.diagnosis import Diagnosis, diagnose
from ..engine.evaluation.episodes import Evaluator
from ..engine.factory.callbacks import build_callbacks
from ..engine.factory.hardware import ResolvedSpec
from ..engine.kind import Host, Kind, LoopParts, kind_of
from ..engine.lending import lending
from ..engine.loop import OfflineLoop, TrainingLoop
from ..engine.loop_state import LoopState
from ..engine.results import TrainResult
from ..engine.storage.folder import RunFolder
from ..engine.storage.opponents import copy_opponents
from ..engine.storage.policy_file import write_policy
from ..engine.storage.recorder import FolderRecorder
from ..engine.trackers.tracking import tracking
from .callbacks import Run
from .given import sources_with
from .notebook import OnProgress, showing_progress
from .plan import make_plan, plan_part

log = logging.getLogger(__name__)


def train(
    config: GivenConfig,
    overrides: Overrides = (),
    out: str | Path | None = None,
    *,
    env: Any = None,
    on_progress: OnProgress | None = None,
    stop: Event | None = None,
    trust: bool = False,
) -> TrainResult:
    """Train a config file, a preset or a mapping, with overrides as ["agent.lr=3e-4"] or {"agent.lr": 3e-4}.

    `env` takes the place of `env.id`: a Gymnasium environment, its class, or a function that makes one.
    The run goes into `out`, which must be new or empty, or else into a new folder under `runs/`.
    Setting `stop` makes it save a checkpoint and raise `Interrupted`. `trust` allows the code of a config
    or an opponent that comes from somebody else's run.
    """
    with trusting(trust), showing_progress(on_progress) as show:
        sources = sources_with(config, overrides, env)
        return _train_sources(sources, out, stop, None, show)


@ending_with_this_process()
def _train_sources(
    sources: Sources,
    out: str | Path | None,
    stop: Event | None,
    callback: object,
    on_progress: OnProgress | None = None,
) -> TrainResult:
    """Plan and train a new run. One with a `callback` from its `Host` is a part of another run."""
    claim = RunFolder.claimed(out, sources.name)
    plan = (make_plan if callback is None else plan_part)(sources)
    with claim as folder:
        spec = copy_opponents(plan.spec, plan.opponent_files, folder.path)
        folder.write_record(spec, "running", {"steps": 0})
        folder.write_sources(spec)
        if callback is None:
            backend = spec.config.agent.backend
            log.info("Training %s into %s, with the %s learner.", sources.name, folder.shown, backend)
        return run_session(folder, spec, None, plan.first_weights, on_progress, stop, callback=callback)


HOST = Host(plan_part, _train_sources)


def run_session(
    folder: RunFolder,
    spec: ResolvedSpec,
    state: State | None,
    first_weights: Weights | None,
    on_progress: OnProgress | None,
    stop: Event | None,
    rescore_best: bool = False,
    callback: object = None,
) -> TrainResult:
    """Train in a locked folder, from `state` or else from the start.

    `rescore_best` is for code that has changed since the state, and so may score policies differently.
    A run with a `callback` from its `Host` is a part of another, and is neither diagnosed nor tracked.
    """
    free_earlier_runs()
    stop, kind = stop or Event(), kind_of(spec)
    report = on_progress or (lambda progress: None)
    recorder = open_recorder(folder, kind, state)
    counters = LoopState(steps=recorder.saved["steps"])
    with (
        closing(recorder),
        tracking(folder, spec.config, recorder, stop) if callback is None else nullcontext(),
        _recording_outcome(folder, recorder, lambda: counters.steps),
        kind.build(folder.path, first_weights, stop, HOST) as parts,
    ):
        loop = (OfflineLoop if spec.config.train.offline else TrainingLoop)(
            spec.config, parts.envs, parts.agent, parts.evaluate, _callbacks(folder, kind, parts, callback)
        )
        if state:
            loop.load_state(state.pop("loop"))  # Popped, so that the buffer is not held twice.
            if rescore_best and state["best"]:
                with lending(parts.envs, loop.start_episodes):
                    _rescore(parts, state["best"]["weights"], loop.counters)
        else:
            loop.start()
        counters = loop.counters
        loop.run(recorder, stop, lambda progress: report(kind.progress(progress)))
        if callback is None and kind.compares_with_random_play and isinstance(parts.evaluate, Evaluator):
            q_values = parts.agent.q_function.q_values
            found = diagnose(spec.config, parts.evaluate, q_values, folder.path, counters.updates, stop)
            recorder.diagnosis = asdict(found) if found else None
    return result_of(folder, kind, recorder)


def _rescore(parts: LoopParts, best: Weights, counters: LoopState) -> None:
    """Evaluate the best policy again, so that later ones compete with it on the same task."""
    network = parts.agent.q_function
    own = network.weights()
    network.load_weights(best)
    evaluation = parts.score(network.q_values, lambda: None)
    network.load_weights(own)
    counters.best_merit = evaluation.merit
    counters.best_return = None if isinstance(parts.score, Evaluator) else evaluation.mean_return


def open_recorder(folder: RunFolder, kind: Kind, state: State | None) -> FolderRecorder:
    """Write the folder's files as they were at `state`, and return the recorder that continues them."""
    kind.open(folder.path, state and state["loop"])
    return FolderRecorder(folder, kind, state)


def _callbacks(folder: RunFolder, kind: Kind, parts: LoopParts, further: object) -> Callbacks:
    def save_policy(path: str | Path) -> None:
        write_policy(Path(path), kind.spec, parts.agent.q_function.weights(), run.step, kind.findings())

    run = Run(kind.config, folder.path, parts.network, save_policy)
    callbacks = build_callbacks(kind.config, kind.code, kind.spaces)
    return Callbacks(callbacks | ({"host": further} if further else {}), run)


def result_of(folder: RunFolder, kind: Kind, recorder: FolderRecorder) -> TrainResult:
    config = kind.config
    diagnosis = Diagnosis(**recorder.diagnosis) if recorder.diagnosis else None
    found = recorder.saved | kind.findings() | kind.conclusions()
    found["metric"] = config.eval.measure
    return kind.result_type(folder.shown, config.agent.backend, **found, diagnosis=diagnosis)


@contextmanager
def _recording_outcome(
    folder: RunFolder, recorder: FolderRecorder, step: Callable[[], int]
) -> Generator[None]:
    recorder.set_status("running")
    try:
        yield
    except StopRequested:
        recorder.set_status("interrupted")
        raise Interrupted(folder.shown, recorder.saved["steps"]) from None
    except BaseException as error:
        cause = str(error) if isinstance(error, RlrunError) else f"{type(error).__name__}: {error}"
        with suppress(RunError):  # The disk may be what failed.
            recorder.set_status("interrupted" if isinstance(error, KeyboardInterrupt) else "failed", cause)
        kept = f"The checkpoint of step {recorder.saved['steps']:,} is kept in {folder.shown}."
        kept = kept if recorder.has_checkpoint else ""
        if isinstance(error, WriteError):
            kept += " Once files can be written, `rl resume` continues the run."
        if isinstance(error, RunError):
            raise RunError(f"at step {step():,}: {error}\n{kept.strip()}".strip()) from error
        if ran_user_code(error):
            kept += f" To go on after a fix: rl resume {quote(str(folder.shown))} --use-edits"
        error.add_note(f"At step {step():,}. {kept}".strip())
        raise
    recorder.set_status("finished")
