"""The max-min target by hand, mirroring, and the lines network."""

import numpy as np
import pytest
import torch
from agent_kit import set_weights
from connect4_kit import DRAW, LINES, game, random_games

from rlrun.core.config.loader import stored_sources
from rlrun.core.types import Batch, Spaces
from rlrun.engine.kind import kind_of
from rlrun.envs.connect4.lines_section import LinesNetwork
from rlrun.envs.connect4.ntuple import LinesEncoder
from rlrun.envs.connect4.observations import mirror
from rlrun.training.plan import make_plan

FLAT, PLANES = Spaces((42,), "int8", 7, masked=True), Spaces((3, 6, 7), "uint8", 7, masked=True)


def table(default, **pairs):
    """Q[a, b], with entries named like a0b6."""
    values = np.full((7, 7), default, np.float32)
    for name, value in pairs.items():
        values[int(name[1]), int(name[3])] = value
    return values


def learner_of(online, target, double=False):
    """A minimax learner whose networks give these tables whatever the board."""
    text = "{env: {kind: connect4}, agent: {kind: minimax, network: {kind: mlp, hidden: []}}}"
    spec = make_plan(stored_sources(text, "test", [f"agent.double={double}", "train.device=cpu"])).spec
    learner, zeros = kind_of(spec).factory().learner(), np.zeros((49, 42), np.float32)
    set_weights(learner, *({"action.0.weight": zeros, "action.0.bias": q.ravel()} for q in (online, target)))
    return learner


def transition(moves, action=0, reply=0, reward=0.0, discount=0.5):
    seen, legal = game(moves).observation(flat=True)[None], game(moves).legal[None]
    rewards, discounts, weights = np.float32([[reward], [discount], [1]])
    actions, replies = np.array([[action], [reply]])
    return Batch(np.zeros(1, int), seen, actions, rewards, discounts, seen, weights, legal, legal, replies)


def target_of(learner, batch):
    """With Q(s, 0, 0) = 100, the error gives the target away."""
    return 100 - learner.update(batch, 0)[0].item()


def row(move, value, default=-0.8):
    values = table(default)
    values[move] = value
    return values


@pytest.mark.parametrize(
    ("moves", "target", "expected"),
    [
        # Move 1 has the highest entry, but move 2 the highest minimum.
        ("", np.maximum(table(-0.8, a1b1=0.9), row(2, [0.5, 0.3, 0.4, 0.2, 0.6, 0.6, 0.6])), 0.2),
        # Column 0 is full: it is neither my move nor a reply.
        ("111111", np.maximum(row(0, 0.9, -9), row(2, [-5, 0.3, 0.4, 0.3, 0.6, 0.6, 0.6])), 0.3),
        # My move fills column 0, so it is no reply to that move...
        ("11111", row(0, [-5, 0.6, 0.4, 0.6, 0.6, 0.6, 0.6]), 0.4),
        # ...but it is one to another.
        ("11111", row(1, [0.1, 0.6, 0.4, 0.6, 0.6, 0.6, 0.6]), 0.1),
        # Move 2 wins, so only Q(2, 2) was ever trained.
        ("343434", row(2, [-5, -5, 1, -5, -5, -5, -5]), 1),
        # Move 6 fills the last cell.
        (DRAW[:-1], table(7, a6b0=-5, a6b6=0.04), 0.04),
    ],
)
def test_the_target_is_the_max_over_my_moves_of_the_min_over_replies(moves, target, expected):
    learner = learner_of(table(100), target)
    assert target_of(learner, transition(moves, reward=0.25)) == pytest.approx(
        0.25 + 0.5 * expected, abs=1e-4
    )
    acting = learner_of(target, target)
    batch = transition(moves)
    for values in (acting.acting_values(batch.observations), acting.online.q_values(batch.observations)):
        assert np.isfinite(values).all() and values[batch.masks].max() == pytest.approx(expected)


def test_double_chooses_the_pair_online_and_values_it_with_the_target():
    online = np.maximum(table(-0.8, a0b0=100), row(3, [0.5, 0.5, 0.5, 0.5, 0.5, 0.1, 0.5]))
    learner = learner_of(online, table(0.9, a3b5=-0.4), double=True)
    assert target_of(learner, transition("")) == pytest.approx(0.5 * -0.4, abs=1e-4)


def test_a_full_board_bootstraps_nothing():
    learner = learner_of(table(100), table(7))
    assert target_of(learner, transition(DRAW, discount=0)) == 0


@pytest.mark.parametrize(("action", "reply", "output"), [(2, 5, 19), (4, -1, 32)])
def test_only_the_pair_that_was_played_is_trained(action, reply, output):
    learner = learner_of(table(0), table(0))
    learner.update(transition("", action, reply, reward=1), 0.1)
    assert np.flatnonzero(learner.online.weights()["action.0.bias"]).tolist() == [output]


@pytest.mark.parametrize("flat", [True, False])
def test_mirroring_gives_the_transition_of_the_reflected_game(flat):
    def batch_of(moves, action, reply):
        before, after = game(moves[:-2]), game(moves)
        parts = (
            0,
            before.observation(flat),
            action,
            1,
            0.5,
            after.observation(flat),
            1,
            before.legal,
            after.legal,
            reply,
        )
        return Batch(*(np.stack([part] * 200) for part in parts))

    for reply, opposite in ((2, 4), (-1, -1)):
        plain, reflected = batch_of("11111123", 1, reply), batch_of("77777765", 5, opposite)
        mixed = mirror(plain, np.random.default_rng(0))
        flipped = mixed.actions == 5
        assert 70 < flipped.sum() < 130
        for found, first, second in zip(mixed, plain, reflected, strict=True):
            if first is None:
                continue
            assert np.array_equal(found[~flipped], first[~flipped])
            assert np.array_equal(found[flipped], second[flipped])


def test_the_lines_network_sums_a_vector_for_each_line_through_a_cell():
    encoder = LinesEncoder(LinesNetwork(features=3), PLANES, np.random.default_rng(0))
    torch.nn.init.normal_(encoder.bias, generator=torch.Generator().manual_seed(0))
    stacks = np.stack([each.observation() for each in random_games(6)])
    rows = encoder.prepare(torch.tensor(stacks), 1)
    expected = encoder.bias.view(6, 7, 3).repeat(6, 1, 1, 1)
    for index, states in enumerate(np.einsum("bprc,p->brc", stacks, [1, 2, 3])):
        for line in LINES:
            direction = [(0, 1), (1, 0), (1, 1), (1, -1)].index(tuple(np.subtract(line[1], line[0])))
            pattern = int("".join(str(states[cell]) for cell in line), 4)
            for place, cell in enumerate(line):
                expected[index][cell] += encoder.table[256 * direction + pattern, place]
    on_a_gpu = encoder.plain.features(encoder.table, encoder.bias, rows)
    slopes = torch.randn(6, 126, generator=torch.Generator().manual_seed(1))

    def with_gradients(features):
        return [features, *torch.autograd.grad(features, [encoder.table, encoder.bias], slopes)]

    wanted = with_gradients(expected.relu().flatten(1))
    torch.testing.assert_close(with_gradients(encoder(rows)), wanted)
    torch.testing.assert_close(with_gradients(on_a_gpu), wanted)
