"""A table of decisions as episodes, in an order that does not depend on that of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.spaces.interface import Interface
from ...core.spaces.labels import Labels
from ...core.spaces.observations import Leaf, ObservationCodec
from ...core.types import Spaces
from ...core.wording import counted
from ...engine.datasets.decoded import Recording
from ...engine.estimation.decisions import NO_ACTION, Decisions
from ...engine.estimation.estimate import FEWEST_EPISODES
from . import files
from .cells import Cells
from .section import LogsEnv

HELD_OUT, CHOOSING = 0.35, 0.15
"""The shares of the episodes that give the estimate, and that choose the policy. The rest train it."""
_MOST_HELD_OUT_ROWS, _MOST_CHOOSING_ROWS = 200_000, 10_000
_STRETCHES = 60
_FAR = 1e3
"""A column that lies this many of its deviations from 0 would lose its digits in float32."""


@dataclass(frozen=True)
class Table:
    labels: Labels
    interface: Interface
    data: Decisions

    @property
    def has_few_episodes(self) -> bool:
        return round(HELD_OUT * len(self.data.sizes)) < FEWEST_EPISODES

    @cached_property
    def parts(self) -> list[Decisions]:
        """The episodes that are held out, those that choose, and those that train.

        Few episodes are first cut into stretches, so that each part has some.
        """
        data, rows = self.data, len(self.data.actions)
        data = data.in_stretches(max(rows // _STRETCHES, 3)) if self.has_few_episodes else data
        held_out = min(HELD_OUT, max(_MOST_HELD_OUT_ROWS / rows, 10 * FEWEST_EPISODES / len(data.sizes)))
        return data.split(held_out, min(CHOOSING, _MOST_CHOOSING_ROWS / rows))

    @property
    def doubts(self) -> tuple[str, ...]:
        if not self.has_few_episodes:
            return ()
        count = counted(len(self.data.sizes), "episode")
        return (f"The table has only {count}, and stretches of them stood in for independent ones.",)

    @property
    def rows(self) -> int:
        """The most observations that `episodes` yields."""
        return len(self.parts[2].actions) + len(self.parts[2].sizes)

    def episodes(self) -> Iterator[Recording]:
        """Yield the transitions that train the policy."""
        data = self.parts[2]
        counts = np.bincount(data.episode, data.has_outcome).astype(int)
        for start, count in zip(data.starts[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True):
            own = slice(start, start + count)
            # Nothing follows an end, so its own row stands in for the next observation.
            seen = data.observations[[*range(start, own.stop), own.stop - int(data.is_end[own.stop - 1])]]
            yield Recording(seen, None, data.actions[own], data.rewards[own], 1.0 - data.is_end[own], {})


def read_table(env: LogsEnv) -> Table:
    columns, numbers, separator = files.read_columns(env)
    if not len(numbers):
        raise files.refusal(env, "has no rows below its header")
    numeric = [title for title in columns if title not in (env.episode, *env.categories)]
    cells = Cells(columns, numbers, separator, env.path, numeric)
    order, sizes = _episodes(env, cells, len(numbers))
    decided, terminated = _endings(env, cells, order, sizes)
    actions, labels = cells.actions(env.action, decided, env.action in env.categories)
    if files.is_parquet(env) and columns[env.action].dtype in (files.pl.String, files.pl.Boolean):
        labels = [
            cells.value(env.action, ((actions == code) & decided).argmax()) for code in range(len(labels))
        ]
    observed = {title: cells.observed(title, title in env.categories) for title in env.observation}
    interface = _interface(observed, len(labels))
    if len(order) * interface.spaces.shape[0] > files.MAX_CELLS:
        sizes = f"{len(order):,} observations of {interface.spaces.shape[0]:,} values, one for each category"
        raise files.refusal(env, f"gives {sizes}, and the limit is {files.MAX_CELLS:,} values in all")
    propensities = None
    if env.propensity:
        propensities = np.where(decided, cells.numbers(env.propensity, decided), 1.0)
        is_wrong = (propensities <= 0) | (propensities > 1)
        cells.refuse_any(env.propensity, is_wrong, "is no probability of an action that was taken")
    data = Decisions(
        np.column_stack([values for values, _ in observed.values()])[order],
        np.where(decided, actions, NO_ACTION)[order],
        cells.numbers(env.reward, decided)[order],
        sizes,
        terminated,
        None if propensities is None else propensities[order],
    ).in_own_order()
    table = Table(
        Labels(
            {title: categories for title, (_, categories) in observed.items()}, labels, cells.decimal_comma
        ),
        interface,
        replace(data, observations=_encoded(data.observations, observed, interface.spaces)),
    )
    _check_learnable(env, table)
    return table


def _episodes(env: LogsEnv, cells: Cells, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the order that lays the episodes end to end, and the number of rows in each."""
    if env.episode is None:
        return np.arange(rows), np.ones(rows, int)
    groups = cells.groups(env.episode)
    times = cells.times(env.time, groups) if env.time else np.arange(rows)
    order = np.lexsort((times, groups))
    if (is_repeated := (np.diff(groups[order]) == 0) & (np.diff(times[order]) == 0)).any():
        first, second = order[is_repeated.argmax() :][:2].tolist()
        problem = f"the episode has this time in row {cells.row(first):,} too. Keep one of the two"
        raise cells.refusal(env.time or "", second, problem)
    return order, np.bincount(groups)[1:]


def _endings(
    env: LogsEnv, cells: Cells, order: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return which of the file's rows have a decision, and which episodes came to their end.

    A last row with neither an action nor a reward is its episode's final observation.
    """
    lasts, decided = np.cumsum(sizes) - 1, np.ones(len(order), bool)
    is_final = (cells.is_empty(env.action) & cells.is_empty(env.reward))[order[lasts]] & (sizes > 1)
    decided[order[lasts[is_final]]] = False
    if env.terminal is None:
        return decided, np.full(len(sizes), env.episode is None)
    flags, ends = cells.flags(env.terminal), order[np.stack([lasts, lasts - is_final])]
    is_early = flags & ~np.isin(np.arange(len(flags)), ends)
    cells.refuse_any(env.terminal, is_early, "ends an episode that has later rows")
    return decided, flags[ends[0]] | flags[ends[1]]


_Observed = dict[str, tuple[np.ndarray, list[str] | None]]


def _interface(observed: _Observed, actions: int) -> Interface:
    parts = []
    for title, (values, categories) in observed.items():
        if categories:
            parts.append(Leaf([title], [], "bool", sizes=[len(categories)], starts=[0]))
        else:
            is_far = abs(values.mean()) > _FAR * values.std()
            parts.append(Leaf([title], [], "float64" if is_far else "float32"))
    encoder = ObservationCodec(parts, holds_mask=False, keep_types=True)
    return Interface(Spaces(encoder.shape, encoder.dtype, actions), encoder, first_action=0)


def _encoded(values: np.ndarray, observed: _Observed, spaces: Spaces) -> np.ndarray:
    """Do for the rows of `values` [rows, columns] what the interface's encoder does for one."""
    encoded, place = np.zeros((len(values), *spaces.shape), spaces.dtype), 0
    for column, (_, categories) in zip(values.T, observed.values(), strict=True):
        if categories:
            encoded[np.arange(len(values)), place + column.astype(int)] = 1
        else:
            encoded[:, place] = column
        place += len(categories) if categories else 1
    return encoded


def _check_learnable(env: LogsEnv, table: Table) -> None:
    if len(table.labels.actions) < 2:
        raise files.refusal(env, f"has one action in the column {env.action}, so there is nothing to choose")
    if env.episode and table.data.sizes.max() == 1 and not table.data.terminated.any():
        problem = "has one row for each episode, so it never shows what follows a decision"
        raise files.refusal(env, f"{problem}. If nothing does, remove env.episode")
    if not all(len(part.sizes) for part in table.parts) or not table.parts[2].has_outcome.any():
        raise files.refusal(env, "has too few rows to learn from some and to hold others out")
