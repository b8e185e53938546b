"""Between NumPy and torch: copying arrays, and seeding torch from a NumPy generator."""

import threading
from collections.abc import Generator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

_GLOBAL_RANDOM = threading.RLock()
_CPU = torch.device("cpu")


def tensor(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy an array into torch's own memory, whose alignment is fixed. BLAS may round by alignment."""
    shared = torch.from_numpy(array)
    return shared.clone() if device == _CPU else shared.to(device)


@contextmanager
def seeded_torch(rng: np.random.Generator, device: torch.device) -> Generator[None]:
    """Seed torch's global generators from `rng` within a block, as for a user's dropout, and restore them."""
    generators: list[Any] = [torch.default_generator]
    if device.type == "cuda":
        generators.append(torch.cuda.default_generators[device.index or torch.cuda.current_device()])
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
