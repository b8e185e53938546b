"""`rl eval --save`, and the example study that ends in it."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from run_kit import contents
from typer.testing import CliRunner

from rlrun.cli.main import app
from rlrun.core.errors import InputError
from rlrun.engine.storage.status import config_and_seed
from rlrun.experiments import save_scores
from rlrun.experiments.scores.saved import read_saved, saved_names
from rlrun.training import evaluate, load_player, resume, train

ROOT = Path(__file__).parents[3]
STUDY = ROOT / "examples/study/config.yaml"


def invoke(*arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"])
    return done.exit_code, json.loads(done.stdout)


def test_each_run_keeps_its_score_and_how_it_was_made(finished, tmp_path):
    first = shutil.copytree(finished, tmp_path / "a/agent.lr=1/seed=0")
    broken = shutil.copytree(finished, tmp_path / "b=2")
    (broken / "checkpoints/last.safetensors").write_text("damaged")
    flags = ["--checkpoint", "last", "--episodes", 3, "--seed", 4, "--jobs", 1]
    code, data = invoke("eval", tmp_path / "a", broken, "env.max_steps=9", "--save", "Short", *flags)
    assert (code, [run["run_dir"] for run in data["runs"]]) == (1, [str(first), str(broken)])
    assert "damaged" in data["runs"][1]["error"] and saved_names(broken) == []

    alone, saved = evaluate(first, "last", 3, 4, overrides=["env.max_steps=9"]), read_saved(first, "short")
    assert saved.returns == alone.returns and saved.metrics == alone.metrics() == data["runs"][0]["metrics"]
    assert (saved.checkpoint, saved.step, saved.episodes, saved.seed) == ("last", 300, 3, 4)
    assert config_and_seed(saved.setup)[0].env.max_steps == 9 and not saved.is_stale

    before = contents(first)
    with pytest.raises(InputError, match=r"made with env.max_steps=9 --checkpoint=last .* add --force"):
        save_scores(first, "short")
    assert contents(first) == before
    resume(first, ["train.log_every=50"])
    assert not read_saved(first, "short").is_stale
    resume(first, ["train.steps=350"])
    assert read_saved(first, "short").is_stale
    save_scores(first, "short", {"env.max_steps": 9}, checkpoint="last", episodes=3, seed=4)
    assert (read_saved(first, "short").step, read_saved(first, "short").is_stale) == (350, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "add --save NAME"),
        (["--save", "../up"], "cannot name a score"),
        (["--save", "test", "--render"], "one run at a time"),
        (["--save", "test", "--jobs", 0], "at least 1"),
        (["--save", "test", "no/such"], "is no folder"),
        (["--save", "test", "env.max_steps"], "not an override"),
        pytest.param(
            ["--save", "test", "agent.lr=1"], "cannot change in an evaluation", marks=pytest.mark.slow
        ),
    ],
)
def test_bad_arguments_are_refused(finished, arguments, message):
    code, data = invoke("eval", finished.parent, *arguments)
    assert code == 2 and message in data["error"] and saved_names(finished) == []


@pytest.mark.slow
def test_a_match_and_a_search_can_be_saved(tmp_path):
    game = train(
        "connect4", ["train.steps=200", "train.warmup=50", "eval.episodes=2"], tmp_path / "game"
    ).run_dir
    save_scores(game, "deep", episodes=4, opponent="random", depth=1)
    saved = read_saved(game, "deep")
    assert saved.returns == load_player(game, "best", 1, "random").evaluate(4).returns
    assert (saved.depth, config_and_seed(saved.setup)[0].env.eval_opponent) == (1, "random")
    save_scores(game, "deep", episodes=2, force=True)
    assert read_saved(game, "deep").depth == 0
    search = train("search", ["env.trials=3"], tmp_path / "search").run_dir
    assert save_scores(search, "again")[0].mean_return == evaluate(search).mean_return


@pytest.mark.slow
def test_a_strangers_runs_need_trust(tmp_path, stranger):
    run = train(STUDY, ["train.steps=400"], tmp_path / "run").run_dir
    stranger()
    with pytest.raises(InputError, match="--trust"):
        save_scores(run, "test", episodes=1)
    assert invoke("eval", run, "--save", "test", "--episodes", 1, "--trust")[0] == 0


def test_the_study_overfits_and_its_best_policy_is_that_of_validation(tmp_path):
    run = train(STUDY, ["agent.network.hidden=[64,64]", "train.steps=6000"], tmp_path / "run").run_dir
    curve = [json.loads(line).get("eval/return") for line in (run / "metrics.jsonl").read_text().splitlines()]
    curve = [value for value in curve if value is not None]

    def score(checkpoint, *overrides):
        return evaluate(run, checkpoint, 1, overrides=overrides).mean_return

    assert score("best") == pytest.approx(max(curve)) and max(curve) > curve[-1]
    assert score("last", "eval.env=null") > max(score("best", "eval.env=null"), 2 * score("last"))


@pytest.mark.slow
def test_the_study_ends_in_a_figure_and_a_table_from_the_manuals_four_commands(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    commands = re.findall(r"^#\s+(rl .*)", STUDY.read_text(), re.MULTILINE)
    assert len(commands) == 4 and "\n".join(commands) in (ROOT / "docs/experiments.md").read_text("utf-8")
    shutil.copytree(STUDY.parent, tmp_path / "examples/study")
    monkeypatch.chdir(tmp_path)
    for command in commands:
        assert invoke(*shlex.split(command)[1:])[0] == 0
    assert Path("test.pdf").read_bytes().startswith(b"%PDF") and "tabular" in Path("test.tex").read_text()
    run = next(Path("runs/study").glob("*/seed=0"))
    test = evaluate(run, episodes=1, overrides=["env.kwargs={start: 600, end: 900}"])
    assert read_saved(run, "test").returns == test.returns != evaluate(run, episodes=1).returns
