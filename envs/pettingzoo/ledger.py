"""What each ply pays the two players. PettingZoo keeps that twice: in `rewards`, and for `last()`."""

from collections.abc import Sequence
from typing import Any

from pettingzoo import AECEnv

from ..gym.make import takes_keyword
from ..gym.results import finite_reward
from .faults import GameFault

_NOTHING = [0.0, 0.0]
_TOLERANCE = 1e-5


class Ledger:
    """Reads a game's rewards from the `source` that `env.rewards` names.

    With `auto`, a game's first payment shows whether it keeps `rewards`, `last()` or both, and every later
    ply must bear that out. `last()` gives a player what it was paid since its own last move.
    """

    def __init__(self, game: AECEnv, source: str) -> None:
        self._game, self._players, self._source = game, list(game.possible_agents), source
        self._has_own_last = type(game).last is not AECEnv.last
        self._last_options = {"observe": False} if takes_keyword(game.last, "observe") else {}
        self._kept: str | None = None
        """Which of `rewards`, `last` and `both` the running game has paid through."""
        self._held = _NOTHING
        """What `last()` held for each seat before the ply."""

    def begin(self) -> None:
        self._kept = None
        if self._source != "rewards":
            self._take()

    def after_ply(self, mover: int) -> list[float]:
        """Return each seat's reward for the ply that was just played."""
        if self._source == "rewards":
            return self._read("rewards")
        before, now = self._take()
        gained = [now[seat] - (seat != mover) * before[seat] for seat in (0, 1)]
        if self._source == "last":
            return gained
        stated = self._read("rewards")
        if stated == now == before == _NOTHING:
            return stated
        kept, added = self._kept, [now[0] - before[0], now[1] - before[1]]
        size = max(map(abs, now + before))
        # Some games never clear the mover's entry, and `rewards` is right there too.
        if kept in (None, "both") and (_equal(stated, gained, size) or _equal(stated, added, size)):
            self._kept = "both" if any(stated) else kept
            return stated
        if kept in (None, "rewards") and now == before:
            self._kept = "rewards"
            return stated
        if kept in (None, "last") and (not any(stated) or _equal(stated, gained, size)):
            self._kept = "last"
            return gained
        raise GameFault(
            f"the game's `rewards` say that a ply paid {self._named(stated)}, and its last() says "
            f"{self._named(gained)}{self._earlier()}. In each step, set `rewards` anew and call "
            "_accumulate_rewards(). Or name the one that is right: env.rewards=rewards or env.rewards=last.",
            "env.rewards",
        )

    def after_exit(self) -> list[float]:
        """Return each seat's reward for the `step(None)` with which a player left."""
        if self._source == "rewards":
            return _NOTHING
        before, now = self._take()
        stay = [player in self._game.agents for player in self._players]
        return [now[seat] - before[seat] if stay[seat] and now[seat] else 0.0 for seat in (0, 1)]

    def _take(self) -> tuple[list[float], list[float]]:
        """Return what `last()` held for each seat before, and what it holds now."""
        before = self._held
        if self._has_own_last:  # It may hand a reward out only once, which a second call shows.
            now, self._held = self._call_last(), self._call_last()
        else:
            now = self._held = self._read("_cumulative_rewards")
        return before, now

    def _read(self, attribute: str) -> list[float]:
        if (rewards := getattr(self._game, attribute, None)) is None:
            return _NOTHING
        try:
            return [finite_reward(rewards.get(each, 0)) for each in self._players]
        except AttributeError:
            raise GameFault(
                f"the game's `{attribute}` is a {type(rewards).__name__}. Make it a dict by player."
            ) from None

    def _call_last(self) -> list[float]:
        game, core, found = self._game, self._game.unwrapped, []
        selected = core.agent_selection
        for player in self._players:
            core.agent_selection = player
            found.append(finite_reward(game.last(**self._last_options)[1]) if player in game.agents else 0.0)
        core.agent_selection = selected
        return found

    def _named(self, rewards: Sequence[float]) -> dict[Any, float]:
        return dict(zip(self._players, rewards, strict=True))

    def _earlier(self) -> str:
        alone = {"rewards": "`rewards`", "last": "last()"}.get(self._kept or "")
        return f", after earlier plies paid through {alone} alone" if alone else ""


def _equal(one: Sequence[float], other: Sequence[float], size: float) -> bool:
    """Whether two pairs of rewards differ only by the rounding of sums of this size."""
    return max(abs(one[0] - other[0]), abs(one[1] - other[1])) <= _TOLERANCE * size
