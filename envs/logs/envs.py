"""What stands where the loop expects environments, in a run that has none."""

import numpy as np

from ...core.errors import InputError
from ...core.protocols import Envs
from ...core.types import Episode, Step

NO_SIMULATOR = "a run on logs has no simulator, so no episode can be played. `rl eval` estimates its return."


class NoEnvs(Envs):
    def reset(self, env: int, seed: int, number: int = 0) -> None:
        raise InputError(NO_SIMULATOR)

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        raise InputError(NO_SIMULATOR)
