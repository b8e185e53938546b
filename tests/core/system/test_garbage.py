import gc
import weakref

import pytest
from run_kit import small_run

from rlrun.buffers import Replay
from rlrun.core.system import garbage


@pytest.mark.parametrize(("growth", "is_freed"), [(60_000_000, True), (0, False)])
def test_a_run_frees_the_buffer_of_a_large_earlier_one(tmp_path, monkeypatch, growth, is_freed):
    buffers, build, used = [], Replay.__init__, [200_000_000]

    def noting(self, *arguments, **keywords):
        buffers.append(weakref.ref(self))
        build(self, *arguments, **keywords)

    monkeypatch.setattr(Replay, "__init__", noting)
    monkeypatch.setattr(garbage, "_least_used", None)
    monkeypatch.setattr(garbage, "used_memory", lambda: used[0])
    gc.disable()
    try:
        small_run(tmp_path / "first")
        first = buffers[-1]
        used[0] += growth
        small_run(tmp_path / "second")
        assert (first() is None) == is_freed
    finally:
        gc.enable()
