"""What tasks and wrappers keep across episodes: it resumes, or is recorded as lost, or is refused."""

import re
from pathlib import Path

import pytest
from run_kit import assert_same_run, record, small_run, stopped_run, write_config

from rlrun.core.config.loader import load_sources
from rlrun.core.errors import ConfigError
from rlrun.training import evaluate, resume
from rlrun.training.plan import make_plan

TASKS = Path(__file__).with_name("lasting_tasks.py")


def keys(task, wrappers=""):
    own = re.sub(r"@(\w+)", rf"{TASKS}:\1", wrappers)
    return f"env.id={TASKS}:{task}", f"env.wrappers=[{own}]"


def planned(tmp_path, *overrides):
    return make_plan(load_sources(write_config(tmp_path), overrides)).spec


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("overrides", "on_resuming"),
    [
        (keys("SavedLessons", "{name: @Bonus, train_only: true}, NormalizeReward, NormalizeReward"), ()),
        ((*keys("SavedLessons", "{name: @Bonus, train_only: true}"), "env.count=2"), ("env.workers=1",)),
        (keys("GrowingPole"), ()),
    ],
)
def test_tasks_and_wrappers_with_a_state_resume_exactly(tmp_path, overrides, on_resuming):
    whole = small_run(tmp_path / "whole", *overrides, "eval.every=300").run_dir
    stopped_run(tmp_path / "run", 64, *overrides, "eval.every=300")
    run = resume(tmp_path / "run", on_resuming).run_dir
    assert_same_run(run, whole)
    assert record(run)["inexact_resumes"] == []


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (keys("Lessons"), "did not get back Lessons.course"),
        (keys("Walk", "@Noise"), "did not replay"),
        (keys("GlobalCount"), "did not get back RESETS"),
    ],
)
def test_a_run_that_loses_something_on_resuming_records_that(tmp_path, overrides, cause):
    step = stopped_run(tmp_path / "run", 64, *overrides)
    stopped_run(tmp_path / "run", 20)
    first, _ = record(resume(tmp_path / "run").run_dir)["inexact_resumes"]
    assert first["step"] == step and cause in first["cause"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (keys("Walk", "NormalizeObservation"), "NormalizeObservation keeps running statistics"),
        (keys("normalized"), "NormalizeObservation keeps running statistics"),
        (keys("Holder"), "NormalizeObservation keeps running statistics"),
        (keys("Walk", "@Noise, @Centred"), "Centred keeps .* agent.normalize_observations"),
        (keys("Lessons", "{name: @Centred, train_only: true}"), "Centred keeps"),
        (keys("Walk", "@Bonus"), "Bonus pays .* train_only: true"),
        (
            (
                *keys("Walk", "{name: FrameStackObservation, kwargs: {stack_size: 2}}"),
                "env.kwargs.reuses=true",
            ),
            "same array at each step",
        ),
        (("env.id=FrozenLake8x8-v1", keys("", "@Scaled")[1]), "Scaled pays"),  # Random play earns nothing.
        (keys("Unsavable"), r"Unsavable.state\(\) returns, a SimpleNamespace cannot be saved"),
    ],
)
def test_what_would_spoil_a_run_is_refused_before_it(tmp_path, overrides, message):
    with pytest.raises(ConfigError, match=message):
        planned(tmp_path, *overrides)


@pytest.mark.parametrize(
    ("overrides", "learns_other_rewards"),
    [
        ((*keys("normalized"), "env.kwargs.frozen=true"), False),
        (keys("Walk", "@Noise"), False),
        (("env.id=CartPole-v1", keys("", "@Deferred")[1]), False),
        (keys("Walk", "NormalizeReward, @Smooth"), True),
        (keys("Walk", "{name: FrameStackObservation, kwargs: {stack_size: 2}}"), False),
        ((*keys("Walk", "RecordEpisodeStatistics"), "env.kwargs.reuses=true"), False),
        ((*keys("Orders"), "env.kwargs.words=1"), False),
    ],
)
def test_harmless_habits_pass(tmp_path, overrides, learns_other_rewards):
    assert planned(tmp_path, *overrides).interface.learns_other_rewards == learns_other_rewards


def test_a_stored_policy_is_not_scored_under_running_statistics(unbroken):
    with pytest.raises(ConfigError, match="no policy holds the statistics"):
        evaluate(unbroken(), overrides=["env.wrappers=[NormalizeObservation]"], episodes=1)


def test_text_that_changes_is_refused_with_a_remedy_that_works(tmp_path):
    with pytest.raises(ConfigError, match="entry order is text that changes") as caught:
        planned(tmp_path, *keys("Orders"))
    remedy = re.search(r"\{name.*\}", str(caught.value))[0]
    assert planned(tmp_path, *keys("Orders", remedy)).interface.spaces.shape == (2,)


def test_copies_that_share_state_never_run_in_one_process(tmp_path):
    task = f"env.id={TASKS.with_name('own_tasks.py')}:SharedClock"
    with pytest.raises(ConfigError, match=r"make env\.workers and env\.count equal"):
        planned(tmp_path, task, "env.workers=0")
    stopped_run(tmp_path / "run", 1, task, "eval.episodes=1")
    with pytest.raises(ConfigError, match="share state"):
        resume(tmp_path / "run", ["env.workers=0"])
