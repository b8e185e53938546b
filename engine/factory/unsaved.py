"""Refuses a user's part whose `state()` leaves out something that it changes."""

from collections.abc import Callable
from copy import deepcopy

from ...agents.own_state import AgentParts, fingerprints
from ...agents.parts import method_of
from ...core.errors import ConfigError


def refuse_unsaved_state(key: str, part: object, call: Callable[[], object], device: str = "cpu") -> None:
    """Save the part, call it, load it again, and name whatever has not come back.

    `call` must repeat an earlier call, so that caches are full and the latest inputs are the same.
    """
    if not method_of(part, "state"):  # Its attributes are saved for it.
        return
    parts = AgentParts({"part": part}, 0)
    saved, before = deepcopy(parts.state()), fingerprints(part)
    call()
    called = fingerprints(part)
    parts.load_state(saved, device)
    loaded = fingerprints(part)
    if lost := [path for path, old in before.items() if old not in (called.get(path), loaded.get(path))]:
        raise ConfigError(
            f"{key}.kind",
            f"{type(part).__name__} changes {' and '.join(lost)} as it runs, which a resumed run would lose. "
            "Return it from state() and restore it in load_state(state), or remove both methods, so that all "
            "its attributes are saved.",
        )
