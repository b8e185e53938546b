"""Messages that must name the cause and what to type, and files that a command must not replace unasked."""

import re

import pytest
from run_kit import write_config
from typer.testing import CliRunner

from rlrun.cli.main import app


@pytest.fixture(autouse=True)
def in_a_folder_with_a_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_config(tmp_path)


def said(*arguments, code):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return " ".join(re.sub(r"[│╭╮╰╯─]|\x1b\[[\d;]*m", " ", result.output).split())


@pytest.mark.parametrize(
    ("flag", "override"),
    [
        ("--seed 3", "seed=3"),
        ("--agent.lr=1e-3", "agent.lr=1e-3"),
        ("--batch-size 8", "train.batch_size=8"),
        ("--total-timesteps 500", "train.steps=500"),
    ],
)
def test_a_setting_given_as_a_flag_is_answered_with_its_override(flag, override):
    assert f"write {override}" in said("train", "small.yaml", *flag.split(), code=2)


def test_a_crash_in_the_users_code_begins_with_their_frames(tmp_path):
    (tmp_path / "task.py").write_text("def make():\n    return 1 / 0")
    arguments = ("train", "small.yaml", "env.id=task.py:make")
    assert re.findall(r'File ".*?(\w+\.py)"', said(*arguments, code=1)) == ["task.py"]
    assert "plan.py" in said(*arguments, "--debug", code=1)


@pytest.mark.parametrize(
    "command",
    [
        "export RUN out.onnx",
        "compare RUN --csv out.csv",
        "compare RUN --plot out.png",
        "eval RUN --video out.gif",
    ],
)
def test_an_existing_file_is_replaced_only_by_force(tmp_path, unbroken, command):
    file = tmp_path / command.split()[-1]
    file.write_text("mine")
    assert "--force" in said(*command.replace("RUN", "absent").split(), code=2)
    assert file.read_text() == "mine"
    if "export" not in command:  # Its own tests force it.
        said(*command.replace("RUN", str(unbroken())).split(), "--force", code=0)
        assert file.read_bytes() != b"mine"
