"""Settles `agent.actions` for a task whose action has several choices."""

import math
from dataclasses import replace

from ...core.config.fields import UserPart, with_value
from ...core.config.rules import why_not_factored
from ...core.errors import ConfigError
from ...core.spaces.actions import MAX_Q_VALUES, FactoredActions, JointActions
from ...engine.storage.spec import RunSpec
from ...engine.workers.worker import call_where_task_runs
from .probe import masks_fit
from .section import GymEnv

FEW_JOINT_ACTIONS = 64
"""Up to this many, `auto` keeps joint actions, whose values are exact however the choices interact."""
_KEY = "agent.actions"


def with_settled_actions(spec: RunSpec) -> RunSpec:
    """Return the run with joint or factored actions, or refuse it if those that it needs cannot work."""
    codec, wanted = spec.interface.action_codec, spec.config.dqn.actions
    if not codec or len(codec.sizes) == 1:
        return spec
    count = math.prod(codec.sizes)
    is_possible = count <= MAX_Q_VALUES
    if wanted == "auto" and is_possible and (count <= FEW_JOINT_ACTIONS or _expects_joint(spec)):
        wanted = "joint"
    too_many = f"the task has more than {MAX_Q_VALUES:,} joint actions"
    if wanted == "joint":
        if not is_possible:
            raise ConfigError(_KEY, f"{too_many}, and each would need a Q value. Use auto or factored.")
        return _with(spec, JointActions(codec.layout))
    factored = _with(spec, FactoredActions(codec.layout))
    if not (obstacle := why_not_factored(spec.config) or _joint_masks(factored)):
        return factored
    if wanted == "auto" and is_possible:
        return _with(spec, JointActions(codec.layout))
    key, problem = obstacle
    raise ConfigError(key, problem if is_possible else f"{too_many}, so they are factored, and {problem}")


def _with(spec: RunSpec, codec: JointActions | FactoredActions) -> RunSpec:
    config = with_value(spec.config, _KEY, "factored" if codec.choices else "joint")
    return replace(spec, config=config, interface=spec.interface.with_codec(codec))


def _expects_joint(spec: RunSpec) -> bool:
    """Whether a user's own part, recorded masks or an estimate may count on an action being one number."""
    agent, buffer = spec.config.dqn, spec.config.buffer
    parts = agent.head, agent.backup, agent.exploration, *agent.losses
    has_recorded_masks = bool(buffer.dataset) and spec.interface.spaces.masked
    return has_recorded_masks or bool(buffer.held_out) or any(isinstance(part, UserPart) for part in parts)


def _joint_masks(spec: RunSpec) -> tuple[str, str] | None:
    interface = spec.interface
    env = with_value(spec.config.env, "vector", interface.is_vector)  # The config may not say so yet.
    assert isinstance(env, GymEnv)
    if not interface.spaces.masked or call_where_task_runs(masks_fit, env, spec.code, interface):
        return None
    return _KEY, "the task's masks have a flag for each joint action, which no single choice has. Use joint."
