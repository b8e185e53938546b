"""The arithmetic and the memory that a config needs, worked out without building its network."""

import math
from typing import NamedTuple

import numpy as np

from ...agents.networks.images import convolutions, pictures, values_beside_pictures
from ...agents.networks.layout import action_outputs, dense_layout
from ...buffers import Replay, Sampler, Uniform
from ...buffers.rollout import Rollout
from ...core.config.agent import DqnSection
from ...core.config.buffer import RolloutBuffer
from ...core.config.network import ImageNetwork, KindNetwork
from ...core.config.schema import Config
from ...core.config.workers import WithWorkers
from ...core.errors import ConfigError
from ...core.system import machine
from ...core.types import Spaces
from ...core.wording import size_text

BYTES_PER_PARAMETER = 5 * 4
"""Each parameter is held five times: in both networks, in the gradient, and in Adam's two moments."""
OWN_PROCESS_BYTES = 100_000_000
"""The least that the run's own process takes, for Python, NumPy and numba."""
FEW_COPIES = 16
"""A run with more copies of its task than this first measures one."""


class Cost(NamedTuple):
    """The size of a network, and of its forward pass."""

    parameters: int
    multiply_adds: int
    """This and `activations` are counted for one observation."""
    activations: int


class Footprint(NamedTuple):
    """The memory of a run's environments, beyond what their spaces say."""

    copy_bytes: int = 0
    """What one copy holds itself, apart from its observations."""
    processes: int = 0
    """How many processes the run starts."""
    process_bytes: int = 30_000_000
    """What each of those takes without its copies. The default is that of Python, NumPy and Gymnasium."""


def network_cost(config: Config, spaces: Spaces, atoms: int = 1, taus: int = 1) -> Cost:
    """Count a DQN variant's network from the layout that it is built from, before it takes any memory.

    The head has `atoms` outputs for each action, and runs the streams once for each of `taus`.
    """
    agent, features = config.dqn, math.prod(spaces.unpacked.stack)
    parameters, multiply_adds, activations = 0, 0, features
    if isinstance(agent.network, ImageNetwork):
        features = values_beside_pictures(spaces)
        for layers in (convolutions(agent.network, picture) for picture in pictures(spaces)):
            features += layers[-1].output.size
            for layer in layers:
                parameters, activations = parameters + layer.weights, activations + layer.output.size
                multiply_adds += layer.weights * layer.output.height * layer.output.width
    if isinstance(agent.network, KindNetwork):
        features, parameters = agent.network.encoder_size(spaces.shape)
        activations = features
    layout = dense_layout(agent, features, action_outputs(agent, spaces), atoms)
    if memory := agent.memory_size:  # Three gates read the trunk, the last action and the units themselves.
        gates = 3 * memory * (layout.action[0].inputs + spaces.actions)
        parameters, multiply_adds, activations = (
            parameters + gates,
            multiply_adds + gates,
            activations + 8 * memory,
        )
    activations += taus * sum(layer.outputs for layer in layout.layers) + (atoms * taus) ** 2
    return Cost(parameters + layout.size, multiply_adds + taus * layout.size, activations)


def copy_counts(config: Config) -> tuple[int, int]:
    """Return how many copies of the environment a run holds for training, and for evaluation."""
    return 0 if config.train.offline else config.env.count, min(config.eval.count, config.eval.episodes)


def memory_needed(
    config: Config, spaces: Spaces, sampler: Sampler, cost: Cost, footprint: Footprint
) -> dict[str, int]:
    """Return the bytes that each part of a run needs, and refuse more than there are."""
    if isinstance(config.buffer, RolloutBuffer):
        size_key, size = "buffer.length", config.buffer.length
        buffer_bytes = Rollout.bytes_needed(spaces, size, config.env.count)
    else:
        size_key, size = "buffer.capacity", config.buffer.capacity
        buffer_bytes = (
            0 if config.train.offline else Replay.bytes_needed(spaces, size or config.train.steps, sampler)
        )
    memory = config.agent.memory if isinstance(config.agent, DqnSection) else None
    rows = config.train.batch_size * (memory.length + memory.refresh if memory else 1)
    training, evaluation = copy_counts(config)
    # An observation is held by its copy, in a step, by the actor and for the network, which acts in float32.
    acting = 4 * math.prod(spaces.stack) * np.dtype(spaces.dtype).itemsize + 4 * cost.activations
    needs = {
        "buffer": buffer_bytes,
        "network": BYTES_PER_PARAMETER * cost.parameters,
        "batch": 3 * 4 * cost.activations * rows,
        "copies": (training + evaluation) * (footprint.copy_bytes + acting),
        "processes": OWN_PROCESS_BYTES + footprint.processes * footprint.process_bytes,
    }
    available, total = machine.memory(), sum(needs.values())
    if total > available:
        count_key = "eval.count" if evaluation > training else "env.count"
        keys = {"buffer": size_key, "network": "agent.network", "batch": "train.batch_size"}
        keys["copies"] = count_key
        if footprint.processes:  # Evaluation has as many processes as its copies need.
            has_workers = (
                isinstance(config.env, WithWorkers) and 2 * config.env.workers >= footprint.processes
            )
            keys["processes"] = "env.workers" if has_workers else count_key
        largest = max(keys, key=lambda part: needs[part])
        key, verb = keys[largest], "need" if largest in ("copies", "processes") else "needs"
        remedy = "Give it a bound." if largest == "buffer" and not size else "Make it smaller."
        sizes = f"the {largest} {verb} {size_text(needs[largest])} and the run {size_text(total)} in all"
        limit = f"this machine has {size_text(available)} of memory for this process"
        raise ConfigError(key, f"{sizes}, but {limit}. {remedy}")
    return needs


def dataset_memory(spaces: Spaces, rows: int, others: int, key: str = "buffer.dataset") -> int:
    """Return the bytes that a data set's rows need, and refuse them if they do not fit beside the others."""
    needed = Replay.bytes_needed(spaces, rows, Uniform())
    if needed + others > machine.memory():
        limit = f"this machine has {size_text(machine.memory())} of memory for this process"
        raise ConfigError(key, f"its {rows:,} observations need {size_text(needed)}, but {limit}.")
    return needed
