"""Damaged files, newer formats and a full disk."""

import errno
import os
import shutil

import pytest
from run_kit import (
    PARTS,
    assert_same_run,
    contents,
    flip_bit,
    record,
    small_run,
    state_path,
    state_steps,
    stopped_run,
    weights,
)

from rlrun.core.errors import DamagedFileError, InputError, RunError
from rlrun.engine.storage import files as storage
from rlrun.training import load_policy, resume

MAZE = f"env.id={PARTS}:Maze"
FILES = [
    ".lock",
    "checkpoints/best.safetensors",
    "checkpoints/last.safetensors",
    "checkpoints/state-*100.safetensors",
    "checkpoints/state-*200.safetensors",
    "code/parts.py",
    "config.yaml",
    "events.out.tfevents.*",
    "metrics.jsonl",
    "run.json",
]
DAMAGE = {
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "flipped": lambda path: flip_bit(path, -5) if path.stat().st_size else path.write_bytes(b"\1"),
    "deleted": lambda path: path.unlink(),
}


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """A run with every kind of file, left as a kill just after step 200's checkpoint would leave it."""
    folder, write = tmp_path_factory.mktemp("evaluated"), storage.write_json

    def copy_at_200(path, kind, content, is_private):
        write(path, kind, content, is_private)
        if content["steps"] == 200:
            shutil.copytree(path.parent, folder / "copy")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storage, "write_json", copy_at_200)
        small_run(folder / "run", MAZE)
    return folder / "copy"


@pytest.fixture
def run(evaluated, tmp_path):
    return shutil.copytree(evaluated, tmp_path / "run")


def test_the_list_of_files_is_complete(run):
    assert {path.relative_to(run) for name in FILES for path in run.glob(name)} == contents(run).keys()


@pytest.mark.sampled(12)
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", FILES)
def test_a_run_recovers_from_damage_to_any_one_file(run, unbroken, caplog, name, damage):
    (path,) = run.glob(name)
    DAMAGE[damage](path)
    resume(run)
    assert_same_run(run, unbroken(MAZE))
    assert (str(path) in caplog.text) or not name.endswith(("200.safetensors", "run.json"))
    for source in ("config.yaml", "code/parts.py"):
        assert (run / source).read_bytes() == (unbroken(MAZE) / source).read_bytes()


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", [name.replace("100", "300") for name in FILES if "code" not in name])
def test_resuming_repairs_a_finished_run(finished, unbroken, name):
    (path,) = finished.glob(name)
    DAMAGE["cut short"](path)
    resume(finished)
    assert_same_run(finished, unbroken())


def test_an_edited_config_is_set_aside_and_does_not_change_training(run, unbroken, caplog):
    edited = (run / "config.yaml").read_text().replace("gamma: 0.99", "gamma: 0.5")
    (run / "config.yaml").write_text(edited)
    resume(run)
    assert (run / "config.yaml.changed1").read_text() == edited
    assert "Yours is now config.yaml.changed1" in caplog.text
    assert_same_run(run, unbroken(MAZE))


def test_one_state_alone_is_enough(run, unbroken):
    for name in contents(run):
        if run / name != state_path(run, 100):
            (run / name).unlink()
    resume(run)
    assert_same_run(run, unbroken(MAZE))


@pytest.mark.parametrize("damage", DAMAGE)
def test_with_no_whole_state_the_run_is_left_as_it_is(run, damage):
    for step in state_steps(run):
        DAMAGE[damage](state_path(run, step))
    before = contents(run)
    with pytest.raises(DamagedFileError, match=r"no whole state to resume from.*rl train .*config\.yaml"):
        resume(run)
    assert contents(run) == before


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(("name", "other"), [("best", "last"), ("last", "best")])
def test_a_damaged_policy_is_named_with_the_remedy(finished, unbroken, name, other, damage):
    DAMAGE[damage](finished / "checkpoints" / f"{name}.safetensors")
    with pytest.raises(DamagedFileError, match=rf"{name}\.safetensors is .*Use the {other} checkpoint"):
        load_policy(finished, name)
    assert weights(finished, other) == weights(unbroken(), other)


@pytest.mark.parametrize("name", ["run.json", "checkpoints/state-000000000300.safetensors"])
def test_a_run_with_a_file_of_a_newer_format_is_refused_and_left_as_it_is(finished, monkeypatch, name):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", storage.FORMAT + 1)
        write = storage.write_json if name == "run.json" else storage.write_tensors
        write(finished / name, "anything", {})
    before = contents(finished)
    with pytest.raises(InputError, match=f"{name} has format version {storage.FORMAT + 1}.*Upgrade rlrun"):
        resume(finished, ["train.steps=400"])
    assert contents(finished) == before


@pytest.mark.sampled(1)
@pytest.mark.parametrize("victim", ["state", "metrics"])
def test_a_file_that_cannot_grow_stops_the_run_and_loses_nothing(tmp_path, unbroken, victim):
    resource, run = pytest.importorskip("resource"), tmp_path / "run"
    overrides = ("train.log_every=1", "train.checkpoint_every=null") if victim == "metrics" else ()
    reference, limits = unbroken(*overrides), resource.getrlimit(resource.RLIMIT_FSIZE)
    saved = state_path(run, stopped_run(run, 20, *overrides))
    before = saved.read_bytes()
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 500, limits[1]))
    try:
        with pytest.raises(RunError) as failure:
            resume(run)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    failure.match(r"cannot write \S+(state-0+100|metrics.jsonl|tfevents).*too large.*Free some disk space")
    assert ("state-" in str(failure.value)) == (victim == "state")
    failure.match("The checkpoint of step 20 is kept.*`rl resume` continues")
    assert saved.read_bytes() == before
    assert record(run)["status"] == "failed"
    assert not [*run.rglob("*.partial"), *run.rglob(".tmp*")]
    resume(run)
    assert_same_run(run, reference)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("syncs", range(0, 22, 2))
def test_a_disk_that_fills_at_any_write_of_a_resume_loses_nothing(run, unbroken, monkeypatch, syncs):
    left = iter(range(syncs))

    def fsync(descriptor):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(RunError, match="No space left on device"):
        patch.setattr(os, "fsync", fsync)
        resume(run, ["train.checkpoint_every=50"])
    assert not list(run.rglob("*.partial"))
    resume(run)
    assert_same_run(run, unbroken(MAZE))
