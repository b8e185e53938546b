"""The interface of environments: its defaults, and what a wrapper passes on."""

import numpy as np

from rlrun.core.protocols import Envs, EnvsWrapper
from rlrun.core.types import EpisodeStart, Spaces, Step


class Echo(Envs):
    """Shows the latest seed or action. Like copies in workers, it steps and resets in ways of its own."""

    def reset(self, env, seed, number=0):
        self.reset_together([EpisodeStart(env, seed)])

    def reset_together(self, starts):
        for env, seed, _ in starts:
            self.observations[env] = seed

    def step(self, actions):
        return self.begin_step(actions)()

    def begin_step(self, actions):
        self.observations = actions[:, None]
        return lambda: (Step(self.observations, None, np.zeros(2), np.ones(2), np.zeros(2, bool)), [])


class Doubled(EnvsWrapper):
    def reset(self, env, seed, number=0):
        self.inner.reset(env, 2 * seed)

    def step(self, actions):
        return self.inner.step(2 * actions)


def echo():
    return Echo(Spaces((1,), "int64", 9), 2)


def test_no_way_of_stepping_or_resetting_skips_a_wrapper():
    envs = Doubled(echo())
    envs.reset_together([EpisodeStart(0, 1), EpisodeStart(1, 2)])
    assert envs.observations.tolist() == [[2], [4]]
    envs.begin_step(np.array([3, 4]))()
    assert envs.observations.tolist() == [[6], [8]]


def test_a_wrapper_passes_on_the_rest_of_the_interface():
    declared = {name for name in [*vars(Envs), *vars(echo())] if not name.startswith("_")}
    assert declared - set(vars(EnvsWrapper)) == {"reset_together", "begin_step", "reused_step"}


def test_environments_that_save_nothing_do_not_claim_to_be_restored():
    envs = echo()
    assert envs.restore(envs.state()) == [0, 1]
