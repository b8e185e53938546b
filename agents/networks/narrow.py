"""A convolution whose weights' gradient takes one thread, for layers with few channels on the CPU.

oneDNN splits that gradient by the batch where the channels are few, and its threads then spin at a barrier of
their own. Beside another busy process, that takes several times as long as one thread does.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ...core.system.openmp import one_thread

_FEW_CHANNELS = 32
"""With a stride, as in the first layer of the Nature network, half as many count as few."""


def conv2d(x: Tensor, weight: Tensor, bias: Tensor, stride: int, padding: int) -> Tensor:
    is_narrow = len(weight) * min(stride, 2) <= _FEW_CHANNELS and x.is_cpu and torch.get_num_threads() > 1
    is_plain = not torch.compiler.is_exporting() and not torch.is_autocast_enabled("cpu")
    if is_narrow and is_plain and torch.is_grad_enabled():
        return _Narrow.apply(x, weight, bias, stride, padding)  # pyright: ignore[reportReturnType]
    return F.conv2d(x, weight, bias, stride, padding)


class _Narrow(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, stride: int, padding: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.geometry = [len(bias)], [stride] * 2, [padding] * 2, [1, 1], False, [0, 0], 1
        return F.conv2d(x, weight, bias, stride, padding)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        def by(*wanted: bool) -> Any:
            return torch.ops.aten.convolution_backward(*gradients, *ctx.saved_tensors, *ctx.geometry, wanted)

        by_input = by(True, False, False)[0] if ctx.needs_input_grad[0] else None
        with one_thread():
            _, by_weight, by_bias = by(False, True, True)
        return by_input, by_weight, by_bias, None, None
