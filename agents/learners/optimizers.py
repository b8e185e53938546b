"""The optimizers behind one interface: clip the gradient, and take a step at a given learning rate."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from ...core.protocols import Stateful
from ...core.types import State
from ...core.usercode.plain_state import pack, unpack
from ..networks.layout import ADAM_BETAS

Parameters = dict[str, Tensor]


class Optimizer(Stateful, Protocol):
    inner: Any = None
    """The `torch.optim.Optimizer` that this one wraps, if any. It may have a part's optional methods."""

    def step(self, gradients: Sequence[Tensor], lr: float) -> Tensor:
        """Take a step, and return the gradient's norm before clipping. Call it under `no_grad`."""
        ...


def clip_by_norm(gradients: Sequence[Tensor], clip: float | None) -> tuple[list[Tensor], Tensor]:
    """Return the gradients scaled to a norm of at most `clip`, and their norm before."""
    norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(list(gradients))))  # pyright: ignore[reportPrivateImportUsage]
    # On a GPU, reading the norm would wait for the device, which costs more than scaling by 1.
    if clip is None or (norm.is_cpu and norm.item() + 1e-6 <= clip):
        return list(gradients), norm
    return list(torch._foreach_mul(list(gradients), (clip / (norm + 1e-6)).clamp(max=1.0))), norm  # pyright: ignore[reportPrivateImportUsage]


class TorchOptimizer(Optimizer):
    """Any `torch.optim.Optimizer`, which `make` builds from a list of parameters."""

    def __init__(
        self, parameters: Parameters, make: Callable[[list[Tensor]], Any], clip: float | None
    ) -> None:
        self._parameters, self._clip = list(parameters.values()), clip
        self._names, self.inner = list(parameters), make(self._parameters)

    def step(self, gradients: Sequence[Tensor], lr: float) -> Tensor:
        gradients, norm = clip_by_norm(gradients, self._clip)
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient
        for group in self.inner.param_groups:
            group["lr"] = lr
        self.inner.step()
        return norm

    def state(self) -> State:
        return {"optimizer": pack(self.inner.state_dict())}

    def load_state(self, state: State) -> None:
        if "optimizer" in state:
            self.inner.load_state_dict(unpack(state["optimizer"]))
            return
        moments = {  # The compiled learner saved them, for one of the Adam family.
            index: {
                "step": torch.tensor(float(state["updates"])),
                "exp_avg": torch.tensor(state["first"][name]),
                "exp_avg_sq": torch.tensor(state["second"][name]),
            }
            for index, name in enumerate(self._names)
        }
        self.inner.load_state_dict(self.inner.state_dict() | {"state": moments})


class Adam(Optimizer):
    """The default optimizer: Adam with its usual betas and no weight decay, on torch's fused kernel.

    `torch.optim.Adam` runs the same kernel, but its first use imports the compiler stack, which takes longer
    than a short run, and its bookkeeping costs more than a small network's step.
    """

    def __init__(self, parameters: Parameters, eps: float, clip: float | None) -> None:
        self.names, self.parameters = list(parameters), list(parameters.values())
        self._eps, self._clip = eps, clip
        self._first, self._second = self.zeros(), self.zeros()
        self._step = torch.zeros((), device=self.parameters[0].device)
        self._updates = 0

    def zeros(self) -> list[Tensor]:
        """Return zeros in the shape of each parameter."""
        return [torch.zeros_like(parameter) for parameter in self.parameters]

    def named(self, vectors: list[Tensor]) -> dict[str, Tensor]:
        """Key a list that has one tensor for each parameter by the parameters' names."""
        return dict(zip(self.names, vectors, strict=True))

    def step(self, gradients: Sequence[Tensor], lr: float) -> Tensor:
        # The kernel ignores strides, so a gradient must lie in memory as its parameter does.
        laid_out = [
            gradient if gradient.stride() == like.stride() else torch.empty_like(like).copy_(gradient)
            for gradient, like in zip(gradients, self.parameters, strict=True)
        ]
        gradients, norm = clip_by_norm(laid_out, self._clip)
        self._updates += 1
        torch._fused_adam_(  # pyright: ignore[reportPrivateImportUsage]
            self.parameters,
            gradients,
            self._first,
            self._second,
            [],
            [self._step.fill_(self._updates)] * len(gradients),
            lr=lr,
            beta1=ADAM_BETAS[0],
            beta2=ADAM_BETAS[1],
            weight_decay=0.0,
            eps=self._eps,
            amsgrad=False,
            maximize=False,
        )
        return norm

    def _moments(self) -> dict[str, dict[str, Tensor]]:
        return {"first": self.named(self._first), "second": self.named(self._second)}

    def state(self) -> State:
        moments = self._moments().items()
        arrays = {
            part: {name: moment.cpu().numpy() for name, moment in named.items()} for part, named in moments
        }
        return {**arrays, "updates": self._updates}

    def load_state(self, state: State) -> None:
        for part, named in self._moments().items():
            for name, moment in named.items():
                moment.copy_(torch.tensor(state[part][name]))
        self._updates = state["updates"]
