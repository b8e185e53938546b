"""The search with a budget of nodes, against plain searches."""

import numpy as np
import pytest
from connect4_kit import DRAW, boards, game, plain_search, random_games

from rlrun.envs.connect4 import rules
from rlrun.envs.connect4.puct import puct


@pytest.fixture(scope="module")
def games():
    return random_games(120)


def noise(leaves):
    return np.sin(leaves.sum(1, keepdims=True) % 1009 * np.arange(1, 8))


def indifferent(leaves):
    return np.zeros((len(leaves), 7))


def test_an_endgame_is_solved_whatever_the_network_says(games):
    games = [each for each in games if len(each.moves) >= 36] + [game(DRAW[:n]) for n in (34, 41)]
    found = puct(noise, boards(games), 1000)
    results = [plain_search(each.moves, 42, leaf=None, win=lambda _: 1) for each in games]
    best = [max(each.values()) for each in results]
    assert set(best) == {-1, 0, 1}
    assert np.sign(found.max(1)).tolist() == best
    assert [each[column] for each, column in zip(results, found.argmax(1), strict=True)] == best


@pytest.mark.parametrize("nodes", [1, 2, 40, 2000])
def test_what_is_called_proven_is_true(games, nodes):
    late = boards([each for each in games if len(each.moves) >= 29])
    found, exact = puct(noise, late, nodes), rules.alpha_beta(late, 13)
    np.testing.assert_array_equal(np.isfinite(found), rules.legal(late))
    is_proven = np.isfinite(found) & (abs(found) > 1)
    assert is_proven.sum() > 20
    np.testing.assert_array_equal(np.sign(found[is_proven]), np.sign(exact[is_proven]))


def test_a_win_at_once_is_preferred_to_a_later_one():
    (values,) = puct(indifferent, game("445566").boards, 500)
    assert np.flatnonzero(values > 1).tolist() == [2, 6] and values.max() == pytest.approx(1.36)


@pytest.mark.parametrize("nodes", [1, 7, 500])
def test_the_network_sees_as_many_positions_as_the_budget_and_none_twice(nodes):
    seen = []

    def watching(leaves):
        seen.extend(map(tuple, leaves.tolist()))
        return noise(leaves)

    puct(watching, game("").boards, nodes)
    assert len(seen) == len(set(seen)) == nodes


def test_a_few_nodes_follow_the_network_to_a_win_that_lies_deep(games):
    """With a perfect guide, it proves what a blind search of the same size cannot."""

    def perfect(leaves):
        return np.sign(rules.alpha_beta(leaves, 9))

    middle = boards(games[45:75])
    deep = middle[np.isin(rules.alpha_beta(middle, 9).max(1), (1, 3))]
    guided, blind = (puct(player, deep, 120).max(1) > 1 for player in (perfect, indifferent))
    assert guided.sum() > blind.sum()


def test_a_search_overrules_a_first_impression_that_the_next_positions_contradict():
    """The network likes column 1 at the start, and thereafter thinks that whoever has the centre wins."""
    centre = int(rules.CELL_BITS[-1, 3])

    def player(leaves):
        own, stones = (leaves[:, side, None] & centre != 0 for side in (0, 1))
        values = np.where(stones, np.where(own, 0.8, -0.8), np.eye(7)[3] * 1.3 - 0.5)
        return np.where(leaves[:, 1:] == 0, np.eye(7)[0] * 0.3, values)

    assert [puct(player, game("").boards, nodes).argmax() for nodes in (1, 200)] == [0, 3]
