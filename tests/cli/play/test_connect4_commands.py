import json

import av
import numpy as np
import pytest
from connect4_kit import game, small_run, write_config
from run_kit import assert_same_run, kill_after_checkpoint
from typer.testing import CliRunner

from rlrun.cli.main import app
from rlrun.training import Player, resume


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return small_run(tmp_path_factory.mktemp("connect4") / "run", "agent.kind=minimax").run_dir


def invoke(*arguments, typed="", code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), input=typed, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_eval_gives_results_and_accuracy(run, tmp_path):
    (tmp_path / "win.txt").write_text("121212 18 -1 -1 -1 -1 -1 -1\n343434 -1 -1 18 -1 -1 -1 -1\n")
    (tmp_path / "miss.txt").write_text("121212 -1 1 1 1 1 1 1\n")  # Wrong on purpose.
    files = ["--positions", tmp_path / "win.txt", "--positions", tmp_path / "miss.txt"]
    options = ["--episodes", 10, "--depth", 1, "--opponent", "Alpha-Beta:2", "--video", tmp_path / "game.gif"]
    found = json.loads(invoke("eval", run, *options, *files, "--json").stdout)
    assert [found[name] for name in ("wins", "draws", "losses")] == [
        found["returns"].count(n) for n in (1, 0, -1)
    ]
    assert (found["accuracy"], list(found["by_file"].values())) == (pytest.approx(2 / 3), [1, 0])
    assert (found["opponent"], found["depth"]) == ("alphabeta:2", 1)
    with av.open(found["video"]) as video:
        assert len(list(video.decode(video=0))) == found["lengths"][0] + 1
    said = invoke("eval", run, "--positions", tmp_path).stdout
    assert "Against random, at depth 0: " in said and "on 3 positions" in said


@pytest.mark.parametrize(
    ("options", "why"),
    [
        (["--depth", 9], "between 0 and 8"),
        (["--depth", -1], "between 0 and 8"),
        (["--nodes", -1], "between 0 and 1,000,000"),
        (["--nodes", 5, "--depth", 1], "Give one of them"),
        (["--opponent", "nobody"], "An opponent is random"),
        (["--opponent", "randm"], "Did you mean random?"),
        (["--opening", 40], "between 0 and 36"),
        (["--positions", "absent.txt"], "cannot be read"),
    ],
)
def test_eval_refuses_bad_options(run, options, why):
    assert why in invoke("eval", run, *options, code=2).stderr


def test_positions_are_refused_for_another_task(unbroken):
    assert "scores Connect Four" in invoke("eval", unbroken(), "--positions", "a.txt", code=2).stderr


def test_a_whole_game_ends_with_the_result_that_its_moves_give(run):
    result = invoke("play", run, "--depth", 2, "--json", typed="n\n" + "1\n2\n3\n4\n5\n6\n7\n" * 30)
    found = json.loads(result.stdout)
    assert game(found["moves"]).is_over
    assert found["result"] == {1: "the agent won", 2: "you won", None: "a draw"}[game(found["moves"]).winner]
    assert "You are O" in result.stderr and "the agent's values for you" in result.stderr


@pytest.mark.parametrize(
    ("options", "expected"), [([], (0, 10_000)), (["--depth", 0], (0, 0)), (["--nodes", 9], (0, 9))]
)
def test_play_searches_by_nodes_unless_it_is_given_a_depth(run, monkeypatch, options, expected):
    searches = []
    monkeypatch.setattr(
        Player, "values", lambda p, _: searches.append((p.depth, p.nodes)) or np.zeros((1, 7))
    )
    invoke("play", run, "--first", "human", *options, typed="q\n")
    assert searches == [expected]


def test_eval_plays_and_scores_positions_by_a_search_of_nodes(run, tmp_path):
    """Only columns 3 and 6 win, by making three with two open ends."""
    (file := tmp_path / "p.txt").write_text("4455 -4 -3 18 -2 -2 18 -3")
    found = json.loads(
        invoke("eval", run, "--nodes", 300, "--episodes", 2, "--positions", file, "--json").stdout
    )
    assert (found["nodes"], found["accuracy"], found["wins"]) == (300, 1, 2)


def test_typos_undo_and_leaving(run):
    result = invoke("play", run, typed="maybe\nY\nu\n9\n\n12\n4\n U \n3\nq\n")
    for answer in ("Please type y or n", "no move to take back", "Result: unfinished. Moves: 3"):
        assert answer in result.stdout
    assert result.stdout.count("Sorry, I did not get that") == 3
    assert json.loads(invoke("play", run, "--first", "human", "--json").stdout)["moves"] == ""


@pytest.fixture
def leftmost(monkeypatch):
    """Make the agent play the leftmost column that has room."""
    monkeypatch.setattr(
        "rlrun.envs.connect4.player.Player.column_values",
        lambda self, game: np.where(game.legal, -np.arange(7) / 7, -np.inf),
    )


def test_the_losing_move_can_be_taken_back(run, leftmost):
    result = invoke("play", run, "--first", "human", "--json", typed="7\n7\n6\n3\nu\n")
    assert "The game is over" in result.stderr
    assert json.loads(result.stdout) == {"result": "unfinished", "moves": "717161"}


def test_a_full_column_is_answered_politely(run, leftmost):
    result = invoke("play", run, "--first", "human", typed="1\n" * 4)
    assert "Column 1 is full. Please choose another." in result.stdout and " full " in result.stdout


@pytest.mark.slow
def test_a_killed_self_play_run_resumes_exactly(tmp_path):
    overrides = ["agent.kind=minimax", "train.steps=2000", "eval.every=1000"]
    kill_after_checkpoint(tmp_path / "run", 300, write_config(tmp_path), *overrides)
    resume(tmp_path / "run")
    assert_same_run(tmp_path / "run", small_run(tmp_path / "unbroken", *overrides).run_dir)
