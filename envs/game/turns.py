"""A PettingZoo game as a Gymnasium task in which the caller moves for both players."""

import math
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from ...core.errors import RunError
from ..gym.envs import finite_reward

if TYPE_CHECKING:
    from pettingzoo import AECEnv


class Turns(gym.Env):
    """A game in which a step is one ply, and the observation is that of the player to move.

    The reward is half the difference between the mover's reward and the other player's. In a zero-sum game,
    that is simply the mover's reward.
    """

    def __init__(self, game: "AECEnv", max_plies: int) -> None:
        self.game, self._max_plies, self._players = game, max_plies, list(game.possible_agents)
        self.observation_space = game.observation_space(self._players[0])
        self.action_space = game.action_space(self._players[0])
        self.metadata = getattr(game, "metadata", {})
        if hasattr(game, "action_masks"):
            self.action_masks = game.action_masks  # pyright: ignore[reportAttributeAccessIssue]
        self.mover, self.plies, self.totals = 0, 0, [0.0, 0.0]
        """The seat to move, the plies so far, and each seat's rewards so far."""
        self.observation: Any = None
        self.unbalanced: list[float] | None = None
        """Both seats' totals in a finished game whose rewards did not sum to zero, if there was one."""

    @property
    def can_go_on(self) -> bool:
        """Whether the game's own rules allow another ply. Far enough past `max_plies`, none is allowed."""
        return bool(self._playing()) and self.plies < 2 * self._max_plies

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.game.reset(seed=seed)
        self.plies, self.totals = 0, [0.0, 0.0]
        return self._look()

    def step(self, action: Any) -> Any:
        game, mover = self.game, self.mover
        game.step(action)
        self.plies += 1
        rewards = [finite_reward(game.rewards.get(player, 0)) for player in self._players]
        self.totals = [total + reward for total, reward in zip(self.totals, rewards, strict=True)]
        playing = self._playing()
        if playing and game.agent_selection in set(game.agents) - set(playing):
            game.step(None)  # One player is out, and the other plays on.
        terminated = not playing and (any(game.terminations.values()) or not any(game.truncations.values()))
        truncated = not terminated and (not playing or self.plies >= self._max_plies)
        if (terminated or truncated) and not math.isclose(
            self.totals[0], -self.totals[1], rel_tol=1e-5, abs_tol=1e-9
        ):
            self.unbalanced = self.totals
        # PettingZoo's helper for finished players selects the first of them, and keeps the real mover aside.
        if not playing and (real := getattr(game.unwrapped, "_skip_agent_selection", None)) is not None:
            game.unwrapped.agent_selection, game.unwrapped._skip_agent_selection = real, None
        # Nothing is learned from a terminal observation, and many games cannot give one.
        observation, info = (self.observation, {}) if terminated else self._look()
        return observation, (rewards[mover] - rewards[1 - mover]) / 2, terminated, truncated, info

    def _playing(self) -> list[Any]:
        terminations, truncations = self.game.terminations, self.game.truncations
        return [each for each in self.game.agents if not (terminations[each] or truncations[each])]

    def _look(self) -> tuple[Any, dict[str, Any]]:
        """Find who is to move, and return that player's observation and info."""
        if (player := self.game.agent_selection) not in self._players:
            raise RunError(f"the game's agent_selection is {player!r}. Set it to one of {self._players}.")
        self.mover, self.observation = self._players.index(player), self.game.observe(player)
        return self.observation, self.game.infos.get(player) or {}

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()
