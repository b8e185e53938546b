import json
import os
import subprocess
import sys

import numpy as np
import pytest
from run_kit import flip_bit

from rlrun.core.errors import DamagedFileError, InputError
from rlrun.engine.storage import files as storage

TREE = {"log": {"frames": np.arange(6, dtype=np.int16).reshape(2, 3)}, "lr": np.float32([0.5]), "step": 7}
DTYPES = ["bool", "uint8", "int8", "uint16", "int32", "uint64", "int64", "float16", "float32", "float64"]
either_way = pytest.mark.parametrize("mapped", [(), ("log/",)], ids=["read", "mapped"])


@either_way
def test_a_tree_comes_back_as_it_went_in(tmp_path, mapped):
    grid = np.arange(15).reshape(3, 5)
    arrays = {name: grid.astype(name) for name in DTYPES}
    arrays |= {"transposed": grid.T, "strided": grid[:, ::2], "empty": grid[:0], "scalar": np.array(2.5)}
    plain = {"rng": 2**127 + 1, "none": None, "text": "é\udcff", "list": [0.1, {"low": -np.inf}]}
    storage.write_tensors(tmp_path / "file", "state", {"log": arrays, "plain": plain, "count": np.int64(3)})
    found = storage.read_tensors(tmp_path / "file", "state", mapped)
    assert (found["plain"], found["count"]) == (plain, 3)
    for name, array in arrays.items():
        np.testing.assert_array_equal(found["log"][name], array, strict=True)


@either_way
def test_every_flipped_bit_and_every_cut_of_a_tensor_file_is_noticed(tmp_path, mapped):
    path = tmp_path / "file"
    storage.write_tensors(path, "state", TREE)
    whole = path.read_bytes()
    versions = [whole[:size] for size in range(len(whole))]
    for at in range(len(whole)):
        versions += [whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :] for bit in range(8)]
    for number, version in enumerate(versions):
        path = tmp_path / str(number)
        path.write_bytes(version)
        with pytest.raises(DamagedFileError):
            storage.read_tensors(path, "state", mapped)
        path.unlink()


def test_every_flipped_bit_of_a_json_file_is_noticed(tmp_path):
    path = tmp_path / "file"
    storage.write_json(path, "run", {"steps": 100, "status": "running"})
    for at in range(path.stat().st_size):
        for bit in range(8):
            flip_bit(path, at, bit)
            with pytest.raises(DamagedFileError):
                storage.read_json(path, "run")
            flip_bit(path, at, bit)


def test_a_newer_format_is_not_taken_for_damage(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", 99)
        storage.write_tensors(tmp_path / "file", "policy", TREE)
    with pytest.raises(InputError, match=r"format version 99.*Upgrade rlrun") as refusal:
        storage.read_tensors(tmp_path / "file", "policy")
    assert not isinstance(refusal.value, DamagedFileError)


def test_a_file_of_another_kind_is_refused(tmp_path):
    storage.write_tensors(tmp_path / "file", "state", TREE)
    with pytest.raises(InputError, match="is a state file, not a policy file"):
        storage.read_tensors(tmp_path / "file", "policy")


def test_a_file_is_as_readable_as_its_folder(tmp_path):
    tmp_path.chmod(0o750)
    storage.write_tensors(tmp_path / "file", "state", TREE)
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o640


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    storage.write_bytes(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(storage.WriteError, match="No space left on device"):
        storage.write_bytes(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


MEASURE = """
import json, sys
from pathlib import Path
import numpy as np
from rlrun.buffers import Replay
from rlrun.engine.storage.folder import RunFolder

def megabytes(name):
    return int(Path("/proc/self/status").read_text().split(name + ":")[1].split()[0]) / 1000

def new_buffer():
    return Replay((1000, 1000), "uint8", capacity=100)

folder, frame, replay = RunFolder(Path(sys.argv[1])), np.ones((1000, 1000), np.uint8), new_buffer()
replay.start(frame)
for _ in range(120):
    replay.add(0, 0.0, frame)
peak = megabytes("VmHWM")
folder.write_state(1, {"setup": {"code": {}}, "loop": {"replay": replay.state()}}, keep=1)
saving = megabytes("VmHWM") - peak

replay = new_buffer()
own = megabytes("RssAnon")
state = folder.read_state()
replay.load_state(state["loop"]["replay"])
print(json.dumps([saving, megabytes("RssAnon") - own, bool(replay.sample(1).observations.all())]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's memory counters")
def test_saving_and_loading_a_buffer_of_100_megabytes_make_no_second_copy(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", MEASURE, tmp_path])
    (tmp_path / "checkpoints" / "state-000000000001.safetensors").unlink()
    saving, loading, is_whole = json.loads(output)
    assert saving < 30
    assert 70 < loading < 130
    assert is_whole


@pytest.mark.slow
def test_a_tree_too_large_for_a_header_is_stored_whole(tmp_path):
    content = {"counts": "x" * 101_000_000, "weights": np.arange(3)}
    storage.write_tensors(tmp_path / "state", "state", content)
    found = storage.read_tensors(tmp_path / "state", "state")
    assert found["counts"] == content["counts"] and found["weights"].tolist() == [0, 1, 2]
