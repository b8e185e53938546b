"""The table of `rl eval --trace` for a team, which has one row for each move of each agent."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...engine.evaluation.step_table import TracedStep, action_text, observation_cells, observation_columns
from ...engine.storage.files import replacing
from .rows import Rows


def write_team_steps(path: Path, episodes: Sequence[Sequence[TracedStep]], rows: Rows) -> None:
    """Write what each agent saw and did, and the team's reward. Cells that an agent lacks stay empty."""
    roles = [role.interface for role in rows.roster.roles]
    seen = [list(observation_columns(own)) for own in roles]
    valued = [[f"q_{action_text(own.action(index))}" for index in range(own.spaces.actions)] for own in roles]
    columns = list(dict.fromkeys(column for each in (*seen, *valued) for column in each))
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, ["episode", "step", "agent", *columns, "action", "reward"])
        table.writeheader()
        for number, steps in enumerate(episodes):
            for time, step in enumerate(steps):
                for role, name, observation, values, action in _moves(step, rows):
                    cells = dict(zip(seen[role], observation, strict=True))
                    cells |= zip(valued[role], values, strict=False)
                    outcome = {"action": action_text(roles[role].action(action)), "reward": step.reward}
                    table.writerow({"episode": number, "step": time, "agent": name} | cells | outcome)


def _moves(step: TracedStep, rows: Rows) -> Iterator[tuple[int, Any, list[Any], np.ndarray, int]]:
    """Yield each present agent's role, name, observed values, Q values and action."""
    assert step.observation is not None
    roster, team = rows.roster, rows.fields(step.observation)
    values, actions = step.q_values.reshape(rows.agents, -1), (step.action - rows.firsts).tolist()
    decoded = list(zip(roster.slots(), roster.encoder.decode_parts(team["inputs"]), strict=False))
    for agent in np.flatnonzero(team["present"]).tolist():
        role = roster.role_of[agent]
        own = [(part, found[agent : agent + 1]) for (slot, *_), (part, found) in decoded if slot == role]
        yield role, roster.names[agent], observation_cells(own, 1)[0], values[agent], actions[agent]
