"""`check`, which reports what a config resolves to without training it."""

from dataclasses import dataclass
from typing import Any

from ..buffers.frames import assumes_compression
from ..core.config.buffer import RolloutBuffer
from ..core.config.loader import GivenConfig, Overrides, config_text
from ..core.config.schema import Config
from ..core.types import Spaces
from ..core.usercode.trust import trusting
from ..engine.kind import kind_of
from ..engine.storage.spec import with_originals
from ..engine.survey import Described
from .given import sources_with
from .plan import make_plan


@dataclass(frozen=True)
class Check:
    config: dict[str, Any]
    """The config with every key, and with each `auto` resolved."""
    yaml: str
    backend: str
    backend_reason: str
    observation: str
    actions: int
    masked: bool
    parameters: int
    memory_bytes: int
    memory: dict[str, int]
    """The parts of `memory_bytes`."""
    survey: Described | None = None
    """What a brief random play of the task found, or what its table holds. A game or a search has none."""
    assumes_compression: bool = False
    """Whether the buffer's part of `memory` counts on pictures compressing to a tenth."""
    choices: tuple[int, ...] = ()
    """If actions are factored, how many options each choice has. `actions` is their sum."""


def check(config: GivenConfig, overrides: Overrides = (), *, env: Any = None, trust: bool = False) -> Check:
    """Validate a config as `train` would, say what it resolves to, and play its task. Nothing is written."""
    with trusting(trust):
        sources = sources_with(config, overrides, env)
        plan = make_plan(sources)
    spec, spaces = plan.spec, plan.spec.interface.spaces
    shown = kind_of(spec).shown_config(sources.validate())
    resolved = with_originals(shown, spec.code)
    measured = kind_of(spec).memory_needed(measured=True)  # A run measures only a task with many copies.
    memory = plan.memory | {part: measured[part] for part in ("copies", "processes")}
    return Check(
        config=resolved.model_dump(),
        yaml=config_text(resolved),
        backend=resolved.agent.backend,
        backend_reason=spec.backend_reason,
        observation=f"{spaces.dtype}{list(spaces.stack)}",
        actions=spaces.actions,
        choices=spaces.choices,
        masked=spaces.masked,
        parameters=plan.parameters,
        memory_bytes=sum(memory.values()),
        memory=memory,
        survey=kind_of(spec).survey(),
        assumes_compression=_assumes_compression(resolved, spaces),
    )


def _assumes_compression(config: Config, spaces: Spaces) -> bool:
    if isinstance(config.buffer, RolloutBuffer):
        return False
    return assumes_compression(spaces, config.buffer.capacity or config.train.steps)
