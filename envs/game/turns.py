"""A PettingZoo game as a Gymnasium task in which the caller moves for both players."""

import math
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from ..gym.envs import finite_reward

if TYPE_CHECKING:
    from pettingzoo import AECEnv


class Turns(gym.Env):
    """An observation is that of the player to move. A reward is half of what its mover gained on the other.

    In a zero-sum game, that is simply the mover's reward.
    """

    def __init__(self, game: "AECEnv", max_plies: int) -> None:
        self.game, self._max_plies, self._players = game, max_plies, list(game.possible_agents)
        self.observation_space = game.observation_space(self._players[0])
        self.action_space = game.action_space(self._players[0])
        self.metadata = getattr(game, "metadata", {})
        self.mover, self.plies, self.totals = 0, 0, [0.0, 0.0]
        """The seat to move, the plies so far, and each seat's rewards so far."""
        self.observation: Any = None
        self.unbalanced: tuple[float, float] | None = None
        """Both seats' totals in a finished game whose rewards did not sum to zero, if there was one."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.game.reset(seed=seed)
        self.plies, self.totals = 0, [0.0, 0.0]
        return self.view(self._players.index(self.game.agent_selection))

    def step(self, action: Any) -> Any:
        game, mover, players = self.game, self.mover, self._players
        game.step(action)
        self.plies += 1
        rewards = [finite_reward(game.rewards.get(player, 0)) for player in players]
        self.totals = [total + reward for total, reward in zip(self.totals, rewards, strict=True)]
        terminations, truncations = game.terminations, game.truncations
        playing = [each for each in game.agents if not (terminations[each] or truncations[each])]
        if playing and game.agent_selection not in playing:  # One player is out, and the other plays on.
            game.step(None)
        truncated = any(truncations.values()) and not any(terminations.values()) and not playing
        terminated = not playing and not truncated
        if not playing:
            self._finish()
        observation, info = self.view(players.index(game.agent_selection))
        reward = (rewards[mover] - rewards[1 - mover]) / 2
        return observation, reward, terminated, truncated or self.plies >= self._max_plies, info

    def _finish(self) -> None:
        game, (first, second) = self.game.unwrapped, self.totals
        if not math.isclose(first, -second, rel_tol=1e-5, abs_tol=1e-9):
            self.unbalanced = first, second
        # PettingZoo's helper for finished players selects the first of them, and keeps the real mover here.
        if (mover := getattr(game, "_skip_agent_selection", None)) is not None:
            game.agent_selection, game._skip_agent_selection = mover, None

    def view(self, seat: int) -> tuple[Any, dict[str, Any]]:
        """Take a seat for the mover, and return its observation and its info."""
        player = self._players[seat]
        self.mover, self.observation = seat, self.game.observe(player)
        return self.observation, self.game.infos.get(player) or {}

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()
