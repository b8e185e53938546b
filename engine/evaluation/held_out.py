"""Checks that the task of `eval.env` suits a run, and that the task of evaluation reports `eval.metric`."""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from ...core.config.train import BUILT_IN_MEASURES, Eval
from ...core.errors import ConfigError
from ...core.protocols import Envs
from ...core.spaces.interface import Interface
from ...core.wording import clipped
from ..survey import Described, Survey
from .trace import play_checksum


def require_same_spaces(trained: Interface, evaluated: Interface) -> None:
    """Refuse a task whose observations or actions mean something else. Its bounds may differ."""
    theirs = _spaces(evaluated)
    for name, own in _spaces(trained).items():
        if theirs[name] != own:
            raise ConfigError(
                "eval.env",
                f"its task has other {name} than the one of training: {clipped(str(theirs[name]), 200)} "
                f"in place of {clipped(str(own), 200)}. One policy plays both, so give them the same spaces.",
            )


def _spaces(interface: Interface) -> dict[str, Any]:
    first, count, codec = interface.first_action, interface.spaces.actions, interface.action_codec
    return {
        "observations": [
            (*path, f"{sizes} values from {starts}" if sizes else dtype, shape)
            for path, shape, sizes, starts, dtype in interface.encoder.layout()
        ],
        "actions": codec.layout if codec else f"{first} to {first + count - 1}",
        "action masks": interface.spaces.masked and (interface.mask_key or True),
    }


def refuse_shared_state(make_trained: Callable[[], Envs], make_evaluated: Callable[[], Envs]) -> None:
    """Refuse a task whose copies of training change once one of evaluation exists.

    A class that keeps its table of data in a class attribute would train on the held-out period.
    """

    def plays(is_disturbed: bool) -> list[int]:
        with closing(make_trained()) as trained:
            before = play_checksum(trained)
            if not is_disturbed:
                return [before, play_checksum(trained)]
            with closing(make_evaluated()) as other:
                play_checksum(other)
                with suppress(Exception):  # Alone it did not fail, so a failure is a difference too.
                    return [before, play_checksum(trained)]
                return [before]

    if (alone := plays(False)) == plays(False) and plays(True) != alone:
        raise ConfigError(
            "eval.env",
            "making its task changes the episodes of training, so the two share state. Keep the task's data "
            "in the object and not in its class or file, or give each copy a process with env.workers.",
        )


def require_metric(section: Eval, survey: Callable[[], Described | None]) -> None:
    """Refuse an `eval.metric` that some episode of a brief random play does not report."""
    if section.measure in BUILT_IN_MEASURES or not isinstance(found := survey(), Survey):
        return
    if found.episodes and section.measure not in found.measures:
        raise ConfigError(
            "eval.metric",
            f"an episode of random play ended with no number under {clipped(section.measure)} in its info. "
            f"Report one at each episode's end, or choose one of {', '.join(BUILT_IN_MEASURES)}.",
        )
