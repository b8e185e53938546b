import json
import os

import pytest
from compare_kit import search_config
from run_kit import contents, record, rl
from typer.testing import CliRunner

from rlrun.cli.main import app
from rlrun.training import train


def as_json(*arguments, code=0):
    result = CliRunner().invoke(app, ["export", *map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return json.loads(result.stdout)


def test_it_writes_one_file_and_says_how_to_call_it(finished, tmp_path):
    done = CliRunner().invoke(app, ["export", str(finished), str(tmp_path / "new/policy.onnx")])
    assert done.exit_code == 0, done.output
    assert f"best.safetensors, of step {record(finished)['best_step']:,}." in " ".join(done.stdout.split())
    assert "Input:  observation float32[batch, 4]" in done.stdout
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["policy.onnx"]


@pytest.mark.slow
def test_the_exporters_libraries_print_nothing_in_a_new_process(finished, tmp_path):
    done = rl("export", finished, tmp_path / "policy.onnx")
    assert (done.returncode, done.stderr) == (0, "")


def test_the_last_policy_as_json_with_usage_reports_off(finished, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    last = as_json(finished, tmp_path / "a.onnx", "--checkpoint", "last")
    assert (last["policy"][-16:], last["bytes"]) == ("last.safetensors", (tmp_path / "a.onnx").stat().st_size)
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_bad_input_writes_nothing(finished, tmp_path):
    before = contents(tmp_path)
    assert "ends in .onnx" in as_json(finished, finished / "checkpoints/best.safetensors", code=2)["error"]
    assert "does not exist" in as_json(tmp_path / "typo", tmp_path / "a.onnx", code=2)["error"]
    assert contents(tmp_path) == before


def test_a_search_is_refused(tmp_path):
    run = train(search_config(tmp_path, "minimize"), ["env.trials=2"], tmp_path / "run").run_dir
    assert "is a search" in as_json(run, tmp_path / "a.onnx", code=2)["error"]
