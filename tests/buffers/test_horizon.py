"""Folding returns when they are sampled, against a buffer that folds them as it stores."""

import numpy as np
import pytest

from rlrun.buffers import Replay


@pytest.mark.parametrize("seed", range(20))
def test_a_horizon_gives_the_transitions_of_a_buffer_made_with_it(seed):
    rng = np.random.default_rng(seed)
    n_step, history, envs = rng.integers(1, [6, 4, 4]).tolist()
    shared = {"capacity": 60, "history": history, "envs": envs, "masks": 2, "replacement": False}
    lazy, folded = Replay((1,), n_step=1, gamma=1, **shared), Replay((1,), n_step=n_step, gamma=0.9, **shared)
    lazy.set_horizon(n_step, 0.9)
    running = [False] * envs
    for time in range(200):
        env, mask, reward, draw = int(rng.integers(envs)), rng.random(2) < 0.5, rng.normal(), rng.random()
        for replay in (lazy, folded):
            if running[env] and draw > 0.03:
                replay.add(time, reward, [time], draw > 0.95, 0.9 < draw < 0.95, mask=mask, env=env)
            else:
                replay.start([time], mask=mask, env=env)
        running[env] = not (running[env] and draw > 0.9)
    found, expected = lazy.sample(60), folded.sample(60)
    places = [found.ids.tolist().index(each) for each in expected.ids]
    assert len(places) > 10
    for name in found._fields[: found._fields.index("replies")]:
        np.testing.assert_array_equal(getattr(found, name)[places], getattr(expected, name))


def test_the_newest_transitions_have_the_steps_taken_so_far():
    replay = Replay((1,), n_step=1, gamma=1, replacement=False)
    replay.set_horizon(5, 0.5)
    replay.start([0])
    for time, reward in enumerate((1, 4), 1):
        replay.add(0, reward, [time])
    batch = replay.sample(2)
    rows = zip(
        batch.rewards.tolist(), batch.discounts.tolist(), batch.next_observations[:, 0].tolist(), strict=True
    )
    assert sorted(rows) == [(3, 0.25, 2), (4, 0.5, 2)]


def test_a_buffer_that_has_folded_already_takes_no_horizon():
    with pytest.raises(ValueError, match="n_step=1, gamma=1"):
        Replay((1,)).set_horizon(3, 0.9)
