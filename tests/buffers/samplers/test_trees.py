"""The two trees against sums and sorting."""

import math

import numpy as np
import pytest

from rlrun.buffers.samplers.max_tree import MaxTree
from rlrun.buffers.samplers.sum_tree import SumTree

SIZES = [1, 2, 7, 8, 9, 64, 65, 777]
ALMOST_ONE = np.nextafter(1, 0)


@pytest.mark.parametrize("size", SIZES)
def test_a_draw_inverts_the_cumulative_sum(size):
    rng, tree = np.random.default_rng(size), SumTree(size, with_minimum=True)
    values = rng.integers(0, 4, size).astype(float)
    values[size // 2] = 2
    tree.assign(np.arange(size), values)
    randoms = np.append(rng.random(500), [0, ALMOST_ONE])
    expected = np.searchsorted(values.cumsum(), randoms * values.sum(), side="right")
    slots, drawn = tree.draw(randoms)
    np.testing.assert_equal([slots, drawn], [expected, values[expected]])
    assert [root.item() for root in tree.roots] == [values.sum(), values[values > 0].min()]


def test_a_million_updates_with_repeats_leave_no_drift():
    rng, tree, expected = np.random.default_rng(0), SumTree(300), {}
    for scale in np.linspace(20, -20, 100):
        slots, values = rng.integers(0, 250, 10_000), 10 ** rng.normal(scale, 2, 10_000)
        values[slots % 3 == 0] *= scale > -20
        tree.assign(slots, values)
        expected.update(zip(slots.tolist(), values.tolist(), strict=True))
    assert tree.leaves[:250].tolist() == [expected[slot] for slot in range(250)]
    assert tree.total == pytest.approx(math.fsum(expected.values()), rel=1e-14, abs=0)
    slots, _ = tree.draw(np.append(rng.random(100_000), [0, ALMOST_ONE]))
    assert all(expected[slot] > 0 for slot in set(slots))


def test_rounding_never_carries_a_draw_into_an_empty_slot():
    rng = np.random.default_rng(0)
    for _ in range(3000):
        tree, slots = SumTree(600), rng.integers(0, 600, 6)
        tree.assign(slots, rng.random(6))
        drawn, _ = tree.draw(np.array([0, ALMOST_ONE]))
        assert drawn.tolist() == [slots.min(), slots.max()]


@pytest.mark.parametrize("size", SIZES)
def test_the_tournament_agrees_with_sorting(size):
    rng, tournament, ranks = np.random.default_rng(size), MaxTree(size), {}
    for serial in range(300):
        slot, score = int(rng.integers(size)), float(rng.integers(-2, 3))
        if rng.random() < 0.3:
            tournament.withdraw(np.array([slot]))
            ranks.pop(slot, None)
        else:
            tournament.enter(np.array([slot]), score, np.array([serial]))
            ranks[slot] = (score, serial)
        assert tournament.top(10).tolist() == sorted(ranks, key=ranks.get, reverse=True)[:10]
