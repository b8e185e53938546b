"""Data sets that would teach something wrong are refused, and those that only look odd are read rightly."""

import hashlib
import json
import runpy
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from minari.data_collector import EpisodeBuffer
from minari.dataset._storages.hdf5_storage import HDF5Storage
from minari.dataset.minari_storage import MinariStorage

from rlrun.core.errors import ConfigError
from rlrun.core.types import Spaces
from rlrun.engine.datasets import decoded
from rlrun.engine.datasets.dataset import Dataset
from rlrun.envs.gym.probe import interface_of
from rlrun.training import check, train

FILE = Path(__file__).with_name("recorded_tasks.py")
TASKS = runpy.run_path(str(FILE))


def record(folder, task, episodes=6, keep=deepcopy, jpeg=False, infos=True, policy=None):
    """Record with Minari's own writer. `keep` is what the recorder does to an observation."""

    def columns(rows):
        return {key: [row[key] for row in rows] for key in rows[0]} if isinstance(rows[0], dict) else rows

    buffers, rng = [], np.random.default_rng(0)
    for seed in range(episodes):
        observation, info = task.reset(seed=seed)
        seen, told, actions, ends = [keep(observation)], [info], [], []
        while not any(ends):
            actions.append(int(rng.integers(2)) if policy is None else policy)
            observation, _, ended, _, info = task.step(actions[-1])
            seen, told, ends = [*seen, keep(observation)], [*told, info], [*ends, ended]
        steps = {"rewards": [1.0] * len(ends), "terminations": ends, "truncations": [False] * len(ends)}
        given = {
            "observations": columns(seen),
            "actions": columns(actions),
            "infos": columns(told) if infos else {},
        }
        buffers.append(EpisodeBuffer(**given, **steps))
    storage = MinariStorage.new(folder, task.observation_space, task.action_space, jpeg_encoding=jpeg)
    storage.update_episodes(buffers)
    return folder


def config(name, folder, **kwargs):
    return {
        "env": {"id": f"{FILE}:{name}", "kwargs": kwargs},
        "buffer": {"dataset": folder},
        "agent": {"losses": [], "network": {"kind": "mlp", "hidden": [4]}},
        "train": {"steps": 1},
        "eval": {"episodes": 1},
    }


def opened(folder, task, masked=False):
    interface = interface_of(task)
    interface = replace(interface, spaces=replace(interface.spaces, masked=masked))
    return Dataset(folder, interface, lambda episode: episode)


def without_jpeg_key(folder):
    description = json.loads((folder / "metadata.json").read_text())
    del description["jpeg_encoding"]
    (folder / "metadata.json").write_text(json.dumps(description))
    return folder


def test_jpeg_is_refused_until_a_key_accepts_it(tmp_path):
    folder = record(tmp_path / "data", TASKS["Speck"](), 1, jpeg=True)
    for change in (Path, without_jpeg_key):
        with pytest.raises(ConfigError, match=r"are JPEG.*buffer.accept_jpeg=true"):
            check(config("Speck", change(folder)))
    assert check(config("Speck", folder), ["buffer.accept_jpeg=true"]).memory["dataset"]


def test_raw_pictures_are_read_as_such_where_the_description_does_not_say(tmp_path):
    data = opened(without_jpeg_key(record(tmp_path / "data", task := TASKS["Speck"](), 1)), task)
    data.check()
    np.testing.assert_array_equal(next(data.episodes()).observations, [task.picture] * 2)


@pytest.mark.parametrize(
    ("kwargs", "cause"),
    [
        ({}, "observations never change"),
        ({"copies_first": True}, "observations never change"),
        ({"length": 2}, "observations never change"),
        ({"counts": True}, "entry place never changes"),
    ],
)
def test_a_reused_array_is_refused(tmp_path, kwargs, cause):
    folder = record(tmp_path / "data", TASKS["Drift"](**kwargs), keep=dict)
    with pytest.raises(ConfigError, match=f"{cause}.*reuses one array"):
        check(config("Drift", folder, **kwargs))


def test_one_step_episodes_that_all_share_an_array_are_refused(tmp_path):
    shared = {}
    task = TASKS["Drift"](length=1)
    folder = record(tmp_path / "data", task, 8, keep=lambda seen: shared.setdefault("only", seen))
    with pytest.raises(ConfigError, match="observations never change"):
        check(config("Drift", folder, length=1))


@pytest.mark.parametrize(
    ("kwargs", "policy"),
    [({}, None), ({"moves": [0, 0]}, None), ({"moves": [0, 1]}, 0)],
    ids=["a fixed cue", "a still task", "a player who stays"],
)
def test_observations_that_rightly_stand_still_are_taken(tmp_path, kwargs, policy):
    folder = record(tmp_path / "data", TASKS["Drift"](**kwargs), policy=policy)
    assert check(config("Drift", folder, **kwargs)).memory["dataset"]


@pytest.mark.parametrize("written", [("wide", "low"), ("low", "wide")])
@pytest.mark.parametrize(
    ("keys", "observation", "action", "legal"),
    [(("wide", "low"), [7, 2], 1, [1, 4]), (("low", "wide"), [2, 7], 3, [2, 3])],
)
def test_a_dicts_keys_may_be_in_any_order(tmp_path, written, keys, observation, action, legal):
    folder = record(tmp_path / "data", TASKS["Dials"](written), 1, policy={"low": 1, "wide": 0})
    (episode,) = opened(folder, TASKS["Dials"](keys), masked=True).episodes()
    assert (episode.observations[0].tolist(), episode.actions[0]) == (observation, action)
    assert np.flatnonzero(episode.masks[0]).tolist() == legal


def test_data_without_the_tasks_masks_is_refused(tmp_path):
    folder = record(tmp_path / "data", TASKS["Dials"](), 1, infos=False, policy={"low": 1, "wide": 0})
    with pytest.raises(ConfigError, match=r"episode 0: it has no masks.*env.masks=false"):
        check(config("Dials", folder))
    assert check(config("Dials", folder), ["env.masks=false"]).memory["dataset"]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return record(tmp_path_factory.mktemp("plain") / "data", TASKS["Drift"](length=1), 70)


def bonus(amount, train_only=True):
    return {"name": f"{FILE}:Bonus", "kwargs": {"bonus": amount}, "train_only": train_only}


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("wrappers", "refused"),
    [
        (["NormalizeReward"], "NormalizeReward"),
        ([{"name": "ClipReward", "kwargs": {"max_reward": 5}, "train_only": True}], "ClipReward"),
        ([bonus(1), "RecordEpisodeStatistics"], "Bonus"),
        ([bonus(1, train_only=False), {"name": "RecordEpisodeStatistics", "train_only": True}], None),
        ([bonus(0)], None),
    ],
)
def test_demonstrations_are_refused_where_training_alone_changes_rewards(tmp_path, wrappers, refused):
    run = config("Drift", record(tmp_path / "data", TASKS["Drift"](), 1))
    run["env"]["wrappers"] = wrappers
    if refused:
        with pytest.raises(ConfigError, match=f"{refused} changes the rewards of live play"):
            check(run)
    assert check(run, {"train.offline": bool(refused)}).memory["dataset"]


def test_an_offline_beta_cannot_count_episodes(plain):
    keys = ["train.offline=true", "buffer.kind=prioritized", "buffer.beta_unit=episodes"]
    with pytest.raises(ConfigError, match="plays no episodes"):
        check(config("Drift", plain, length=1), keys)


def test_a_run_decodes_each_episode_once_and_few_at_a_time(tmp_path, plain, monkeypatch):
    asked, read = [], HDF5Storage.get_episodes
    monkeypatch.setattr(
        HDF5Storage, "get_episodes", lambda self, which: asked.append(which) or read(self, which)
    )
    train(config("Drift", plain, length=1), out=tmp_path / "run")
    assert [number for chunk in asked for number in chunk] == list(range(70)) and len(asked) > 1


def test_decoded_episodes_come_back_as_they_were_across_chunks(monkeypatch):
    monkeypatch.setattr(decoded, "_CHUNK_BYTES", 300)
    rng, queue, episodes = (
        np.random.default_rng(0),
        decoded.DecodedEpisodes(Spaces((2, 3), "uint8", 2, True)),
        [],
    )
    for steps in (1, 20, 2, 3, 9, 1):
        seen = rng.integers(256, size=(steps + 1, 2, 3), dtype=np.uint8), rng.random((steps + 1, 2)) < 0.5
        episodes.append(decoded.Recording(*seen, rng.integers(2, size=steps), *rng.random((2, steps)), {}))
        queue.append(episodes[-1])
    np.testing.assert_equal(list(queue.drain()), episodes)


def test_a_checksum_of_format_3_still_matches_where_it_covered_another_file(tmp_path):
    folder = record(tmp_path / "data", task := TASKS["Drift"](), 1)
    (folder / "notes.txt").write_text("recorded on a Monday")
    digests = [
        hashlib.sha256((folder / name).read_bytes()).digest() for name in ("main_data.hdf5", "notes.txt")
    ]
    stored = hashlib.sha256(b"".join([b"1 5", *digests])).hexdigest()
    assert opened(folder, task).has_checksum(stored)
    with h5py.File(folder / "main_data.hdf5", "r+") as file:
        file["episode_0/rewards"][0] = 5
    assert not opened(folder, task).has_checksum(stored)
