"""Parts in torch beside the compiled network, and the Adam family's kernel, against the torch learner."""

import copy
import json
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from agent_kit import EXAMPLES, HEADS, assert_same, config_and_code, make_learner, random_batch
from run_kit import assert_same_run, kill_after_checkpoint, small_run, stopped_run, write_config

from rlrun.agents.learners.base import Q_MEAN, TD_ERROR
from rlrun.agents.learners.torch_learner import TorchLearner
from rlrun.core.config.buffer import RolloutBuffer
from rlrun.core.config.fields import with_value
from rlrun.core.config.parts import MarginLoss
from rlrun.core.errors import ConfigError, InputError, RunError
from rlrun.core.types import Spaces
from rlrun.engine.factory.agents import DqnFactory
from rlrun.training import check, load_policy, resume

HERE, OWN = Path(__file__).with_name("hybrid_parts.py"), Path(__file__).parents[1] / "own_parts.py"
PARTS = {
    "mellowmax": {"backup": {"kind": f"{EXAMPLES}/own_backup/mellowmax.py:Mellowmax"}},
    "expectile": {"head": {"kind": f"{EXAMPLES}/own_head/expectile.py:Expectile", "kwargs": {"tau": 0.3}}},
    "penalty": {"losses": [{"kind": f"{OWN}:QPenalty", "weight": 0.1}]},
    "cql": {"losses": [{"kind": "cql", "weight": 0.5}]},
    "target values": {"backup": {"kind": f"{HERE}:Munchausen"}},
    "trained backup": {"backup": {"kind": f"{HERE}:LearnedTemperature"}},
    "in place": {"backup": {"kind": f"{HERE}:InPlace"}, "losses": [{"kind": f"{HERE}:Hoarder"}]},
    "hoarder": {"losses": [{"kind": f"{HERE}:Hoarder"}]},
    "two atoms": {"head": {"kind": f"{HERE}:TwoAtoms"}},
    "subclass": {"head": {"kind": f"{OWN}:SameC51", "kwargs": {"atoms": 7}}},
    "all trained": {
        "head": {"kind": f"{OWN}:BufferedShifting"},
        "backup": {"kind": f"{HERE}:LearnedTemperature"},
        "losses": [{"kind": f"{HERE}:Hoarder"}],
    },
}


@pytest.fixture
def parts(tmp_path):
    """`PARTS`, and the backup as the tutorial prints it."""
    page = (EXAMPLES.parent / "docs" / "tutorial.md").read_text("utf-8")
    (tmp_path / "sarsa.py").write_text(page.partition("# sarsa.py\n")[2].partition("```")[0])
    return PARTS | {"tutorial": {"backup": {"kind": f"{tmp_path}/sarsa.py:ExpectedSarsa"}}}


def random_case(rng, parts):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    spaces, network = pick(
        (Spaces((5,), "float32", 3), {}),
        (Spaces((4,), "uint8", 2, history=2, scale=1 / 255), {"layer_norm": True}),
        (Spaces((9, 9, 2), "bool", 4), {"kind": "conv", "layers": [{"channels": 3}]}),
    )
    agent = {
        "network": {"hidden": [9, 7], **network},
        "head": HEADS[pick("scalar", "c51", "quantile")],
        "backup": pick({}, {"kind": "soft", "temperature": 1}),
        "optimizer": {"kind": pick("adam", "adamw", "radam"), "weight_decay": pick(0, 0.5)},
        "grad_clip": pick(None, 0.05),
        "adam_eps": 1e-3,
        **{key: pick(False, True) for key in ("double", "dueling", "noisy")},
    }
    return replace(spaces, masked=pick(False, True)), agent | parts


def both(spaces, **agent):
    return [make_learner(spaces, backend=name, **agent) for name in ("compiled", "torch")]


def own_weights(learner):
    modules = {name: part for name, part in learner.parts.items() if hasattr(part, "state_dict")}
    modules.pop("optimizer", None)
    return {
        key: value.numpy()
        for name, part in modules.items()
        for key, value in part.state_dict(prefix=name).items()
    }


def assert_updates_agree(ours, reference, spaces, rng):
    for _ in range(3):
        batch = random_batch(rng, spaces)._replace(recorded=rng.random(16) < 0.5)
        results = [each.update(copy.deepcopy(batch), 0.01) for each in (ours, reference)]
        if "target_head" in ours.parts:  # Torch reports Q by the head's weights after their step.
            results = [(errors, np.delete(numbers, [Q_MEAN, TD_ERROR])) for errors, numbers in results]
        for found, expected in zip(*results, strict=True):
            np.testing.assert_allclose(found, expected, rtol=5e-4, atol=5e-5, equal_nan=False)
        assert_same(ours.gradients(), reference.gradients(), 1e-4)
        for each in (ours, reference):
            each.sync_target(0.3)
        assert_same(own_weights(ours), own_weights(reference), 1e-4)
        for network in ("online", "target"):
            assert_same(ours.state()[network], reference.state()[network], 1e-4)
    values = (each.online.q_values(batch.observations) for each in (ours, reference))
    np.testing.assert_allclose(*values, atol=1e-3)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))])
@pytest.mark.parametrize("name", [*PARTS, "tutorial"])
def test_updates_agree_with_the_torch_learners(name, seed, parts, monkeypatch):
    monkeypatch.setattr(TorchLearner, "_own_randomness", lambda _: nullcontext())  # It would shift the noise.
    rng = np.random.default_rng([seed, *name.encode()])
    spaces, agent = random_case(rng, parts[name])
    ours, reference = both(spaces, **agent)
    assert ours.statistic_names == reference.statistic_names
    assert_updates_agree(ours, reference, spaces, rng)


@pytest.mark.parametrize(("key", "value"), [("buffer", RolloutBuffer()), ("agent.losses", [MarginLoss()])])
def test_updates_agree_on_a_rollouts_returns_and_on_demonstrations(key, value):
    spaces, learners = Spaces((5,), "float32", 3), []
    for backend in ("compiled", "torch"):
        config, code = config_and_code(
            backend=backend, adam_eps=1e-3, **PARTS["expectile"], **PARTS["penalty"]
        )
        learners.append(DqnFactory(with_value(config, key, value), code, spaces).learner())
    assert_updates_agree(*learners, spaces, np.random.default_rng(0))


@pytest.mark.parametrize("kind", ["adam", "adamw", "radam"])
@pytest.mark.parametrize("keys", [{}, {"betas": [0.5, 0.9], "weight_decay": 0.7}], ids=str)
def test_the_adam_family_takes_torchs_steps_and_hands_over_its_state(kind, keys):
    """RAdam changes its rule at the sixth step."""
    rng, spaces = np.random.default_rng(0), Spaces((5,), "float32", 3)
    agent = {
        "optimizer": {"kind": kind, **keys},
        "adam_eps": 1e-3,
        "grad_clip": 0.3,
        **PARTS["trained backup"],
    }
    ours, reference = both(spaces, **agent)
    for step in range(12):
        batch = random_batch(rng)
        for each in (ours, reference):
            each.update(batch, 0.02)
        assert_same(ours.online.weights(), reference.online.weights(), 2e-5)
        if step == 8:
            reference.reset_optimizer()
            reference.load_state(ours.state())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mellowmax", "tutorial", "expectile", "penalty", "reward prediction"])
def test_a_killed_run_of_each_example_resumes_exactly(tmp_path, parts, name):
    on_torch = {"losses": [f"{EXAMPLES}/own_loss/reward_prediction.py:RewardPrediction"]}
    keys = [f"agent.{key}={json.dumps(value)}" for key, value in parts.get(name, on_torch).items()]
    keys += ["agent.backend=auto", "buffer.kind=prioritized"]
    whole = small_run(tmp_path / "whole", *keys)
    kill_after_checkpoint(tmp_path / "killed", 100, write_config(tmp_path), *keys)
    assert_same_run(resume(tmp_path / "killed").run_dir, whole.run_dir)
    assert whole.backend == ("compiled" if name in parts else "torch")


def test_a_lazy_layer_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match=r"Lazy's layer.weight is lazy.*in prepare"):
        small_run(tmp_path / "run", f"agent.backup.kind={HERE}:Lazy")


def test_a_run_with_trained_and_random_parts_and_resets_resumes_exactly(tmp_path):
    keys = [
        f"agent.backup.kind={HERE}:Gambler",
        f"agent.head.kind={OWN}:LearnedScale",
        "agent.target.tau=0.1",
    ]
    keys += ["agent.optimizer.kind=radam", "agent.losses=[cql]"]
    for name, more in (("programs", []), ("resets", ["agent.resets.every=140"])):
        whole = small_run(tmp_path / name, *keys, *more)
        stopped_run(tmp_path / f"{name} parts", 170, *keys, *more)
        assert_same_run(resume(tmp_path / f"{name} parts").run_dir, whole.run_dir)
        assert whole.backend == "compiled" and load_policy(whole.run_dir, "last").weights()["head.scale"] != 1


@pytest.mark.parametrize(
    ("override", "reason"),
    [
        (f"losses=[{HERE}:LateHook]", "LateHook, which uses the network"),
        (f"losses=[{HERE}:InAClosure]", "uses the network"),
        (f"losses=[{HERE}:Starred]", "uses the network"),
        (f"losses=[{EXAMPLES}/own_loss/reward_prediction.py:RewardPrediction]", "uses the network"),
        (f"losses=[{OWN}:Decay]", "Decay, whose prepare"),
        (f"backup.kind={HERE}:KeepsContext", "keeps the context"),
        (f"backup.kind={HERE}:HooksQuietly", "prepare uses the network"),
        (f"backup.kind={HERE}:Augments", "changes batch.observations in place"),
        (f"head.kind={HERE}:OwnFractions", "fractions go into the network"),
        (f"backup.kind={HERE}:Reading", None),
    ],
    ids=lambda value: str(value).rpartition(":")[2],
)
def test_a_part_that_may_ever_reach_the_module_gets_the_torch_learner(override, reason):
    config = {"env": {"id": "CartPole-v1"}, "train": {"device": "cpu"}}
    found = check(config, [f"agent.{override}"])
    assert found.backend == ("torch" if reason else "compiled") and (reason or "") in found.backend_reason


def test_a_part_that_needs_the_module_is_refused_by_the_compiled_learner(tmp_path):
    with pytest.raises(ConfigError, match="does not support LateHook"):
        small_run(tmp_path / "run", f"agent.losses=[{HERE}:LateHook]")


def test_a_run_moves_to_torch_when_an_edit_makes_its_loss_use_the_network(tmp_path):
    source = "class Mine:\n    def __call__(self, batch, q_values, network):\n        return {}.sum(1)\n"
    (tmp_path / "mine.py").write_text(source.format("q_values"))
    stopped_run(
        tmp_path / "run", 170, f"agent.losses=[{tmp_path}/mine.py:Mine]", "agent.optimizer.kind=adamw"
    )
    (tmp_path / "mine.py").write_text(source.format("network.values(batch.observations)"))
    assert resume(tmp_path / "run", use_edits=True).backend == "torch"


def test_a_late_change_of_the_observations_stops_the_run(tmp_path):
    with pytest.raises(RunError, match=r"batch\.observations in place\. Set agent\.backend=torch"):
        small_run(tmp_path / "run", f"agent.backup.kind={HERE}:AugmentsLate")


@pytest.mark.slow
def test_a_run_whose_parts_all_have_kernels_never_imports_torch(tmp_path):
    keys = ["agent.optimizer.kind=adamw", "agent.backup.kind=soft", "train.steps=300", "train.warmup=100"]
    script = f"import sys; from rlrun.training import train; train('cartpole-base', {keys}, 'run')\n"
    subprocess.run(
        [sys.executable, "-c", f"{script}assert 'torch' not in sys.modules"], cwd=tmp_path, check=True
    )
