"""Playing a team's task at random, for `rl check` and to find opponents before a run."""

from contextlib import closing
from functools import partial
from time import monotonic

import numpy as np

from ...core.errors import ConfigError, RunError
from ...core.spaces.interface import Interface
from ...core.types import State
from ...core.usercode.code import UserCode
from ...core.wording import clipped
from ..gym.survey import EPISODES, STEPS, RandomWalker, disturb_each_other, survey
from .envs import TeamEnvs, make_seeded
from .opponents import REMEDY, may_be_opponents, opponents
from .rows import Rows
from .section import TeamEnv
from .task import Needs

_MOST_EPISODES, _SECONDS = 200, 10.0
_BRIEF = 500
"""The most steps of a brief play."""
_LISTED_VALUES = 16


def survey_team(config: TeamEnv, code: UserCode, interface: Interface) -> State:
    """Return the fields of a `Survey`, with the ranges of what the agents see."""
    rows = Rows(interface, with_state=False)
    found = survey(partial(make_seeded, config, code, rows, Needs(), 0), rows.interface(), config.info)
    with closing(_Play(config, code, rows, Needs(), keeps_records=True)) as play:
        play.until(found["episodes"] + 1, min(found["steps"], _BRIEF))
    return found | {"observations": _ranges(rows, np.array(play.records))}


def copies_share_state(config: TeamEnv, code: UserCode, interface: Interface) -> bool:
    rows = Rows(interface, with_state=False)
    return disturb_each_other(partial(make_seeded, config, code, rows, Needs(), 0), rows.interface())


def refuse_opponents(config: TeamEnv, code: UserCode, interface: Interface) -> None:
    rows = Rows(interface, with_state=False)
    with closing(_Play(config, code, rows, Needs(), keeps_records=False)) as play:
        play.until(EPISODES, STEPS)
        if not opponents(*play.paid()) and may_be_opponents(*play.paid()):
            play.until(_MOST_EPISODES, STEPS)
    if found := opponents(*play.paid()):
        names = clipped(" and ".join(repr(rows.roster.names[agent]) for agent in found), 200)
        problem = f"{names} are opponents: in random play, what one gains, another loses."
        raise ConfigError("agent.mixer", f"{problem} {REMEDY}")


def refuse_latecomers(config: TeamEnv, code: UserCode, interface: Interface) -> None:
    rows = Rows(interface, with_state=False)
    with closing(_Play(config, code, rows, Needs(whole_episodes=True), keeps_records=False)) as play:
        play.until(EPISODES, _BRIEF)


class _Play:
    """Random play in one copy, with the rewards that it paid and perhaps its rows."""

    def __init__(
        self, config: TeamEnv, code: UserCode, rows: Rows, needs: Needs, keeps_records: bool
    ) -> None:
        self._envs = TeamEnvs([make_seeded(config, code, rows, needs, 0)], config, rows, resumable=False)
        self._rows, self._walker, self._keeps_records = rows, RandomWalker(self._envs, seed=0), keeps_records
        self._deadline, self.close = monotonic() + _SECONDS, self._envs.close
        self._rewards: list[np.ndarray] = []
        self._ends = [0]
        self.records: list[np.ndarray] = []

    def until(self, episodes: int, steps: int) -> None:
        while not self._rewards or (
            len(self._ends) <= episodes and len(self._rewards) < steps and monotonic() < self._deadline
        ):
            try:
                _, ended = self._walker.step()
            except RunError as error:
                raise ConfigError("env.id", f"in random play, {error}") from error
            record = self._rows.fields(self._envs.observations.copy())[0]
            self._rewards.append(record["rewards"].copy())
            if self._keeps_records:
                self.records.append(record)
            if ended:
                self._ends.append(len(self._rewards))

    def paid(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rewards [steps, agents], and the returns [episodes, agents]."""
        rewards = np.array(self._rewards)
        totals = np.concatenate([np.zeros_like(rewards[:1]), rewards.cumsum(0)])
        return rewards, np.diff(totals[self._ends], axis=0)


def _ranges(rows: Rows, records: np.ndarray) -> dict[str, list[float]]:
    roster, ranges = rows.roster, {}
    decoded = roster.encoder.decode_parts(records["inputs"].reshape(-1, *rows.agent_spaces.shape))
    for (role, path, part, _), (_, values) in zip(roster.slots(), decoded, strict=False):
        own = values[np.tile(np.equal(roster.role_of, role), len(records))]
        name = ".".join(map(str, path))
        if len(part.shape) == 1 and 1 < part.shape[0] <= _LISTED_VALUES:
            ranges |= {f"{name}[{i}]": [float(each.min()), float(each.max())] for i, each in enumerate(own.T)}
        else:
            ranges[name] = [float(own.min()), float(own.max())]
    return ranges
