"""The one place where `auto` is settled: the learner, device, threads and precision on this machine."""

import logging
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import NewType

from llvmlite import binding

from ...agents.learners.compiled.support import has_kernels, why_not_compiled
from ...agents.networks.images import looks_like_image
from ...core.config.agent import DqnSection
from ...core.config.fields import with_value
from ...core.config.network import CustomNetwork, ImageNetwork
from ...core.config.schema import Config
from ...core.errors import ConfigError
from ...core.system.machine import cores
from ...core.types import Spaces
from ...core.usercode.code import UserCode
from ..storage.spec import RunSpec
from . import devices
from .cost import Cost

log = logging.getLogger(__name__)

LARGE = 12_000_000
"""The multiply-adds in a batch's forward pass above which more threads, or a GPU, repay their overhead."""
SMALL_CONVOLUTIONS = 50_000_000
"""Up to this many, the compiled learner's one thread takes an image network faster than torch's two.

Above it, torch is faster only with more threads or with bfloat16.
"""
_MOST_THREADS = 8

ResolvedConfig = NewType("ResolvedConfig", Config)
"""A config with no `auto` left for the learner, the device, the threads or the precision."""


@dataclass(frozen=True)
class ResolvedSpec(RunSpec):
    """A run that is fitted to this machine, and so can be built. Only `resolve` makes one."""

    config: ResolvedConfig
    backend_reason: str = field(kw_only=True)
    """Why the run has its learner."""

    @property
    def threads(self) -> int:
        return int(self.config.train.threads)


def resolve(spec: RunSpec, cost: Cost) -> ResolvedSpec:
    """Settle each `auto` for a network of that `cost`, and refuse what this machine cannot run."""
    config = spec.config
    if isinstance(config.agent, DqnSection):
        config, reason = _resolved_dqn(config, spec.interface.spaces, cost, spec.code)
    else:  # Its agent runs on NumPy, and the threads are for the work of its environment.
        threads = cores() if config.train.threads == "auto" else config.train.threads
        config = with_value(_on_the_cpu(config), "train.threads", threads)
        reason = f"a {config.env.kind} has no other"
    same = {each.name: getattr(spec, each.name) for each in fields(RunSpec) if each.name != "config"}
    return ResolvedSpec(ResolvedConfig(config), **same, backend_reason=reason)


def with_able_learner(spec: RunSpec) -> RunSpec:
    """Move a stored run to the torch learner if it has come to need it. That one loads either's state."""
    config = spec.config
    needs_torch = config.train.device not in ("cpu", "auto") or config.train.precision == "bfloat16"
    if config.agent.backend == "compiled" and (
        needs_torch or _why_needs_module(config, spec.code, spec.interface.spaces)  # Its code may be edited.
    ):
        return replace(spec, config=with_value(config, "agent.backend", "torch"))
    return spec


def _why_needs_module(config: Config, code: UserCode, spaces: Spaces) -> str | None:
    agent = config.agent
    if not isinstance(agent, DqnSection) or has_kernels(agent):
        return None
    from .torch_rehearsal import why_needs_module

    return why_needs_module(config, code, spaces)


def _resolved_dqn(config: Config, spaces: Spaces, cost: Cost, code: UserCode) -> tuple[Config, str]:
    work = cost.multiply_adds * config.train.batch_size
    if isinstance(config.dqn.network, ImageNetwork) and config.dqn.memory:
        work *= config.dqn.memory.length  # A dense network's time goes on the steps, one by one.
    large = work > LARGE or (isinstance(config.dqn.network, CustomNetwork) and looks_like_image(spaces))
    on = partial(_resolved_on, config, code, spaces, work, large)
    device = config.train.device
    if device == "auto":  # MPS is passed over, since nobody has measured it.
        device = "cuda" if large and config.dqn.backend != "compiled" and devices.has_cuda() else "cpu"
    if device == "cpu":
        return on("cpu")
    problem = devices.why_unusable(lambda: on(device)[0], code, spaces)
    if problem and config.train.device == "auto":
        log.warning("The run uses the CPU, because a trial update on %s failed: %s", device, problem)
        return on("cpu")
    if problem and not devices.why_unusable(lambda: _on_the_cpu(config), code, spaces):
        raise ConfigError("train.device", f"a trial update on {device} failed: {problem} Or use cpu.")
    return on(device)  # What fails on the CPU too is a part's own fault, which its rehearsal explains.


def _on_the_cpu(config: Config) -> Config:
    return with_value(
        config, "train", config.train.model_copy(update={"device": "cpu", "precision": "float32"})
    )


def _resolved_on(
    config: Config, code: UserCode, spaces: Spaces, work: int, large: bool, device: str
) -> tuple[Config, str]:
    backend, threads = config.dqn.backend, config.train.threads
    is_image = isinstance(config.dqn.network, ImageNetwork)
    obstacle = why_not_compiled(config.dqn, spaces) or (device != "cpu" and f"train.device: {device}")
    obstacle = obstacle or (config.train.precision == "bfloat16" and "train.precision: bfloat16")
    if backend != "torch":
        obstacle = obstacle or _why_needs_module(config, code, spaces)
    if backend == "compiled" and obstacle:
        raise ConfigError(
            "agent.backend", f"the compiled learner does not support {obstacle}. Use auto or torch."
        )
    if device == "mps" and config.dqn.memory:
        problem = "MPS keeps a graph for each shape of batch, so with agent.memory it would fill the memory."
        raise ConfigError("train.device", f"{problem} Use cpu or auto.")
    if device != "cpu":
        devices.select(device)
    most_threads = min(cores(), _MOST_THREADS) if threads == "auto" else threads
    if backend != "auto":
        reason = "set by agent.backend"
    elif obstacle:
        backend, reason = "torch", f"needed for {obstacle}"
    elif is_image and work > SMALL_CONVOLUTIONS and _suits_torch(most_threads, config.train.precision):
        backend, reason = "torch", "the faster one for large convolutions"
    else:
        backend, reason = "compiled", "the faster one for this network on the CPU"
    if threads == "auto":
        threads = most_threads if large and not (is_image and backend == "compiled") else 1
    precision = _precision(config.train.precision, device, worthwhile=large and backend == "torch")
    train = config.train.model_copy(update={"device": device, "threads": threads, "precision": precision})
    return with_value(with_value(config, "agent.backend", backend), "train", train), reason


def _suits_torch(threads: int, precision: str) -> bool:
    """Whether a run on the CPU has what makes torch's convolutions the faster ones."""
    return threads > 1 or (precision == "auto" and has_bfloat16("cpu"))


def _precision(wanted: str, device: str, worthwhile: bool) -> str:
    if wanted == "auto":
        return "bfloat16" if worthwhile and has_bfloat16(device) else "float32"
    if wanted == "bfloat16" and not has_bfloat16(device):
        problem = f"this machine's {device} has no bfloat16, and emulating it is slower than float32."
        raise ConfigError("train.precision", f"{problem} Use float32 or auto.")
    return wanted


def has_bfloat16(device: str) -> bool:
    if device == "cpu":
        return binding.get_host_cpu_features().get("avx512bf16", False)
    import torch

    return device != "mps" and torch.cuda.get_device_capability(device) >= (8, 0)
