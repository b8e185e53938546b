"""A run on an Atari game."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...core.config.schema import Config
from ...core.measures import HUMAN_NORMALIZED
from ...core.protocols import Envs
from ...core.spaces.interface import Interface
from ...core.types import Metrics
from ...core.usercode.code import UserCode
from ...engine.control import ControlKind
from ...engine.factory.cost import Footprint, copy_counts
from ...engine.kind import Task
from ...engine.survey import Survey
from .scores import RANDOM_AND_HUMAN, game_name
from .section import AtariEnv

if TYPE_CHECKING:
    from ...engine.datasets.decoded import Recording
    from ...engine.datasets.recorder import EpisodeWriter

_ROMS = {rom.replace("_", ""): rom for rom in RANDOM_AND_HUMAN}


class Atari(ControlKind):
    env: AtariEnv
    compares_with_random_play = True

    @classmethod
    def probe(cls, env: AtariEnv, code: UserCode) -> Interface:
        from .game import probe  # It needs an extra.

        return probe(env)

    @classmethod
    def task(cls, config: Config) -> Task:
        """Return the game as a task, which is the same for every spelling of its id."""
        game = game_name(config.env.id).lower()
        rom = _ROMS.get(game, game)
        is_default = isinstance(config.env, AtariEnv) and config.env.is_default_game
        references = RANDOM_AND_HUMAN.get(rom) if is_default else None
        return Task(rom.title().replace("_", ""), random_and_human=references)

    def make_envs(self, run: Path, count: int, training: bool, rendered: bool = False) -> Envs:
        from .game import AtariEnvs  # It needs an extra.
        from .workers import AtariWorkers

        if self.env.workers and not rendered:
            return AtariWorkers(self.env, self.spec.interface, count, training)
        return AtariEnvs(self.env, self.spec.interface, count)

    def episodes_follow_seeds(self) -> bool:
        return True

    def footprint(self, measured: bool) -> Footprint:
        from .workers import AtariWorkers  # It needs an extra.

        processes = AtariWorkers.processes(self.env, *copy_counts(self.config))
        return Footprint(copy_bytes=600_000, processes=processes, process_bytes=35_000_000)

    def as_learned(self, episode: "Recording") -> "Recording":
        if self.env.clip_rewards:
            episode = episode._replace(rewards=episode.rewards.clip(-1, 1))
        if self.env.terminal_on_life_loss and np.shape(episode.infos.get("lives", ())) == (
            len(episode.rewards) + 1,
        ):
            episode = episode._replace(discounts=episode.discounts * (np.diff(episode.infos["lives"]) >= 0))
        return episode

    def recording_envs(self, count: int, record: "EpisodeWriter") -> Envs:
        from .game import AtariEnvs

        return AtariEnvs(self.env, self.spec.interface, count, record)

    def survey(self) -> Survey:
        from .game import survey_game

        return Survey(**survey_game(self.env, self.spec.interface))

    def describe(self, summary: Metrics) -> list[str]:
        score = summary.get(HUMAN_NORMALIZED)
        return [] if score is None else [f"Human-normalised score {score:.1%}."]
