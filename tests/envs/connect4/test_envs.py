from functools import partial

import numpy as np
import pytest
from connect4_kit import DRAW, game

from rlrun.buffers import Replay
from rlrun.envs.connect4.envs import Connect4Table, best_by, probe
from rlrun.envs.connect4.rules import alpha_beta
from rlrun.envs.connect4.section import Connect4Env
from rlrun.envs.two_player.versus import Versus

SPACES = probe(Connect4Env(observation="planes")).spaces


def self_play(moves, **options):
    """Play one game into a buffer. Returns its transitions in order, and its episode."""
    envs = Connect4Table(SPACES, 1, (0, 0))
    replay = Replay(SPACES.shape, SPACES.dtype, gamma=0.5, masks=7, replacement=False, **options)
    envs.reset(0, 0)
    replay.start(envs.observations[0], mask=envs.masks[0])
    for move in moves:
        actions = np.array([int(move) - 1])
        step, episodes = envs.step(actions)
        replay.extend(actions, step)
    batch = replay.sample(len(moves))
    return type(batch)(*(part if part is None else part[batch.ids.argsort()] for part in batch)), episodes[0]


def test_n_step_returns_alternate_their_signs():
    batch, _ = self_play("1212121", n_step=3)
    assert batch.rewards.tolist() == [0, 0, 0, 0, 0.25, -0.5, 1]
    assert batch.discounts.tolist() == [-0.125] * 4 + [0] * 3


def test_two_plies_fold_into_a_move_and_the_reply_that_was_played():
    batch, _ = self_play("1213141", n_step=2, replies=True)
    assert batch.actions.tolist() == [0, 1, 0, 2, 0, 3, 0]
    assert batch.replies.tolist() == [1, 0, 2, 0, 3, 0, -1]
    assert batch.rewards.tolist() == [0, 0, 0, 0, 0, -0.5, 1]
    assert batch.discounts.tolist() == [0.25] * 5 + [0] * 2
    assert np.array_equal(batch.next_observations[1], game("121").observation())


def test_a_reply_is_never_read_from_an_overwritten_row():
    batch, _ = self_play(DRAW, n_step=2, replies=True, capacity=10)
    assert batch.replies.tolist() == [int(move) - 1 for move in DRAW[-8:]] + [-1]


def test_replies_need_two_steps():
    with pytest.raises(ValueError, match="n_step of 2"):
        Replay((1,), replies=True)


@pytest.mark.parametrize(("moves", "score"), [("1212121", 1), ("31212121", -1), (DRAW, 0)])
def test_a_self_play_games_score_is_the_first_players(moves, score):
    _, episode = self_play(moves)
    assert (episode.score, episode.length) == (score, len(moves))


def test_an_opponent_replies_within_the_step_and_starts_the_odd_games():
    envs = Versus(
        Connect4Table(SPACES, 2, (0, 0)), best_by(lambda boards: np.tile(np.arange(7), (len(boards), 1)))
    )
    envs.reset(0, 0, 0)
    envs.reset(1, 0, 1)
    outcomes = []
    for actions in ([0, 0], [0, 0], [0, 0], [0, -1]):
        step, episodes = envs.step(np.array(actions))
        outcomes.append((step.rewards.tolist(), step.discounts.tolist(), episodes))
    assert outcomes[1:] == [
        ([0, 0], [1, 1], []),
        ([0, -1], [1, 0], [(1, -1, 3)]),
        ([1, 0], [0, 1], [(0, 1, 4)]),
    ]
    assert np.array_equal(envs.observations, [game("1717171").observation(), game("7171717").observation()])


def test_the_agent_keeps_its_colour_after_any_opening():
    envs = Versus(Connect4Table(SPACES, 1, (0, 9)), best_by(partial(alpha_beta, depth=0)))
    for number in range(40):
        envs.reset(0, number // 2, number)
        assert envs.observations[0, :2].sum() % 2 == number % 2


def test_merit_goes_on_rising_when_every_game_is_won():
    envs = Connect4Table(SPACES, 1, (0, 0))
    assert envs.summarize([1, 1], [5, 5])["merit"] > envs.summarize([1, 1], [5, 6])["merit"]
    assert envs.summarize([1, 0, -1, 1], [1, 21, 2, 1]) == pytest.approx(
        {"wins": 2, "draws": 1, "losses": 1, "merit": (2 * 0.99 - 0.9801) / 4}
    )
