"""The choice of a learner, and of a device among GPUs that torch lists but may not be able to use."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from run_kit import PARTS, write_config
from stand_in_device import stand_in_device

from rlrun.agents.tensors import seeded_torch
from rlrun.core.errors import ConfigError
from rlrun.core.kernels import program
from rlrun.engine.factory import devices, hardware
from rlrun.experiments.sweeps import workers
from rlrun.training import check

ON_THE_CPU = f"agent.backup.kind={PARTS.parents[1] / 'agents' / 'device_parts.py'}:OnTheCpu"


@pytest.fixture
def card():
    with stand_in_device() as card:
        yield card


@pytest.fixture
def device_of(tmp_path, monkeypatch):
    """Resolve a device for a network that counts as large."""
    monkeypatch.setattr(hardware, "LARGE", 1)
    monkeypatch.setattr("rlrun.envs.gym.kind.Gym.survey", lambda kind: None)

    def resolve(device, *overrides):
        overrides = ["agent.backend=auto", f"train.device={device}", *overrides]
        return check(write_config(tmp_path), overrides).config["train"]["device"]

    return resolve


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("operation", "overrides"),
    [("copy", []), ("fused_adam", []), (None, [ON_THE_CPU])],
)
def test_a_card_that_fails_an_update_is_passed_over_by_auto_and_refused_by_name(
    card, device_of, caplog, operation, overrides
):
    cause = "no kernel image" if operation else "same device"
    if operation:
        card.broken = {operation: RuntimeError("CUDA error: no kernel image is available\nCompile with ...")}
    assert device_of("auto", *overrides) == "cpu"
    assert "uses the CPU, because a trial update" in caplog.text and cause in caplog.text
    with pytest.raises(ConfigError, match=rf"train\.device: .*{cause}.*Or use cpu"):
        device_of("cuda", *overrides)


def test_a_card_is_taken_after_a_trial_which_a_sweeps_planner_leaves_to_the_workers(card, device_of):
    with devices.planning_only():
        assert device_of("auto") == "cuda" and not card.counts
    assert device_of("auto") == "cuda" and card.counts["read"]


def test_mps_is_taken_only_by_name_after_a_trial_and_without_memory(device_of, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda: torch.empty(2**60))
    assert device_of("auto") == "cpu"
    with pytest.raises(ConfigError, match="a trial update on mps failed"):
        device_of("mps")
    with pytest.raises(ConfigError, match=r"with agent\.memory"):
        device_of("mps", "agent.memory={length: 4}")


def test_a_sweeps_workers_are_dealt_out_to_the_cards(monkeypatch):
    def worker(module, variables, patience):
        monkeypatch.setenv(devices.WORKER_VARIABLE, variables[devices.WORKER_VARIABLE])
        devices.select("cuda")
        devices.select("cuda:1")  # A card that is named stays that card.
        return SimpleNamespace(is_alive=lambda: True)

    taken, pool = [], workers.WorkerPool()
    monkeypatch.setattr(workers, "Worker", worker)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", taken.append)
    started = [pool.start_numbered(lambda number: workers._start(1, number)) for _ in range(4)]
    started[1].is_alive = lambda: False
    pool.start_numbered(lambda number: workers._start(1, number))
    assert taken == [0, 1, 2, 0, 1]


def test_the_generator_of_mps_is_seeded_for_a_users_code_and_put_back(monkeypatch):
    stand_in = torch.Generator()
    monkeypatch.setattr(torch.mps, "get_rng_state", stand_in.get_state)
    monkeypatch.setattr(torch.mps, "set_rng_state", stand_in.set_state)
    monkeypatch.setattr(torch.mps, "manual_seed", stand_in.manual_seed)
    before = stand_in.initial_seed()
    with seeded_torch(np.random.default_rng(0), torch.device("mps")):
        assert stand_in.initial_seed() == torch.initial_seed() != before
    assert stand_in.initial_seed() == before


def test_a_numpy_that_hides_its_generators_gets_the_torch_learner(tmp_path, monkeypatch):
    monkeypatch.setattr(program, "_FILLS", ("a_function_that_is_gone",))
    monkeypatch.setattr(program, "_numpy_fills", program._numpy_fills.__wrapped__)
    found = check(write_config(tmp_path), ["agent.backend=auto"])
    assert found.backend == "torch" and "NumPy" in found.backend_reason


@pytest.mark.parametrize(
    ("threads", "precision", "backend"),
    [(1, "float32", "compiled"), (2, "float32", "torch"), (1, "auto", "torch")],
)
def test_large_convolutions_go_to_torch_only_for_its_threads_or_bfloat16(
    monkeypatch, threads, precision, backend
):
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: True)
    train = {"threads": threads, "precision": precision, "device": "cpu"}
    assert check("atari-dqn", {"train": train, "buffer.capacity": 60_000}).backend == backend
