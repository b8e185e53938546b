import json
import subprocess
import sys

import pytest
from compare_kit import fake_group
from typer.testing import CliRunner

from rlrun.cli.main import app


@pytest.fixture(autouse=True)
def in_a_folder_with_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fake_group(tmp_path / "a", [[0, 10], [0, 20], [0, 30]])
    fake_group(tmp_path / "b", [[50, 40]] * 3, "buffer.kind=prioritized")


def invoke(*arguments, code=0):
    result = CliRunner().invoke(app, ["compare", *arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_the_table_goes_to_stdout_and_the_warnings_to_stderr():
    result = invoke("a", "b", "--target", "45")
    assert [" ".join(line.split()) for line in result.stdout.splitlines()[-2:]] == [
        "buffer.kind=prioritized 3 40 [40, 40] 1.00 too few seeds 3 of 3 100 2.0",
        "buffer.kind=uniform 3 20 [-7, 47] - baseline 0 of 3 - -",
    ]
    assert "Too few seeds to tell, in every group" in result.stderr


def test_json_has_its_keys_and_the_flags_reach_the_library(tmp_path):
    flags = (
        "--checkpoint best --reference CartPole-v1=-100,100 --baseline buffer.kind=prioritized --csv t.csv"
    )
    found = json.loads(invoke(".", *flags.split(), "--json").stdout)
    best = {"name": "buffer.kind=prioritized", "runs": 3, "iqm": 0.75, "ci_low": 0.75, "ci_high": 0.75}
    assert found["groups"][0].items() >= best.items()
    assert (found["improvements"][0]["probability"], found["csv"], len(found["warnings"])) == (0, "t.csv", 1)
    assert (tmp_path / "t.csv").exists()


def test_a_label_splits_at_the_last_sign_and_is_printed_as_it_is():
    label = "[bold]PER[/] :smile:"
    text = invoke("a", "b", "--label", f"buffer.kind=prioritized={label}", "--baseline", label).stdout
    assert text.splitlines()[-2].startswith(label) and text.splitlines()[-2].endswith("baseline")
    assert (
        "two groups"
        in invoke(
            ".", "--label", "buffer.kind=prioritized=x", "--label", "buffer.kind=uniform=x", code=2
        ).stderr
    )


def test_several_environments_are_listed_with_their_scales(tmp_path):
    fake_group(tmp_path / "a", [[-500, -100]] * 3, preset="acrobot")
    text = invoke("a").stdout
    assert "Acrobot-v1: 0 is -500 and 1 is -100, the worst and best evaluation here." in text
    assert "Acrobot-v1 -100 [-100, -100]" in " ".join(text.split())


@pytest.mark.parametrize("reference", ["1,2", "CartPole-v1=1", "CartPole-v1=a,b", "CartPole-v1=1,2,3"])
def test_a_malformed_reference_is_bad_input(reference):
    assert (
        "TASK=POOR,GOOD"
        in json.loads(invoke(".", "--reference", reference, "--json", code=2).stdout)["error"]
    )


def test_comparing_imports_neither_torch_nor_matplotlib():
    script = "import sys, rlrun.experiments as c; c.compare('.'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"torch", "matplotlib"} & {*done.stdout.split()}
