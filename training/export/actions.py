"""The further outputs of an exported policy, which give its best legal action in the task's own units."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...agents.backups import legal_values
from ...agents.exploration.base import greedy, one_hot, options_by_choice
from ...core.errors import RunError
from ...core.spaces.actions import ActionCodec
from ...core.spaces.observations import MASK_KEY
from ...core.types import Spaces
from .observations import Arrays


def best_options(values: Tensor, masks: Tensor | None, choices: tuple[int, ...]) -> Tensor:
    """Return the best legal action as [batch, choices]. One that is not factored is a single choice."""
    legal = legal_values(values, masks)
    if not choices:
        return legal.argmax(1, keepdim=True)
    places = torch.tensor(options_by_choice(choices))
    return places[:, 0] + legal[:, places].argmax(2)


def sample_masks(spaces: Spaces, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return masks [count, actions] that allow about half of the actions, and at least one."""
    draws = rng.random((count, spaces.actions))
    return (draws > 0.5) | one_hot(greedy(draws, None, spaces.choices), spaces.actions)


class WithActions(nn.Module):
    """Adds each array of the action to the outputs of a module, whose first output is the Q values.

    On a task with masks, the last input is the mask, which the module itself may not take.
    """

    def __init__(self, module: nn.Module, samples: Arrays, spaces: Spaces, codec: ActionCodec) -> None:
        super().__init__()
        self.module, self._spaces, self._codec, self._own_inputs = module, spaces, codec, len(samples)
        masks = sample_masks(spaces, len(next(iter(samples.values()))), np.random.default_rng(0))
        self.samples = samples if MASK_KEY in samples or not spaces.masked else samples | {MASK_KEY: masks}
        self.inputs = {MASK_KEY: f"bool[batch, {spaces.actions}]"} if spaces.masked else {}
        self.outputs = {
            ".".join(map(str, ["action", *array.path])): (
                f"{array.values.dtype}[{', '.join(map(str, ['batch', *(array.shape or ())]))}]"
            )
            for array in codec.arrays
        }
        """The type and shape of each further output, by its name."""
        self._combinations = None if spaces.choices else codec.options(np.arange(codec.count))

    def forward(self, tensors: list[Tensor]) -> tuple[Tensor, ...]:
        outputs = self.module(tensors[: self._own_inputs])
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        options = best_options(outputs[0], tensors[-1] if self._spaces.masked else None, self._spaces.choices)
        if self._combinations is not None:
            options = torch.tensor(self._combinations)[options[:, 0]]
        arrays = [
            torch.tensor(array.values)[options[:, array.choices] - array.first].reshape(
                -1, *array.shape or ()
            )
            for array in self._codec.arrays
        ]
        return *outputs, *arrays

    def verify(self, session: Any) -> None:
        """Compare onnxruntime's actions with those for its own Q values, since rounding may break a tie."""
        values, *found = session.run([session.get_outputs()[0].name, *self.outputs], self.samples)
        options = self._codec.options(greedy(values, self.samples.get(MASK_KEY), self._spaces.choices))
        if not all(map(np.array_equal, found, (array.pick(options) for array in self._codec.arrays))):
            raise RunError("onnxruntime's actions differ from the policy's, so nothing was written.")
