import os
import shutil

import numpy as np
import pytest
from agent_kit import TASK
from run_kit import (
    PARTS,
    assert_logs_agree,
    assert_same_run,
    contents,
    crashed_run,
    logged_points,
    record,
    small_run,
    state_path,
    state_steps,
    stopped_run,
    weights,
)

from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError, InputError
from rlrun.engine.factory import hardware
from rlrun.engine.factory.buffers import build_replay
from rlrun.engine.storage import files as storage
from rlrun.engine.storage import recorder
from rlrun.engine.storage.folder import RunFolder, platform_record
from rlrun.engine.storage.spec import RunSpec
from rlrun.training import resume, resuming

MAZE = f"env.id={PARTS}:Maze"
ROLLOUTS = "buffer={kind: rollout, length: 7}", "train.every=1", "agent.target={tau: 1}"
VARIANTS = {
    "plain": (),
    "masks": (MAZE, "env.history=3", "env.count=2", "buffer.kind=prioritized", "buffer.beta_steps=100"),
    "unbounded": ("buffer.capacity=null", "buffer.replacement=false", "agent.target={tau: 0.1}"),
    "elite": ("buffer.kind=elite", "agent.dueling=true", "agent.network.layer_norm=true"),
    "ez-greedy, hl-gauss": (
        MAZE,
        "env.count=2",
        "agent.exploration.kind=ez_greedy",
        "agent.head.kind=hl_gauss",
    ),
    "boltzmann": ("agent.exploration={kind: boltzmann, temperature: {start: 1, end: 0.1}}",),
    "conv_norm, brightness": (
        f"env={{id: '{TASK}', kwargs: {{successors: [[1, 2], [2, -1], [0, 1]], image: true}}}}",
        "env.kwargs.rewards=[[0, 1], [1, 0], [0, 2]]",
        "agent.network={kind: conv, layers: [{channels: 4, kernel: 2}], conv_norm: true}",
        "agent.random_brightness=0.1",
        "agent.random_shift=1",
    ),
    "resets": (
        "agent.resets.every=50",
        "buffer.n_step={start: 5, end: 1}",
        "agent.gamma={start: 0.5, end: 0.9}",
    ),
    "resets in torch": ("agent.resets.every=50", "agent.backend=torch", "agent.optimizer.kind=adamw"),
    "rollouts": (MAZE, "env.count=2", "env.history=2", *ROLLOUTS),
    "overlapped rollouts": ("train.overlap=true", "agent.backend=torch", "agent.noisy=true", *ROLLOUTS),
    "iqn": ("agent.backend=torch", "agent.head={kind: iqn, embedding: 4}", "agent.backup.kind=soft"),
}


def test_the_comparison_tells_runs_apart(unbroken):
    with pytest.raises(AssertionError):
        assert_same_run(unbroken("agent.target.every=36"), unbroken())


@pytest.mark.sampled(2)
@pytest.mark.parametrize("overrides", VARIANTS.values(), ids=VARIANTS)
def test_a_run_stopped_again_and_again_equals_an_unbroken_one(tmp_path, unbroken, overrides):
    run = tmp_path / "run"
    steps = [stopped_run(run, 0, *overrides), *(stopped_run(run, times) for times in (2, 19, 41, 67))]
    assert steps[0] == 0 and steps == sorted(set(steps))
    assert record(run)["status"] == "interrupted"
    resume(run)
    assert_same_run(run, unbroken(*overrides))


@pytest.mark.parametrize("step", [90, 300])
def test_an_evaluation_that_a_stop_cut_short_is_still_owed(tmp_path, unbroken, step):
    run, overrides = tmp_path / "run", () if step == 90 else ("eval.every=null",)
    assert stopped_run(run, step + 3, *overrides) == step
    assert record(run)["eval_return"] is None
    resume(run)
    assert_same_run(run, unbroken(*overrides))


def test_a_crash_mid_episode_while_epsilon_decays_leaves_one_point_for_each_tag_and_step(tmp_path, unbroken):
    run = tmp_path / "run"
    crashed_run(run, 200)
    assert state_steps(run)[-1] == 100 < logged_points(run)[-1][1]
    assert RunFolder(run).read_state()["loop"]["envs"]["lengths"][0] > 0
    resume(run)
    assert_same_run(run, unbroken())


def test_four_environments_resumed_three_times_keep_their_periods(tmp_path, unbroken):
    run = tmp_path / "run"
    stopped_run(run, 13, "env.count=4", "train.keep_checkpoints=9")
    stops = [52, stopped_run(run, 7), stopped_run(run, 45)]
    assert resume(run).updates == 300 // 3 - 40 // 3
    steps = {tag: [] for tag in ("eval/return", "train/lr")}
    for tag, step, _ in logged_points(run):
        steps.get(tag, []).append(step)
    assert steps == {"eval/return": [92, 180, 272, 300], "train/lr": [72, 140, 212, 280, 300]}
    assert state_steps(run) == sorted({0, 100, 200, 300, *stops})
    assert_same_run(run, unbroken("env.count=4"))


def test_each_resume_outlives_the_pruning_of_the_state_that_it_came_from(tmp_path, unbroken):
    run = tmp_path / "run"
    assert [stopped_run(run, 50, "train.keep_checkpoints=1")] == state_steps(run)
    assert [stopped_run(run, 120)] == state_steps(run)
    resume(run)
    assert state_steps(run) == [300]
    assert_same_run(run, unbroken())


def test_a_crash_between_any_two_writes_resumes_exactly(tmp_path, unbroken, monkeypatch):
    """The folder is copied whenever a file is about to take its name, or has just taken it."""
    run, copies, fsync = tmp_path / "run", [], os.fsync
    short = ("train.steps=120", "train.checkpoint_every=60")

    def copy_the_folder(descriptor):
        copies.append(shutil.copytree(run, tmp_path / f"copy{len(copies)}"))
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", copy_the_folder)
        small_run(run, *short)
    first, *later = copies
    assert any(not state_steps(copy) for copy in later)
    assert any(list(copy.glob("checkpoints/state-*.partial")) for copy in later)

    with pytest.raises(InputError, match="holds no run"):
        resume(first)
    small_run(first, *short)
    for copy in copies:
        resume(copy)
        assert_same_run(copy, unbroken(*short))
        assert len(contents(copy)) == len(contents(run)), "something half written was left behind"


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "change",
    [
        "train.checkpoint_every=37",
        "train.checkpoint_every=null",
        "eval.every=31",
        "eval.every=null",
        "train.log_every=11",
        "eval.count=1",
    ],
)
def test_the_periods_of_chores_do_not_change_the_weights(tmp_path, unbroken, change):
    assert weights(unbroken(change)) == weights(unbroken())
    stopped_run(tmp_path / "run", 55)
    resume(tmp_path / "run", [change])
    assert weights(tmp_path / "run") == weights(unbroken())


def test_nor_do_they_with_noise(unbroken):
    noisy = ("agent.backend=torch", "agent.noisy=true", "train.steps=120")
    assert weights(unbroken(*noisy, "eval.every=31", "train.checkpoint_every=37")) == weights(
        unbroken(*noisy)
    )


def test_an_extended_run_has_the_weights_of_one_that_was_as_long_from_the_start(finished, unbroken):
    assert resume(finished, ["train.steps=450"]).steps == 450
    assert weights(finished) == weights(unbroken("train.steps=450"))
    assert load_config(finished / "config.yaml").train.steps == 450
    assert not list(finished.glob("*.changed*"))
    assert_logs_agree(finished)


def test_an_extension_survives_a_stop_and_the_loss_of_the_record(finished):
    assert stopped_run(finished, 0, "train.steps=450") == 300
    (finished / "run.json").unlink()
    assert resume(finished).steps == 450


def test_extending_does_not_stretch_a_schedule(tmp_path):
    run = small_run(tmp_path / "run", "agent.lr.steps=null").run_dir
    resume(run, ["train.steps=400"])
    rates = [value for tag, step, value in logged_points(run) if tag == "train/lr" and step >= 300]
    assert rates == pytest.approx([1e-3] * 3)


def test_a_finished_run_says_so_and_stays_as_it_is(finished, caplog):
    before = contents(finished)
    assert resume(finished).steps == 300
    assert "already finished, at step 300. To extend it, add train.steps=N." in caplog.text
    assert contents(finished) == before


def test_a_run_that_reached_its_goal_is_finished_until_the_goal_is_lifted(tmp_path, unbroken, caplog):
    run = tmp_path / "run"
    assert small_run(run, "train.stop_at=1").steps == resume(run).steps == 90
    assert "add train.stop_at=null." in caplog.text
    assert resume(run, ["train.stop_at=null"]).steps == 300
    assert weights(run) == weights(unbroken())


@pytest.mark.parametrize("log_every", [70, 50], ids=["chores owed", "nothing owed"])
def test_a_run_can_be_ended_where_it_stands(tmp_path, log_every):
    run = tmp_path / "run"
    crashed_run(run, 150, "eval.every=100", f"train.log_every={log_every}")
    assert resume(run, ["train.steps=100"]).steps == resume(run).steps == 100
    assert load_config(run / "config.yaml").train.steps == 100
    assert_logs_agree(run)


@pytest.mark.parametrize(
    ("override", "key"),
    [
        ("seed=1", "seed"),
        ("env.count=2", "env.count"),
        ("buffer.capacity=500", "buffer.capacity"),
        ("buffer.kind=prioritized", "buffer.kind"),
        ("agent.network.hidden=[9]", "agent.network.hidden"),
        ("agent.gamma=0.5", "agent.gamma"),
        ("agent.backend=torch", "agent.backend"),
        ("eval.episodes=3", "eval.episodes"),
        ("train.steps=299", "train.steps"),
        ("train.stesp=400", "train.stesp"),
    ],
)
def test_an_override_that_would_invalidate_the_state_is_refused_by_name(finished, override, key):
    before = contents(finished)
    with pytest.raises(ConfigError) as refusal:
        resume(finished, ["train.steps=400", override])
    assert (refusal.value.key, refusal.value.source) == (key, "command line")
    assert contents(finished) == before


def test_an_override_that_changes_nothing_is_accepted(finished):
    assert resume(finished, ["seed=0", "buffer.n_step=3", "train.steps=310"]).steps == 310


def test_a_run_resumes_after_it_is_copied_or_moved_and_its_sources_are_gone(tmp_path, unbroken):
    home = tmp_path / "home"
    home.mkdir()
    stopped_run(home / "run", 150, f"env.id={shutil.copy(PARTS, home)}:Maze")
    copied = shutil.copytree(home / "run", tmp_path / "a copy [1]")
    moved = (home / "run").rename(tmp_path / "moved")
    shutil.rmtree(home)
    for run in (copied, moved):
        assert resume(run).run_dir == run
        assert_same_run(run, unbroken(MAZE))
    assert not home.exists()


def test_an_environment_that_does_not_replay_is_said_once_and_leaves_no_false_transition(
    tmp_path, caplog, monkeypatch
):
    run = tmp_path / "run"
    overrides = (f"env.id={PARTS}:Unseeded", "env.count=2", "env.history=2", "buffer.capacity=1000")
    assert stopped_run(run, 27, *overrides) == 54
    monkeypatch.setenv("FIRST_EPISODE", "1000")
    assert resume(run).steps == 300
    assert caplog.text.count("did not replay") == 1

    state = RunFolder(run).read_state()
    spec = RunSpec.from_description(state["setup"], "test")
    replay = build_replay(spec.config, spec.code, spec.interface.spaces)
    replay.load_state(state["loop"]["replay"])
    batch = replay.sample(10_000)
    assert len(set(batch.ids.tolist())) == len(replay) == 300 - 2 * 2  # Two steps still wait in each.
    now, then = batch.observations, batch.next_observations  # [batch, history, (episode, step)]
    assert (np.concatenate([now, then], 1)[..., 0] == now[:, :1, 0]).all()
    np.testing.assert_allclose(batch.discounts, 0.99 ** (then[:, -1, 1] - now[:, -1, 1]), rtol=1e-6)


def test_an_environment_whose_spaces_have_changed_is_refused(tmp_path, monkeypatch):
    stopped_run(tmp_path / "run", 50, MAZE)
    monkeypatch.setenv("MAZE_ACTIONS", "4")
    with pytest.raises(ConfigError, match="the environment has changed"):
        resume(tmp_path / "run")


def test_another_version_is_named_and_the_run_goes_on(tmp_path, caplog, monkeypatch):
    run, here = tmp_path / "run", platform_record()
    stopped_run(run, 10)
    stopped_run(run, 10)
    assert "Changed since" not in caplog.text
    monkeypatch.setattr(resuming, "platform_record", lambda: here | {"versions": {"numpy": "99"}})
    assert resume(run).steps == 300
    assert f"versions.numpy {here['versions']['numpy']} -> 99" in caplog.text


@pytest.mark.parametrize("backend", ["compiled", "torch"])
def test_a_compiled_run_says_that_the_kernels_have_changed(tmp_path, monkeypatch, caplog, backend):
    with monkeypatch.context() as patch:
        earlier = platform_record() | {"kernels": 1}
        patch.setattr(recorder, "platform_record", lambda: earlier)
        stopped_run(tmp_path / "run", 10, f"agent.backend={backend}")
    resume(tmp_path / "run")
    assert ("kernels 1 -> 2" in caplog.text) == (backend == "compiled")


def test_a_setting_that_needs_torch_moves_a_compiled_run_there(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: True)
    assert small_run(tmp_path / "run", "agent.noisy=true").backend == "compiled"
    before = weights(tmp_path / "run")
    result = resume(tmp_path / "run", ["train.steps=301", "train.precision=bfloat16"])
    assert (result.backend, result.steps) == ("torch", 301)
    assert weights(tmp_path / "run") == before  # No update fell due.
    assert resume(tmp_path / "run", ["train.steps=320"]).updates > result.updates


@pytest.mark.parametrize("name", ["nowhere", "empty", "file"])
def test_what_is_no_run_is_refused_and_left_alone(tmp_path, name):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="holds no run to resume"):
        resume(tmp_path / name)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["empty", "file"]


@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="reads Linux's list of mappings")  # noqa: PTH110
def test_the_stored_buffer_is_mapped_and_let_go_before_training(tmp_path):
    run, mapped = tmp_path / "run", []
    path = state_path(run, stopped_run(run, 50))

    def look(progress=None):
        with open("/proc/self/maps") as maps:  # noqa: PTH123
            mapped.append(str(path) in maps.read())

    state = RunFolder(run).read_state()
    look()
    assert not state["loop"]["replay"]["log"]["observations"].flags.writeable
    assert storage.read_tensors(path, "state")["loop"]["replay"]["log"]["observations"].flags.writeable
    del state
    resume(run, on_progress=look)
    assert mapped[:2] == [True, False]
