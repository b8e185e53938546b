"""The buffer on its own, as the example and the manual use it."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

from buffers.twin import Twin, holding, stored

from rlrun.buffers import Elite, Prioritized

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/replay.md").read_text(encoding="utf-8")

WITHOUT_TORCH = """
import runpy, sys
from rlrun.buffers import Elite, Replay, Uniform
for sampler in (Uniform(), Elite()):
    replay = Replay((1,), sampler=sampler)
    replay.start([0])
    replay.add(0, 1, [1], True)
    replay.sample(1)
    replay.load_state(replay.state())
runpy.run_path(sys.argv[1], run_name="__main__")
assert "torch" not in sys.modules
"""


def test_the_example_finds_the_shortest_path_and_no_sampler_imports_torch():
    command = [sys.executable, "-c", WITHOUT_TORCH, ROOT / "examples/own_loop.py"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    returns = [int(value) for value in re.findall(r"greedy return +(-?\d+)", result.stdout)]
    assert returns[0] < -13 == returns[-1]


def test_the_manuals_loop_runs(tmp_path):
    path = tmp_path / "block.py"
    path.write_text(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)[0], encoding="utf-8")
    assert runpy.run_path(str(path))["batch"].observations.shape == (64, 4)


def test_the_example_sampler_works():
    recent = runpy.run_path(str(ROOT / "examples/own_sampler/recent.py"))["Recent"]
    twin = Twin(0, recent(window=100), capacity=20, envs=2, n_step=2)
    for _ in range(40):
        twin.extend()
        twin.check()
    loaded = holding(1, recent(window=3), capacity=None)
    loaded.load_state(stored(holding(1100, recent(window=3), capacity=None).state()))
    assert set(loaded.sample(50).ids) == {1097, 1098, 1099}


def test_the_manual_lists_exactly_the_tags_that_are_logged():
    tags = set()
    for replay in (holding(3, Prioritized()), holding(3, Elite())):
        replay.sample(2)
        tags |= replay.metrics().keys()
    assert set(re.findall(r"`(buffer/\w+)`", MANUAL)) == tags
