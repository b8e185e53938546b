import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from rlrun.core.usercode import global_random


def test_threads_each_draw_from_their_own_stream_and_leave_the_scripts():
    def draws(seed):
        streams, found = global_random.seeded(seed), []
        for _ in range(20):
            with streams:
                time.sleep(0.0005)  # Another thread would come in here.
                found.append(np.random.random())
        return found

    own = np.random.get_bit_generator()
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(draws, range(3)))
    assert found == [np.random.RandomState(seed).random(20).tolist() for seed in range(3)]
    assert np.random.get_bit_generator() is own
