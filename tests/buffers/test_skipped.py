"""Batched starts and skipped rows, against the same steps stored one by one."""

from functools import partial

import numpy as np
import pytest

from rlrun.buffers import Prioritized, Replay
from rlrun.buffers.sequences import SequenceReplay
from rlrun.core.config.agent import GruMemory
from rlrun.core.types import Step

ENVS = 5


@pytest.mark.parametrize("make", [Replay, partial(SequenceReplay, memory=GruMemory(length=2), state_size=1)])
def test_a_batch_with_skipped_rows_is_stored_as_its_real_steps_are(make):
    """The buffer does not wrap, since a batch claims all its slots before it completes any transition."""
    keys = {"capacity": 300, "n_step": 3, "history": 2, "envs": ENVS, "masks": 2, "seed": 0}
    batched, single = (make((1,), sampler=Prioritized(), **keys) for _ in range(2))
    rng, skipped = np.random.default_rng(0), np.ones(ENVS, bool)
    for _ in range(50):
        observations, masks = rng.random((ENVS, 1), np.float32), rng.random((ENVS, 2)) < 0.5
        actions, rewards = rng.integers(2, size=ENVS), rng.random(ENVS)
        ends, survives = (rng.random(ENVS) < 0.3) & ~skipped, rng.random(ENVS) < 0.5
        batched.extend(actions, Step(observations, masks, rewards, 1.0 * (survives | ~ends), ends, skipped))
        for env in np.flatnonzero(~skipped).tolist():
            flags = ends[env] and not survives[env], ends[env]
            single.add(actions[env], rewards[env], observations[env], *flags, mask=masks[env], env=env)
        if starting := np.flatnonzero(skipped).tolist():
            batched.start_together(starting, observations[starting], masks[starting])
        for env in starting:
            single.start(observations[env], mask=masks[env], env=env)
        skipped = ends
    assert batched.steps == single.steps < 200
    np.testing.assert_equal(batched.sample(64), single.sample(64))
