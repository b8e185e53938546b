import numpy as np
import pytest
from buffers.twin import holding, play

from rlrun.buffers import Prioritized, Replay
from rlrun.buffers.recorded import WithRecorded


@pytest.mark.parametrize(("share", "count"), [(0, 0), (0.01, 1), (0.25, 5), (1, 20)])
def test_the_data_set_fills_the_batch_in_the_warm_up_and_then_keeps_its_share(share, count):
    live, recorded = Replay((1,), capacity=6), play(Replay((1,)), [7, 7])
    mixed = WithRecorded(live, recorded, share, warmup=4)
    play(live, [1] * 4)
    assert (mixed.sample(20).rewards == 7).all()
    batch = play(live, [1] * 50) and mixed.sample(20)
    assert batch.rewards.tolist() == [1] * (20 - count) + [7] * count
    assert np.array_equal(batch.recorded, batch.rewards == 7) if count else batch.recorded is None


def test_each_buffer_gets_the_errors_of_its_own_rows():
    mixed = WithRecorded(*(holding(3, Prioritized(eps=0)) for _ in range(2)), 0.5, warmup=0)
    batch = mixed.sample(40)
    mixed.update(batch.ids, batch.ids == np.where(batch.recorded, 2, 1))
    assert mixed.sample(40).ids.tolist() == [1] * 20 + [2] * 20


@pytest.mark.parametrize(("unit", "done"), [("steps", 6), ("episodes", 2)])
def test_the_data_sets_beta_follows_live_play(unit, done):
    live = Replay((1,))
    recorded = play(Replay((1,), sampler=Prioritized(beta=0, beta_steps=10, beta_unit=unit)), [7] * 4)
    mixed = WithRecorded(live, recorded, 0.5, warmup=0)
    assert mixed.metrics()["dataset/beta"] == 0
    for _ in range(2):
        live.start([0])
        for step in range(3):
            live.add(0, 1, [0], terminated=step == 2)
    assert mixed.metrics()["dataset/beta"] == pytest.approx(done / 10)


def test_offline_each_update_is_a_step_of_the_weights_beta():
    recorded = holding(2, Prioritized(alpha=1, eps=0, beta=0, beta_steps=10, beta_unit="steps"))
    recorded.update([0, 1], [1, 0.25])
    mixed = WithRecorded(Replay((1,)), recorded, 0.5, warmup=0)
    lowest = [mixed.sample(200).weights.min() for _ in range(12)]
    np.testing.assert_allclose(lowest, 0.25 ** np.minimum(np.arange(12) / 10, 1), rtol=1e-6)
