"""A stored run keeps its score when its project's data or caches change, or the project moves."""

import gc
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from rlrun.core.errors import ChangedFileError
from rlrun.training import evaluate, train

TASK = """
import sqlite3
from contextlib import closing
from pathlib import Path
import gymnasium as gym
import numpy as np

HERE = Path(__file__).parent

def toll(source):
    {body}

class Bridge(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, source=None):
        self.toll = float(toll(source))

    def reset(self, seed=None, options=None):
        return np.zeros(1, np.float32), {{}}

    def step(self, action):
        return np.zeros(1, np.float32), self.toll, True, False, {{}}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project" / "envs").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")


def write_task(*lines):
    Path("envs/bridge.py").write_text(TASK.format(body="\n    ".join(lines)))


def trained(out="runs/first", **kwargs):
    time.sleep(0.01)  # A file of the same clock tick could pass for the task's output.
    env = {"id": "envs/bridge.py:Bridge", "kwargs": kwargs}
    train({"env": env, "train": {"steps": 4}, "eval": {"episodes": 1}}, out=out)


def score(run="runs/first", **options):
    found = evaluate(run, episodes=1, **options).mean_return
    gc.collect()  # The temporary folder is cleared when it is freed.
    return found


def store_in_database(toll):
    with closing(sqlite3.connect("tolls.db")) as database:
        database.execute(f"pragma user_version = {toll}")


@pytest.mark.parametrize(
    ("store", "lines"),
    [
        (
            store_in_database,
            [
                "with closing(sqlite3.connect(source)) as db:",
                "    return db.execute('pragma user_version').fetchone()[0]",
            ],
        ),
        (lambda toll: np.uint8([toll]).tofile("tolls.bin"), ["return np.memmap('tolls' + '.bin')[0]"]),
    ],
)
def test_changed_data_that_was_never_opened_just_to_read_is_refused(store, lines):
    write_task(*lines)
    store(3)
    trained(source="tolls.db")
    store(9)
    with pytest.raises(ChangedFileError, match="tolls"):
        score()
    assert score(use_edits=True) == 9


def test_a_file_that_the_task_updates_in_place_is_no_data():
    write_task(
        "with (HERE / 'visits.txt').open('r+') as file:", "    file.write(file.read()[:1] + 'x')", "return 3"
    )
    Path("envs/visits.txt").write_text("x")
    trained()
    assert (score(), score()) == (3, 3)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("is_stale", ["False", "cache.stat().st_mtime < raw.stat().st_mtime"])
@pytest.mark.parametrize("has_folder", [False, True])
def test_runs_on_different_data_do_not_share_a_cache(is_stale, has_folder):
    write_task(
        "raw, cache = HERE / 'raw.txt', HERE / 'cache' / 'toll.npy'",
        f"if not cache.exists() or {is_stale}:",
        "    cache.parent.mkdir(exist_ok=True)",
        "    np.save(cache, np.loadtxt(raw))",
        "return np.load(cache)",
    )
    if has_folder:
        Path("envs/cache").mkdir()
    Path("envs/raw.txt").write_text("3")
    trained()
    time.sleep(0.01)
    Path("envs/raw.txt").write_text("9")
    if is_stale == "False":
        Path("envs/cache/toll.npy").unlink()
    trained("runs/second")
    assert (score(), score("runs/second")) == (3, 9)
    Path("envs/raw.txt").write_text("5")
    trained("runs/third")
    before = Path("envs/cache/toll.npy").read_bytes()
    assert score("runs/second") == 9
    assert Path("envs/cache/toll.npy").read_bytes() == before


@pytest.mark.sampled(1)
@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_a_run_follows_its_project_and_the_data_beside_its_code(tmp_path, monkeypatch, carry):
    write_task("return Path('toll.txt').read_text()")
    Path("toll.txt").write_text("3")
    trained()
    monkeypatch.chdir(carry(tmp_path / "project", tmp_path / "later"))
    assert score() == 3
    Path("toll.txt").write_text("9")
    with pytest.raises(ChangedFileError, match=r"later.toll\.txt has changed"):
        score()
    write_task("return 2 * float(Path('toll.txt').read_text())")
    assert score(use_edits=True) == 18


def test_a_file_that_the_code_names_only_to_write_it_is_no_data():
    write_task("return 3", "np.savetxt(HERE / 'totals.txt', [1])", "open('report.csv', mode='w')")
    for text in ("before", "after"):
        for name in ("totals.txt", "report.csv"):
            Path("envs", name).write_text(text)
        if text == "before":
            trained()
    assert score() == 3


def test_a_module_from_elsewhere_counts_though_an_earlier_run_has_imported_it(tmp_path, monkeypatch):
    (tmp_path / "library").mkdir()
    (library := tmp_path / "library" / "bridge_tariffs.py").write_text("TOLL = 3")
    monkeypatch.syspath_prepend(library.parent)
    write_task("import bridge_tariffs", "return bridge_tariffs.TOLL")
    trained()
    trained("runs/second")
    del sys.modules["bridge_tariffs"]
    library.write_text("TOLL = 90")
    with pytest.raises(ChangedFileError, match="bridge_tariffs"):
        score("runs/second")
