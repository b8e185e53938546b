"""A PettingZoo game as a Gymnasium task in which the caller moves for both players."""

from collections.abc import Mapping
from typing import Any

from pettingzoo import AECEnv
from pettingzoo.utils.wrappers import BaseWrapper

from ...core.wording import clipped
from ..gym.layers import Adapter
from .faults import GameFault
from .ledger import Ledger
from .section import GameEnv

_MOST_OVERTIME = 1_000


class Turns(Adapter):
    """A game in which a step is one ply, and the observation is that of the player to move.

    The reward is half the difference between the mover's reward and the other player's. In a zero-sum game,
    that is simply the mover's reward. A truncated game takes further plies, as overtime, which show what
    its last position was worth and change nothing of its result.
    """

    def __init__(self, game: AECEnv, config: GameEnv) -> None:
        self.game, self._max_plies, self._players = game, config.max_steps, list(game.possible_agents)
        self._ledger = Ledger(game, config.rewards)
        self.adapted = [game]
        while isinstance(self.adapted[0], BaseWrapper):
            self.adapted.insert(0, self.adapted[0].env)
        self.observation_space = game.observation_space(self._players[0])
        self.action_space = game.action_space(self._players[0])
        self.metadata = getattr(game, "metadata", {})
        if hasattr(game, "action_masks"):
            self.action_masks = game.action_masks  # pyright: ignore[reportAttributeAccessIssue]
        self.mover = 0
        """The seat to move."""
        self.observation: Any = None
        self._begin()

    def _begin(self) -> None:
        self.plies, self._overtime = 0, 0
        self.totals = self.earned = [0.0, 0.0]
        """Each seat's rewards so far, without and with those of overtime."""
        self.is_terminated = self.is_over = False
        """Whether the rules have ended the game, and whether its result stands for any reason."""
        self.is_cut = False
        """Whether `env.max_steps` ended a game that would have gone on."""

    @property
    def has_both_players(self) -> bool:
        return len(self._playing()) == 2

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.game.reset(seed=seed)
        self._begin()
        self._playing()  # It refuses flags that are missing.
        self._ledger.begin()
        return self._look()

    def step(self, action: Any) -> Any:
        game, mover, agents = self.game, self.mover, list(self.game.agents)
        self._overtime += self.is_over
        if self._overtime > _MOST_OVERTIME:
            raise GameFault(f"the turn did not pass in {_MOST_OVERTIME:,} plies")
        game.step(action)
        self.plies += 1
        rewards, playing = self._ledger.after_ply(mover), self._playing()
        if len(playing) == 1 and game.agent_selection != playing[0] and game.agent_selection in game.agents:
            game.step(None)  # One player is out, and the other plays on.
            rewards, playing = _added(rewards, self._ledger.after_exit()), self._playing()
            agents = list(game.agents)
        terminated = not playing and (any(game.terminations.values()) or not any(game.truncations.values()))
        self._settle(rewards, bool(playing), terminated)
        truncated = not terminated and (self.is_over or self.is_cut)
        if truncated and not playing:
            self._lift_limit(agents)
        # Nothing is learned from a terminal observation, and many games cannot give one.
        observation, info = (self.observation, {}) if terminated else self._look()
        return observation, (rewards[mover] - rewards[1 - mover]) / 2, terminated, truncated, info

    def _settle(self, rewards: list[float], goes_on: bool, terminated: bool) -> None:
        self.earned, self.is_terminated = _added(self.earned, rewards), terminated
        if not self.is_over:
            self.totals, self.is_cut = self.earned, goes_on and self.plies >= self._max_plies
            # Against an opponent, a game that is cut waits this long for the agent's turn.
            self.is_over = not goes_on or self.plies >= 2 * self._max_plies

    def _lift_limit(self, agents: list[Any]) -> None:
        """Undo the game's own truncation, so that it shows the real mover's position and legal moves."""
        game, core = self.game, self.game.unwrapped
        # PettingZoo's helper for finished players selects the first of them, and keeps the real mover aside.
        if (real := getattr(core, "_skip_agent_selection", None)) is not None:
            core.agent_selection, core._skip_agent_selection = real, None
        if not game.agents:
            core.agents = agents
        for player in game.agents:
            game.terminations[player] = game.truncations[player] = False

    def _playing(self) -> list[Any]:
        game = self.game
        try:
            terminations, truncations = game.terminations, game.truncations
            return [each for each in game.agents if not (terminations[each] or truncations[each])]
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise GameFault(
                f"the game does not say who still plays ({type(error).__name__}: {error}). From reset() on, "
                "keep the list `agents`, and a flag for each of them in the dicts `terminations` and "
                "`truncations`."
            ) from None

    def _look(self) -> tuple[Any, Mapping[str, Any]]:
        """Find who is to move, and return that player's observation and info."""
        if (player := getattr(self.game, "agent_selection", None)) not in self._players:
            raise GameFault(f"the game's agent_selection is {player!r}. Set it to one of {self._players}.")
        self.mover, self.observation = self._players.index(player), self.game.observe(player)
        infos = getattr(self.game, "infos", {})
        info = infos.get(player) if isinstance(infos, Mapping) else None
        if not (isinstance(infos, Mapping) and isinstance(info, Mapping | None)):
            raise GameFault(
                f"the game's infos are {clipped(repr(infos))}. Give each player a dict, as in "
                "self.infos = {agent: {} for agent in self.agents}."
            )
        return self.observation, info or {}

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()


def _added(one: list[float], other: list[float]) -> list[float]:
    return [one[0] + other[0], one[1] + other[1]]
