"""Finds a GPU, and tries a run's own update on it. Torch also lists devices on which it cannot compute."""

import os
from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from ...agents.parts import Parts
from ...core.config.loader import code_references
from ...core.config.schema import Config
from ...core.errors import ConfigError, InputError, RunError
from ...core.types import Spaces
from ...core.usercode.code import UserCode
from ...core.wording import clipped

WORKER_VARIABLE = "RLRUN_SWEEP_WORKER"
"""The number of a sweep's worker process, by which the jobs are dealt out to the cards."""

_is_planning = ContextVar("is_planning", default=False)


@contextmanager
def planning_only() -> Generator[None]:
    """Leave the trial to the processes that train. It would hold the card, which may admit only one."""
    token = _is_planning.set(True)
    try:
        yield
    finally:
        _is_planning.reset(token)


def has_cuda() -> bool:
    import torch

    return torch.cuda.is_available()


def select(device: str) -> None:
    """Refuse a GPU that torch does not list. In a sweep's worker, let `cuda` mean that worker's card."""
    import torch

    index = int(device.partition(":")[2] or 0)
    if not (torch.backends.mps.is_available() if device == "mps" else index < torch.cuda.device_count()):
        raise ConfigError("train.device", f"torch finds no {device} device on this machine. Use cpu or auto.")
    if device == "cuda" and (worker := os.environ.get(WORKER_VARIABLE, "")).isdecimal():
        torch.cuda.set_device(int(worker) % torch.cuda.device_count())


def why_unusable(resolve: Callable[[], Config], code: UserCode, spaces: Spaces) -> str | None:
    """Say why the resolved config cannot act and take an update on its device, with the remedy."""
    try:
        config = resolve()  # Even asking a card for its abilities can fail.
        if not _is_planning.get() or code_references({"agent": config.dqn.model_dump()}):
            _take_an_update(config, code, spaces)  # A user's parts are rehearsed on the device in any case.
    except InputError:
        raise
    except RunError as error:
        return str(error)
    except Exception as error:  # torch raises several types here.
        cause = clipped(str(error).strip().partition("\n")[0].rstrip("."), 300)
        return (
            f"{type(error).__name__}: {cause}. Install a build of torch for this GPU and its driver, "
            "and make the tensors of your own parts on context.device."
        )
    return None


def _take_an_update(config: Config, code: UserCode, spaces: Spaces) -> None:
    from .torch_parts import build_torch_learner
    from .torch_rehearsal import made_up_batch

    learner = build_torch_learner(config, code, spaces)
    Parts(learner.parts).set_reward_scale(1.0)
    batch = made_up_batch(config, spaces, learner.online, np.random.default_rng(0))
    errors, _ = learner.update(batch, 1e-6)
    if not (np.isfinite(errors).all() and np.isfinite(learner.acting_values(batch.observations)).all()):
        raise RunError("its values were not finite. Check the GPU's driver and the build of torch.")
