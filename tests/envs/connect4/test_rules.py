import numpy as np
import pytest
from connect4_kit import DRAW, boards, game, grid, is_won, open_columns, plain_search, random_games
from pettingzoo.classic.connect_four.connect_four import raw_env

from rlrun.envs.connect4 import lookahead, rules
from rlrun.envs.connect4 import observations as views
from rlrun.envs.connect4.game import Game


def test_the_known_counts_of_sequences_and_positions():
    level, ways = np.zeros((1, 2), np.int64), np.ones(1)
    sequences, positions = [1], [1]
    for _ in range(8):
        parents, columns = np.nonzero(rules.legal(level))
        children = level[parents]
        outcomes = rules.advance(children, columns)
        _, first, copies = np.unique(children.sum(1), return_index=True, return_inverse=True)
        ways = np.bincount(copies, ways[parents])
        sequences.append(ways.sum())
        positions.append(len(first))
        ongoing = outcomes[first] == rules.ONGOING
        level, ways = children[first][ongoing], ways[ongoing]
    assert sequences == [1, 7, 49, 343, 2401, 16807, 117649, 823536, 5673234]
    assert positions == [1, 7, 49, 238, 1120, 4263, 16422, 54859, 184275]


@pytest.mark.slow
def test_thousands_of_random_games_agree_with_pettingzoo():
    peer, rng, winners = raw_env(), np.random.default_rng(0), set()
    for _ in range(2000):
        peer.reset()
        ours = Game()
        while not ours.is_over:
            seen, _, ended, _, _ = peer.last()
            assert not ended
            assert np.array_equal(seen["observation"], np.moveaxis(ours.observation()[:2], 0, -1))
            assert np.array_equal(seen["action_mask"], ours.legal)
            legal = np.flatnonzero(ours.legal)
            ours.play(column := int(legal[rng.integers(len(legal))]))
            peer.step(column)
        assert all(peer.terminations.values())
        assert peer.rewards["player_0"] == {1: 1, 2: -1, None: 0}[ours.winner]
        winners.add(ours.winner)
    assert winners == {1, 2, None}


def test_both_observations_are_from_the_movers_side_and_give_the_board_back():
    games = random_games(40)
    for each in games:
        cells = np.array(grid(each.moves))
        own, other = cells == each.mover, cells == 3 - each.mover
        supported = np.vstack([cells[1:] != 0, np.ones(7, bool)])
        assert np.array_equal(each.cells, cells)
        assert np.array_equal(each.observation(), [own, other, (cells == 0) & supported])
        assert np.array_equal(each.observation(flat=True), (1 * own - other).ravel())
    for flat in (True, False):
        assert np.array_equal(views.boards_of(views.observe(boards(games), flat)), boards(games))


def test_legal_pairs_are_those_of_the_plain_game():
    games = [*random_games(60), game(DRAW[:-1])]
    for each, pairs in zip(games, rules.legal_pairs(boards(games)), strict=True):
        expected = set()
        for move in open_columns(each.moves):
            after = [*each.moves, move]
            replies = [move] if is_won(after) or len(after) == 42 else open_columns(after)
            expected |= {(move, reply) for reply in replies}
        assert set(zip(*np.nonzero(pairs), strict=True)) == expected


@pytest.mark.sampled(1)
@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_alpha_beta_gives_the_values_of_a_full_search(depth):
    games = [*random_games(40)[:: 1 if depth < 4 else 4], game(DRAW[:-2]), game("4455")]
    for each, values in zip(games, rules.alpha_beta(boards(games), depth), strict=True):
        expected = plain_search(each.moves, depth, lambda moves: 0, lambda left: left)
        assert {column: values[column] for column in expected} == expected


@pytest.mark.sampled(1)
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_looking_ahead_gives_the_values_of_a_plain_search(depth, monkeypatch):
    monkeypatch.setattr(lookahead, "_MAX_BATCH", 20)
    monkeypatch.setattr(lookahead, "_LEAF_BATCH", 50)
    weights = np.random.default_rng(0).normal(0, 0.2, (42, 7))

    def player(boards):
        return views.observe(boards, flat=True) @ weights

    def leaf(moves):
        return np.clip(player(Game(moves).boards)[0, open_columns(moves)].max(), -1, 1)

    games = [*random_games(20), game(DRAW[:-2])]
    for each, values in zip(games, lookahead.look_ahead(player, boards(games), depth), strict=True):
        expected = plain_search(each.moves, depth, leaf, lambda left: 1.01 * left)
        np.testing.assert_allclose(values, [expected.get(column, -np.inf) for column in range(7)])


def test_ties_are_broken_evenly_among_legal_columns():
    many = np.repeat(game("111111").boards, 6000, 0)
    values = np.tile([9, 1, 1, 0, 1, 0, 0], (6000, 1))
    counts = np.bincount(rules.best_columns(many, values, 4 * np.arange(6000)), minlength=7)
    np.testing.assert_allclose(counts, [0, 2000, 2000, 0, 2000, 0, 0], rtol=0.06)


def test_openings_are_random_and_leave_no_win_at_once():
    found = np.zeros((500, 2), np.int64)
    assert {rules.open_randomly(board, seed, 2, 2) for seed, board in enumerate(found)} == {2}
    assert len(np.unique(found, axis=0)) == 49
    plies = [rules.open_randomly(board, seed, 0, 20) for seed, board in enumerate(found)]
    assert set(plies) == set(range(21))
    assert plies == [stones.bit_count() for stones in found[:, 1].tolist()]
    assert not rules.alpha_beta(found, 1).any()


@pytest.mark.parametrize(("moves", "why"), [("1111111", "full"), ("12121212", "over"), ("8", "no column 8")])
def test_an_illegal_move_is_refused(moves, why):
    with pytest.raises(ValueError, match=why):
        game(moves)
