import numpy as np

from rlrun.core.spaces.history import History
from rlrun.core.types import Spaces


def test_the_stack_is_padded_shifted_and_restarted_for_each_environment():
    history = History(Spaces((1,), "int64", 2, history=3), envs=2)
    history.start(0, np.array([1]))
    history.start(1, np.array([10]))
    history.push(np.array([[2], [20]]))
    assert history.stacks[..., 0].tolist() == [[1, 1, 2], [10, 10, 20]]
    history.start(1, np.array([50]))
    history.push(np.array([[3], [60]]))
    assert history.stacks[..., 0].tolist() == [[1, 2, 3], [50, 50, 60]]


def test_without_history_there_is_no_history_axis():
    history = History(Spaces((1, 4), "float32", 2), envs=1)
    observations = np.arange(4.0).reshape(1, 1, 4)
    history.push(observations)
    observations[:] = 9
    assert history.stacks.tolist() == [[[0, 1, 2, 3]]]
