"""A task is learned whatever its units, and users see their own."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from run_kit import StopAfter, assert_same_run, logged_points
from units_kit import FORMS

from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError, Interrupted
from rlrun.training import check, load_policy, resume, train
from rlrun.training.export.api import export_policy

TASK = f"{Path(__file__).parents[1] / 'units_kit.py'}:Point"
OWN_C51 = f"{Path(__file__).parents[1] / 'agents' / 'own_parts.py'}:SameC51"
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.fixture
def config(tmp_path):
    tree = {
        "env": {"id": TASK},
        "agent": {"lr": {"start": 1e-2, "end": 0}, "epsilon": 1, "network": {"hidden": [16]}},
        "train": {"steps": 450, "warmup": 50, "batch_size": 16, "log_every": 50},
        "eval": {"every": None, "episodes": 1},
    }
    (tmp_path / "point.yaml").write_text(json.dumps(tree))
    return tmp_path / "point.yaml"


def values(run, form="plain"):
    """Return the last policy's Q values [side, action]."""
    policy = load_policy(run, "last")
    return np.array([policy.q_values(FORMS[form][1](side, 0.4)) for side in (0, 1)])


@pytest.mark.sampled(2)
@pytest.mark.parametrize("form", FORMS)
def test_observations_of_any_scale_offset_and_type_are_learned(config, tmp_path, form):
    run = train(config, [f"env.kwargs.form={form}"], tmp_path / "run").run_dir
    np.testing.assert_allclose(values(run, form), np.eye(2), atol=0.1)


def test_without_normalising_an_offset_hides_the_signal(config, tmp_path):
    run = train(config, ["env.kwargs.form=offset", "agent.normalize_observations=false"], tmp_path / "run")
    assert np.abs(values(run.run_dir, "offset") - np.eye(2)).max() > 0.4


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("pay", "keys"),
    [
        (1e-7, []),
        (-4e5, []),
        (2e4, ["env.kwargs.after=150"]),
        (2e-6, ["env.kwargs.after=150"]),
        (2e4, ["agent.backend=torch", "buffer.kind=prioritized"]),
        (2e4, ["agent.head.kind=c51", "agent.gamma=0.5"]),
        (2e4, ["agent.head={kind: c51, v_min: 0, v_max: 3e4}"]),
        (2e4, [f"agent.head={{kind: {OWN_C51}, kwargs: {{v_min: 0, v_max: 3e4}}}}"]),
        (2e-6, ["agent.head={kind: quantile, quantiles: 4}"]),
    ],
)
def test_rewards_of_any_size_are_learned_and_q_is_in_their_units(config, tmp_path, pay, keys):
    run = train(config, [f"env.kwargs.pay={pay}", "buffer.capacity=200", *keys], tmp_path / "run").run_dir
    np.testing.assert_allclose(values(run) / pay, np.eye(2), atol=0.1)
    q_means = [value for tag, _, value in logged_points(run) if tag == "train/q_mean"]
    assert q_means[-1] / pay == pytest.approx(0.5, abs=0.15)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("backend", ["compiled", "torch"])
def test_the_soft_backups_settings_are_in_the_tasks_units(config, tmp_path, backend):
    def learned(pay):
        keys = [
            f"env.kwargs.pay={pay}",
            f"agent.backend={backend}",
            f"agent.backup={{kind: soft, temperature: {pay / 2}, clip: {-pay / 4}}}",
        ]
        return values(train(config, [*keys, "train.steps=150"], tmp_path / str(pay)).run_dir) / pay

    np.testing.assert_allclose(learned(4096), learned(1), atol=1e-4)


def test_so_are_those_that_equal_the_papers(config, tmp_path):
    """The worse action's bonus is 0.9 times the clip, which scaled would take 900 from its value."""
    keys = ["env.kwargs.pay=1000", "agent.backup={kind: soft, temperature: 0.03, clip: -1}"]
    np.testing.assert_allclose(
        values(train(config, keys, tmp_path / "run").run_dir) / 1000, np.eye(2), atol=0.1
    )


def test_a_picture_in_a_dict_stays_bytes_and_meets_convolutions(config, caplog):
    caplog.set_level("INFO")
    found = check(config, ["env.kwargs.form=picture in a dict"])
    assert found.config["agent"]["network"]["kind"] == "conv"
    assert 80 * 100_000 <= found.memory["buffer"] < 2 * 80 * 100_000
    assert "entry task is text" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [
        ["env.kwargs.form=float64"],
        ["env.kwargs.form=offset", "agent.backend=torch"],
        ["env.kwargs.form=picture in a dict", "env.history=2"],
    ],
)
def test_units_resume_exactly_and_are_exported(config, tmp_path, keys):
    keys = [*keys, "env.kwargs.pay=5e3", "train.steps=120"]
    whole = train(config, keys, tmp_path / "whole").run_dir
    with pytest.raises(Interrupted):
        train(config, keys, tmp_path / "broken", stop=StopAfter(30))
    with pytest.raises(Interrupted):
        resume(tmp_path / "broken", stop=StopAfter(50))
    assert_same_run(resume(tmp_path / "broken").run_dir, whole)
    assert export_policy(whole, tmp_path / "policy.onnx").max_difference < 1e-4 * 5e3


def test_units_and_the_network_come_along_with_init_from(config, tmp_path):
    keys = ["env.kwargs.form=offset", "env.kwargs.pay=5e3"]
    first = train(config, [*keys, "agent.dueling=true"], tmp_path / "first").run_dir
    frozen = [f"agent.init_from={first}", "agent.lr=1e-12", "train.steps=80", "seed=1"]
    second = train(config, [*keys, *frozen], tmp_path / "second").run_dir
    np.testing.assert_allclose(values(second, "offset"), values(first, "offset"), atol=0.1)


@pytest.mark.parametrize(
    ("there", "here", "message"),
    [
        ("env.rescale=true", "env.rescale=false", "same env.rescale"),
        ("env.rescale=false", "env.rescale=true", "same env.rescale"),
        ("agent.normalize_observations=false", "agent.normalize_observations=true", "as they are"),
    ],
)
def test_init_from_in_other_units_is_refused(config, tmp_path, there, here, message):
    first = train(config, [there, "train.steps=60"], tmp_path / "first").run_dir
    with pytest.raises(ConfigError, match=message):
        check(config, [here, f"agent.init_from={first}"])


def test_a_config_of_format_1_keeps_its_defaults_wherever_it_lies(tmp_path):
    stored = next(FORMAT_1.glob("**/compiled/config.yaml"))
    (tmp_path / "child.yaml").write_text(f"extends: {stored}")
    for path in (stored, tmp_path / "child.yaml", shutil.copy(stored, tmp_path)):
        agent = load_config(path).agent
        assert (agent.normalize_observations, agent.normalize_rewards) == (False, False)


def test_the_default_schedules_follow_the_length_of_the_run(tmp_path):
    (tmp_path / "bare.yaml").write_text("env: {id: CartPole-v1}")
    short, long = (load_config(tmp_path / "bare.yaml", [f"train.steps={n}"]).agent for n in (5e3, 5e5))
    assert (short.lr.steps, long.lr.steps) == (5e3, 5e5)
    assert (short.epsilon.steps, long.epsilon.steps) == (2_500, 100_000)
    assert load_config(tmp_path / "bare.yaml", ["train.steps=30000"]).agent.epsilon.steps == 10_000
