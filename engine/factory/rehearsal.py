"""Tries a user's own parts on made-up data, so that one that does not fit is refused before the run."""

import traceback
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ...agents.actor import ExploringActor
from ...agents.parts import Parts
from ...core.config.fields import UserPart
from ...core.config.schema import Config
from ...core.errors import InputError, RunError
from ...core.types import Spaces
from ...core.usercode.errors import is_users_frame
from ...core.wording import clipped
from .parts import EXPLORATION, Role, refusal
from .unsaved import refuse_unsaved_state


@contextmanager
def trying(role: Role, key: str) -> Generator[None]:
    """Turn any error into a refusal of the part under `key`, which names the user's line."""
    try:
        yield
    except InputError:
        raise
    except RunError as error:
        raise refusal(role, key, str(error)) from error
    except Exception as error:
        lines = [
            (frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if is_users_frame(frame)
        ]
        where = f" at {lines[-1][0].f_code.co_filename}, line {lines[-1][1]}" if lines else ""
        problem = f"it failed on a trial input{where}: {type(error).__name__}: {clipped(str(error), 300)}"
        raise refusal(role, key, problem) from error


def try_optional_methods(part: Any) -> None:
    parts = Parts({"part": part})
    parts.load_state(parts.state())


def made_up_stacks(spaces: Spaces, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return random observations of zeros and ones, as they would be stored."""
    parts = [
        rng.integers(2, size=(count * spaces.history, part.size)).astype(part.dtype) for part in spaces.parts
    ]
    return np.concatenate([part.view(spaces.dtype) for part in parts], 1).reshape(count, *spaces.stack)


def rehearse_exploration(config: Config, spaces: Spaces, explore: Any) -> None:
    if not isinstance(config.dqn.exploration, UserPart):
        return
    rng, envs = np.random.default_rng(0), config.env.count
    with trying(EXPLORATION, "agent.exploration"):
        q_values = rng.random((envs, spaces.actions), np.float32)
        actor = ExploringActor(spaces, envs, lambda _: q_values.copy(), explore, rng)
        for env in range(envs):
            actor.start_episode(env, np.zeros(spaces.shape, spaces.dtype))
        act = partial(actor.act, np.ones((envs, spaces.actions), bool) if spaces.masked else None, 0)
        act()
        refuse_unsaved_state("agent.exploration", explore, act)
