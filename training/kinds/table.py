"""The table from each `env.kind` to its `Kind`."""

from ...core.config.schema import Config
from ..run_dir.spec import RunSpec
from .atari import Atari
from .base import Kind
from .connect4.kind import Connect4
from .game import Game
from .gym import Gym
from .search.kind import Search

KINDS: dict[str, type[Kind]] = {
    "gym": Gym,
    "atari": Atari,
    "connect4": Connect4,
    "game": Game,
    "search": Search,
}
DEFAULT_GAME = "connect4"
"""The preset whose game an arena plays if none of its players is a stored policy."""


def kind_class(config: Config) -> type[Kind]:
    return KINDS[config.env.kind]


def kind_of(setup: RunSpec) -> Kind:
    return kind_class(setup.config)(setup)
