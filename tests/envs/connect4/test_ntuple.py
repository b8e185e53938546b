"""The n-tuple encoder's plain torch path, which a GPU and an export take, against its numba kernels."""

import numpy as np
import torch

from rlrun.core.types import Spaces
from rlrun.envs.connect4 import ntuple
from rlrun.envs.connect4.lines_section import LinesNetwork

SPACES = Spaces(shape=(3, 6, 7), dtype="uint8", actions=7)


def encoder_and_boards():
    rng = np.random.default_rng(0)
    boards = rng.integers(4, size=(9, 1, 6, 7)) == np.arange(1, 4)[:, None, None]
    return ntuple.LinesEncoder(LinesNetwork(features=3), SPACES, rng), torch.tensor(boards, dtype=torch.uint8)


def test_plain_torch_finds_the_rows_that_the_kernel_finds(monkeypatch):
    encoder, boards = encoder_and_boards()
    expected = encoder.prepare(boards, 1.0)
    monkeypatch.setattr(ntuple, "_takes_kernels", lambda x: False)
    assert torch.equal(encoder.prepare(boards, 1.0), expected)
