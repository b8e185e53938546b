"""From what a task's `render()` returns to a frame of video."""

from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.wording import clipped


def as_rgb(rendered: Any) -> np.ndarray:
    """Return a grey, RGB or RGBA picture as bytes [height, width, 3]. Floats up to 1 are shares of 255."""
    if rendered is None:
        raise InputError("the environment draws no pictures: its render() must return an RGB array.")
    picture = np.asarray(rendered)
    picture = picture[..., None] if picture.ndim == 2 else picture
    if picture.shape[2:] not in ((1,), (3,), (4,)) or picture.dtype.kind not in "biuf" or not picture.size:
        found = f"{picture.dtype}{list(picture.shape)}" if picture.ndim else clipped(repr(rendered), 40)
        raise InputError(f"the environment's render() must return a picture [height, width, 3], not {found}.")
    if picture.dtype != np.uint8:
        picture = np.nan_to_num(picture)
        is_share = picture.dtype.kind in "bf" and picture.max() < 2  # Blending may overshoot 1 a little.
        picture = np.clip(np.rint(picture * (255.0 if is_share else 1.0)), 0, 255).astype(np.uint8)
    return picture.repeat(3, axis=2) if picture.shape[2] == 1 else picture[..., :3]
