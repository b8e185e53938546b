"""RMSprop, with a centred form that stays finite."""

import torch
from torch import Tensor


class RmsProp(torch.optim.RMSprop):
    """Torch's RMSprop, except that the gradient's variance cannot round to below zero.

    Torch takes the root of the mean square less the squared mean. The two are equal for a steady gradient,
    such as the weight decay of a dead unit, and rounding then makes the weight NaN.
    """

    @torch.no_grad()
    def step(self) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        if not self.defaults["centered"]:
            super().step()
            return
        for group in self.param_groups:
            for weight in group["params"]:
                self._centred_step(weight, group)

    def _centred_step(self, weight: Tensor, group: dict[str, float]) -> None:
        assert weight.grad is not None
        alpha, momentum, state = group["alpha"], group["momentum"], self.state[weight]
        if not state:
            names = ["square_avg", "grad_avg", *(["momentum_buffer"] if momentum else [])]
            state |= {"step": torch.zeros(())} | {name: torch.zeros_like(weight) for name in names}
        state["step"] += 1
        gradient = weight.grad.add(weight, alpha=group["weight_decay"])
        mean_square = state["square_avg"].mul_(alpha).addcmul_(gradient, gradient, value=1 - alpha)
        mean = state["grad_avg"].lerp_(gradient, 1 - alpha)
        divisor = mean_square.addcmul(mean, mean, value=-1).clamp_(min=0).sqrt_().add_(group["eps"])
        if momentum:
            velocity = state["momentum_buffer"].mul_(momentum).addcdiv_(gradient, divisor)
            weight.add_(velocity, alpha=-group["lr"])
        else:
            weight.addcdiv_(gradient, divisor, value=-group["lr"])
