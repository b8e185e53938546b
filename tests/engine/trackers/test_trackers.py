"""Trackers, against a stand-in for W&B's library and against the real ones, offline and on a local store."""

import json
import shutil
import struct
from importlib.util import find_spec
from pathlib import Path

import pytest
from run_kit import (
    SMALL,
    assert_same_run,
    crashed_run,
    flip_bit,
    kill_after_checkpoint,
    logged_points,
    small_run,
    state_path,
    stopped_run,
    write_config,
)

from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError, InputError
from rlrun.engine.trackers import tracking
from rlrun.engine.trackers.redaction import redacted
from rlrun.experiments import compare, sweep
from rlrun.training import evaluate, resume, train

WANDB = "train.callbacks=[wandb]"
STAND_IN = '''
"""Stands in for W&B and its server, which keeps each record as a file of lines."""
import json, os, time
from pathlib import Path
from types import SimpleNamespace

Settings = dict

def setup(settings):
    return SimpleNamespace(settings=SimpleNamespace(mode="online", project=None))

def misbehave(moment):
    if (order := Path(f"at-{moment}")).exists():
        if (what := order.read_text()).endswith("once"):
            order.unlink()
        if what == "hang":
            time.sleep(1000)
        if what.startswith("crash"):
            os._exit(3)
        raise ConnectionError("no route")

class init:
    disabled, url = False, "a page"

    def __init__(self, id, resume, **described):
        misbehave("start")
        self.path, self.dir = Path("server", f"{id}.jsonl"), f"wandb/run-{id}/files"
        self.path.touch(exist_ok=resume == "allow")
        self.path.with_suffix(".json").write_text(json.dumps(described))
        self.step = len(self.path.read_text().splitlines())

    def define_metric(self, name, step_metric=None):
        pass

    def log(self, row, step, commit):
        misbehave(step)
        assert step == self.step
        self.step += 1
        with self.path.open("a") as file:
            print(json.dumps(row), file=file)

    def finish(self, exit_code):
        self.path.with_suffix(".exit").write_text(str(exit_code))
'''


@pytest.fixture(autouse=True)
def _nothing_leaves_the_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        **{f"WANDB_{name}DIR": str(tmp_path) for name in ("", "CONFIG_", "CACHE_", "DATA_")},
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_TRACKING_URI": (tmp_path / "mlruns").as_uri(),
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "DO_NOT_TRACK": "1",
    }.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "library").mkdir()
    (tmp_path / "library/wandb.py").write_text(STAND_IN)
    monkeypatch.syspath_prepend(tmp_path / "library")
    (tmp_path / "server").mkdir()
    return tmp_path / "server"


def points_in(rows):
    named = ((tag, row["global_step"], value) for row in rows for tag, value in row.items())
    return [point for point in named if "/" in point[0]]


def record_id(run, kind="wandb"):
    return json.loads((run / f"trackers/{kind}.json").read_text())["id"]


def held(server, run):
    return points_in(map(json.loads, (server / f"{record_id(run)}.jsonl").read_text().splitlines()))


def test_a_record_continues_after_a_crash_of_the_run_or_the_tracker(tmp_path, server, unbroken, caplog):
    Path("at-3").write_text("crash once")
    crashed_run(run := tmp_path / "run", 250, WANDB)
    assert len(held(server, run)) < len(logged_points(run))
    resume(run)
    assert "exited with code 3" in caplog.text
    assert held(server, run) == logged_points(run)
    assert [path.read_text() for path in server.glob("*.exit")] == ["0"]
    assert_same_run(run, unbroken())
    assert len(compare([run, unbroken("seed=1")]).groups) == 1


@pytest.mark.parametrize(
    ("moment", "what"), [pytest.param("start", "fail", marks=pytest.mark.slow), (2, "hang")]
)
def test_a_tracker_never_costs_the_run_and_catches_up(tmp_path, server, caplog, monkeypatch, moment, what):
    (order := Path(f"at-{moment}")).write_text(what)
    with monkeypatch.context() as patch:
        patch.setattr(tracking, "PATIENCE_SECONDS", 2 if what == "hang" else 60)
        result = small_run(run := tmp_path / "run", WANDB)
    assert result.steps == 300
    assert ("no route" if what == "fail" else "in time") in caplog.text and "rl resume" in caplog.text
    order.unlink()
    resume(run)
    assert held(server, run) == logged_points(run)


@pytest.mark.slow
def test_a_copy_and_a_run_that_has_lost_sent_points_get_new_records(tmp_path, server):
    first = record_id(run := small_run(tmp_path / "run", WANDB).run_dir)
    resume(copy := shutil.copytree(run, tmp_path / "copy"))
    resume(run := run.rename(tmp_path / "moved"))
    assert record_id(copy) != first == record_id(run)
    flip_bit(state_path(run, 300), -1)
    resume(run)
    assert record_id(run) != first and held(server, run) == logged_points(run)


def test_a_tracker_can_join_and_leave_a_run_with_its_own_callback(tmp_path, server, unbroken):
    own = f"{Path(__file__).parents[3]}/examples/own_callback/patience.py:Patience"
    stopped_run(run := tmp_path / "run", 150, f"train.callbacks=[{own}]")
    with pytest.raises(ConfigError, match=r"train\.callbacks: cannot change"):
        resume(run, [WANDB])
    resume(run, [f"train.callbacks=[wandb, {own}]"])
    assert held(server, run) == logged_points(run)
    assert_same_run(run, unbroken(f"train.callbacks=[{own}]"))
    resume(run, [f"train.callbacks=[{own}]", "train.steps=400"])
    assert held(server, run) != logged_points(run)


@pytest.mark.parametrize(
    ("kwargs", "sent"),
    [
        ({"headers": {"Authorization": "Bearer a"}}, {"headers": {"Authorization": "***"}}),
        ({"auth": ["me", "a"], "db_pwd": 1234}, {"auth": ["***", "***"], "db_pwd": "***"}),
        ({"url": "x://me:a@host/q?key=a&b=1"}, {"url": "x://***@host/q?***"}),
        ({"dsn": "user=me password='a b'"}, {"dsn": "user=me password=***"}),
        ({"db": "sqlite:////home/me/a.db"}, {"db": "sqlite:///***/a.db"}),
        ({"tokenizer": "bpe", "max_tokens": 5, "passengers": 3, "author": "me", "auth": False}, None),
    ],
)
def test_secrets_are_hidden_wherever_they_stand_and_other_keywords_are_kept(kwargs, sent):
    assert redacted({"kwargs": kwargs}) == {"kwargs": sent or kwargs}


def test_no_secret_is_sent_and_a_strangers_run_sends_nothing_without_trust(tmp_path, server, stranger):
    Path("task.py").write_text("import gymnasium\ndef make(**_): return gymnasium.make('CartPole-v1')")
    kwargs = {"api_key": "hunter2", "data": str(tmp_path / "a.csv"), "db": "x://me:hunter2@host", "keys": 3}
    keys = {"env.id": "task.py:make", "env.kwargs": kwargs, "train.callbacks": "wandb", "train.steps": 50}
    run = train(SMALL, keys, tmp_path / "run").run_dir
    sent = (server / f"{record_id(run)}.json").read_text()
    assert "hunter2" not in sent and str(tmp_path) not in sent
    assert json.loads(sent)["config"]["env"]["kwargs"]["keys"] == 3

    stranger()
    evaluate(run, episodes=1, trust=True)  # That trusts the code, but a policy names no tracker.
    for use in (lambda: resume(run), lambda: train(run / "config.yaml", out=tmp_path / "again")):
        with pytest.raises(InputError, match=r"before: the tracker wandb\..*--trust"):
            use()


@pytest.mark.parametrize(
    ("callbacks", "problem"),
    [
        ("[wandb, WandB]", "wandb twice"),
        ("[wand]", "Did you mean wandb"),
        ("[{kind: wandb, kwargs: {project: team/name}}]", "takes no /"),
        ("[{kind: wandb, kwargs: {projet: a}}]", "projet"),
        ("[{kind: mlflow, kwargs: {tracking_uri: 'postgresql://me:pw@localhost/db'}}]", "holds a password"),
    ],
)
def test_a_bad_tracker_is_refused(callbacks, problem):
    with pytest.raises(ConfigError, match=problem):
        load_config(SMALL, [f"train.callbacks={callbacks}"])


def test_a_missing_library_is_refused_before_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("rlrun.engine.factory.callbacks.find_spec", lambda name: None)
    with pytest.raises(ConfigError, match=r"rlrun\[wandb\]"):
        small_run(tmp_path / "run", WANDB)


def offline_records(run):
    """The records in W&B's only offline file of a run. It has LevelDB's blocks, after a 7-byte header."""
    from wandb.proto.wandb_internal_pb2 import Record

    (path,) = Path().glob(f"wandb/offline-run-*/run-{record_id(run)}.wandb")
    data, start, parts, records = path.read_bytes(), 7, b"", []
    while start < len(data):
        _, size, part = struct.unpack_from("<IHB", data, start)
        parts, start = parts + data[start + 7 : start + 7 + size], start + 7 + size
        start += -start % 2**15 if -start % 2**15 < 7 else 0
        if part in (1, 4):
            records, parts = [*records, Record.FromString(parts)], b""
    return records


def offline_points(run):
    rows = [record.history.item for record in offline_records(run) if record.HasField("history")]
    return points_in(
        {each.key or each.nested_key[0]: json.loads(each.value_json) for each in row} for row in rows
    )


def mlflow_run(run):
    from mlflow import MlflowClient

    client, id = MlflowClient(), record_id(run, "mlflow")
    found = client.get_run(id)
    points = (point for name in found.data.metrics for point in client.get_metric_history(id, name))
    return found, sorted((point.key, point.step, point.value) for point in points)


real = pytest.mark.skipif(not (find_spec("wandb") and find_spec("mlflow")), reason="needs both extras")
BOTH = "train.callbacks=[wandb, {kind: mlflow, kwargs: {experiment: stocks}}]"


@real
@pytest.mark.slow
def test_the_real_trackers_hold_the_log_after_a_kill_and_a_resume(tmp_path):
    stopped_run(run := tmp_path / "run", 150, BOTH)
    ids = record_id(run), record_id(run, "mlflow")
    assert mlflow_run(run)[0].info.status == "KILLED"
    resume(run, ["train.steps=400"])
    kill_after_checkpoint(killed := tmp_path / "killed", 200, write_config(tmp_path), BOTH)
    resume(killed)
    for each in (run, killed):
        assert sorted(offline_points(each)) == mlflow_run(each)[1] == sorted(logged_points(each))
    found, _ = mlflow_run(run)
    assert ids == (record_id(run), found.info.run_id) and found.info.status == "FINISHED"
    assert (found.data.params["train.steps"], found.data.tags["resumed.train.steps"]) == ("300", "400")
    assert str(tmp_path) not in str(offline_records(run))


@real
@pytest.mark.slow
def test_the_real_trackers_group_a_sweep(tmp_path):
    sweep(write_config(tmp_path), [BOTH, "agent.double=true,false"], tmp_path / "study", jobs=2)
    runs = sorted(path.parent for path in tmp_path.glob("study/**/run.json"))
    described = [next(each.run for each in offline_records(run) if each.HasField("run")) for run in runs]
    assert [(each.run_group, each.job_type) for each in described] == [
        ("study", run.parent.name) for run in runs
    ]
    assert len(runs) == 2 and len({mlflow_run(run)[0].data.tags["mlflow.parentRunId"] for run in runs}) == 1


@real
@pytest.mark.slow
def test_wandb_offline_holds_though_the_task_changes_directory(tmp_path, monkeypatch):
    from rlrun.engine.trackers.wandb_record import _mode_where_started

    (tmp_path / "shell/wandb").mkdir(parents=True)
    (tmp_path / "shell/wandb/settings").write_text("[default]\nmode = offline\n")
    monkeypatch.setenv("PWD", str(tmp_path / "shell"))
    monkeypatch.delenv("WANDB_MODE")  # Only the file is read, and no run starts.
    assert _mode_where_started() == "offline"


@real
@pytest.mark.slow
def test_each_name_becomes_one_that_mlflow_takes_and_no_two_the_same():
    from mlflow.utils.validation import _validate_length_limit, _validate_metric_name

    from rlrun.engine.trackers.mlflow_record import allowed_name

    names = ["a/b", "a/b%", "a/b&", "a//b", "../b", "/", "a/.", "a/\n", "é" * 300, "é" * 301]
    allowed = [allowed_name(name) for name in names]
    assert allowed[0] == "a/b" and len(set(allowed)) == len(names)
    for name in allowed:
        _validate_metric_name(name)
        _validate_length_limit("name", 250, name)
