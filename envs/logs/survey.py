"""What `rl check` shows of a table: what was understood of its episodes, columns and actions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.wording import clipped, counted
from .table import Table

_LISTED_ACTIONS = 32


@dataclass(frozen=True)
class TableSurvey:
    decisions: int
    episodes: int
    ended: int
    """How many episodes came to their end. The others were cut."""
    lengths: list[int]
    """The fewest and the most decisions in an episode."""
    split: dict[str, int]
    """How many episodes are `held_out`, `choose` and `train`."""
    numbers: dict[str, list[float]]
    """The lowest and the highest value of each observed column of numbers."""
    categories: dict[str, list[str]]
    actions: list[Any]
    shares: list[float]
    """Each action's share of the decisions."""
    rewards: list[float]
    """The lowest, the mean and the highest reward."""
    doubts: list[str]

    @classmethod
    def of(cls, table: Table) -> "TableSurvey":
        data, columns = table.data, table.labels.columns
        places = np.cumsum([0, *(len(each) if each else 1 for each in columns.values())])
        ranges = np.stack([data.observations.min(0), data.observations.max(0)], 1).tolist()
        rewards = data.rewards[data.decided]
        return cls(
            len(rewards),
            len(data.sizes),
            int(data.terminated.sum()),
            [int(data.lengths.min()), int(data.lengths.max())],
            dict(
                zip(("held_out", "choose", "train"), (len(part.sizes) for part in table.parts), strict=True)
            ),
            {
                title: ranges[place]
                for title, place in zip(columns, places, strict=False)
                if not columns[title]
            },
            {title: categories for title, categories in columns.items() if categories},
            table.labels.actions,
            (np.bincount(data.actions[data.decided]) / len(rewards)).tolist(),
            [float(rewards.min()), float(rewards.mean()), float(rewards.max())],
            list(table.doubts),
        )

    def describe(self) -> list[str]:
        """Return the findings as lines for people."""
        low, mean, high = self.rewards
        lengths = " to ".join(f"{length:,}" for length in dict.fromkeys(self.lengths))
        shares = [
            f"  {clipped(str(a))}: {share:.1%}" for a, share in zip(self.actions, self.shares, strict=True)
        ]
        unlisted = len(shares) - _LISTED_ACTIONS
        return [
            f"{counted(self.decisions, 'decision')} in {counted(self.episodes, 'episode')} of {lengths}: "
            f"{self.ended:,} ended, and {self.episodes - self.ended:,} cut.",
            "{train:,} train the policy, {choose:,} choose it, and {held_out:,} are held out.".format(
                **self.split
            ),
            *self.doubts,
            f"Rewards: {low:.6g} to {high:.6g}, and {mean:.6g} on average.",
            "Columns:",
            *(f"  {title}: numbers from {a:.6g} to {b:.6g}" for title, (a, b) in self.numbers.items()),
            *(
                f"  {title}: one of {clipped(', '.join(each), 200)}"
                for title, each in self.categories.items()
            ),
            "Actions:",
            *shares[:_LISTED_ACTIONS],
            *([f"  and {unlisted:,} more, which --json lists"] if unlisted > 0 else []),
        ]
