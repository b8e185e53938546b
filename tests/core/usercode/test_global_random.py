import random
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


def test_pythons_generator_is_swapped_whole():
    streams, twin, before, found = global_random.seeded(3), random.Random(3), random.getstate(), []
    for _ in range(701):  # The twister refills its words, and `gauss` keeps every second number for later.
        with streams:
            found.append(random.gauss())
    assert found == [twin.gauss() for _ in range(701)]
    assert random.getstate() == before
