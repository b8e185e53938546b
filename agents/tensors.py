"""Between NumPy and torch's devices: copying arrays, seeding, and the settings that a GPU needs."""

import threading
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.errors import RunError

_GLOBAL_RANDOM = threading.RLock()
_CPU = torch.device("cpu")
_ALIGNMENT = 256
"""cuDNN and cuBLAS choose their kernels by an address's alignment, up to this many bytes."""


def tensor(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy an array into torch's own memory, whose alignment is fixed. BLAS may round by alignment."""
    return torch.from_numpy(array).clone() if device == _CPU else tensors([array], device)[0]


def tensors(arrays: Sequence[np.ndarray], device: torch.device) -> list[Tensor]:
    """Send arrays to a device in one copy, for which CUDA does not wait. The CPU shares their memory."""
    if device == _CPU:
        return [torch.from_numpy(array) for array in arrays]
    starts = np.cumsum([0, *(array.nbytes + -array.nbytes % _ALIGNMENT for array in arrays)]).tolist()
    spans = [slice(start, start + array.nbytes) for start, array in zip(starts, arrays, strict=False)]
    staged = torch.empty(starts[-1], dtype=torch.uint8, pin_memory=device.type == "cuda")
    for array, span in zip(arrays, spans, strict=True):
        staged.numpy()[span].view(array.dtype).reshape(array.shape)[...] = array
    sent = staged.to(device, non_blocking=device.type != "mps")  # MPS would read the memory once it is freed.
    # `data` gives each its own version, or autograd would take a change of one for a change of all.
    return [
        sent[span].view(getattr(torch, array.dtype.name)).view(array.shape).data
        for array, span in zip(arrays, spans, strict=True)
    ]


@contextmanager
def on_gpu(bfloat16: bool) -> Generator[None]:
    """Compute repeatably and in the run's precision within a block, whatever a script has told torch.

    Only cuDNN's deterministic kernels let a run resume exactly. TF32 has three digits, like bfloat16.
    """
    cudnn: Any = torch.backends.cudnn
    hidden = "tf32" if bfloat16 else "ieee"
    with ExitStack() as restoring, advising_on_memory():
        for owner, name, wanted in (
            (cudnn, "deterministic", True),
            (cudnn, "benchmark", False),
            (cudnn.conv, "fp32_precision", hidden),
            (cudnn.rnn, "fp32_precision", hidden),
            (torch.backends.cuda.matmul, "fp32_precision", "ieee"),
        ):
            if (before := getattr(owner, name)) != wanted and (before, wanted) != ("none", "ieee"):
                restoring.callback(setattr, owner, name, before)
                setattr(owner, name, wanted)
        yield


@contextmanager
def advising_on_memory() -> Generator[None]:
    """Give the remedies when a GPU's memory runs out."""
    try:
        yield
    except RuntimeError as error:  # Only torch's own allocator raises an `OutOfMemoryError`.
        if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
            raise
        raise RunError(
            "the GPU is out of memory. Each process on it needs its own, so give a sweep fewer --jobs. "
            "Or lower train.batch_size, or set train.device=cpu."
        ) from error


@contextmanager
def seeded_torch(rng: np.random.Generator, device: torch.device) -> Generator[None]:
    """Seed torch's global generators from `rng` within a block, as for a user's dropout, and restore them."""
    generators: list[Any] = [torch.default_generator]
    if device.type == "cuda":
        torch.cuda.init()  # It makes the generators.
        index = torch.cuda.current_device() if device.index is None else device.index
        generators.append(torch.cuda.default_generators[index])
    if device.type == "mps":  # Its generator has no public name.
        get, put = torch.mps.get_rng_state, torch.mps.set_rng_state
        generators.append(SimpleNamespace(get_state=get, set_state=put, manual_seed=torch.mps.manual_seed))
    with _GLOBAL_RANDOM:
        states, seed = [generator.get_state() for generator in generators], int(rng.integers(2**62))
        try:
            for generator in generators:
                generator.manual_seed(seed)
            yield
        finally:
            for generator, state in zip(generators, states, strict=True):
                generator.set_state(state)
