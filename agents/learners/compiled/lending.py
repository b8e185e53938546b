"""Lends the kernels' batch to parts in torch.

A part gets copies, so it may keep them while the next update overwrites the kernels' arrays. A field is
copied only when it is read, since most parts read few, and the observations are dear.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....core.types import Batch, Spaces
from ...backups import Transitions
from ...tensors import tensor
from .torch_parts import NeedsModule

OBSERVATIONS = ("observations", "next_observations")


class Loan:
    """Gives an array's present values as a tensor that no later call overwrites."""

    def __init__(self, array: np.ndarray) -> None:
        self._array, self._copy = array, _torchs_copy(array)

    def __call__(self) -> Tensor:
        if sys.getrefcount(self._copy) > 2:  # An earlier tensor, or a view of it, is still alive.
            self._copy = _torchs_copy(self._array)
        self._copy[...] = self._array
        return torch.from_numpy(self._copy)

    def take_back(self) -> None:
        """Write to the array what has been changed in the latest tensor."""
        self._array[...] = self._copy


def _torchs_copy(array: np.ndarray) -> np.ndarray:
    return tensor(array, torch.device("cpu")).numpy()


class Lender:
    """Lends an update's own batch. `inputs` turns stored observations into a torch network's input."""

    def __init__(self, batch: Batch, spaces: Spaces, inputs: Callable[[np.ndarray], Tensor]) -> None:
        names = ["actions", "rewards", "discounts", "weights", *["masks", "next_masks"] * spaces.masked]
        self._loans = {name: Loan(getattr(batch, name)) for name in names}
        self.recorded: np.ndarray | None = None
        """The present batch's flags, which no kernel reads."""

        def observations(name: str) -> Tensor:
            return inputs(getattr(batch, name)).data  # With `data`, its count of changes starts at 0.

        self.makers: dict[str, Callable[[], Any]] = {
            **dict.fromkeys(Transitions._fields, lambda: None),
            **{name: loan.__call__ for name, loan in self._loans.items()},
            **{name: partial(observations, name) for name in OBSERVATIONS},
            "recorded": lambda: None if self.recorded is None else torch.tensor(self.recorded),
            "choices": lambda: spaces.choices,
        }
        """The function that gives each field."""

    def lend(self, call: Callable[["LentBatch"], object]) -> None:
        """Call a function with the batch, and take back what it has changed in place."""
        batch = tuple.__new__(LentBatch)
        batch.lender, holders = self, sys.getrefcount(batch)
        call(batch)
        if sys.getrefcount(batch) > holders:  # A part has kept it, and may read it later.
            tuple(batch)
        for name, field in batch.__dict__.items():
            if name in self._loans:
                self._loans[name].take_back()
            elif name in OBSERVATIONS and field._version:
                raise NeedsModule(f"a part that changes batch.{name} in place")


class _Field:
    """A field of a `LentBatch`, which is copied into the batch's attributes when it is first read."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, batch: "LentBatch", owner: type) -> Any:
        batch.__dict__[self._name] = field = batch.lender.makers[self._name]()
        return field


class LentBatch(Transitions):
    """`Transitions` whose fields are made on demand. The tuple beneath it is empty."""

    lender: Lender

    def __new__(cls, *fields: Any, **named: Any) -> Any:
        """Give plain `Transitions` to a part that builds a batch of the type that it got."""
        return Transitions(*fields, **named)

    @classmethod
    def _make(cls, iterable: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        return Transitions._make(iterable)

    def unchanged(self, observations: Tensor) -> str | None:
        """Return the name of the field of observations that this tensor is, if it is one and as it was."""
        names = [name for name in OBSERVATIONS if vars(self).get(name) is observations]
        return names[0] if names and not observations._version else None

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __repr__(self) -> str:
        return repr(Transitions(*self))

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return Transitions, tuple(self)


for _name in Transitions._fields:
    setattr(LentBatch, _name, _Field(_name))
