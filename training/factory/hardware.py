"""Which learner, device, threads and precision a config gets on this machine."""

import logging

from ...agents.learners.compiled.support import why_not_compiled
from ...agents.networks.images import looks_like_image
from ...core.config.fields import replace
from ...core.config.network import CustomNetwork, ImageNetwork
from ...core.config.schema import Config
from ...core.errors import ConfigError
from ...core.machine import cores
from ...core.types import Spaces
from .cost import Cost

log = logging.getLogger(__name__)

LARGE = 12_000_000
"""The multiply-adds in a batch's forward pass above which more threads, or a GPU, repay their overhead."""
SMALL_CONVOLUTIONS = 50_000_000
"""Up to this many, the compiled learner's one thread takes an image network faster than torch's two."""
_MOST_THREADS = 8


def resolve(config: Config, spaces: Spaces, cost: Cost) -> tuple[Config, str]:
    """Replace each `auto`, and refuse what this machine cannot run. Also return why it has that learner."""
    backend, device, threads = config.dqn.backend, config.train.device, config.train.threads
    work = cost.multiply_adds * config.train.batch_size
    is_image = isinstance(config.dqn.network, ImageNetwork)
    if is_image and (memory := config.dqn.memory):  # A dense network's time goes on the steps, one by one.
        work *= memory.length
    large = work > LARGE or (isinstance(config.dqn.network, CustomNetwork) and looks_like_image(spaces))
    if device == "auto":
        device = _best_device() if large and backend != "compiled" else "cpu"
    obstacle = why_not_compiled(config.dqn, spaces) or (device != "cpu" and f"train.device: {device}")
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
    elif is_image and work > SMALL_CONVOLUTIONS:
        backend, reason = "torch", "the faster one for large convolutions"
    else:
        backend, reason = "compiled", "the faster one for this network on the CPU"
    if threads == "auto":
        threads = min(cores(), _MOST_THREADS) if large and not (is_image and backend == "compiled") else 1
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


def _best_device() -> str:
    import torch

    if not torch.cuda.is_available():
        return "mps" if torch.backends.mps.is_available() else "cpu"
    if problem := _why_unusable("cuda"):
        log.warning("The run uses the CPU, because %s", problem)
    return "cpu" if problem else "cuda"


def _check_device(device: str) -> None:
    if device == "cpu":
        return
    import torch

    index = int(device.partition(":")[2] or 0)
    if not (torch.backends.mps.is_available() if device == "mps" else index < torch.cuda.device_count()):
        raise ConfigError("train.device", f"torch finds no {device} device on this machine. Use cpu or auto.")
    if device != "mps" and (problem := _why_unusable(device)):
        raise ConfigError("train.device", f"{problem} Or use cpu.")


def _why_unusable(device: str) -> str | None:
    """Say why torch cannot compute on a CUDA device. It also lists cards that it has no kernels for."""
    import torch

    try:
        major, minor = torch.cuda.get_device_capability(device)
        # A trial operation takes memory on the card, which a process that only plans a sweep should not.
        if not any(f"sm_{major}{older}" in torch.cuda.get_arch_list() for older in range(minor + 1)):
            torch.ones(1, device=device).add(1).item()
    except Exception as error:  # torch raises several types here.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        return (
            f"torch {torch.__version__} cannot compute on {device} ({cause}). "
            "Install a build of torch for this GPU and its driver."
        )
    return None
