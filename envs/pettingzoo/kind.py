"""A run on a two-player PettingZoo game."""

import re
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.config.fields import is_user_code, split_code
from ...core.config.schema import Config
from ...core.errors import ConfigError, InputError
from ...core.protocols import Envs
from ...core.spaces.interface import Interface
from ...core.usercode.code import UserCode
from ...engine.factory.cost import Footprint
from ...engine.kind import Planner
from ...engine.shown import ShownEnvs
from ...engine.storage.policy_file import StoredPolicy
from ...engine.storage.spec import RunSpec
from ..gym.footprint import bytes_of_a_copy
from ..gym.masks import refuse_guessed_mask
from ..two_player import opponents
from ..two_player.kind import TwoPlayerKind
from ..two_player.table import Strategy, Table, play_randomly
from ..two_player.versus import Versus
from .faults import refusing
from .section import MAX_OPENING, NO_ALPHA_BETA, GameEnv

if TYPE_CHECKING:
    from .table import GameTable

_REHEARSED_PLIES = 3_000
"""The most random plies that are played before a run, so that a game's fault is refused then."""
_COMPARED_GAMES = 100


class PettingZoo(TwoPlayerKind):
    env: GameEnv  # pyright: ignore[reportIncompatibleVariableOverride]
    max_opening = MAX_OPENING

    @classmethod
    def probe(cls, env: GameEnv, code: UserCode) -> Interface:
        from .probe import probe  # It needs an extra.

        return probe(env, code)

    def table(
        self, count: int, opening: tuple[int, int], training: bool, rendered: bool = False
    ) -> "GameTable":
        from .table import make_table  # It needs an extra.

        if rendered:
            self._check_draws()
        interface, seeds = self.spec.interface, self.constructor_seeds(count, training)
        table = make_table(self.env, self.code, interface, seeds, opening, "rgb_array" if rendered else None)
        if training:
            table.call_referee(self.env.opponent == opponents.SELF, self.env.masks is not False)
        return table

    def match_table(self, count: int, opening: int) -> Table:
        """Make the games for matches. A game that ignores its seed gets one copy, as more would repeat it."""
        from .probe import follows_seeds

        with closing(self.table(2, (0, 0), training=False)) as table:
            count = count if follows_seeds(table) else 1
        return super().match_table(count, opening)

    def footprint(self, measured: bool) -> Footprint:
        return Footprint(bytes_of_a_copy(lambda: self.table(1, (0, 0), training=False)) if measured else 0)

    def _check_draws(self) -> None:
        with closing(self.table(1, (0, 0), training=False)) as table:
            if "rgb_array" not in table.games[0].metadata.get("render_modes", ()):
                raise InputError(
                    "the game draws no pictures: its render_modes lack rgb_array. --render shows text."
                )

    def fit_to_task(self, given: Config, planner: Planner) -> RunSpec:
        from .probe import check_copies, check_open_hands, check_text, rehearse

        refuse_guessed_mask(self.env.masks, self.spec.interface)
        is_self_play = self.env.opponent == opponents.SELF
        with refusing(), closing(self.table(2, (0, 0), training=False)) as table:
            if is_self_play:
                check_open_hands(table)
            check_copies(table)
            check_text(table, self.spec.interface)
            table.call_referee(is_self_play, self.env.masks is not False)
            envs = table if is_self_play else Versus(table, play_randomly, training=True)
            rehearse(envs, table, min(self.config.train.steps, _REHEARSED_PLIES))
        return super().fit_to_task(given, planner)

    def shown_envs(self, run: Path) -> Envs:
        from .table import GameTable
        from .text import rendered_text

        with closing(self.table(1, (0, 0), training=False)) as table:
            table.reset(0, 0)
            if rendered_text(table.games[0]) is None:
                return super().shown_envs(run)
        envs = self.make_envs(run, 1, training=False)
        assert isinstance(envs, Versus) and isinstance(envs.table, GameTable)
        turns = envs.table.games[0]
        return ShownEnvs(envs, lambda: (f"{rendered_text(turns)}\n", 2.0))

    def built_in(self, key: str, name: str) -> Strategy:
        if name != opponents.RANDOM:
            raise ConfigError(key, NO_ALPHA_BETA)
        return play_randomly

    def check_same_game(self, stored: StoredPolicy) -> None:
        super().check_same_game(stored)
        own, other, env = self.spec.interface, stored.spec.interface, stored.spec.config.env
        if own.spaces != other.spaces or own.encoder.layout() != other.encoder.layout():
            raise InputError(
                f"{stored.path} plays {env.id}, whose observations or actions differ from these."
            )
        assert isinstance(env, GameEnv)
        is_same = (_game_of(env), env.kwargs) == (_game_of(self.env), self.env.kwargs)
        if not (is_same or self.env.foreign_opponents):
            raise InputError(
                f"{stored.path} was trained on {_rules_of(env)}, and this game is {_rules_of(self.env)}. "
                "To let it play all the same, give this game env.foreign_opponents=true."
            )

    def selects_by_matches(self) -> bool:
        """Self-play selects by matches, since beating random play more often is no sign of strength."""
        if self.env.eval_opponent != opponents.RANDOM:
            return False
        return self.env.opponent == opponents.SELF or (
            self.env.opponent == opponents.POOL and self._is_contest()
        )

    def _is_contest(self) -> bool:
        """Whether random games are zero-sum. If not, winning a match is not what the agent learns."""
        from .probe import rehearse

        with closing(self.table(2, (0, 0), training=False)) as table:
            payoffs = table.call_referee(is_self_play=False).payoffs
            rehearse(table, table, _REHEARSED_PLIES, _COMPARED_GAMES)
        return payoffs.conflict is None


def _game_of(env: GameEnv) -> str:
    """Return a game's name, which is the same for its module and for its id in the registry."""
    if is_user_code(env.id):
        file, name = split_code(env.id)
        return name or Path(file).stem
    return re.sub(r"^pettingzoo\.|:(raw_)?env$", "", env.id).replace("/", ".").replace("-", "_")


def _rules_of(env: GameEnv) -> str:
    return _game_of(env) + (f" with {env.kwargs}" if env.kwargs else "")
