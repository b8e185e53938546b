"""Atari 2600 games on the Arcade Learning Environment, with the protocol of Mnih et al. 2015.

The emulator is driven directly, so the config's keys are the only source of frame skip and sticky actions.
"""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np

from ...core.errors import ConfigError, needs_extra
from ...core.measures import HUMAN_NORMALIZED
from ...core.spaces.interface import Interface
from ...core.spaces.observations import ObservationCodec
from ...core.types import Metrics, Spaces, State
from ...core.usercode.code import UserCode
from ...core.wording import clipped, did_you_mean
from ..gym.envs import GymEnvs
from ..gym.survey import survey
from .scores import game_name, human_normalized
from .section import AtariEnv

with needs_extra("atari", "env.kind", "atari"):
    import cv2
    from ale_py import Action, ALEInterface, LoggerMode, roms

_TWO_PLAYER = {"combat", "joust", "maze_craze", "warlords"}
"""The games for two players. The emulator ships them, but ends the process if asked to load one."""


def rom_name(env_id: str) -> str:
    """Return `road_runner` for RoadRunner, ALE/RoadRunner-v5, RoadRunnerNoFrameskip-v4 and so on."""
    if "-ram" in env_id.lower():
        game = clipped(game_name(env_id[: env_id.lower().index("-ram")]))
        problem = "env.kind: atari observes the screen. To learn from the console's memory, write"
        raise ConfigError("env.id", f"{problem} env: {{kind: gym, id: ALE/{game}-ram-v5}}.")
    games = {rom.title().replace("_", ""): rom for rom in roms.get_all_rom_ids() if rom not in _TWO_PLAYER}
    name = game_name(env_id)
    rom = next((rom for game, rom in games.items() if game.lower() == name.lower()), None)
    if rom is None:
        hint = did_you_mean(name, games) or " Name one as in Pong or ALE/Pong-v5."
        raise ConfigError("env.id", f"{clipped(env_id)} is not a one-player Atari game.{hint}")
    return rom


class AtariGame(gym.Env):
    """One whole game with its raw rewards. Observations are single frames, as a policy takes them."""

    def __init__(self, config: AtariEnv) -> None:
        self.config, self.rom = config, rom_name(config.id)
        self.render_mode = "rgb_array"
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 60 / config.frame_skip}
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self.ale = ale = ALEInterface()
        ale.setInt("random_seed", 0)
        # The emulator's saved state leaves out the action that sticks, so `step` makes them stick instead.
        ale.setFloat("repeat_action_probability", 0.0)
        ale.setInt("max_num_frames_per_episode", config.max_frames)
        ale.loadROM(str(roms.get_rom_path(self.rom)))
        _choose_variation(ale, config)
        self._power_on = ale.cloneState(include_rng=True)
        self._actions = ale.getLegalActionSet() if config.full_action_space else ale.getMinimalActionSet()
        self._held = Action.NOOP

        colours = () if config.grayscale else (3,)
        height, width = ale.getScreenDims()
        self._read_screen: Any = ale.getScreenGrayscale if config.grayscale else ale.getScreenRGB
        self._screen, self._earlier = np.zeros((2, height, width, *colours), np.uint8)
        top, bottom, left, right = config.crop
        if top + bottom >= height or left + right >= width:
            raise ConfigError("env.crop", f"leaves nothing of the {height}x{width} screen. Cut less.")
        self._kept = np.s_[top : height - bottom, left : width - right]
        self.action_space = gym.spaces.Discrete(len(self._actions))
        self.observation_space = gym.spaces.Box(0, 255, (config.size, config.size, *colours), np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start a game that depends on its seed alone. Restoring a state spares reloading the ROM."""
        super().reset(seed=seed)
        ale, noop_max = self.ale, self.config.noop_max
        ale.restoreState(self._power_on)
        ale.reset_game()
        self._held = Action.NOOP
        for _ in range(self.np_random.integers(1, noop_max + 1) if noop_max else 0):
            ale.act(Action.NOOP)
            if ale.game_over():
                ale.reset_game()
        return self._observe(pooled=False), {"lives": ale.lives()}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        ale, config = self.ale, self.config
        reward, pooled = 0.0, False
        for frame, draw in enumerate(self.np_random.random(config.frame_skip).tolist()):
            if config.max_pool and frame == config.frame_skip - 1:
                self._read_screen(self._earlier)
                pooled = True
            if draw >= (config.sticky_actions or 0):  # Machado et al. 2018: it is decided at each frame.
                self._held = self._actions[action]
            reward += ale.act(self._held)
            if ale.game_over():
                break
        terminated = ale.game_over(with_truncation=False)
        return self._observe(pooled), reward, terminated, ale.game_truncated(), {"lives": ale.lives()}

    def _observe(self, pooled: bool) -> np.ndarray:
        self._read_screen(self._screen)
        if pooled:  # Many games draw a sprite in every other frame only.
            np.maximum(self._screen, self._earlier, out=self._screen)
        return cv2.resize(self._screen[self._kept], (self.config.size,) * 2, interpolation=cv2.INTER_AREA)

    def render(self) -> Any:
        return self.ale.getScreenRGB()


def _choose_variation(ale: ALEInterface, config: AtariEnv) -> None:
    choices = {
        "mode": (config.mode, ale.getAvailableModes(), ale.setMode),
        "difficulty": (config.difficulty, ale.getAvailableDifficulties(), ale.setDifficulty),
    }
    for key, (value, available, choose) in choices.items():
        if value is not None:
            if value not in available:
                listed = clipped(", ".join(map(str, available)))
                raise ConfigError(f"env.{key}", f"{config.id} has no {key} {value}. It has {listed}.")
            choose(value)


def probe(config: AtariEnv) -> Interface:
    game = AtariGame(config)
    encoder = ObservationCodec.for_space(game.observation_space)
    assert isinstance(game.action_space, gym.spaces.Discrete)
    actions = int(game.action_space.n)
    return Interface(
        Spaces(encoder.shape, encoder.dtype, actions, False, config.history, encoder.scale), encoder, 0
    )


class AtariEnvs(GymEnvs):
    """Atari games whose episodes are whole games with raw scores.

    Reward clipping and lost lives change only the `Step` that the agent learns from: a lost life gives a
    discount of 0, while the game and its history go on. So evaluation reports the game's own score, and
    still compares Q with the return that Q estimates.
    """

    def __init__(
        self,
        config: AtariEnv,
        interface: Interface,
        count: int,
        wrap: Callable[[gym.Env], gym.Env] | None = None,
    ) -> None:
        self._config, self._games = config, [AtariGame(config) for _ in range(count)]
        self._summarize = summarizer(config)
        super().__init__([wrap(game) if wrap else game for game in self._games], interface)

    def _act(self, env: int, action: int) -> bool:
        ale, step = self._games[env].ale, self.latest_step
        lives = ale.lives()
        ended = super()._act(env, action)
        if self._config.clip_rewards:
            step.rewards[env] = min(max(step.rewards[env], -1.0), 1.0)
        if self._config.terminal_on_life_loss and ale.lives() < lives:
            step.discounts[env] = 0.0
        return ended

    def summarize(self, scores: Sequence[float], lengths: Sequence[int]) -> Metrics:
        return self._summarize(scores)


def make_games(
    config: AtariEnv, code: UserCode, interface: Interface, seeds: Sequence[int], training: bool
) -> AtariEnvs:
    """Make a worker's games. There is one for each of `seeds`, whose values a game does not need."""
    return AtariEnvs(config, interface, len(seeds))


def survey_game(config: AtariEnv, interface: Interface) -> State:
    return survey(lambda: AtariGame(config), interface)


def summarizer(config: AtariEnv) -> Callable[[Sequence[float]], Metrics]:
    """Return the function from scores to their human-normalised mean, which only a default game has."""
    rom = rom_name(config.id)

    def summarize(scores: Sequence[float]) -> Metrics:
        normalized = human_normalized(rom, fmean(scores)) if config.is_default_game else None
        return {} if normalized is None else {HUMAN_NORMALIZED: normalized}

    return summarize
