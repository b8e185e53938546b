"""`resume`, which finds where a stored run stands, applies the user's changes, and trains on."""

import logging
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from itertools import count
from os.path import isdir
from pathlib import Path
from shlex import quote
from threading import Event
from typing import Any

from ..core.config import fields
from ..core.config.loader import COMMAND_LINE, Overrides, flatten, given_values
from ..core.config.schema import Config
from ..core.errors import ConfigError, DamagedFileError, InputError
from ..core.system.processes import ending_with_this_process
from ..core.types import State
from ..core.usercode.edits import Edits
from ..core.usercode.trust import remember, trusting
from ..engine.factory.hardware import ResolvedSpec, resolve, with_able_learner
from ..engine.idle import check_learning
from ..engine.kind import kind_class, kind_of, programs_of
from ..engine.loop_state import LoopState, counters_of
from ..engine.results import TrainResult
from ..engine.storage.changes import can_change, changeable_keys, describe, edits_in, retuned, with_change
from ..engine.storage.files import writing
from ..engine.storage.folder import RECORD, RunFolder, platform_record
from ..engine.storage.spec import RunSpec, stored_config, with_originals
from ..engine.trackers.tracking import tracking
from .given import hand_back, identify
from .notebook import OnProgress, showing_progress
from .session import open_recorder, result_of, run_session

log = logging.getLogger(__name__)

_CALLBACKS = "train.callbacks"


@ending_with_this_process()
def resume(
    run: str | Path,
    overrides: Overrides = (),
    *,
    env: Any = None,
    use_edits: bool = False,
    trust: bool = False,
    on_progress: OnProgress | None = None,
    stop: Event | None = None,
) -> TrainResult:
    """Continue a run from its newest whole checkpoint. "train.steps=N" extends a finished one.

    With `use_edits`, it goes on with the user's code and data as they are now, in place of its stored copies.
    `trust` allows the code of somebody else's run. A run that was trained with `env` needs it again.
    """
    folder = RunFolder(Path(run))
    if not isdir(run) or not folder.is_run():  # noqa: PTH112 (never raises)
        raise InputError(f"{run} holds no run to resume. Give the folder that `rl train` made, or start one.")
    with folder.locked(), trusting(trust), showing_progress(on_progress) as show:
        stored = _open(folder)
        hand_back(stored.spec, env)
        spec = _with_overrides(stored, overrides)
        remember(spec.claims(programs_of(spec.config)))
        _update_counters(stored, spec.config)
        if stored.counters.is_finished(spec.config.train.steps):
            _say_finished(run, stored, spec.config, use_edits)
            return _close_finished(stored, spec.config, stop or Event())

        if spec.code.given:
            spec.require_interface(kind_class(spec.config).probe(spec.config.env, spec.code))
            identify(spec)
        edits = spec.edits() if use_edits else {}
        spec = _fit_to_machine(_with_changes(stored, spec, edits))
        check_learning(spec.config, may_idle=True)
        is_edited = _adapt_state(stored, spec, edits)
        weights = None if stored.state else kind_of(spec).first_weights()

        _write_sources(stored, spec)
        _say_resuming(run, stored, spec)
        return run_session(folder, spec, stored.state, weights, show, stop, rescore_best=is_edited)


@dataclass
class _StoredRun:
    """A run as its folder holds it."""

    folder: RunFolder
    record: State | None
    state: State | None
    """The newest whole checkpoint, or None if the run starts from its beginning."""
    description: State
    """The spec as it is stored. It is the record's where possible, which has the latest overrides."""
    spec: RunSpec
    saved_config: Config
    """The config of `state`, which may not have seen those overrides yet."""
    counters: LoopState


def _open(folder: RunFolder) -> _StoredRun:
    """Read a run, and refuse one that has nothing to resume from, or code that the user does not trust."""
    record, state = folder.read_record(), folder.read_state()
    source = record or state
    if not source or (not state and source["steps"]):
        config = folder.shown / "config.yaml"
        remedy = f"To repeat it from its start: rl train {quote(str(config))}"
        raise DamagedFileError(
            f"{folder.shown} has no whole state to resume from, so it is left as it is. "
            + (remedy if config.is_file() else "Restore it from a copy, or start a new run.")
        )
    spec = RunSpec.from_description(source["setup"], str(folder.path / RECORD))
    spec.require_trust(folder.shown, programs_of(spec.config))
    counters = counters_of(state)
    if record and record["steps"] > counters.steps and not folder.state_path(record["steps"]).exists():
        log.warning("%s is missing. It is skipped.", folder.state_path(record["steps"]))
    saved_config = stored_config(state["setup"], "checkpoint") if state else spec.config
    return _StoredRun(folder, record, state, source["setup"], spec, saved_config, counters)


def _with_overrides(stored: _StoredRun, overrides: Overrides) -> RunSpec:
    before, after = stored.spec.config, stored_config(stored.description, COMMAND_LINE, overrides)
    # An override that adds or removes a tracker lists the user's own callbacks again, by their originals.
    own = after.train.own_callbacks
    if own and own == with_originals(before, stored.spec.code).train.own_callbacks:
        after = fields.with_value(after, _CALLBACKS, [*before.train.own_callbacks, *after.train.trackers])
    old, new = (flatten(each.without_trackers().model_dump()) for each in (before, after))
    if changed := [key for key in old | new if old.get(key) != new.get(key) and not can_change(before, key)]:
        raise ConfigError(
            next((key for key in given_values(overrides) if key in changed), changed[0]),
            "cannot change on resume, because the stored state depends on it. "
            f"These can: {', '.join(changeable_keys(before))}. {kind_class(before).start_again}",
            COMMAND_LINE,
        )
    return replace(stored.spec, config=after)


def _update_counters(stored: _StoredRun, after: Config) -> None:
    """Note what follows from a new config: a run with another end has not reached it, and owes a state."""
    counters, before = stored.counters, stored.saved_config
    if after.train.steps != before.train.steps and after.train.steps < counters.steps:
        raise ConfigError(
            after.env.LENGTH_KEY, f"the run is already at step {counters.steps:,}. Give more.", COMMAND_LINE
        )
    if (after.train.steps, after.train.stop_at) != (before.train.steps, before.train.stop_at):
        counters.reached_goal = False
    if after != before and not counters.is_finished(after.train.steps):
        counters.saved_at = -1  # Save at once, so that the change does not rest on the record alone.


def _say_finished(run: str | Path, stored: _StoredRun, asked: Config, use_edits: bool) -> None:
    how = f"{asked.env.LENGTH_KEY}=N" if stored.counters.steps >= asked.train.steps else ""
    how = f"train.stop_at=null {how}".strip() if stored.counters.reached_goal else how
    unused = " Nothing is changed until then." if use_edits or retuned(stored.spec.config, asked) else ""
    step = f"{stored.counters.steps:,}"
    log.warning("%s has already finished, at step %s. To extend it, add %s.%s", run, step, how, unused)


def _close_finished(stored: _StoredRun, asked: Config, stop: Event) -> TrainResult:
    """Write a finished run's files again. Of the config `asked` for, only its length and trackers count."""
    folder, config = stored.folder, fields.with_value(stored.spec.config, _CALLBACKS, asked.train.callbacks)
    length = flatten(asked.model_dump())[config.env.LENGTH_KEY]
    ended = replace(stored.spec, config=fields.with_value(config, config.env.LENGTH_KEY, length))
    folder.write_sources(ended, replaces=stored.description["config"])
    recorder = open_recorder(folder, kind := kind_of(ended), stored.state)
    with closing(recorder), tracking(folder, ended.config, recorder, stop):
        recorder.diagnosis = stored.record and stored.record.get("diagnosis")
        recorder.set_status("finished")
    folder.prune(recorder.saved["steps"], config.train.keep_checkpoints)
    return result_of(folder, kind, recorder)


def _with_changes(stored: _StoredRun, spec: RunSpec, edits: Edits) -> RunSpec:
    """Return the spec with the edited code, and with a record of all that changes what the run learns."""
    differences = retuned(stored.spec.config, spec.config) | edits
    changes = with_change(spec.changes, stored.counters.steps, differences)
    return replace(spec.with_edits() if edits else spec, changes=changes)


def _fit_to_machine(spec: RunSpec) -> ResolvedSpec:
    kind_of(spec).check_environment()
    spec = with_able_learner(spec)
    kind = kind_of(spec)
    kind.check_inputs()
    kind.memory_needed()
    return resolve(spec, kind.network_cost())


def _adapt_state(stored: _StoredRun, spec: RunSpec, edits: Edits) -> bool:
    """Make the state ready to go on under `spec`. Return whether the code was edited since it was saved."""
    state, counters = stored.state, stored.counters
    if edits and not counters.steps and not spec.config.agent.init_from:
        state = stored.state = None  # Nothing is learned yet, so the edited code starts afresh.
    if not state:
        return False
    if is_edited := edits_in(spec.changes) != edits_in(state["setup"]["changes"]):
        kind_of(spec).check_weights(state["last"])
    _note_new_conditions(state, stored.saved_config, spec.config, counters.steps)
    if edits or is_edited:
        counters.saved_at = -1
    state["loop"]["tally"] = asdict(counters)
    return is_edited


def _write_sources(stored: _StoredRun, spec: RunSpec) -> None:
    """Write the config and the code. Code that edits replace is kept as `code.until-STEP`."""
    folder = stored.folder
    replaced = stored.spec.code.stored if spec.code is not stored.spec.code else {}
    for path in (folder.path / label for label in replaced):
        if path.parent == folder.path and path.is_dir():
            stem = f"{path.name}.until-{stored.counters.steps}"
            names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
            with writing(path):
                path.rename(next(new for name in names if not (new := path.with_name(name)).exists()))
    folder.write_sources(spec, replaces=stored.description["config"])


def _say_resuming(run: str | Path, stored: _StoredRun, spec: RunSpec) -> None:
    log.info("Resuming %s from step %s.", run, f"{stored.counters.steps:,}")
    for change in spec.changes:
        if change not in stored.spec.changes:
            log.warning("From step %s, %s.", f"{change['step']:,}", describe(change))


def _note_new_conditions(state: State, saved: Config, config: Config, step: int) -> None:
    """Record in the state what differs from the checkpoint's machine, and so may round differently."""

    def conditions(platform: State, config: Config) -> State:
        is_compiled = config.agent.backend == "compiled"
        return flatten(platform) | {
            "kernels": platform["kernels"] if is_compiled else "torch's",
            "train.device": config.train.device,
            "train.threads": config.train.threads,
            "train.precision": config.train.precision,
        }

    then = conditions(state["platform"], saved)
    now = conditions(platform_record(), config)
    if changes := [f"{key} {then[key]} -> {now[key]}" for key in now if then.get(key, now[key]) != now[key]]:
        cause = f"Changed since the checkpoint: {', '.join(changes)}"
        log.warning("%s. The run may not match an unbroken one bit for bit.", cause)
        if (entry := {"step": step, "cause": cause}) not in state["inexact_resumes"]:
            state["inexact_resumes"].append(entry)
