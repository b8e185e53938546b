"""A user's head on the compiled network. Import this file only where torch is needed."""

from functools import partial

import numpy as np
import torch
from torch import nn

from ....core.kernels.program import Call, Python
from ....core.kernels.simd import aligned
from ....core.types import Weights
from ... import heads
from ...parts import method_of
from .heads import Head

_PREFIX = "head."
"""How the names of a head's weights begin in the torch network."""


class TorchHead(Head):
    """Gives the compiled network a torch head's Q values and its weights."""

    def __init__(self, part: heads.Head) -> None:
        self.part, self.atoms = part, part.atoms

    @property
    def has_scalar_target(self) -> bool:
        """Whether the head's target is simply the Q value's, which a kernel has computed."""
        head = heads.Head
        return (
            self.atoms == 1
            and self._is_one_of("mean", head, heads.Scalar)
            and self._is_one_of("target", head)
            and self._is_one_of("target_with_mean", head, heads.Scalar)
        )

    def _is_one_of(self, method: str, *owners: type) -> bool:
        """Whether the head has taken a method unchanged from one of these classes."""
        return getattr(getattr(self.part, method), "__func__", None) in [
            vars(each)[method] for each in owners
        ]

    def mean(self, calls: list[Call], outputs: np.ndarray) -> np.ndarray:
        if self._is_one_of("mean", heads.Head, heads.Scalar):
            return super().mean(calls, outputs)
        values = aligned(outputs.shape[:-1])
        calls.append(Python(partial(self._write_mean, torch.from_numpy(outputs), torch.from_numpy(values))))
        return values

    def _write_mean(self, outputs: torch.Tensor, values: torch.Tensor) -> None:
        with torch.no_grad():
            values.copy_(self.part.mean(outputs.clone()))

    def weights(self) -> Weights:
        own = self.part.state_dict(prefix=_PREFIX) if isinstance(self.part, nn.Module) else {}
        return {name: value.numpy().copy() for name, value in own.items()}

    def load_weights(self, weights: Weights) -> None:
        if isinstance(self.part, nn.Module):
            own = [name for name in weights if name.startswith(_PREFIX)]
            self.part.load_state_dict(
                {name.removeprefix(_PREFIX): torch.tensor(weights[name]) for name in own}
            )

    def set_reward_scale(self, scale: float) -> None:
        if method := method_of(self.part, "set_reward_scale"):
            method(scale)

    def follow(self, online: "TorchHead", tau: float) -> None:
        """Move a target network's head a fraction `tau` of the way to the online one; 1 copies it."""
        assert isinstance(self.part, nn.Module) and isinstance(online.part, nn.Module)
        with torch.no_grad():
            for own, other in zip(self.part.parameters(), online.part.parameters(), strict=True):
                own.copy_(other) if tau == 1 else own.lerp_(other, tau)
            for own, other in zip(self.part.buffers(), online.part.buffers(), strict=True):
                own.copy_(other)
