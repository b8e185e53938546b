"""Writes a video one frame at a time, so that a long episode needs no more memory."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np

from ...core.errors import needs_extra
from . import files as storage
from .outputs import check_output

with needs_extra("video", "--video", "recording"):
    import av

_FORMATS = {
    ".mp4": ("mp4", "h264", "yuv420p"),
    ".webm": ("webm", "libvpx", "yuv420p"),
    ".gif": ("gif", "gif", "rgb8"),
}
"""Each suffix's container, codec and pixel format."""


def check_video(path: Path, force: bool) -> None:
    check_output(path, "--video", list(_FORMATS), force)


@contextmanager
def video_writer(path: Path, force: bool) -> Generator[Callable[[np.ndarray, float], None]]:
    """Yield a function that adds a picture at a frame rate. The file appears only once it is complete."""
    check_video(path, force)
    container_name, codec, pixels = _FORMATS[path.suffix.lower()]
    with (
        storage.replacing(path) as partial,
        partial.open("wb") as file,
        av.open(file, "w", container_name) as container,
    ):

        def write(picture: np.ndarray, rate: float) -> None:
            if not container.streams.video:
                height, width = (side + side % 2 for side in picture.shape[:2])  # As yuv420p needs.
                exact_rate = Fraction(rate).limit_denominator(1000)
                container.add_stream(codec, exact_rate, width=width, height=height, pix_fmt=pixels)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            container.mux(container.streams.video[0].encode(frame))

        yield write
        container.mux(container.streams.video[0].encode())
