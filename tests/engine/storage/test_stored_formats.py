"""Stored runs must open in every later release. Add a fixture for each new format, and keep the others."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from run_kit import assert_logs_agree, logged_points, record
from search_kit import table

from rlrun.buffers import Replay
from rlrun.engine.storage.files import FORMAT, read_json
from rlrun.engine.storage.folder import RunFolder
from rlrun.engine.storage.migrations import migrated
from rlrun.experiments import compare, resume_sweep
from rlrun.training import evaluate, export_policy, load_policy, resume

FIXTURE = Path(__file__).parents[2] / "fixtures" / "format-1"


@pytest.mark.parametrize("name", ["compiled", "torch", "atari", "connect4"])
def test_a_stored_run_opens_whole_evaluates_and_resumes(tmp_path, caplog, name):
    run = shutil.copytree(FIXTURE / name, tmp_path / "run")
    expected, points = json.loads((FIXTURE / "expected.json").read_text())[name], logged_points(run)
    assert (record(run)["format"], record(run)["status"]) == (1, "interrupted")
    for checkpoint, values in expected["q_values"].items():
        policy = load_policy(run, checkpoint)
        assert policy.q_values(expected["observation"]).tolist() == pytest.approx(values, rel=1e-4, abs=1e-4)
        assert all(1 < length <= 50 for length in policy.evaluate(2).lengths)

    reports = []
    result = resume(run, on_progress=reports.append)
    assert "skipped" not in caplog.text and "did not replay" not in caplog.text
    assert not list(run.glob("*.changed*"))
    assert (reports[0].steps, result.steps) == (expected["step"], 200)
    assert result.backend == ("compiled" if name == "compiled" else "torch")
    assert logged_points(run)[: len(points)] == points
    assert_logs_agree(run)


def test_a_stored_search_opens_and_pays_for_none_of_its_trials_again(tmp_path, caplog):
    """It was killed in its sixth trial, and its checkpoint is of the third."""
    run = shutil.copytree(FIXTURE.with_name("search-1"), tmp_path / "run")
    rows, files = table(run), {path: path.stat().st_ino for path in run.glob("trials/*.json")}
    policy = load_policy(run)
    assert policy.best_score == pytest.approx(-2.17024)
    assert policy.evaluate().returns == pytest.approx([policy.best_score])
    assert policy.q_values([0] * 5, [0.1, 0.9]).tolist() == pytest.approx([0.845084, 0.881116], abs=1e-4)

    assert resume(run).trials == 10
    assert "skipped" not in caplog.text and not list(run.glob("*.changed*"))
    assert (len(rows), len(files)) == (9, 5) and table(run)[:9] == rows
    assert files == {path: path.stat().st_ino for path in files}
    assert_logs_agree(run)


RESUMED = {
    f"{path.parent.name}/{name}": found
    for path in sorted(FIXTURE.parent.glob("format-*/resumed.json"))
    for name, found in json.loads(path.read_text()).items()
}
"""What the release that stored each run found: three returns, and the state of the run once resumed."""


@pytest.mark.sampled(10)
@pytest.mark.parametrize("name", RESUMED)
def test_a_stored_run_scores_and_learns_as_it_did_in_its_own_release(tmp_path, name):
    run, expected = shutil.copytree(FIXTURE.parent / name, tmp_path / "run"), RESUMED[name]
    assert evaluate(run, "last", 3, trust=True).returns == pytest.approx(expected["returns"])
    data = [f"buffer.dataset={FIXTURE.parent}/format-3/pole-v0"] if "demonstrations" in name else []
    result = resume(run, data)
    assert (result.steps, result.updates) == (expected["steps"], expected["updates"])
    weights = load_policy(run, "last").weights()
    norms = {key: float(abs(weights[key]).sum()) for key in expected["norms"]}
    assert norms == pytest.approx(expected["norms"], rel=2e-3, abs=2e-3)
    assert len(compare([run]).groups) == 1


def test_a_stored_run_on_a_table_resumes_and_estimates_as_it_did_in_its_own_release(tmp_path):
    pytest.importorskip("polars")
    folder = FIXTURE.with_name("logs-5")
    run, table = shutil.copytree(folder / "run", tmp_path / "run"), f"env.path={folder}/decisions.csv"
    expected = json.loads((folder / "expected.json").read_text())
    assert load_policy(run, "last").q_values(expected["row"]) == pytest.approx(expected["q_values"], abs=1e-4)
    assert resume(run, [table]).estimate.mean_return == pytest.approx(expected["mean_return"], rel=1e-3)


def test_every_format_has_stored_runs():
    assert {name.partition("/")[0] for name in RESUMED} == {f"format-{n + 1}" for n in range(FORMAT)}


def test_an_old_record_gains_the_present_keys_once_and_keeps_its_format():
    """A sweep amends a record in place, so that it is migrated a second time."""
    present = read_json(FIXTURE.parent / f"format-{FORMAT}/own-files/run.json", "run")
    for path in FIXTURE.parent.glob("*/*/run.json"):
        found, written_in = read_json(path, "run"), json.loads(path.read_text())["format"]
        assert found.keys() >= present.keys() and found["setup"].keys() == present["setup"].keys()
        assert found["format"] == found["setup"]["format"] == written_in
        assert migrated(found) == found


@pytest.mark.slow
def test_a_stored_sweep_that_was_grown_grows_on_as_it_did_in_its_own_release(tmp_path):
    """Its rate was lowered at step 100, which a new seed must repeat."""
    folder = shutil.copytree(FIXTURE.with_name("sweep-3"), tmp_path / "sweep")
    runs = resume_sweep(folder, ["train.steps=200"], seeds=3, jobs=1).runs
    weights = [load_policy(run.run_dir, "last").weights().values() for run in runs]
    norms = [sum(abs(array).sum() for array in each) for each in weights]
    assert norms == pytest.approx([73.70973, 73.98055, 66.38846], rel=2e-3)
    assert [group.runs for group in compare(folder).groups] == [3]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["format-2/dense-frames", "format-3/compressed-frames"])
def test_stored_frames_come_through_a_resume_compressed_and_unaltered(tmp_path, name):
    """Both fixtures are of the same run, so the dense frames of the one are also the first of the other."""
    dense = RunFolder(FIXTURE.parent / "format-2/dense-frames").read_state()["loop"]["replay"]["log"]
    run = shutil.copytree(FIXTURE.parent / name, tmp_path / "run")
    resume(run)
    state = RunFolder(run).read_state()["loop"]["replay"]
    assert sum(map(len, state["log"]["frames"]["data"])) < 0.1 * 84 * 84 * state["log"]["written"]

    settings = {key: state["layout"][key] for key in ("capacity", "n_step", "gamma", "history", "envs")}
    replay = Replay((84, 84), "uint8", replacement=False, **settings)
    replay.load_state(state)
    batch = replay.sample(1000)
    newest = batch.observations[batch.ids.argsort(), -1]
    np.testing.assert_array_equal(newest[: dense["written"]], dense["observations"], strict=True)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    "name",
    [
        *(f"format-1/{name}" for name in ("big-rewards", "connect4", "iqn-soft", "own-code")),
        "format-2/changed",
        "format-3/memory",
        "format-3/compressed-frames",
    ],
)
def test_a_stored_run_exports(tmp_path, name):
    reward_scale = RESUMED[name]["norms"].get("units.value_scale", 1)
    exported = export_policy(FIXTURE.parent / name, tmp_path / "policy.onnx", trust=True)
    assert exported.max_difference < 1e-4 * reward_scale
