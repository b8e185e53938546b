"""A faster `F.linear` for large layers on the CPU, through the oneDNN library that comes with torch.

torch itself uses oneDNN only for bfloat16. For float32 it calls a BLAS that, on AMD's processors, uses
narrower vectors, and only one thread for a single row. oneDNN copies a product's right operand into its own
layout, so the products here put the smaller operand on the right.
"""

from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

LARGE = 2**19
"""A layer needs at least this many weights for oneDNN's speed to outweigh the overhead of calling it."""

_FEW_ROWS = 16
"""A batch of at least this many rows fills a vector register, and so can be the right operand."""

_IS_FASTER = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_allowed = ContextVar("onednn_allowed", default=False)


def _has_operator() -> bool:
    """Whether torch has the operator that `_product` calls. It is private, so any release may drop it."""
    return hasattr(torch.ops.mkldnn, "_linear_pointwise")


@contextmanager
def allowed() -> Generator[None]:
    """Let `linear` use oneDNN in this block. Elsewhere it is `F.linear`, which has second derivatives."""
    token = _allowed.set(_IS_FASTER and _has_operator())
    try:
        yield
    finally:
        _allowed.reset(token)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Compute `F.linear`, through oneDNN where that is allowed. An export always gets plain torch."""
    if torch.compiler.is_exporting() or not (_allowed.get() and x.is_cpu and x.ndim == 2):
        return F.linear(x, weight, bias)
    if not torch.is_autocast_enabled("cpu"):
        apply: Any = _Linear.apply if torch.is_grad_enabled() else _affine
        return apply(x.contiguous(), weight, bias)
    if len(x) < _FEW_ROWS:
        return F.linear(x, weight, bias)
    return torch.addmm(bias.unsqueeze(1), weight, x.t()).t().contiguous()


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return left @ right.T + bias."""
    return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")


def _affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if len(x) < _FEW_ROWS:
        return _product(x, weight, bias)
    return torch.add(_product(weight, x).t(), bias, out=x.new_empty(len(x), len(weight)))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _affine(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        (x, weight), grad_y = ctx.saved_tensors, gradients[0].contiguous()
        grad_x = _product(grad_y, weight.t()) if ctx.needs_input_grad[0] else None
        return grad_x, _product(grad_y.t().contiguous(), x.t()), grad_y.sum(0)
