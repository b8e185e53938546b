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
    assert (batch.ids < 0).tolist() == (batch.rewards == 7).tolist()


def test_each_buffer_gets_the_errors_of_its_own_rows():
    mixed = WithRecorded(*(holding(3, Prioritized(eps=0)) for _ in range(2)), 0.5, warmup=0)
    mixed.update(np.array([0, 1, 2, -1, -2, -3]), np.array([0, 1, 0, 0, 0, 1.0]))
    assert set(mixed.sample(40).ids) == {1, -3}
