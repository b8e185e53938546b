import json
import shutil

import numpy as np
import pytest
import run_kit
import torch
from connect4_kit import game, random_games, small_run, write_config
from run_kit import assert_same_run, logged_points, record

from rlrun.agents.networks.q_network import QNetwork
from rlrun.core.errors import ConfigError, InputError
from rlrun.engine.factory.threads import limit_threads
from rlrun.training import check, load_player, load_policy, resume

OPTIONS = {
    "defaults": [],
    "prioritized, dueling, 3 steps": ["buffer.kind=prioritized", "agent.dueling=true", "buffer.n_step=3"],
    "mlp, single": ["agent.network.kind=mlp", "agent.double=false", "env.mirror=false"],
    "conv, c51": ["agent.network.kind=conv", "agent.head={kind: c51, atoms: 5}"],
    "iqn, noisy": ["agent.head={kind: iqn, quantiles: 4}", "agent.noisy=true"],
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return small_run(tmp_path_factory.mktemp("connect4") / "run").run_dir


@pytest.mark.sampled(3)
@pytest.mark.parametrize("kind", ["dqn", "minimax"])
@pytest.mark.parametrize("name", OPTIONS)
def test_both_agents_take_each_option(tmp_path, kind, name):
    result = small_run(tmp_path / "run", f"agent.kind={kind}", *OPTIONS[name])
    assert result.updates == 12
    policy = load_policy(result.run_dir)
    position = game("111111")
    seen = position.observation(flat="mlp" in name)
    assert policy.q_values(seen).shape == (7,)
    assert policy.act(seen, position.legal) != 0


@pytest.mark.parametrize(
    ("overrides", "why"),
    [
        (["buffer.kind=elite"], "both won and lost"),
        (["agent.kind=minimax", "env.opponent=random"], "value of every reply"),
        (["agent.kind=minimax", "agent.backup.kind=soft"], "max-min"),
        (["agent.kind=minimax", "agent.network.kind=mlp", "agent.backend=compiled"], "agent.kind: minimax"),
        (["agent.kind=minimax", "buffer.n_step=10"], "buffer.capacity"),
        (["eval.max_steps=20"], "no result"),
        (["env.observation=flat"], "needs planes"),
        (["agent.random_shift=1"], "another position"),
        (["env.eval_opponent=self"], "measures nothing"),
        (["env.opponent=alphabeta:0"], "depth from 1 to 12"),
        (["env.opponent=randm"], r"env\.opponent: .*does not exist.*random, alphabeta"),
        (["env={kind: gym, id: CartPole-v1}", "agent.kind=minimax"], "needs two players"),
        (["env={kind: gym, id: CartPole-v1}", "agent.network.kind=lines"], "reads a Connect Four board"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, overrides, why):
    with pytest.raises(ConfigError, match=why):
        check(write_config(tmp_path), overrides)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["dqn", "minimax"])
def test_self_play_learns_to_win_and_to_block_in_both_colours(tmp_path, kind):
    overrides = ["train.steps=160_000", "train.every=128", "train.batch_size=128", "buffer.capacity=80_000"]
    overrides += [
        "env.count=128",
        "agent.epsilon=0.5",
        "agent.lr={start: 5e-3, end: 0}",
        "agent.double=false",
    ]
    overrides += ["agent.network={features: 8, hidden: [32], layer_norm: true}", "agent.dueling=true"]
    overrides += [
        "agent.target.every=2000",
        "eval.every=null",
        "train.checkpoint_every=null",
        "train.log_every=1e4",
    ]
    run = small_run(tmp_path / "run", f"agent.kind={kind}", *overrides).run_dir
    returns = load_player(run).evaluate(200).returns
    assert min(np.mean(returns[0::2]), np.mean(returns[1::2])) > 0.7
    assert load_player(run, opponent="alphabeta:1").evaluate(200).mean_return > 0.4


def test_a_fixed_opponent_takes_the_elite_sampler_and_may_be_another_run(tmp_path, trained):
    rival = json.dumps(str(trained))
    run = small_run(
        tmp_path / "run", "buffer.kind=elite", f"env.opponent={rival}", f"env.eval_opponent={rival}"
    ).run_dir
    assert record(run)["status"] == "finished"
    assert max(value for tag, _, value in logged_points(run) if tag == "episode/length") <= 21


def test_a_run_keeps_its_opponent_when_that_is_deleted_and_itself_is_moved(tmp_path, trained):
    rival = shutil.copytree(trained, tmp_path / "rival")
    overrides = [f"env.{key}={json.dumps(str(rival))}" for key in ("opponent", "eval_opponent")]
    with pytest.raises(KeyboardInterrupt):
        small_run(tmp_path / "run", *overrides, stop=run_kit.CrashAfter(24))
    unbroken = small_run(tmp_path / "unbroken", *overrides).run_dir
    shutil.rmtree(rival)
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    resume(moved)
    assert_same_run(moved, unbroken)
    assert load_policy(moved).evaluate(6) == load_player(unbroken, opponent=str(trained)).evaluate(6)
    assert check(moved / "config.yaml").backend == "torch"

    alone = shutil.copy(moved / "checkpoints" / "best.safetensors", tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        load_policy(alone).evaluate(2)
    assert len(load_player(alone, opponent="Random").evaluate(2).returns) == 2


def test_games_that_must_repeat_are_pointed_out(trained, caplog):
    load_player(trained, opponent=str(trained), opening=4).evaluate(60)
    assert not caplog.text
    load_player(trained, opponent=str(trained)).evaluate(60)
    assert "only 98 different games" in caplog.text


@pytest.mark.parametrize("search", [{}, {"depth": 2}, {"nodes": 20}], ids=str)
def test_a_policy_needs_no_mask_to_avoid_full_columns(trained, search):
    policy = load_player(trained, **search) if search else load_policy(trained)
    assert all(each.legal[policy.act(each.observation())] for each in random_games(60)[40:])


def test_the_real_return_is_discounted_by_the_ply_as_a_self_play_agents_values_are(trained):
    episodes = load_policy(trained).evaluate(20).episodes
    assert {each.score for each in episodes} >= {1, -1}
    for each in episodes:
        plies_before_the_last = 2 * each.length - (2 if each.score == 1 else 1)
        assert each.discounted == pytest.approx(each.score * 0.98**plies_before_the_last)


def test_a_run_that_can_make_no_update_says_so(tmp_path, caplog):
    check(write_config(tmp_path), ["train.steps=100"])
    assert "will make no update" in caplog.text


def test_results_are_logged_and_the_best_policy_is_chosen_by_merit(tmp_path):
    run = small_run(tmp_path / "run", "eval.every=40").run_dir
    logged = {(tag, step): value for tag, step, value in logged_points(run)}
    steps = range(40, 401, 40)
    for step in steps:
        wins, draws, losses = (logged[f"eval/{name}", step] for name in ("wins", "draws", "losses"))
        assert (wins + draws + losses, logged["eval/return", step]) == (6, pytest.approx((wins - losses) / 6))
    assert record(run)["best_step"] == max(steps, key=lambda step: (logged["eval/merit", step], step))
    assert {step for tag, step in logged if tag == "episode/return"} <= {96, 184, 272, 360, 400}


def test_matches_do_not_depend_on_how_many_are_played_at_once(trained):
    player = load_player(trained, opponent="alphabeta:2")
    few, many = player.evaluate(3), player.evaluate(40)
    assert few.lengths == many.lengths[:3] and len(set(many.lengths)) > 3


def test_search_sees_what_the_network_does_not(trained):
    alone, searching = (load_player(trained, depth=depth, opponent="alphabeta:2") for depth in (0, 4))
    assert searching.evaluate(40).mean_return > alone.evaluate(40).mean_return + 0.5
    values = searching.column_values(game("4455"))
    assert np.flatnonzero(values > 1).tolist() == [2, 5]


@pytest.mark.parametrize("search", ["depth", "nodes"])
def test_a_search_takes_a_whole_number_of_any_type_and_no_fraction(trained, search):
    plain, real = (load_player(trained, **{search: size}).column_values(game("44")) for size in (3, 3.0))
    np.testing.assert_array_equal(plain, real)
    with pytest.raises(InputError, match="whole number"):
        load_player(trained, **{search: 2.5})


def test_a_player_that_is_asked_for_one_move_searches_on_one_thread(trained, monkeypatch):
    player, threads = load_player(trained, nodes=5), set()
    monkeypatch.setattr(
        player,
        "_leaf_values",
        lambda boards: threads.add(torch.get_num_threads()) or np.zeros((len(boards), 7)),
    )
    with limit_threads(2, with_torch=True):
        player.act(game("44").observation())
    assert threads == {1}


def test_only_a_connect_four_policy_is_a_player(tmp_path):
    run = run_kit.small_run(tmp_path / "run", "train.steps=10").run_dir
    with pytest.raises(InputError, match="plays CartPole-v1"):
        load_player(run)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    "overrides", [["agent.kind=minimax", "buffer.kind=prioritized"], ["env.opponent=alphabeta:2"]]
)
def test_a_run_that_dies_mid_game_resumes_exactly(tmp_path, overrides):
    with pytest.raises(KeyboardInterrupt):
        small_run(tmp_path / "run", *overrides, stop=run_kit.CrashAfter(24))
    assert run_kit.state_steps(tmp_path / "run")[-1] == 152
    resume(tmp_path / "run")
    assert_same_run(tmp_path / "run", small_run(tmp_path / "unbroken", *overrides).run_dir)


def test_a_compiled_run_holds_its_torch_opponent_to_its_threads(tmp_path, monkeypatch):
    opponent, seen, q_values = small_run(tmp_path / "opponent").run_dir, set(), QNetwork.q_values
    monkeypatch.setattr(
        QNetwork, "q_values", lambda *given: seen.add(torch.get_num_threads()) or q_values(*given)
    )
    with limit_threads(2, with_torch=True):
        result = small_run(tmp_path / "run", "agent.network.kind=mlp", f"env.opponent={opponent}")
    assert (result.backend, seen) == ("compiled", {1})
