"""Finding a game's interface, by taking one ply in a copy that is then thrown away."""

from contextlib import closing

from ...core import global_random
from ...core.config.kinds.game import GameEnv
from ...core.user_code import UserCode
from ..gym.probe import PROBE_SEED, after_a_step, interface_of
from ..interface import Interface
from .make import make_game
from .turns import Turns


def probe(config: GameEnv, code: UserCode) -> Interface:
    global_random.seed_all(PROBE_SEED)
    with closing(Turns(make_game(config, code), config.max_steps)) as turns:
        return after_a_step(turns, config.id, interface_of(turns), code, use_masks=True)
