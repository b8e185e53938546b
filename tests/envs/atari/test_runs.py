import json
import sys
from unittest.mock import Mock

import av
import numpy as np
import pytest
import run_kit
from run_kit import assert_same_run, kill_after_checkpoint, logged_points
from typer.testing import CliRunner

from rlrun.cli.main import app
from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError, InputError
from rlrun.core.system import machine
from rlrun.engine.factory import hardware
from rlrun.engine.storage.folder import RunFolder
from rlrun.envs.atari import workers as atari_workers
from rlrun.envs.atari.game import AtariGame, probe
from rlrun.envs.atari.kind import Atari
from rlrun.training import check, load_policy, resume, train

SMALL = {
    "env": {"kind": "atari", "id": "SpaceInvaders", "size": 12, "max_frames": 800, "sticky_actions": 0.25},
    "buffer": {"capacity": 150},
    "agent": {"network": {"kind": "conv", "hidden": [8]}},
    "train": {"steps": 240, "warmup": 40, "every": 10, "batch_size": 4, "checkpoint_every": 50, "threads": 1},
    "eval": {"episodes": 1},
}


@pytest.fixture
def config(tmp_path):
    (tmp_path / "atari.yaml").write_text(json.dumps(SMALL))
    return tmp_path / "atari.yaml"


def test_the_kind_brings_its_own_defaults(tmp_path):
    (tmp_path / "c.yaml").write_text("env: {kind: atari, id: Pong}")

    def loaded(*overrides):
        return load_config(tmp_path / "c.yaml", overrides)

    assert (loaded().agent.network.kind, loaded().env.history, loaded().env.time_limit) == (
        "nature",
        4,
        27_000,
    )
    assert loaded("env.frame_skip=1").env.time_limit == 108_000
    assert loaded("eval.max_steps=5").eval.max_steps == 5
    assert loaded("agent.noisy=true").agent.epsilon == 0
    assert loaded("agent.target.tau=0.1").agent.target.every is None
    assert loaded("agent.head={kind: c51, v_min: 0}").agent.head.v_max == 10
    names = ("Pong", "ALE/Pong-v5", "PongNoFrameskip-v4")
    assert [loaded(f"env.id={name}").env.sticky_actions for name in names] == [0.25, 0.25, 0]


def test_without_the_extra_the_error_gives_the_command(config, monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    monkeypatch.delitem(sys.modules, "rlrun.envs.atari.game")
    monkeypatch.delattr("rlrun.envs.atari.game", raising=False)
    with pytest.raises(ConfigError, match=r'env\.kind: .*rlrun\[atari\].*pip install "\.\[atari\]"'):
        check(config)


@pytest.mark.slow
def test_bfloat16_is_refused_where_the_hardware_lacks_it(config, monkeypatch):
    large = ["env.size=84", "train.batch_size=32", "train.device=cpu"]
    for present, chosen in ((True, "bfloat16"), (False, "float32")):
        monkeypatch.setattr(hardware, "has_bfloat16", lambda device, present=present: present)
        assert check(config, [*large, "train.precision=auto"]).config["train"]["precision"] == chosen
    with pytest.raises(ConfigError, match="has no bfloat16"):
        check(config, [*large, "train.precision=bfloat16"])


def test_scores_are_raw_and_of_whole_games(config, tmp_path):
    run = train(
        config, ["env.max_frames=108000", "train.steps=1000", "train.every=500"], tmp_path / "run"
    ).run_dir
    logged = {tag: value for tag, _, value in logged_points(run)}
    for part in ("episode", "eval"):
        assert logged[f"{part}/return"] % 5 == 0
        assert logged[f"{part}/human_normalized"] == pytest.approx((logged[f"{part}/return"] - 148) / 1520.7)

    policy = load_policy(run)
    policy.config = policy.config.model_copy(
        update={"eval": policy.config.eval.model_copy(update={"epsilon": 0})}
    )
    evaluation = policy.evaluate(1)
    game, score, ended = AtariGame(policy.config.env), 0, False
    frame, _ = game.reset(seed=run_kit.first_test_seed())
    while not ended:
        frame, reward, ended, _, info = game.step(policy.act(frame))
        score += reward
    assert (evaluation.returns, info["lives"]) == ([score], 0)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    "overrides",
    [
        [
            "buffer.kind=elite",
            "agent.head={kind: iqn, quantiles: 4}",
            "agent.network={kind: impala, stages: [2]}",
        ],
        ["agent.head.kind=quantile", "env.grayscale=false", "agent.random_shift=1", "env.count=2"],
        ["agent.network.kind=data_efficient", "env.size=25", "agent.head.kind=c51", "agent.noisy=true"],
        ["agent.network.kind=mlp"],
    ],
)
def test_options_combine_on_real_frames(config, tmp_path, overrides):
    result = train(config, ["train.steps=60", "env.max_frames=100", *overrides], tmp_path / "run")
    policy = load_policy(result.run_dir)
    assert result.updates == 2
    assert np.isfinite(policy.q_values(AtariGame(policy.config.env).reset(seed=0)[0])).all()


@pytest.mark.slow
def test_a_run_with_sticky_actions_killed_mid_game_resumes_exactly(config, tmp_path, caplog):
    overrides = ["env.count=2", "buffer.kind=prioritized", "agent.random_shift=1", "train.steps=600"]
    kill_after_checkpoint(tmp_path / "run", 100, config, *overrides)
    resume(tmp_path / "run")
    assert "did not replay" not in caplog.text
    assert_same_run(tmp_path / "run", train(config, overrides, tmp_path / "unbroken").run_dir)


@pytest.mark.slow
def test_a_run_with_compressed_frames_killed_in_a_full_buffer_resumes_exactly(config, tmp_path):
    overrides = ["env.size=84", "env.count=2", "buffer.capacity=1000", "train.steps=1300", "train.every=50"]
    overrides += ["train.checkpoint_every=550"]
    kill_after_checkpoint(tmp_path / "run", 1100, config, *overrides)
    assert "frames" in RunFolder(tmp_path / "run").read_state()["loop"]["replay"]["log"]
    resume(tmp_path / "run")
    assert_same_run(tmp_path / "run", train(config, overrides, tmp_path / "unbroken").run_dir)


def test_a_million_frames_fit_a_laptop_and_check_says_what_it_assumes(monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 2 * 10**9)
    monkeypatch.setattr(Atari, "survey", lambda kind: None)
    shown = CliRunner().invoke(app, ["check", "atari-rainbow"])
    assert shown.exit_code == 0 and "assumes that pictures compress to a tenth" in shown.stdout
    assert not check("pong").assumes_compression
    with pytest.raises(ConfigError, match=r"buffer\.capacity: the buffer needs 7\.\d GB"):
        check("atari-rainbow", ["buffer.capacity=1e7"])


@pytest.mark.sampled(1)
@pytest.mark.parametrize("suffix", [".mp4", ".GIF", ".webm"])
def test_a_video_has_a_picture_for_each_state_of_the_first_episode(config, tmp_path, suffix):
    policy = load_policy(train(config, ["train.steps=1", "env.max_frames=100"], tmp_path / "run").run_dir)
    filmed = policy.record(path := tmp_path / "new" / f"film{suffix}")
    with av.open(str(path)) as video:
        pictures = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert len(pictures) == filmed.lengths[0] + 1 and filmed.lengths == policy.evaluate(1).lengths
    game = AtariGame(policy.config.env)
    game.reset(seed=run_kit.first_test_seed())
    assert np.abs(pictures[0].astype(int) - game.render()).mean() < 10


def test_a_gymnasium_task_is_filmed_and_a_failure_loses_no_file(finished, tmp_path):
    policy, path = load_policy(finished), tmp_path / "film.mp4"
    policy.record(path)
    with av.open(str(path)) as video:
        assert (video.streams.video[0].width, video.streams.video[0].average_rate) == (600, 50)
    with pytest.raises(InputError, match=r"ends in \.mp4"):
        policy.record(tmp_path / "film.txt")
    with pytest.raises(InputError, match="no folder"):
        policy.record(path / "film.mp4")

    (tmp_path / "blind.py").write_text(
        "from gymnasium.envs.classic_control import CartPoleEnv\n"
        "class Blind(CartPoleEnv):\n    def render(self): pass"
    )
    blind = run_kit.small_run(
        tmp_path / "blind", "train.steps=1", f"env.id={tmp_path}/blind.py:Blind"
    ).run_dir
    before = path.read_bytes()
    with pytest.raises(InputError, match="draws no pictures"):
        load_policy(blind).record(path, force=True)
    assert path.read_bytes() == before and not list(tmp_path.glob("*.partial"))


@pytest.mark.slow
def test_a_run_that_learns_while_a_worker_steps_equals_one_in_a_single_process(config, tmp_path):
    keys = ["train.overlap=true", "env.count=2", "eval.episodes=2", "env.max_frames=300", "train.steps=160"]
    in_workers = train(config, [*keys, "env.workers=1"], tmp_path / "workers")
    assert_same_run(in_workers.run_dir, train(config, keys, tmp_path / "plain").run_dir)


@pytest.mark.parametrize(("workers", "cores", "processes"), [(1, 1, 1), (1, 2, 2), (2, 2, 2), (2, 16, 3)])
def test_evaluation_also_takes_the_learners_core(config, monkeypatch, workers, cores, processes):
    env = load_config(config, ["env.count=8", f"env.workers={workers}"]).env
    monkeypatch.setattr(atari_workers, "cores", lambda: cores)
    monkeypatch.setattr("rlrun.engine.workers.envs.EnvWorker", start := Mock(side_effect=lambda *_: Mock()))
    atari_workers.AtariWorkers(env, probe(env), 12, training=False)
    assert start.call_count == processes
