"""Builds a run's replay buffer and its sampler."""

from collections.abc import Callable
from typing import TypeVar

from ...buffers import Elite, Prioritized, Replay, Sampler, Uniform
from ...buffers.compiled import CompiledReplay
from ...core.config.buffer import (
    BufferConfig,
    CustomBuffer,
    EliteBuffer,
    PrioritizedBuffer,
    RolloutBuffer,
    UniformBuffer,
)
from ...core.config.rules import folded_steps, folds_when_sampled, horizon_at
from ...core.config.schedule import peak
from ...core.config.schema import Config
from ...core.errors import ConfigError
from ...core.seeds import generator
from ...core.types import Spaces
from ...core.usercode.code import UserCode
from ...core.usercode.errors import call_with_kwargs

AnyReplay = TypeVar("AnyReplay", bound=Replay)


def build_sampler(buffer: BufferConfig, code: UserCode) -> Sampler:
    own_keys = buffer.model_dump(exclude=set(UniformBuffer.model_fields))
    match buffer:
        case UniformBuffer() | RolloutBuffer():
            return Uniform()
        case PrioritizedBuffer():
            return Prioritized(**own_keys)
        case EliteBuffer():
            return Elite(**own_keys)
        case CustomBuffer():
            sampler = call_with_kwargs("buffer.kwargs", code.load("buffer.kind", buffer.kind), buffer.kwargs)
            if not isinstance(sampler, Sampler):
                raise ConfigError(
                    "buffer.kind", f"must give a rlrun.buffers.Sampler, not {type(sampler).__name__}."
                )
            return sampler


def build_replay(
    config: Config,
    code: UserCode,
    spaces: Spaces,
    make: Callable[..., AnyReplay] = CompiledReplay,
    stream: str = "replay",
) -> AnyReplay:
    """Build a buffer with `make`, which takes the arguments of `Replay`. `stream` names its randomness."""
    replay = make(
        spaces.shape,
        spaces.dtype,
        capacity=config.buffer.capacity,
        sampler=build_sampler(config.buffer, code),
        replacement=config.buffer.replacement,
        n_step=folded_steps(config),
        gamma=1.0 if folds_when_sampled(config) else peak(config.agent.gamma or 0.0),
        history=spaces.history,
        envs=config.env.copies,
        masks=spaces.actions if spaces.masked else None,
        choices=len(spaces.choices) or None,
        action_dtype=spaces.action_dtype,
        reward_dtype="float32" if spaces.actions else "float64",  # The scores of trials may have any offset.
        replies=config.agent.PLIES > 1,
        seed=generator(config.seed, stream),
    )
    if folds_when_sampled(config):
        replay.set_horizon(*horizon_at(config, 0))
    return replay
