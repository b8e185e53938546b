"""A user's sampler that draws nonsense is named, with what it must return."""

import numpy as np
import pytest
from run_kit import small_run

from rlrun.buffers import Replay, Uniform
from rlrun.core.errors import RunError


@pytest.mark.parametrize(
    ("drawn", "cause"),
    [
        (None, "None"),
        (np.arange(3), "array"),
        (([], []), "nothing"),
        (([0.5, 1], [1, 1]), r"the slots \[0.5, 1.0\]"),
        (([True, False], [1, 1]), "the slots"),
        (([1, 3], [1, 1]), "the slot 3, which holds no transition"),
        (([1, 1], [1, 1]), "a slot twice"),
        (([0, 1], [1, np.nan]), "the weight nan"),
        (([0, 1], [1e60, 1]), "the weight inf"),
        (([0, 1], [1, -1]), "the weight -1"),
        (([0, 1], [0, 0]), "only weights of 0"),
    ],
)
def test_nonsense_is_refused_with_its_cause(drawn, cause):
    class Odd(Uniform):
        def draw(self, *_):
            return drawn

    replay = Replay((1,), sampler=Odd(), replacement=False)
    replay.start([0])
    for _ in range(3):
        replay.add(0, 1, [0])
    with pytest.raises(RunError, match=f"the sampler drew {cause}.* Make Odd.draw return"):
        replay.sample(2)


CHOOSY = """
from rlrun.buffers import Uniform

class Choosy(Uniform):
    def __init__(self, fewest):
        self.fewest = fewest

    def draw(self, count, *rest):
        return super().draw(count * (len(self) >= self.fewest), *rest)
"""


def test_a_run_names_a_sampler_that_draws_nothing_but_not_one_that_waits_for_the_warm_up(tmp_path):
    (tmp_path / "choosy.py").write_text(CHOOSY)
    keys = f"buffer.kind={tmp_path}/choosy.py:Choosy", "train.warmup=40", "train.steps=60"
    assert small_run(tmp_path / "waits", *keys, "buffer.kwargs.fewest=20").updates
    with pytest.raises(RunError, match=r"at step 4\d: the sampler drew nothing. Make Choosy.draw"):
        small_run(tmp_path / "never", *keys, "buffer.kwargs.fewest=1000")
