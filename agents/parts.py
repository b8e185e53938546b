"""The optional methods of an agent's parts, with which they prepare, follow the step, log and keep state.

A part is a head, a backup, a loss, an exploration, an optimizer or a callback. It needs no base class, and
each of these methods is optional.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from ..core.config.schema import Config
from ..core.errors import InputError, RunError
from ..core.types import Metrics, Spaces, State
from ..core.usercode.plain_state import pack, placed_like, unpack


class Context(NamedTuple):
    """What a part's `prepare` method is told of the run."""

    config: Config
    spaces: Spaces
    device: str = "cpu"
    network: Any = None
    """The online `QNetwork`, for a backup or a loss."""
    target_network: Any = None


def method_of(part: object, name: str) -> Callable[..., Any] | None:
    method = getattr(part, name, None)
    return method if callable(method) else None


def prepare(part: object, context: Context) -> None:
    if method := method_of(part, "prepare"):
        method(context)
    if is_module(part):
        _refuse_lazy_layers(part)


def _refuse_lazy_layers(module: Any) -> None:
    for name, weights in module.state_dict(keep_vars=True).items():
        if sys.modules["torch"].nn.parameter.is_lazy(weights):
            raise InputError(
                f"{type(module).__name__}'s {name} is lazy, and the optimizer needs its size at the start. "
                "Make the layer in prepare(context), where context.spaces.stack is the input's shape."
            )


def is_module(part: object) -> bool:
    """Whether a part is a `torch.nn.Module`. Asking does not import torch."""
    return "torch" in sys.modules and isinstance(part, sys.modules["torch"].nn.Module)


def is_user_defined(part: object) -> bool:
    """Whether a part's class comes from neither rlrun nor torch."""
    return type(part).__module__.partition(".")[0] not in (__name__.partition(".")[0], "torch")


def tagged(values: Any, prefix: str, source: str) -> Metrics:
    """Check the scalars that a part gave, and put each name that has no slash under `prefix`."""
    try:
        metrics = {
            name if "/" in name else f"{prefix}/{name}": _number(value) for name, value in values.items()
        }
    except (AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise RunError(f"{source} must give a dict from names to single numbers: {error}.") from error
    return {tag: value for tag, value in metrics.items() if math.isfinite(value)}


def _number(value: Any) -> float:
    """Convert a scalar. torch would warn if a tensor that has gradients were given to `float`."""
    return float(value.item() if hasattr(value, "item") else value)


class Parts:
    """Calls the optional methods of several parts, each of which has a name such as `backup`."""

    def __init__(self, parts: dict[str, Any]) -> None:
        self._parts = parts
        self._step_setters = [setter for part in parts.values() if (setter := method_of(part, "set_step"))]
        self.set_step(0)

    def get(self, name: str) -> Any:
        return self._parts.get(name)

    @property
    def follow_steps(self) -> bool:
        """Whether any part must be told the step."""
        return bool(self._step_setters)

    def set_step(self, step: int) -> None:
        self._step = step
        for setter in self._step_setters:
            setter(step)

    def set_reward_scale(self, scale: float) -> None:
        for part in self._parts.values():
            if method := method_of(part, "set_reward_scale"):
                method(scale)

    def metrics(self) -> Metrics:
        metrics: Metrics = {}
        for name, part in self._parts.items():
            if (method := method_of(part, "metrics")) and not name.startswith("target_"):
                metrics |= tagged(method(), name, f"{type(part).__name__}.metrics()")
        return metrics

    def state(self) -> State:
        """Return the parts' states, or an empty dict if none of them has any."""
        state: State = {"step": self._step} if self._step_setters else {}
        for name, part in self._parts.items():
            try:
                if method := method_of(part, "state"):
                    state[f"{name}.state"] = pack(method())
                if is_module(part):
                    state[f"{name}.module"] = pack(part.state_dict())
            except TypeError as error:
                raise RunError(f"the state of {type(part).__name__}: {error}.") from error
        return state

    def load_state(self, state: State, device: str = "cpu") -> None:
        """Load the parts' states. `device` is the learner's."""
        self.set_step(state.get("step", 0))
        for name, part in self._parts.items():
            if f"{name}.module" in state:
                part.load_state_dict(unpack(state[f"{name}.module"]))
            if f"{name}.state" in state:
                own = unpack(state[f"{name}.state"], device)
                part.load_state(own if device == "cpu" else placed_like(own, part.state()))
