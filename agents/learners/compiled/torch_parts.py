"""The parts that run in torch beside the compiled network, and the proof that they need no torch network.

The proof is made before a run, and holds for all of it. A part can reach the network in two ways only:
through the context of its `prepare`, and as the argument of a loss.
"""

import dis
import gc
import inspect
import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch
from torch import Tensor, nn

from ....core.errors import RunError
from ....core.seeds import generator
from ...backups import Backup
from ...heads import Head
from ...losses.base import WeightedLoss
from ...parts import Context, method_of, prepare
from ...tensors import seeded_torch


class NeedsModule(RunError):
    """A part needs the torch network. `obstacle` says which and why."""

    def __init__(self, obstacle: str) -> None:
        super().__init__(f"the compiled learner does not support {obstacle}. Set agent.backend=torch.")
        self.obstacle = obstacle


class NoNetwork:
    """Stands where a part would get the torch network. Any use of it fails, and is noted in `uses`."""

    def __init__(self, uses: list[str]) -> None:
        self._uses = uses

    def __getattribute__(self, name: str) -> NoReturn:
        object.__getattribute__(self, "_uses").append(name)
        raise NeedsModule("a part that uses the network")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.forward(*arguments, **keywords)


class Terms(NamedTuple):
    """Losses that torch has computed from a kernel's result, each with its weights in the whole loss."""

    losses: list[Tensor]
    weights: list[Tensor]
    leaf: Tensor
    """The kernel's result."""
    grad: np.ndarray
    """Where the kernels expect the gradient in it."""


class TorchParts:
    """A run's head, backup and losses in torch. Building it prepares them, or raises `NeedsModule`."""

    def __init__(
        self, head: Head, backup: Backup, losses: Mapping[str, WeightedLoss], context: Context
    ) -> None:
        self.head, self.backup, self.losses = head, backup, dict(losses)
        self.named: dict[str, Any] = {"head": head, "backup": backup}
        self.named |= {name: each.loss for name, each in losses.items()}
        if head.embedding or getattr(head.fractions, "__func__", None) is not Head.fractions:
            raise NeedsModule(f"{type(head).__name__}, whose fractions go into the network")
        for _, loss in losses.values():
            if _may_use_network(loss):
                raise NeedsModule(f"{type(loss).__name__}, which uses the network")
        with seeded_torch(generator(context.config.seed, "parts"), torch.device("cpu")):
            for part in (backup, *(each.loss for each in losses.values())):
                _prepare_without_networks(part, context)
        self.parameters = self._live_parameters()
        """The parts' own trained parameters, by the names that the torch learner gives them."""
        for name, parameter in self.parameters.items():
            if parameter.dtype != torch.float32:
                raise NeedsModule(f"{name}, which is not float32")

    def _live_parameters(self) -> dict[str, Tensor]:
        found: dict[Tensor, str] = {}  # Two parts may share a parameter.
        for prefix, part in self.named.items():
            for name, parameter in part.named_parameters(prefix) if isinstance(part, nn.Module) else ():
                found.setdefault(parameter, name)
        return {name: parameter for parameter, name in found.items() if parameter.requires_grad}

    def backward(self, terms: list[Terms]) -> None:
        """Write the gradient of the terms' sum in their inputs, and leave it in the parts' parameters."""
        if self.parameters:  # A part may have put a new parameter in the place of an old one.
            live = self._live_parameters()
            self.parameters = {name: live.get(name, old) for name, old in self.parameters.items()}
        for tensor in (*self.parameters.values(), *(each.leaf for each in terms)):
            tensor.grad = None
        pairs = [pair for each in terms for pair in zip(each.losses, each.weights, strict=True)]
        if pairs := [(losses, weights) for losses, weights in pairs if losses.requires_grad]:
            torch.autograd.backward([losses for losses, _ in pairs], [weights for _, weights in pairs])
        for each in terms:
            each.grad[...] = 0 if each.leaf.grad is None else each.leaf.grad.numpy()

    def export(self, values: Mapping[str, np.ndarray], grads: Mapping[str, np.ndarray]) -> None:
        """Copy the parameters and their gradients to where the optimizer's kernel reads them."""
        for name, parameter in self.parameters.items():
            values[name][...] = parameter.detach().numpy()
            grads[name][...] = 0 if parameter.grad is None else parameter.grad.numpy()

    def take(self, values: Mapping[str, np.ndarray]) -> None:
        """Copy the parameters back, after the optimizer's step."""
        for name, parameter in self.parameters.items():
            parameter.detach().copy_(torch.from_numpy(values[name]))


def _prepare_without_networks(part: object, context: Context) -> None:
    """Prepare a part, and raise `NeedsModule` if it uses either network or keeps one for later."""
    uses: list[str] = []
    network = NoNetwork(uses)
    kept = weakref.ref(network)
    try:
        prepare(part, context._replace(network=network, target_network=network))
    except Exception:
        if not uses:
            raise
    del network
    if kept() is not None:
        gc.collect()  # Only garbage may hold it.
    if uses or kept() is not None:
        raise NeedsModule(f"{type(part).__name__}, whose prepare uses the network or keeps the context")


def _may_use_network(loss: Any) -> bool:
    """Whether the code of a loss mentions its third argument anywhere, or is too wrapped up to tell."""
    call = loss.__call__
    if getattr(call, "__func__", None) is nn.Module.__call__:
        call = method_of(loss, "forward")
    if not (inspect.ismethod(call) and inspect.isfunction(call.__func__)):
        return True
    code = call.__func__.__code__
    if code.co_argcount < 4 or {"locals", "vars", "eval"} & {*code.co_names}:
        return True
    name = code.co_varnames[3]
    return name in code.co_cellvars or any(
        name in (each.argval if isinstance(each.argval, tuple) else [each.argval])
        for each in dis.get_instructions(code)
        if each.opcode in dis.haslocal and each.opname != "DELETE_FAST"
    )
