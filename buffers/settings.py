"""Checks the arguments of `Replay` and the samplers, with the same rules as the config's keys."""

from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field, ValidationError

from ..core.config.explain import explain
from ..core.config.fields import Count, Fraction, Section

S = TypeVar("S", bound=Section)


class Dimensions(Section):
    """The arguments of `Replay` that the config's `buffer` section does not have."""

    shape: list[Count]
    envs: Count
    masks: Count | None
    choices: Count | None = None
    history: Annotated[Count, Field(le=1024)] = 1
    gamma: Fraction = 0.99


def numeric(name: str, dtype: DTypeLike, refused: tuple[str, ...] = ()) -> np.dtype:
    """Return a real or boolean dtype in this machine's byte order, or raise `ValueError`."""
    dtype = np.dtype(dtype)
    if dtype.kind not in "biuf" or dtype.name in refused:
        raise ValueError(f"{name}: must be a numeric type such as float32 or int64, not {dtype}.")
    return np.dtype(dtype.name)


def checked(section: type[S], **arguments: Any) -> S:
    """Validate arguments as the keys of `section`. A bad one raises `ValueError`, with its name."""
    plain = {
        name: value.item() if isinstance(value, np.generic) else value for name, value in arguments.items()
    }
    try:
        return section.model_validate(plain)
    except ValidationError as error:
        raise ValueError(str(explain(error))) from None
