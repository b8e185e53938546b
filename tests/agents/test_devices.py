"""The torch learner's path for a GPU, on the stand-in device."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from agent_kit import HEADS, SPACES, config_and_code, random_batch
from run_kit import assert_same_run, small_run, stopped_run
from stand_in_device import stand_in_device

from rlrun.agents.tensors import on_gpu, seeded_torch
from rlrun.core.config.fields import with_value
from rlrun.core.errors import RunError
from rlrun.core.types import Spaces
from rlrun.core.usercode.plain_state import pack, unpack
from rlrun.engine.factory.torch_parts import build_head, build_torch_learner
from rlrun.envs.connect4.lines_section import LinesNetwork
from rlrun.training import evaluate, resume

PARTS = Path(__file__).parent / "device_parts.py"
FRAMES = Spaces((12, 12), "uint8", 3, masked=True, history=4, scale=1 / 255)
BOARDS = Spaces((2, 6, 7), "uint8", 7, masked=True)


@pytest.fixture
def card():
    with stand_in_device() as card:
        yield card


@pytest.fixture(autouse=True)
def no_diagnosis(monkeypatch):
    """Comparing a run with random play would take most of these tests' time."""
    monkeypatch.setattr("rlrun.envs.gym.kind.Gym.compares_with_random_play", False)


def learner_on(device, spaces=SPACES, **agent):
    config, code = config_and_code(**agent)
    if spaces is BOARDS:
        config = with_value(config, "agent.network", LinesNetwork(features=2, hidden=[8]))
    return build_torch_learner(with_value(config, "train.device", device), code, spaces)


def test_the_stand_in_refuses_what_a_gpu_refuses(card):
    there = torch.ones(2, device="cuda")
    assert (there * torch.tensor(3.0)).cpu().tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="same device"):
        there + torch.ones(2)
    with pytest.raises((RuntimeError, TypeError)):
        there.numpy()


@pytest.mark.parametrize(
    ("spaces", "agent", "copies"),
    [
        (SPACES, {}, 1),
        (SPACES, {"head": HEADS["c51"], "noisy": True, "dueling": True}, 2),
        (
            SPACES,
            {"noisy": True, "double": False, "backup": {"kind": "soft", "temperature": 0.1, "clip": -1}},
            3,
        ),
        (SPACES, {"head": HEADS["iqn"], "noisy": True}, 6),  # Two passes draw taus, and three noise.
        (FRAMES, {"network": {"kind": "conv", "hidden": [8]}, "head": HEADS["quantile"]}, 1),
        (BOARDS, {}, 1),
    ],
)
def test_updates_agree_with_the_cpus_and_wait_for_the_device_once(card, spaces, agent, copies):
    batch = random_batch(np.random.default_rng(0), spaces)
    if spaces is BOARDS:
        batch = batch._replace(observations=batch.observations // 200)
    on_cpu, on_card = (learner_on(device, spaces, **agent) for device in ("cpu", "cuda"))
    for _ in range(2):
        expected = on_cpu.update(batch, 1e-3)[0]
        card.counts.clear()
        np.testing.assert_allclose(on_card.update(batch, 1e-3)[0], expected, rtol=1e-4, atol=1e-6)
        assert +card.counts == {"queued": copies, "read": 1}


SHORT = ["agent.backend=torch", "train.device=cuda", "train.steps=30", "train.warmup=14", "train.every=5"]
SHORT += ["eval.episodes=1", "env.max_steps=6"]
RUNS = {
    "rainbow": ["agent.head.kind=c51", "agent.noisy=true", "buffer.kind=prioritized", "agent.target.tau=0.1"],
    "memory": ["agent.memory={length: 4, refresh: 2, size: 4}", "train.batch_size=3"],
    "own backup": [f"agent.backup.kind={PARTS}:Centred"],
}


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes_exactly_and_its_policy_plays_on_the_cpu(name, tmp_path):
    with stand_in_device() as card:
        whole = small_run(tmp_path / "whole", *SHORT, *RUNS[name])
        assert 15 < stopped_run(tmp_path / "broken", 22, *SHORT, *RUNS[name]) < 25
        resume(tmp_path / "broken")
    assert card.counts["queued"] > whole.updates > 0 and not card.counts["float64"]
    assert_same_run(tmp_path / "broken", whole.run_dir)
    assert evaluate(whole.run_dir, episodes=1).mean_return > 0


def test_a_run_with_a_parts_tensors_moves_to_the_gpu_and_back(card, tmp_path):
    run = small_run(tmp_path / "run", *SHORT, *RUNS["own backup"], "train.device=cpu")
    for more, device in ((1, "cuda"), (2, "cpu")):
        longer = resume(run.run_dir, [f"train.device={device}", f"train.steps={30 + 5 * more}"])
        assert longer.updates == run.updates + more


def test_a_stored_tensor_goes_to_the_learners_device_only_if_it_came_from_one(card):
    stored = pack([torch.ones(1), {"late": torch.ones(1, device="cuda")}, b"few", bytes(range(256)) * 20])
    for device in ("cpu", "cuda"):
        here, there, few, many = unpack(stored, device)
        assert (here.is_cpu, there["late"].is_cpu) == (True, device == "cpu")
        assert (few, many) == (b"few", bytes(range(256)) * 20)


def test_a_head_that_draws_on_the_device_draws_by_the_seed(card):
    def jitter(seed):
        torch.rand(1, device="cuda")
        config, code = config_and_code(seed, head={"kind": f"{PARTS}:Jittered"})
        return build_head(config, code, SPACES, "cuda").jitter.tolist()

    assert jitter(0) == jitter(0) != jitter(1)


def test_the_first_card_is_seeded_when_it_is_named_and_another_is_current(monkeypatch):
    cards = torch.Generator().manual_seed(1), torch.Generator().manual_seed(1)
    monkeypatch.setattr(
        torch.cuda, "init", lambda: monkeypatch.setattr(torch.cuda, "default_generators", cards)
    )
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    for name, seeded in (("cuda:0", [True, False]), ("cuda", [False, True])):
        with seeded_torch(np.random.default_rng(0), torch.device(name)):
            assert [each.initial_seed() != 1 for each in cards] == seeded


@pytest.mark.parametrize("scripts", ["tf32", "ieee"])
@pytest.mark.parametrize(("bfloat16", "hidden"), [(False, "ieee"), (True, "tf32")])
def test_the_runs_precision_decides_on_tf32_and_a_scripts_comes_back(
    request, monkeypatch, scripts, bfloat16, hidden
):
    cudnn = torch.backends.cudnn
    owners = cudnn.conv, cudnn.rnn, torch.backends.cuda.matmul

    def settings():
        return [cudnn.deterministic, cudnn.benchmark, *(each.fp32_precision for each in owners)]

    monkeypatch.setattr(cudnn, "benchmark", True)
    for each in owners:
        request.addfinalizer(partial(setattr, each, "fp32_precision", each.fp32_precision))
        each.fp32_precision = scripts
    with on_gpu(bfloat16):
        assert settings() == [True, False, hidden, hidden, "ieee"]
    assert settings() == [False, True, scripts, scripts, scripts]


def test_a_full_card_is_reported_with_the_remedies(card):
    learner, advice = learner_on("cuda"), r"fewer --jobs.*train\.batch_size"
    card.broken = {"addmm": torch.OutOfMemoryError("Tried to allocate 2 GiB")}
    with pytest.raises(RunError, match=advice):
        learner.update(random_batch(np.random.default_rng(0)), 1e-3)
    card.broken = {"copy": RuntimeError("CUDA error: out of memory")}
    with pytest.raises(RunError, match=advice):
        learner_on("cuda")
