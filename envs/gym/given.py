"""Telling an environment that was handed over in Python from another, since no run holds a copy of it."""

import logging
from contextlib import closing
from typing import NamedTuple

from ...core.config.fields import with_value
from ...core.spaces.interface import Interface
from ...core.usercode import global_random
from ...core.usercode.code import UserCode
from ...engine.evaluation.trace import play_checksum
from .envs import GymEnvs
from .held_data import checksum, table_checksums
from .make import make_base, with_wrappers
from .section import GymEnv
from .seeding import with_seeds
from .taps import recorded
from .task_state import TaskState, fingerprints

log = logging.getLogger(__name__)


class _Played(NamedTuple):
    """The checksums of a copy that has played a few episodes."""

    tables: dict[str, str]
    episodes: str | None
    attributes: dict[str, int]


def given_checksums(config: GymEnv, code: UserCode, interface: Interface) -> dict[str, str]:
    """Return a checksum of each table that the task holds, and of its `episodes` if they follow from seeds.

    Whatever changes as the task is played, or differs between its copies, is left out.
    """
    config = with_value(config, "max_steps", None)
    first, again, other = (_after_play(config, code, interface, seed) for seed in (0, 0, 1))
    carried = sorted(name for name, value in first.attributes.items() if again.attributes.get(name) != value)
    if carried and code.given and code.given.is_object and not code.given.state:
        log.warning(
            "env= carries %s from episode to episode, and checks and evaluations move that on too. If "
            "episodes depend on it, give the class or a function, or add state() and load_state(state).",
            ", ".join(carried[:3]),
        )
    found = dict(first.tables.items() & again.tables.items() & other.tables.items())
    is_steady = all(again.tables.get(name, value) == value for name, value in first.tables.items())
    if first.episodes and first.episodes == again.episodes and is_steady and not carried:
        found["episodes"] = first.episodes
    return {f"{config.id}.{name}": found[name] for name in sorted(found)}


def _after_play(config: GymEnv, code: UserCode, interface: Interface, seed: int) -> _Played:
    with global_random.seeded(0, with_torch=True):
        base = make_base(config, code)
        env = with_seeds(with_wrappers(base, config, code, training=False), 0, interface.global_generators)
    # The play is read inside the config's wrappers, so that it tells of the given task alone.
    with closing(GymEnvs([env], interface)) as envs, recorded(base) as seen:
        play_checksum(envs, seed)
        # A task that saves and loads its state may be handed over in any state.
        episodes = None if TaskState(base).has_any else checksum(seen)
        return _Played(table_checksums(base), episodes, fingerprints(base))
