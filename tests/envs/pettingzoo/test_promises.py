"""What a game promises is checked, and what it pays is learned and reported rightly."""

import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest

from rlrun.core.config.loader import load_sources
from rlrun.core.errors import ConfigError, RunError
from rlrun.engine.kind import kind_of
from rlrun.engine.storage.folder import RunFolder
from rlrun.envs.pettingzoo.referee import Dependence, Payoffs
from rlrun.training import arena, check, load_player, resume, train
from rlrun.training.plan import make_plan

GAMES = Path(__file__).with_name("odd_games.py")
GENERAL_SUM = [[10, 11], [1, 0]]


def config(name, env=None, steps=40, file=GAMES, **kwargs):
    return {
        "env": {
            "kind": "game",
            "id": f"{file}:{name}",
            "kwargs": kwargs,
            "count": 2,
            "opening": 0,
            **(env or {}),
        },
        "agent": {"network": {"hidden": [16]}},
        "train": {"steps": steps, "warmup": 20, "batch_size": 16, "threads": 1},
        "eval": {"episodes": 4, "count": 2, "every": 20},
    }


def planned(*arguments, **keywords):
    return kind_of(make_plan(load_sources(config(*arguments, **keywords))).spec)


def played(kind, actions, number=0):
    """The steps' rewards and discounts in a training game, and its score."""
    envs = kind.make_envs(Path(), 1, training=True)
    envs.reset(0, 0, number)
    steps = []
    for action in actions:
        step, episodes = envs.step(np.array([action]))
        steps.append((step.rewards[0], step.discounts[0]))
    return steps, episodes[0].score


@pytest.mark.parametrize(
    ("name", "source"),
    [
        *((name, "auto") for name in ("Wages", "OnlyRewards", "OnlyLast", "NeverCleared", "OwnLast")),
        *((name, "last") for name in ("Stale", "Doubled")),
    ],
)
def test_each_way_of_paying_gives_the_same_rewards(name, source):
    kind = planned(name, {"rewards": source}, limit=5)
    assert played(kind, [0, 1, 0, 0, 0]) == ([(1, -1), (0, -1), (1, -1), (1, -1), (1, 0)], 2)


@pytest.mark.parametrize("name", ["Stale", "Doubled"])
def test_rewards_that_disagree_with_last_are_refused(name):
    with pytest.raises(ConfigError, match=r"env\.rewards=rewards or env\.rewards=last"):
        planned(name)


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [("Ball", {}), ("Ball", {"real": True}), ("Pawns", {})],
    ids=["whole", "real", "moves"],
)
def test_a_board_that_hides_the_turn_is_refused(name, kwargs):
    with pytest.raises(ConfigError, match="does not show whose turn it is"):
        planned(name, {"opponent": "random"}, steps=3000, limit=50, **kwargs)


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [("Ball", {"view": "own", "real": True}), ("Ball", {"view": "turn"}), ("Pawns", {"counts_rounds": True})],
)
def test_a_board_that_serves_both_seats_is_taken(name, kwargs):
    assert planned(name, steps=3000, limit=20, **kwargs).selects_by_matches()


def test_chance_alone_is_never_taken_for_a_dependence():
    test, draws = Dependence(100), np.random.default_rng(0).random((30_000, 3)) < [0.5, 0.9, 0.5]
    assert not any(test.add(*draw, int.__ne__) for draw in draws.tolist())
    assert any(test.add(situation, cause, cause, int.__ne__) for situation, cause, _ in draws.tolist())


@pytest.mark.parametrize(
    ("name", "kwargs", "why"),
    [
        ("Wages", {"wages": GENERAL_SUM}, "zero-sum"),
        ("Wages", {"wages": GENERAL_SUM, "ends": False}, "zero-sum"),
        ("Guess", {"limit": 2}, "see everything"),
    ],
)
def test_self_play_is_refused_where_it_would_learn_wrongly(name, kwargs, why):
    with pytest.raises(ConfigError, match=rf"env\.opponent: .*{why}.*env\.opponent=pool"):
        planned(name, steps=1000, **kwargs)


@pytest.mark.parametrize(
    ("payoffs", "is_contest"),
    [
        ([(1, -1), (-1, 1), (0, 0), (-1, 0)], True),
        ([(1, 0), (0, 1), (0, 0)], True),
        ([(1, 0), (0.5, 0.5), (0.7, 0.1 + 0.2)], True),
        ([(3, 6), (5, 4), (1, 1, "truncated")], True),
        ([(0, 0), (2, 1, "truncated")], False),
        ([(1, 1), (0, 0)], False),
        ([(1, 0), (10, 0), (0, 11)], False),
    ],
)
def test_a_contest_pays_the_same_sum_in_every_decided_game(payoffs, is_contest):
    found = Payoffs()
    for payoff in payoffs:
        found.add(payoff[:2], len(payoff) > 2)
    assert (found.conflict is None) == is_contest


def test_a_game_that_stops_being_zero_sum_stops_the_run(tmp_path):
    late = config("Wages", {"count": 1}, steps=1000, wages=GENERAL_SUM, since=230)
    with pytest.raises(RunError, match=r"at step 920: self-play needs a zero-sum game"):
        train(late, ["eval.every=null", "train.warmup=900"], tmp_path)


def test_a_general_sum_game_that_outlasts_the_run_is_refused():
    with pytest.raises(ConfigError, match="zero-sum"):
        planned("Wages", {"max_steps": 10**6}, steps=3000, limit=10**6, wages=GENERAL_SUM)


def test_the_pool_selects_by_own_rewards_where_a_match_measures_something_else():
    assert not planned("Wages", {"opponent": "pool"}, wages=GENERAL_SUM).selects_by_matches()
    assert planned("Wages", {"opponent": "pool"}).selects_by_matches()


@pytest.mark.parametrize("name", ["Wages", "Emptied"])
@pytest.mark.parametrize("other", [0, -3])
def test_a_truncation_changes_no_transition_and_overtime_no_score(name, other):
    """Each ply pays the mover 1, so each move and its reply pay 1 + `other`, as if the game went on."""
    kind = planned(name, {"opponent": "random"}, limit=3, ends=False, wages=[[1, other]] * 2)
    assert played(kind, [0, 0]) == ([(1 + other, 1)] * 2, 2 + other)
    assert played(kind, [0], number=1) == ([(1 + other, 1)], 1 + 2 * other)


@pytest.mark.parametrize(
    ("name", "opponent", "why"),
    [("Clocked", "random", "set `terminations` there"), ("KeepsTheTurn", "self", "on that ply too")],
)
def test_a_truncation_that_leaves_no_position_to_value_is_refused(name, opponent, why):
    with pytest.raises(ConfigError, match=why):
        planned(name, {"opponent": opponent}, limit=3, ends=False)


@pytest.mark.parametrize(
    ("name", "value", "why"),
    [
        ("infos", None, "Give each player a dict"),
        ("infos", "NaN", "mask"),
        ("rewards", [0, 0], "a dict by player"),
        ("truncations", None, "a flag for each"),
        ("agent_selection", 0, "Set it to one of"),
    ],
)
def test_a_spoilt_attribute_is_named(name, value, why):
    settings = config("Spoilt")
    settings["env"]["kwargs"] = {"name": name, "value": value}
    with pytest.raises(ConfigError, match=why):
        make_plan(load_sources(settings))


@pytest.mark.parametrize(
    ("name", "why"),
    [("Described", "text that changes"), ("Sensed", "env.masks=true"), ("LateMask", "had none")],
)
def test_an_observation_that_would_be_misread_is_refused(name, why):
    with pytest.raises(ConfigError, match=why):
        planned(name)


def test_copies_that_share_state_are_refused_even_if_they_ignore_their_seeds():
    with pytest.raises(ConfigError, match="share state"):
        planned("SharedDeals")


def test_a_match_deals_in_turn_from_a_game_that_ignores_its_seed(tmp_path, caplog):
    """The player wins deal 1 from the first seat, and then each game from the second."""
    (other := tmp_path / "other.py").write_text("def first(observation, mask):\n    return 0\n")
    (match,) = arena(["random", f"{other}:first"], 10, opening=0, game=config("Deals", limit=1)).matches
    assert (match.wins, match.losses) == (6, 4) and "does not repeat a game" in caplog.text


@pytest.mark.parametrize(("name", "lost"), [("Curriculum", []), ("Wages", ["Wages.games"])])
def test_a_games_own_state_is_restored_or_else_missed(name, lost):
    kind = planned(name)
    table, resumed = (kind.table(1, (0, 0), training=True) for _ in range(2))
    for seed in range(3):
        table.reset(0, seed)
    assert not resumed.restore(state := table.state())
    assert resumed.unrestored(state) == lost


def test_games_that_our_limit_cuts_are_counted(tmp_path):
    run = train(config("Wages", {"max_steps": 6}, limit=9), out=tmp_path).run_dir
    player = load_player(run)
    assert (found := player.evaluate(5)).summary["cut_games"] == 5
    assert "env.max_steps cut off 5 games" in player.describe(found)[1][-1]
    assert arena([run, "random"], 6).matches[0].cut_games == 6
    assert "cut_games" not in load_player(run, overrides=["env.max_steps=9"]).evaluate(5).summary


def test_scoring_the_best_policy_again_leaves_the_ladder_alone(tmp_path):
    file = Path(shutil.copy(GAMES, tmp_path))
    run = train(config("Wages", file=file), out=tmp_path / "run").run_dir
    file.write_text(file.read_text() + "\nEDITED = True\n")
    resume(run, ["train.steps=60"], use_edits=True)
    selves = RunFolder(run).read_state()["loop"]["evaluator"]["selves"]
    assert {number: each["step"] for number, each in selves.items()} == {"1": 20, "2": 40, "3": 60}


def test_self_play_is_refused_on_pettingzoos_poker(monkeypatch):
    """Tic-tac-toe stands in for it, since poker needs a package that no extra has."""
    game = importlib.import_module("pettingzoo.classic.tictactoe.tictactoe").raw_env
    monkeypatch.setattr(game, "__module__", "pettingzoo.classic.rlcard_envs.texas_holdem")
    poker = {"env": {"kind": "game", "id": "classic/tictactoe-v3"}, "train": {"steps": 40}}
    with pytest.raises(ConfigError, match="hides their cards"):
        check(poker)
    check(poker, ["env.opponent=pool"])
