"""A game's position as text."""

from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from io import StringIO
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:  # It needs an extra, which playing Connect Four does not.
    from .turns import Turns


def rendered_text(turns: "Turns") -> str | None:
    """Return what the game renders as text, whether it returns that or prints it. None if it has no text."""
    game: Any = turns.game.unwrapped
    modes = turns.metadata.get("render_modes") or ["ansi"]
    if "ansi" not in modes and ("human" not in modes or "rgb_array" in modes):  # It would open a window.
        return None
    usual, text = getattr(game, "render_mode", None), None
    game.render_mode = "ansi" if "ansi" in modes else "human"
    with redirect_stdout(StringIO()) as printed, suppress(NotImplementedError):
        text = turns.render()
    game.render_mode = usual
    return (text if isinstance(text, str) else printed.getvalue()).strip("\n") or None


def observation_text(observation: Any) -> str:
    """Write out an observation. Two planes of flags become a board, with X for the first plane."""
    if isinstance(observation, Mapping) and "observation" in observation:
        observation = observation["observation"]
    if isinstance(observation, np.ndarray) and observation.shape[2:] == (2,) and observation.max() <= 1:
        marks = np.where(observation[..., 0] > 0, "X", np.where(observation[..., 1] > 0, "O", "."))
        return "\n".join(" ".join(row) for row in marks)
    return str(observation)
