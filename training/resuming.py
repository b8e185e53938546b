"""`resume`, which finds where a stored run stands, applies the user's changes, and trains on."""

import logging
from contextlib import closing
from dataclasses import replace
from itertools import count
from os.path import isdir
from pathlib import Path
from shlex import quote
from threading import Event

from ..core.config import fields
from ..core.config.loader import COMMAND_LINE, Overrides, flatten, given_values
from ..core.config.schema import Config
from ..core.errors import ConfigError, DamagedFileError, InputError
from ..core.system.processes import ending_with_this_process
from ..core.types import State
from ..core.usercode.trust import trusting
from ..engine.factory.hardware import ResolvedSpec, resolve
from ..engine.idle import check_learning
from ..engine.kind import kind_class, kind_of
from ..engine.loop_state import LoopState
from ..engine.results import TrainResult
from ..engine.storage.changes import can_change, changeable_keys, describe, edits_in, retuned, with_change
from ..engine.storage.files import writing
from ..engine.storage.folder import RECORD, RunFolder, platform_record
from ..engine.storage.spec import RunSpec, stored_config
from .session import OnProgress, open_recorder, result_of, run_session

log = logging.getLogger(__name__)


@ending_with_this_process()
def resume(
    run: str | Path,
    overrides: Overrides = (),
    *,
    use_edits: bool = False,
    trust: bool = False,
    on_progress: OnProgress | None = None,
    stop: Event | None = None,
) -> TrainResult:
    """Continue a run from its newest whole checkpoint. "train.steps=N" extends a finished one.

    With `use_edits`, it goes on with the user's code and data as they are now, in place of its stored copies.
    `trust` allows the code of somebody else's run.
    """
    folder = RunFolder(Path(run))
    if not isdir(run) or not folder.is_run():  # noqa: PTH112 (never raises)
        raise InputError(f"{run} holds no run to resume. Give the folder that `rl train` made, or start one.")
    with folder.locked(), trusting(trust):
        record, state = folder.read_record(), folder.read_state()
        stored = _stored_spec(folder, record, state)
        before = RunSpec.from_description(stored, str(folder.path / RECORD))
        before.require_trust(folder.shown, kind_class(before.config).programs(before.config))
        spec = _with_overrides(before, stored, overrides)
        spec.remember_as_own(kind_class(spec.config).programs(spec.config))
        counters = LoopState(**state["loop"]["tally"]) if state else LoopState()
        if record and record["steps"] > counters.steps and not folder.state_path(record["steps"]).exists():
            log.warning("%s is missing. It is skipped.", folder.state_path(record["steps"]))
        # The record may hold overrides that no state has seen yet, so changes count from the state's config.
        saved = RunSpec.from_description(state["setup"], "checkpoint").config if state else before.config
        _apply_changes(counters, saved, spec.config)

        if counters.is_finished(spec.config.train.steps):
            is_unused = use_edits or bool(retuned(before.config, spec.config))
            _say_finished(run, counters, spec.config, is_unused)
            return _close_finished(folder, before, spec.config, record, state)

        edits = _edits(spec) if use_edits else {}
        changes = with_change(spec.changes, counters.steps, {**retuned(before.config, spec.config), **edits})
        spec = _fit_to_machine(replace(spec.with_edits() if edits else spec, changes=changes))
        if edits and not counters.steps and not spec.config.agent.init_from:
            state = None  # Nothing is learned yet, so the edited code starts afresh.
        config, kind, is_edited = spec.config, kind_of(spec), False
        check_learning(config)
        if state:
            if is_edited := edits_in(spec.changes) != edits_in(state["setup"]["changes"]):
                kind.check_weights(state["last"])
            _note_new_conditions(state, saved, config, counters.steps)
            saved_at = -1 if edits or is_edited else counters.saved_at
            state["loop"]["tally"] |= {"saved_at": saved_at, "reached_goal": counters.reached_goal}
        weights = None if state else kind.first_weights()
        if spec.code is not before.code:
            _set_code_aside(folder, before, counters.steps)
        folder.write_sources(spec, replaces=stored["config"])
        log.info("Resuming %s from step %s.", run, f"{counters.steps:,}")
        for change in spec.changes:
            if change not in before.changes:
                log.warning("From step %s, %s.", f"{change['step']:,}", describe(change))
        return run_session(folder, spec, state, weights, on_progress, stop, rescore_best=is_edited)


def _say_finished(run: str | Path, counters: LoopState, config: Config, has_changes: bool) -> None:
    how = f"{config.env.LENGTH_KEY}=N" if counters.steps >= config.train.steps else ""
    how = f"train.stop_at=null {how}".strip() if counters.reached_goal else how
    unused = " Nothing is changed until then." if has_changes else ""
    log.warning(
        "%s has already finished, at step %s. To extend it, add %s.%s",
        run,
        f"{counters.steps:,}",
        how,
        unused,
    )


def _close_finished(
    folder: RunFolder, before: RunSpec, asked: Config, record: State | None, state: State | None
) -> TrainResult:
    """Write a finished run's files again. Of the config that was `asked` for, only its length counts."""
    length = before.config.env.LENGTH_KEY
    ended = replace(
        before, config=fields.with_value(before.config, length, flatten(asked.model_dump())[length])
    )
    folder.write_sources(ended, replaces=_stored_spec(folder, record, state)["config"])
    with closing(open_recorder(folder, kind := kind_of(ended), state)) as recorder:
        recorder.diagnosis = record and record.get("diagnosis")
        recorder.set_status("finished")
    folder.prune(recorder.saved["steps"], before.config.train.keep_checkpoints)
    return result_of(folder, kind.spec, recorder, kind.conclusions())


def _edits(spec: RunSpec) -> dict[str, tuple[str, str | None]]:
    """Return the stored and the present checksum of each file and package that has changed."""
    return spec.code.edits() | {f"{name}/": pair for name, pair in spec.edited_packages().items()}


def _stored_spec(folder: RunFolder, record: State | None, state: State | None) -> State:
    """Return the spec to resume with. The record's has the latest overrides, so it is preferred."""
    if state:
        return (record or state)["setup"]
    if record and record["steps"] == 0:
        return record["setup"]
    config = folder.shown / "config.yaml"
    remedy = f"To repeat it from its start: rl train {quote(str(config))}"
    raise DamagedFileError(
        f"{folder.shown} has no whole state to resume from, so it is left as it is. "
        + (remedy if config.is_file() else "Restore it from a copy, or start a new run.")
    )


def _with_overrides(before: RunSpec, stored: State, overrides: Overrides) -> RunSpec:
    spec = replace(before, config=stored_config(stored, COMMAND_LINE, overrides))
    old, new = flatten(before.config.model_dump()), flatten(spec.config.model_dump())
    changed = [
        key for key in old | new if old.get(key) != new.get(key) and not can_change(before.config, key)
    ]
    if changed:
        changeable, remedy = ", ".join(changeable_keys(before.config)), kind_class(before.config).start_again
        raise ConfigError(
            next((key for key in given_values(overrides) if key in changed), changed[0]),
            "cannot change on resume, because the stored state depends on it. "
            f"These can: {changeable}. {remedy}",
            COMMAND_LINE,
        )
    return spec


def _apply_changes(counters: LoopState, before: Config, after: Config) -> None:
    if after.train.steps != before.train.steps and after.train.steps < counters.steps:
        raise ConfigError(
            after.env.LENGTH_KEY, f"the run is already at step {counters.steps:,}. Give more.", COMMAND_LINE
        )
    if (after.train.steps, after.train.stop_at) != (before.train.steps, before.train.stop_at):
        counters.reached_goal = False
    if after != before and not counters.is_finished(after.train.steps):
        counters.saved_at = -1  # Save at once, so that the change does not rest on the record alone.


def _fit_to_machine(spec: RunSpec) -> ResolvedSpec:
    kind_of(spec).check_environment()
    config = spec.config
    needs_torch = config.train.device not in ("cpu", "auto") or config.train.precision == "bfloat16"
    if needs_torch and config.agent.backend == "compiled":  # Each learner loads the other's state.
        spec = replace(spec, config=fields.with_value(config, "agent.backend", "torch"))
    kind = kind_of(spec)
    kind.check_inputs()
    kind.memory_needed()
    return resolve(spec, kind.network_cost())


def _set_code_aside(folder: RunFolder, spec: RunSpec, step: int) -> None:
    """Keep the code that has trained the run so far, as `code.until-STEP`."""
    for path in (folder.path / label for label in spec.code.stored):
        if path.parent == folder.path and path.is_dir():
            names = (f"{path.name}.until-{step}{f'-{number}' * (number > 1)}" for number in count(1))
            with writing(path):
                path.rename(next(new for name in names if not (new := path.with_name(name)).exists()))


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
