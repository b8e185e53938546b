import json
from functools import cache
from pathlib import Path

import connect4_kit
import numpy as np
import pytest
import run_kit
from run_kit import assert_same_run, logged_points, record

from rlrun.core.config.loader import load_sources
from rlrun.core.errors import ConfigError, InputError, RunError
from rlrun.engine.kind import kind_of
from rlrun.engine.storage.folder import RunFolder
from rlrun.experiments import sweep
from rlrun.training import arena, check, export_policy, load_player, load_policy, resume, train
from rlrun.training.plan import make_plan

GAMES = Path(__file__).with_name("games.py")
BOXES = Path(__file__).parents[3] / "examples" / "own_game"
SMALL = {
    "env": {"kind": "game", "id": f"{GAMES}:Stones", "count": 4},
    "agent": {"network": {"hidden": [16]}, "target": {"every": 50}, "lr": {"start": 1e-2, "end": 1e-5}},
    "train": {"steps": 400, "warmup": 40, "batch_size": 16, "every": 4, "log_every": 70, "threads": 1},
    "eval": {"episodes": 8, "count": 3, "every": 60},
}


def small_run(out, *overrides, **hooks):
    return train(SMALL, overrides, out, **hooks).run_dir


def kind_with(*overrides):
    return kind_of(make_plan(load_sources(SMALL, overrides)).spec)


def play(envs, actions, number=0):
    """Each step's reward, discount and observed pile, and then the episode's score."""
    envs.reset(0, 0, number)
    found = []
    for action in actions:
        step, episodes = envs.step(np.array([action - 1]))
        found.append((step.rewards[0], step.discounts[0], step.observations[0].argmax()))
    return found, episodes[0].score


def envs_with(*overrides):
    return kind_with("env.opening=0", *overrides).make_envs(Path(), 1, training=True)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return small_run(tmp_path_factory.mktemp("game") / "run", "train.steps=4000", "eval.every=500")


def test_the_discount_is_negative_only_when_the_turn_passes():
    steps, score = play(envs_with("env.kwargs.again=true"), [2, 1, 2, 2])
    assert steps == [(0, 1, 5), (0, -1, 4), (0, 1, 2), (1, 0, 2)]
    assert score == -1


@pytest.mark.parametrize("limit", ["env.max_steps", "env.kwargs.plies"])
def test_a_time_limit_bootstraps_from_the_player_who_would_move(limit):
    envs = envs_with(f"{limit}=3")
    assert play(envs, [1, 1, 1])[0][-1] == (0, -1, 4)
    assert envs.masks.all()


def test_a_step_against_an_opponent_lasts_until_the_agents_next_turn():
    envs = envs_with("env.kwargs={again: true, stones: 5}", f"env.opponent={GAMES}:greedy")
    assert play(envs, [1]) == ([(-1, 0, 2)], -1)


@pytest.mark.parametrize("limit", ["env.max_steps", "env.kwargs.plies"])
def test_against_an_opponent_a_time_limit_waits_for_the_agents_turn(limit):
    assert play(envs_with(f"{limit}=3", f"env.opponent={GAMES}:greedy"), [1, 1]) == (
        [(0, 1, 4), (0, 1, 1)],
        0,
    )


def test_a_game_may_have_a_method_for_its_mask_and_leave_nothing_behind_at_its_end():
    envs = envs_with(f"env.id={GAMES}:Vanishing", "env.kwargs.stones=3")
    assert play(envs, [2, 1]) == ([(0, -1, 1), (1, 0, 1)], -1)
    assert not envs.masks.any()


def test_without_masks_pettingzoos_own_rule_loses_the_game_for_an_illegal_move():
    envs = envs_with("env.id=classic/tictactoe_v3", "env.masks=false")
    assert play(envs, [1, 1])[0][-1][:2] == (-0.5, 0)


def test_a_game_that_draws_on_a_global_generator_follows_its_seed(caplog):
    check(SMALL, [f"env.id={GAMES}:Dice"])
    assert "does not repeat a game" not in caplog.text


def test_a_game_that_is_lost_before_the_agents_first_move_counts_in_evaluation_and_teaches_nothing():
    opponents = (f"env.{key}={GAMES}:greedy" for key in ("opponent", "eval_opponent"))
    kind = kind_with("env={opening: 0, eval_opening: 0, kwargs: {stones: 2}}", *opponents)
    assert play(kind.make_envs(Path(), 1, training=False), [1], number=1) == ([(-1, 0, 2)], -1)
    assert play(kind.make_envs(Path(), 1, training=True), [2], number=1) == ([(1, 0, 2)], 1)


def test_an_opening_never_ends_the_game_and_reaches_every_position():
    table, piles = kind_with().table(1, (0, 30), training=True), set()
    for seed in range(200):
        table.reset(0, seed)
        piles.add(table.as_given(0))
    assert piles == set(range(1, 8))


def test_self_play_learns_the_exact_values(trained):
    @cache
    def exact(stones, taken):
        left = stones - taken
        return -0.98 * max(exact(left, reply) for reply in (1, 2)[:left]) if left else 1

    policy = load_policy(trained)
    for stones in range(2, 8):
        assert policy.q_values(stones) == pytest.approx([exact(stones, 1), exact(stones, 2)], abs=0.05)
    assert policy.act(1, [True, False]) == 1


@pytest.mark.slow
def test_the_examples_values_match_exhaustive_search_despite_repeated_turns(tmp_path):
    overrides = ["env.kwargs.columns=2", "train.steps=20_000", "agent.target.every=400", "eval.episodes=2"]
    policy = load_policy(train(BOXES / "config.yaml", [*overrides, "train.threads=1"], tmp_path).run_dir)
    boxes = [{0, 2, 3, 5}, {1, 3, 4, 6}]

    @cache
    def exact(drawn, edge):
        closed = sum(edge in box and box <= drawn | {edge} for box in boxes)
        later = [exact(drawn | {edge}, other) for other in set(range(7)) - drawn - {edge}]
        return closed + max(later, default=0) * (1 if closed else -1)

    errors = []
    for flags in np.ndindex((2,) * 7):
        drawn, values = frozenset(np.flatnonzero(flags)), policy.q_values({"observation": np.array(flags)})
        errors += [abs(values[edge] - exact(drawn, edge)) for edge in set(range(7)) - drawn]
    assert np.mean(errors) < 0.05 and max(errors) < 0.5


@pytest.mark.parametrize(
    ("overrides", "why"),
    [
        (["env.kwargs.players=3"], "for 3 players"),
        ([f"env.id={GAMES}:Together"], "simultaneous"),
        (["env.id=pettingzoo.classic.rps_v2"], "simultaneous"),
        ([f"env.id={GAMES}:Unequal"], "another action_space for each player"),
        ([f"env.id={GAMES}:blind"], "must give a pettingzoo.AECEnv"),
        (["env.id=pettingzoo.classic.tictactoe"], r"no function env\(\)"),
        ([f"env.id={GAMES}:Shared"], "share state"),
        (["env.id=no_such_game"], "cannot be imported"),
        (["env.id=classic/tictactoe-v2"], "Available version: v3"),
        (["env.id=clasic/tictactoe-v3"], "PettingZoo has no turn-based game"),
        (["env.id=os:getcwd"], "no subclass of pettingzoo.AECEnv"),
        (["env.kwargs.size=1"], "It takes stones"),
        (["env.opponent=alphabeta:2"], "only the rules of"),
        (["env.eval_opponent=pool"], "for training"),
        ([f"env.opponent={GAMES}:blind"], r"function of \(observation, mask\)"),
        (["agent.kind=minimax"], "connect4"),
        (["buffer.kind=elite"], "both won and lost"),
        (["agent.memory={kind: gru}"], "needs env.kind"),
    ],
)
def test_what_cannot_work_is_refused(overrides, why):
    with pytest.raises(ConfigError, match=why):
        check(SMALL, overrides)


def test_where_only_the_winner_is_paid_self_play_learns_the_lead():
    assert play(envs_with("env.kwargs={loser: 0, stones: 1}"), [1]) == ([(0.5, 0, 1)], 1)


def test_an_opponents_illegal_move_is_named(tmp_path):
    with pytest.raises(RunError, match="greedy chose the illegal action 2"):
        small_run(tmp_path / "run", f"env.opponent={GAMES}:greedy")


def test_the_rating_is_logged_and_the_best_policy_is_the_champion(trained):
    ratings = [value for tag, _, value in logged_points(trained) if tag == "eval/rating"]
    assert len(ratings) == 8 and ratings[-1] > 50
    assert record(trained)["best_step"] == 4000
    assert list(RunFolder(trained).read_state()["loop"]["evaluator"]["selves"]) == ["6", "7", "8"]


def test_a_player_meets_any_opponent_from_both_seats(trained):
    found = load_player(trained, opponent=f"{GAMES}:perfect", opening=0).evaluate(6)
    assert found.returns == [1, -1] * 3
    assert found.summary == {"wins": 3, "draws": 0, "losses": 3}
    with pytest.raises(InputError, match="--depth searches"):
        load_player(trained, depth=2)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    "overrides",
    [
        ["buffer.n_step=2", "env.kwargs.again=true"],
        ["env.opponent=pool", "env.pool_size=3", "env.kwargs={again: true, stones: 4}"],
        ["env.opponent=pool", "agent.backend=torch"],
        [f"env.opponent={GAMES}:lucky", "env.max_steps=3"],
        ["env.id=pettingzoo.classic.tictactoe_v3", "env.opponent=random", "env.eval_opponent={trained}"],
        ["buffer={kind: rollout, length: 8}", "train.every=1", "agent.target={tau: 1}"],
    ],
)
def test_a_run_that_dies_mid_game_resumes_exactly(tmp_path, overrides):
    if "{trained}" in overrides[-1]:
        overrides = [
            *overrides[:-1],
            overrides[-1].format(trained=small_run(tmp_path / "rival", overrides[0])),
        ]
    with pytest.raises(KeyboardInterrupt):
        small_run(tmp_path / "run", *overrides, stop=run_kit.CrashAfter(160))
    assert 0 < run_kit.state_steps(tmp_path / "run")[-1] < 400
    resume(tmp_path / "run")
    assert_same_run(tmp_path / "run", small_run(tmp_path / "unbroken", *overrides))


@pytest.mark.slow
def test_global_randomness_in_a_game_and_its_opponent_survives_a_kill(tmp_path):
    (config := tmp_path / "game.yaml").write_text(json.dumps(SMALL))
    overrides = [f"env.id={GAMES}:Dice", f"env.opponent={GAMES}:globally_random"]
    run_kit.kill_after_checkpoint(tmp_path / "run", 200, config, *overrides)
    assert run_kit.rl("resume", tmp_path / "run").returncode == 0
    assert run_kit.rl("train", config, *overrides, "--out", tmp_path / "unbroken").returncode == 0
    assert_same_run(tmp_path / "run", tmp_path / "unbroken")


def test_the_pool_holds_the_latest_selves(tmp_path):
    run = small_run(tmp_path / "run", "env.opponent=pool", "env.pool_size=3", "env.pool_every=100")
    selves = RunFolder(run).read_state()["loop"]["envs"]["pool"]["selves"].values()
    assert [each["step"] for each in selves] == [200, 300, 400]
    assert len({b"".join(map(np.ndarray.tobytes, each["weights"].values())) for each in selves}) == 3


@pytest.mark.sampled(1)
@pytest.mark.parametrize("agent", ["dqn", "minimax"])
def test_connect_four_trains_against_the_pool_and_resumes_exactly(tmp_path, agent):
    overrides = [f"agent.kind={agent}", "env.opponent=pool", "env.pool_size=2"]
    with pytest.raises(KeyboardInterrupt):
        connect4_kit.small_run(tmp_path / "run", *overrides, stop=run_kit.CrashAfter(24))
    resume(tmp_path / "run")
    assert_same_run(tmp_path / "run", connect4_kit.small_run(tmp_path / "unbroken", *overrides).run_dir)


@pytest.mark.slow
def test_a_game_is_swept_and_exported(tmp_path, trained):
    (config := tmp_path / "game.yaml").write_text(json.dumps(SMALL))
    sweep(config, [f"env.opponent=pool,{trained}"], seeds=1, out=tmp_path / "sweep")
    assert [record(run.parent)["status"] for run in tmp_path.glob("sweep/*/*/run.json")] == ["finished"] * 2
    assert export_policy(trained, tmp_path / "game.onnx").first_action == 1


def test_an_arena_ranks_runs_functions_and_random_play(trained):
    players = ["random", str(trained), f"{GAMES}:perfect"]
    league = arena(players, 199)
    assert league == arena(players, 200) != arena(players, 200, seed=1)
    first, second, last = league.players
    assert last.name == "random" and last.high < second.low and abs(first.rating - second.rating) < 60
    assert (league.matches[2].wins, league.matches[2].losses) == (100, 100)
    assert all(each.wins + each.draws + each.losses == 400 for each in league.players)


def test_an_arena_of_built_in_opponents_plays_connect_four(tmp_path):
    run = connect4_kit.small_run(tmp_path / "run", "agent.kind=minimax").run_dir
    league = arena(["alphabeta:4", "Random", f"{GAMES}:leftmost"], 20)
    assert (league.game, league.players[0].name) == ("Connect Four", "alphabeta:4")
    assert arena([run, run / "checkpoints" / "last.safetensors", "alphabeta:4"], 20).players[0].rating > 100


def test_an_arena_refuses_what_cannot_play(tmp_path, trained):
    larger = small_run(tmp_path / "larger", "env.kwargs.stones=9")
    for players, why in (
        ([trained], "needs 2 to"),
        ([trained, trained], "given twice"),
        ([trained, larger], "observations or actions differ"),
        ([trained, "alphabeta:2"], "only the rules"),
        ([trained, "randm"], "does not exist"),
        (
            [run_kit.small_run(tmp_path / "pole", "train.steps=10").run_dir, "random"],
            "needs a two-player game",
        ),
    ):
        with pytest.raises(InputError, match=why):
            arena(players)


def test_an_opponent_that_was_trained_on_other_rules_plays_only_if_asked(tmp_path, trained):
    other, asked = small_run(tmp_path / "other", "env.kwargs.again=true"), ["env.foreign_opponents=true"]
    for use in (
        lambda keys: check(SMALL, [f"env.opponent={other}", *keys]),
        lambda keys: load_player(trained, opponent=str(other), overrides=keys).evaluate(2),
        lambda keys: load_player(trained, overrides=[f"env.eval_opponent={other}", *keys]).evaluate(2),
    ):
        with pytest.raises(ConfigError, match=r"trained on Stones with .*foreign_opponents=true"):
            use([])
        use(asked)
    with pytest.raises(ConfigError, match="foreign_opponents"):
        arena([trained, other])


def test_a_person_plays_a_game_that_prints_itself(tmp_path):
    run = small_run(tmp_path / "run", f"env.id={GAMES}:Printed", "env.kwargs.stones=4")
    done = run_kit.rl("play", run, "--first", "human", "--json", input="3\n2\nu\n1\nq\n")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("\noooo\n") == 2 and "not a legal move" in done.stderr
    assert json.loads(done.stdout)["moves"].startswith("1 ")


@pytest.mark.slow
def test_the_arena_command_prints_a_league_table(trained):
    done = run_kit.rl("arena", trained, "random", "--games", 20)
    assert [line.split()[0] for line in done.stdout.splitlines()[1:]] == ["player", str(trained), "random"]
