"""The table from each kind of environment to the function that finds its interface."""

from ..core.config.kinds.atari import AtariEnv
from ..core.config.kinds.connect4 import Connect4Env
from ..core.config.kinds.game import GameEnv
from ..core.config.kinds.gym import GymEnv
from ..core.config.kinds.search.section import SearchEnv
from ..core.config.schema import EnvConfig
from ..core.user_code import UserCode
from .connect4 import envs as connect4
from .gym import probe as gym
from .interface import Interface
from .search import envs as search


def probe_env(env: EnvConfig, code: UserCode) -> Interface:
    match env:
        case GymEnv():
            return gym.probe(env, code)
        case AtariEnv():
            from . import atari  # It needs an extra.

            return atari.probe(env)
        case Connect4Env():
            return connect4.probe(env)
        case GameEnv():
            from .game import probe as game  # It needs an extra.

            return game.probe(env, code)
        case SearchEnv():
            return search.probe(env)
