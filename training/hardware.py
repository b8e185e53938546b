"""Which learner, device, threads and precision a config gets, and whether it fits in memory."""

import math
import os
import threading
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import NamedTuple

import psutil
import scipy.linalg  # noqa: F401 (loads the BLAS of the compiled learner, so that its threads can be limited)
from threadpoolctl import threadpool_limits

from ..agents.continuous import input_count
from ..agents.images import convolutions, looks_like_image
from ..agents.layout import action_outputs, dense_layout
from ..buffers import Replay, Sampler
from ..core import schema
from ..core.errors import ConfigError, size_text
from ..core.rules import replace
from ..core.schema import Config
from ..core.types import Spaces
from ..envs.search.space import Space
from .build import why_not_compiled

LARGE = 12_000_000
"""Multiply-adds in a batch's forward pass above which more threads, or a GPU, repay their overhead."""
_MOST_THREADS = 8


class Cost(NamedTuple):
    """Of the network. The inside of a user's own module is not counted."""

    parameters: int
    multiply_adds: int
    """For one observation, like `activations`."""
    activations: int


def network_cost(config: Config, spaces: Spaces) -> Cost:
    agent, features = config.agent, math.prod(spaces.stack)
    if isinstance(agent, schema.ContinuousAgent):
        widths = [input_count(Space(config.search.space).categories), *agent.hidden, 1]
        size = agent.ensemble * sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))
        return Cost(size, size, agent.ensemble * sum(widths))
    parameters, multiply_adds, activations = 0, 0, features
    if isinstance(agent.network, schema.ImageNetwork):
        for layer in convolutions(agent.network, spaces):
            features = layer.output.size
            parameters, activations = parameters + layer.weights, activations + features
            multiply_adds += layer.weights * layer.output.height * layer.output.width
    if isinstance(agent.network, schema.LinesNetwork):
        features = activations = math.prod(spaces.shape[1:]) * agent.network.features
        parameters = 16 * 4**4 * agent.network.features  # Directions, places in a line, and its patterns.
    head = agent.head.model_dump()
    passes = head.get("samples", 1)  # IQN runs its streams once for each fraction.
    atoms = 1 if "samples" in head else head.get("atoms") or head.get("quantiles", 1)
    layout = dense_layout(agent, features, action_outputs(agent, spaces), atoms)
    activations += passes * sum(layer.outputs for layer in layout.layers) + head.get("quantiles", 0) ** 2
    return Cost(parameters + layout.size, multiply_adds + passes * layout.size, activations)


def memory_needed(config: Config, spaces: Spaces, sampler: Sampler) -> dict[str, int]:
    """Bytes for the buffer, the network with its target and optimizer, and a batch. Refuses too many."""
    capacity, cost = config.buffer.capacity, network_cost(config, spaces)
    needs = {
        "buffer": Replay.bytes_needed(spaces, capacity or config.train.steps, sampler),
        "network": 5 * 4 * cost.parameters,
        "batch": 3 * 4 * cost.activations * config.train.batch_size,
    }
    available, total = psutil.virtual_memory().total, sum(needs.values())
    if total > available:
        largest = max(needs, key=lambda part: needs[part])
        key = {"buffer": "buffer.capacity", "network": "agent.network", "batch": "train.batch_size"}[largest]
        remedy = "Give it a bound." if largest == "buffer" and not capacity else "Make it smaller."
        sizes = f"the {largest} needs {size_text(needs[largest])} and the run {size_text(total)} in all"
        raise ConfigError(key, f"{sizes}, but this machine has {size_text(available)} of memory. {remedy}")
    return needs


def resolve(config: Config, spaces: Spaces) -> tuple[Config, str]:
    """Replace each `auto`, and refuse what this machine cannot run. Also says why that learner."""
    backend, device, threads = config.agent.backend, config.train.device, config.train.threads
    if isinstance(config.agent, schema.ContinuousAgent):  # Its threads are for the configs that it trains.
        settled = {
            "device": "cpu",
            "precision": "float32",
            "threads": _cores() if threads == "auto" else threads,
        }
        return replace(config, "train", config.train.model_copy(update=settled)), "a search has no other"
    large = network_cost(config, spaces).multiply_adds * config.train.batch_size > LARGE
    large |= isinstance(config.agent.network, schema.CustomNetwork) and looks_like_image(spaces)
    if device == "auto":
        device = _best_device() if large and backend != "compiled" else "cpu"
    obstacle = why_not_compiled(config.agent) or (device != "cpu" and f"train.device: {device}")
    obstacle = obstacle or (config.train.precision == "bfloat16" and "train.precision: bfloat16")
    if backend == "compiled" and obstacle:
        raise ConfigError(
            "agent.backend", f"the compiled learner does not support {obstacle}. Use auto or torch."
        )
    _check_device(device)
    if backend != "auto":
        reason = "set by agent.backend"
    elif obstacle:
        backend, reason = "torch", f"needed for {obstacle}"
    else:
        backend, reason = "compiled", "the faster one for an MLP on the CPU"
    if threads == "auto":
        threads = min(_cores(), _MOST_THREADS) if large else 1
    precision = _precision(config.train.precision, device, worthwhile=large and backend == "torch")
    train = config.train.model_copy(update={"device": device, "threads": threads, "precision": precision})
    return replace(replace(config, "agent.backend", backend), "train", train), reason


def _precision(wanted: str, device: str, worthwhile: bool) -> str:
    if wanted == "auto":
        return "bfloat16" if worthwhile and has_bfloat16(device) else "float32"
    if wanted == "bfloat16" and not has_bfloat16(device):
        problem = f"this machine's {device} has no bfloat16, and emulating it is slower than float32."
        raise ConfigError("train.precision", f"{problem} Use float32 or auto.")
    return wanted


def has_bfloat16(device: str) -> bool:
    import torch

    if device == "cpu":
        return torch.cpu._is_avx512_bf16_supported()  # pyright: ignore[reportPrivateUsage]
    return device != "mps" and torch.cuda.get_device_capability(device) >= (8, 0)


def _cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


def _best_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def _check_device(device: str) -> None:
    if device == "cpu":
        return
    import torch

    index = int(device.partition(":")[2] or 0)
    if not (torch.backends.mps.is_available() if device == "mps" else index < torch.cuda.device_count()):
        raise ConfigError("train.device", f"torch finds no {device} device on this machine. Use cpu or auto.")


_limits = ExitStack()
_limits_lock = threading.Lock()
_limiting: list[int] = []


@contextmanager
def limit_threads(threads: int, with_torch: bool) -> Generator[None]:
    """BLAS has one limit for the process, so it is put back only when the last run in the process ends."""
    with ExitStack() as stack:
        if with_torch:
            import torch

            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        with _limits_lock:
            _limiting.append(threads)
            _limits.enter_context(threadpool_limits(threads, "blas"))
        try:
            yield
        finally:
            with _limits_lock:
                _limiting.remove(threads)
                threadpool_limits(_limiting[-1], "blas") if _limiting else _limits.close()
