"""Making all copies of a vector task."""

from gymnasium.vector import AutoresetMode

from ....core.config.fields import with_value
from ....core.errors import ConfigError
from ....core.protocols import Envs
from ....core.spaces.interface import Interface
from ....core.usercode.code import UserCode
from ..section import GymEnv
from ..seeding import make_seeded
from .envs import VectorEnvs
from .lone_copy import LoneCopy
from .one_copy import COPIES, OneCopy
from .resumable import ResumableEnvs
from .rounds import Rounds


def make_task(config: GymEnv, code: UserCode, count: int, seed: int, training: bool) -> OneCopy:
    """Make a vector environment of `count` copies, whose constructor draws by `seed`."""
    made = make_seeded(with_value(config, "kwargs", config.kwargs | {COPIES: count}), code, training, seed)
    if not isinstance(made, OneCopy):
        made.close()
        raise no_vector(config)
    return made


def no_vector(config: GymEnv) -> ConfigError:
    problem = (
        f"{config.id} gives a single environment. Set it to false, or return a gymnasium.vector.VectorEnv."
    )
    return ConfigError("env.vector", problem)


def make_vector_envs(
    config: GymEnv, code: UserCode, interface: Interface, count: int, seed: int, training: bool
) -> Envs:
    made = make_task(config, code, count, seed, training)
    if training:
        return ResumableEnvs(made, config, interface)
    is_lone = count == 1 and made.task.mode is AutoresetMode.SAME_STEP
    return (LoneCopy if is_lone else Rounds)(VectorEnvs(made, config, interface))
