import json
import subprocess
import sys
from importlib.metadata import version
from statistics import fmean

import pytest
import yaml
from run_kit import contents, record, rl, wrapped, write_config
from typer.testing import CliRunner

from rlrun.cli.main import app
from rlrun.core.config.loader import load_config


@pytest.fixture(autouse=True)
def in_a_folder_with_a_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_config(tmp_path)


def invoke(*arguments, code=0):
    """Run the command in this process."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def as_json(*arguments, code=0):
    return json.loads(invoke(*arguments, "--json", code=code).stdout)


def test_train_resume_and_eval_give_their_keys():
    trained = as_json("train", "small.yaml", "train.steps=100", "--out", "run")
    assert trained.items() >= {"run_dir": "run", "steps": 100, "updates": 20, "backend": "compiled"}.items()
    resumed = as_json("resume", "run", "train.steps=130")
    assert resumed.keys() == trained.keys()
    assert (resumed["steps"], resumed["updates"]) == (130, 30)
    assert resumed["train_seconds"] > trained["train_seconds"] > 0
    assert as_json("resume", "run") == resumed

    scores = as_json("eval", "run", "--episodes", 7)
    assert (len(scores["returns"]), scores["mean_return"]) == (7, fmean(scores["returns"]))
    assert scores["policy"].endswith("best.safetensors")
    last = as_json("eval", "run", "--checkpoint", "last", "--episodes", 7, "--seed", 3)
    assert last["step"] == 130
    assert last == as_json("eval", last["policy"], "--episodes", 7, "--seed", 3)


def test_results_go_to_stdout_and_plain_progress_lines_to_stderr():
    result = invoke("train", "small.yaml", "--out", "my run")
    assert "Trained 300 steps" in result.stdout and "rl eval 'my run'" in result.stdout
    assert "300/300" not in result.stdout
    last_line = [line for line in result.stderr.splitlines() if "random play" not in line][-1]
    assert last_line.startswith("step 300/300  return ") and "steps/s  0:00:00 left" in last_line
    assert "\x1b" not in result.output
    assert "over 1 episode;" in invoke("eval", "my run", "--episodes", 1).stdout
    assert "already finished" in invoke("resume", "my run").stderr


def test_check_prints_a_config_that_loads_and_writes_nothing(tmp_path):
    before = contents(tmp_path)
    text = invoke("check", "small.yaml", "agent.backend=auto", "agent.lr=1e-4").stdout
    found = as_json("check", "small.yaml", "agent.backend=auto", "agent.lr=1e-4")
    assert contents(tmp_path) == before
    assert "# Learner: compiled" in text and "# Memory: " in text
    assert (found["backend"], found["parameters"]) == ("compiled", 4 * 8 + 3 * 8 + 8 * 2 + 2)
    assert found["memory_bytes"] > 150 * 4 * 4
    (tmp_path / "resolved.yaml").write_text(text)
    assert load_config("resolved.yaml").model_dump() == found["config"]
    assert found["config"]["agent"]["lr"] == 1e-4


def test_presets_are_listed_and_printed():
    names = list(as_json("presets")["presets"])
    assert [line.split()[0] for line in invoke("presets").stdout.splitlines()] == names
    assert yaml.safe_load(invoke("presets", names[0]).stdout) == yaml.safe_load(
        as_json("presets", names[0])["yaml"]
    )
    assert f"Did you mean {names[0]}?" in invoke("presets", names[0] + "x", code=2).stderr


def test_version():
    assert invoke("--version").stdout == f"rlrun {version('rlrun')}\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ["empty"]),
        ("env: {id: CartPole-v1}\nagent: {gama: 0.9}", ["agent.gama", "Did you mean agent.gamma?"]),
        ("env: {id: CartPol-v1}", ["env.id", "CartPole"]),
        ("env: {id: CartPole-v1}\nseed: 1\nseed: 2", ["seed", "duplicate key"]),
        ("env: {id: CartPole-v1}\ntrain: {steps: many}", ["train.steps", "many"]),
        ("env: {id: CartPole-v1}\nagent: {gamma: .nan}", ["agent.gamma"]),
        ("env: {id: Pendulum-v1, wrappers: [ClipAction]}", ["env.id", "finite low and high"]),
        ("extends: bad.yaml", ["extends", "cycle"]),
        ("env: {id: CartPole-v1}\nbuffer: {capacity: 1e12}", ["buffer.capacity", "memory"]),
        ("env: {id: missing.py:Task}", ["env.id", "missing.py"]),
        (
            "env: {id: CartPole-v1}\nagent: {backend: compiled, head: {kind: iqn}}",
            ["agent.backend", "agent.head"],
        ),
    ],
)
def test_a_bad_config_exits_2_before_anything_is_written(tmp_path, text, words):
    (tmp_path / "bad.yaml").write_text(text)
    for arguments in (["train", "bad.yaml"], ["train", "bad.yaml", "--out", "a/b"], ["check", "bad.yaml"]):
        result = invoke(*arguments, code=2)
        assert result.stdout == "" and "Traceback" not in result.stderr
        assert [word for word in ["bad.yaml", *words] if word not in result.stderr] == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.yaml", "small.yaml"]


@pytest.mark.parametrize(
    "arguments",
    [
        "train nowhere.yaml",
        "train small.yaml seed",
        "train small.yaml --out finished",
        "check small.yaml seed=-1",
        "resume nowhere",
        "resume finished seed=1",
        "eval nowhere",
        "eval finished --episodes 0",
        "presets nowhere",
    ],
)
def test_bad_input_gives_one_json_object_and_a_traceback_only_on_request(tmp_path, finished, arguments):
    before = contents(tmp_path)
    result = invoke(*arguments.split(), "--json", code=2)
    failure = json.loads(result.stdout)
    assert failure["exit_code"] == 2
    assert result.stderr == f"error: {failure['error']}\n"
    assert "Traceback" in invoke(*arguments.split(), "--debug", code=2).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("what", "cause", "traced"),
    [
        ("reward", "non-finite", False),
        ("raise", "ZeroDivisionError: the simulator broke", True),
        ("exit", "SystemExit", True),
    ],
)
def test_a_failure_while_running_exits_1_with_a_traceback_for_a_users_own_code(tmp_path, what, cause, traced):
    result = invoke(
        "train", "small.yaml", wrapped("Fault", at=130, what=what), "--out", "run", "--json", code=1
    )
    error = json.loads(result.stdout)["error"]
    assert cause in error and "step 130" in error and "checkpoint of step 100 is kept" in error
    assert ("Traceback" in result.stderr) == ('parts.py", line' in result.stderr) == traced
    assert record(tmp_path / "run")["status"] == "failed" and cause in record(tmp_path / "run")["error"]


@pytest.mark.parametrize("arguments", [("eval", "run", "--episodes", "few"), ("export", "run")])
def test_a_wrong_or_missing_argument_exits_2_in_json_too(arguments):
    result = rl(*arguments, "--json")
    assert result.returncode == json.loads(result.stdout)["exit_code"] == 2


def test_nothing_that_an_environment_prints_gets_into_the_json():
    result = rl("train", "small.yaml", wrapped("Chatty"), "--json")
    assert json.loads(result.stdout)["steps"] == 300
    assert all(f"from {place}" in result.stderr for place in ("Python", "C", "an exit hook"))


def imported_by(*commands):
    script = f"""
import sys
from rlrun.cli.main import app
for command in {commands}:
    assert not app(command.split(), standalone_mode=False)
print(*sys.modules)
"""
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1].split())


def test_help_imports_neither_torch_nor_numba():
    modules = imported_by("--help", "train --help", "--version")
    assert "typer" in modules and not modules & {"torch", "numba"}


def test_a_compiled_run_never_imports_torch():
    auto = "agent.backend=auto train.device=auto train.threads=auto"
    commands = [
        f"check small.yaml {auto}",
        f"train small.yaml {auto} --out run",
        "resume run train.steps=310",
    ]
    modules = imported_by(*commands, "eval run --episodes 1")
    assert "numba" in modules and "torch" not in modules


def test_schema_prints_one_object_either_way():
    assert json.loads(invoke("schema").stdout) == as_json("schema")
    assert {"extends", "env", "agent"} <= as_json("schema")["properties"].keys()
