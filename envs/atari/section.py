"""The `env` section of an Atari game."""

import math
from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from ...core.config.env import Copies, Sections
from ...core.config.fields import Count, Flag, Fraction, Mark, Tree, Whole
from ...core.config.workers import Timeout, WithWorkers, Workers

WHOLE_GAME = 108_000
"""The frames of half an hour, after which published scores end a game."""


class AtariEnv(WithWorkers):
    kind: Literal["atari"] = "atari"
    """An Atari 2600 game. It needs the `atari` extra."""
    count: Annotated[Copies, Mark.SETTING] = 1
    """How many copies of the environment are stepped together. With `workers`, the default is one each."""
    workers: Annotated[Workers, Mark.INCIDENTAL] = 0
    """How many processes the copies run in. With 0 they run in the one that trains."""
    timeout: Annotated[Timeout, Mark.INCIDENTAL] = 60.0
    """The seconds after which a step or a reset in a worker counts as hung."""
    id: Annotated[str, Mark.TASK]
    """The game, as `Pong`, `ALE/Pong-v5` or `PongNoFrameskip-v4`. Only `frame_skip` skips frames."""
    history: Annotated[Count, Field(le=1024), Mark.SETTING, Mark.INPUTS] = 4
    """How many of the latest frames are stacked into one input."""
    frame_skip: Annotated[Count, Field(le=1024), Mark.SETTING] = 4
    """The number of emulator frames for which an action is held."""
    max_pool: Annotated[Flag, Mark.SETTING] = True
    """Observe the brighter of the last two emulator frames, pixel by pixel."""
    grayscale: Annotated[Flag, Mark.SETTING] = True
    """With `false`, frames keep their three colours."""
    crop: Annotated[list[Whole], Field(min_length=4, max_length=4), Mark.SETTING] = Field(
        default_factory=lambda: [0] * 4
    )
    """Pixels cut from the top, bottom, left and right of the screen."""
    size: Annotated[Count, Field(ge=5, le=1024), Mark.SETTING] = 84
    """The side of the square that the screen is then resized to."""
    sticky_actions: Annotated[Fraction | None, Mark.SCORING] = None
    """The chance that a frame repeats the action before. `null` is 0 for a `-v4` id, and otherwise 0.25."""
    noop_max: Annotated[Whole, Field(le=10_000), Mark.SCORING] = 30
    """A game starts with 1 to this many idle frames. 0 turns them off."""
    terminal_on_life_loss: Annotated[Flag, Mark.SETTING] = True
    """Learn from a lost life as from the game's end. Play and scores are of whole games regardless."""
    clip_rewards: Annotated[Flag, Mark.SETTING] = True
    """Learn from rewards clipped to [-1, 1]. Scores are raw regardless."""
    max_frames: Annotated[Count, Field(lt=2**31), Mark.SCORING] = WHOLE_GAME
    """Truncate a game after this many emulator frames."""
    full_action_space: Annotated[Flag, Mark.SETTING] = False
    """Offer all 18 actions, and not only those that the game uses."""
    mode: Annotated[Whole | None, Mark.SCORING] = None
    """The game's variation, by the emulator's number for it. `null` is the game's default."""
    difficulty: Annotated[Whole | None, Mark.SCORING] = None
    """The setting of the console's difficulty switches. `null` is the game's default."""

    KIND: ClassVar[str] = "rlrun.envs.atari.kind:Atari"
    OFFERS: ClassVar[tuple[str, ...]] = ("agent.memory", "buffer.dataset")
    DEFAULTS: ClassVar[Tree] = {
        "agent": {
            "network": {"kind": "nature"},
            "lr": 1e-4,
            "adam_eps": 1.5e-4,
            "epsilon": {"start": 1.0, "end": 0.01, "steps": 100_000},
            "target": {"every": 2_000},
        },
        "train": {"steps": 1_000_000, "batch_size": 32, "every": 4, "checkpoint_every": 100_000},
        "eval": {"every": 100_000, "epsilon": 0.001},
    }

    @property
    def is_default_game(self) -> bool:
        """Whether published scores apply, which are of whole games in the default mode and difficulty."""
        return not self.mode and not self.difficulty and self.max_frames >= WHOLE_GAME

    @property
    def time_limit(self) -> int:
        return math.ceil(self.max_frames / self.frame_skip)

    def implied(self, config: Sections, given: Collection[str]) -> dict[str, Any]:
        values = super().implied(config, given)
        if self.sticky_actions is None:
            values["env.sticky_actions"] = 0.0 if self.id.lower().endswith("-v4") else 0.25
        if getattr(config.agent, "memory", None) and "agent.memory.length" not in given:
            values["agent.memory.length"] = 80  # As in R2D2. Whole games would not fit in a batch.
        return values

    def return_bound(self, gamma: float) -> float:
        """Return C51's published bound of 10 for clipped rewards, which a wider support would blur."""
        bound = super().return_bound(gamma)
        return min(bound, 10) if self.clip_rewards and gamma < 1 else bound
