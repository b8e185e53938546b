import random
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
from run_kit import (
    PARTS,
    assert_logs_agree,
    assert_same_run,
    contents,
    event_values,
    logged_points,
    record,
    small_run,
    state_steps,
    stopped_run,
    weights,
    wrapped,
    write_config,
)
from tensorboard.plugins.hparams.metadata import SESSION_START_INFO_TAG, parse_session_start_info_plugin_data

from rlrun.agents.units.units import learned
from rlrun.core.errors import ConfigError, InputError, RunError
from rlrun.core.system import machine
from rlrun.core.wording import size_text
from rlrun.engine.storage.folder import RunFolder
from rlrun.training import check, load_policy, resume, train

TORCH = ("agent.backend=torch", "agent.noisy=true", "train.steps=120")


@pytest.mark.parametrize("overrides", [(), TORCH], ids=["compiled", "torch"])
def test_one_seed_gives_one_run_and_uses_no_global_generator(tmp_path, unbroken, overrides):
    import torch

    def global_states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    reference = unbroken(*overrides)
    random.random(), np.random.random(), torch.rand(1)
    before = global_states()
    assert_same_run(small_run(tmp_path / "run", *overrides, "seed=0").run_dir, reference)
    assert global_states() == before
    assert weights(unbroken(*overrides, "seed=1")) != weights(reference)


def test_training_from_a_runs_config_repeats_it(tmp_path, unbroken):
    reference = unbroken(f"env.id={PARTS}:Maze")
    assert_same_run(train(reference / "config.yaml", out=tmp_path / "run").run_dir, reference)


def test_runs_in_threads_do_not_disturb_each_other(tmp_path, unbroken):
    jobs, config = [(), ("seed=1",), TORCH, (*TORCH, "seed=1")], write_config(tmp_path)
    all_running = Barrier(len(jobs), timeout=120)

    def run(number):
        def on_progress(progress):
            if progress.steps == 0:
                all_running.wait()

        return train(config, jobs[number], tmp_path / str(number), on_progress=on_progress).run_dir

    with ThreadPoolExecutor(len(jobs)) as pool:
        runs = list(pool.map(run, range(len(jobs))))
    for overrides, folder in zip(jobs, runs, strict=True):
        assert_same_run(folder, unbroken(*overrides))


def test_a_run_may_start_another_and_sets_no_signal_handler(tmp_path, unbroken):
    handler = signal.getsignal(signal.SIGINT)

    def nest(progress):
        assert signal.getsignal(signal.SIGINT) is handler
        if progress.steps == 0:
            small_run(tmp_path / "inner", "seed=1")

    assert_same_run(small_run(tmp_path / "outer", on_progress=nest).run_dir, unbroken())
    assert_same_run(tmp_path / "inner", unbroken("seed=1"))


def test_the_result_agrees_with_the_logs_and_the_policies(tmp_path):
    result = small_run(tmp_path / "run", "agent.lr=0.05", "seed=2")
    scores = [(value, step) for tag, step, value in logged_points(result.run_dir) if tag == "eval/return"]
    assert [step for _, step in scores] == [90, 180, 270, 300]
    assert (result.steps, result.updates, result.backend) == (300, 300 // 3 - 40 // 3, "compiled")
    assert (result.eval_return, result.best_step) == (scores[-1][0], max(scores)[1])
    assert [load_policy(result.run_dir, name).step for name in ("best", "last")] == [result.best_step, 300]
    assert state_steps(result.run_dir) == [200, 300]


def test_tensorboard_has_every_tag(unbroken):
    assert {tag for tag, _, _ in logged_points(unbroken())} >= {
        *("episode/return", "episode/length", "buffer/size", "time/steps_per_second"),
        *("eval/return", "eval/predicted_return", "eval/discounted_return", "eval/overestimation"),
        *("train/loss", "train/q_mean", "train/td_error", "train/epsilon", "train/lr"),
    }
    assert_logs_agree(unbroken())


def test_episodes_that_end_together_have_a_point_each(unbroken):
    run = unbroken("env.count=4", "env.max_steps=5")
    assert [step for tag, step, _ in logged_points(run) if tag == "episode/return"][:5] == [
        17,
        18,
        19,
        20,
        37,
    ]
    assert_logs_agree(run)


def test_tensorboard_has_the_config_as_text_and_hparams_once_and_as_last_resumed(finished):
    resume(finished, ["train.steps=310"])
    values = [value for _, value in event_values(finished)]
    (text,) = [value.tensor.string_val[0].decode() for value in values if value.tag == "config"]
    assert text.split() == (finished / "config.yaml").read_text().split()
    (row,) = [value.metadata.plugin_data.content for value in values if value.tag == SESSION_START_INFO_TAG]
    hparams = parse_session_start_info_plugin_data(row).hparams
    assert hparams["train.steps"].number_value == 310
    assert hparams["env.id"].string_value == "CartPole-v1"
    assert hparams["agent.network.hidden"].string_value == "[8]"
    assert hparams["agent.double"].bool_value


def test_a_run_is_never_overwritten(finished):
    before = contents(finished)
    with pytest.raises(InputError, match=r"never overwritten.*rl resume"):
        small_run(finished)
    assert contents(finished) == before


@pytest.mark.parametrize("names", [["notes.txt"], ["notes.txt", ".lock"]])
def test_nor_is_anything_else(tmp_path, names):
    out = tmp_path / "out"
    out.mkdir()
    for name in names:
        (out / name).write_text("mine")
    before = contents(out)
    with pytest.raises(InputError, match="never overwritten"):
        small_run(out)
    with pytest.raises(InputError, match="cannot create the folder"):
        train(write_config(tmp_path), out=out / "notes.txt")
    assert contents(out) == before


def test_each_run_gets_a_new_folder_under_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert train(write_config(tmp_path), ["train.steps=5"]).run_dir.match("runs/small-*")
    assert len({RunFolder.create(None, "small").path for _ in range(3)}) == 3


def test_a_run_is_locked_while_it_trains_and_no_longer(tmp_path):
    run, refused = tmp_path / "run", []

    def intrude(progress):
        for attempt in (resume, small_run):
            with pytest.raises(InputError, match="in use by another process"):
                attempt(run)
            refused.append(attempt)

    small_run(run, "train.steps=5", on_progress=intrude)
    assert refused and resume(run).steps == 5


@pytest.mark.parametrize(
    ("what", "step", "cause"),
    [
        ("observation", "130", "non-finite observation"),
        ("reward", "130", "reward inf"),
        ("huge", r"1[3-7]\d", "(loss|gradient) is non-finite"),
    ],
)
@pytest.mark.parametrize("backend", ["compiled", "torch"])
def test_a_non_finite_number_stops_the_run_and_keeps_the_checkpoint(
    tmp_path, unbroken, backend, what, step, cause
):
    run, overrides = tmp_path / "run", (f"agent.backend={backend}", "agent.head.loss=squared")
    with pytest.raises(RunError, match=f"at step {step}: .*{cause}.*\nThe checkpoint of step 100 is kept"):
        small_run(run, *overrides, wrapped("Fault", at=130, what=what))
    assert (record(run)["status"], record(run)["steps"], state_steps(run)) == ("failed", 100, [0, 100])
    assert re.search(cause, record(run)["error"])
    assert weights(run) == weights(unbroken(*overrides, "train.steps=100"))


def test_non_finite_weights_are_never_saved(tmp_path):
    """The update at step 42 is the first, so no later loss can give it away."""
    with pytest.raises(RunError, match="at step 42: the weights are non-finite"):
        small_run(tmp_path / "run", "agent.lr=3e38", "train.checkpoint_every=21")
    assert state_steps(tmp_path / "run") == [0, 21]


@pytest.mark.parametrize(
    "overrides", [["buffer.capacity=1e12"], ["buffer.capacity=null", "train.steps=1e12"]]
)
def test_a_buffer_larger_than_the_memory_is_refused_with_both_sizes(tmp_path, overrides):
    with pytest.raises(ConfigError, match=r"buffer\.capacity: the buffer needs [\d.]+ TB") as refusal:
        small_run(tmp_path / "run", *overrides)
    assert f"this machine has {size_text(machine.memory())} of memory" in str(refusal.value)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("backend", ["compiled", "torch"])
@pytest.mark.parametrize(("source", "policy"), [("", "best"), ("checkpoints/last.safetensors", "last")])
def test_a_new_run_starts_from_the_weights_of_another(tmp_path, unbroken, backend, source, policy):
    run, parent = tmp_path / "run", unbroken("agent.lr=0.05", "seed=2")
    assert stopped_run(run, 0, f"agent.init_from={parent / source}", f"agent.backend={backend}") == 0
    assert weights(run) == weights(parent, policy)
    learner = RunFolder(run).read_state()["loop"]["agent"]["learner"]
    np.testing.assert_equal(learned(learner["target"]), learned(learner["online"]))


def test_such_a_run_resumes_without_the_other(tmp_path, finished):
    reference = small_run(tmp_path / "reference", f"agent.init_from={finished}").run_dir
    stopped_run(tmp_path / "run", 60, f"agent.init_from={finished}")
    finished.rename(tmp_path / "gone")
    assert_same_run(resume(tmp_path / "run").run_dir, reference)


def test_such_a_run_killed_before_its_first_state_starts_from_those_weights_again(tmp_path, finished):
    run = tmp_path / "run"
    stopped_run(run, 0, f"agent.init_from={finished}")
    for path in run.glob("checkpoints/*"):
        path.unlink()
    stopped_run(run, 0)
    assert weights(run) == weights(finished, "best")


@pytest.mark.parametrize(
    ("override", "problem"),
    [("agent.network.hidden=[9]", r"8\) in .*9\) here"), ("agent.init_from=/no/run", "not exist")],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, unbroken, override, problem):
    with pytest.raises(ConfigError, match=rf"agent\.init_from: .*{problem}"):
        check(write_config(tmp_path), [f"agent.init_from={unbroken()}", override])
