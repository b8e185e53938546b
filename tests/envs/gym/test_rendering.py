import numpy as np
import pytest

from rlrun.core.errors import InputError
from rlrun.envs.gym.rendering import as_rgb


@pytest.mark.parametrize(
    ("pixel", "expected"),
    [
        ([0.0, 0.2, 1.0], [0, 51, 255]),
        ([-0.01, np.nan, 1.01], [0, 0, 255]),
        ([0.0, 51.0, 255.0], [0, 51, 255]),
        ([0, 1, 300], [0, 1, 255]),
        (np.uint8([1, 2, 3, 255]), [1, 2, 3]),
        (0.2, [51] * 3),
        ([True], [255] * 3),
    ],
)
def test_each_kind_of_picture_becomes_rgb_bytes(pixel, expected):
    picture = as_rgb([[pixel] * 5] * 2)
    assert picture.dtype == np.uint8 and picture.tolist() == [[expected] * 5] * 2


@pytest.mark.parametrize("rendered", [None, "text", np.zeros(3), np.zeros((3, 8, 8)), np.zeros((0, 4, 3))])
def test_what_is_no_picture_is_refused(rendered):
    with pytest.raises(InputError, match=r"render\(\) must return"):
        as_rgb(rendered)
