"""Which observations are pictures, and where a picture has its channels."""

from typing import NamedTuple


class Image(NamedTuple):
    channels: int
    height: int
    width: int
    channels_last: bool = False

    @property
    def size(self) -> int:
        return self.channels * self.height * self.width


def image_of(shape: tuple[int, ...], channels: str = "auto") -> Image | None:
    """Read an observation's shape as an image's. Return None unless it has two or three axes."""
    if len(shape) == 2:
        return Image(1, shape[0], shape[1])
    if len(shape) != 3:
        return None
    if channels == "last" or (channels == "auto" and shape[2] <= shape[0]):
        return Image(shape[2], shape[0], shape[1], channels_last=True)
    return Image(shape[0], shape[1], shape[2])


def is_picture(shape: tuple[int, ...], dtype: str) -> bool:
    """Return whether convolutions suit an array. One with two axes must hold bytes to count."""
    image = image_of(shape)
    is_table = len(shape) == 2 and dtype != "uint8"
    return image is not None and not is_table and min(image.height, image.width) >= 5
