"""The tutorial's files and commands, as the page has them, with shorter runs."""

import re
import runpy
import shlex
from pathlib import Path

from typer.testing import CliRunner

from rlrun.cli.main import app

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text("utf-8")
SHORTER = {"steps: 10_000": "steps: 1_050", "episodes: 50": "episodes: 2", "trials: 12": "trials: 2"}
SHORTER |= {
    "count: 2": "count: 1",
    "--seeds 5": "--jobs 1",
    "train cartpole": "train cartpole train.steps=100",
}


def test_the_tutorial_runs_from_top_to_bottom(tmp_path, monkeypatch, diagnosed):
    monkeypatch.chdir(tmp_path)
    page = re.sub("|".join(SHORTER), lambda found: SHORTER[found[0]], PAGE)
    for name, text in re.findall(r"```(?:python|yaml)\n# (\S+)\n(.*?)```", page, re.DOTALL):
        Path(name).write_text(text)
    commands = re.findall(r"^rl (.*)", page, re.MULTILINE)
    for command in commands:
        done = CliRunner().invoke(app, shlex.split(command))
        assert done.exit_code == 0, (command, done.output)
    assert len(commands) == 10 and runpy.run_path("order.py")["q_values"].shape == (6, 6)
