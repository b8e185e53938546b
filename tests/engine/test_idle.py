"""A new run that is too short to update or to reset is refused."""

import pytest
from run_kit import small_run, stopped_run, write_config

from rlrun.core.errors import ConfigError
from rlrun.experiments import sweep
from rlrun.training import check, resume, train

pytestmark = pytest.mark.usefixtures("no_idle_runs")


@pytest.mark.parametrize(
    ("key", "problem"), [("train.steps=41", "make no update"), ("agent.resets.every=151", "never reset")]
)
@pytest.mark.parametrize("start", [train, sweep, lambda config, keys, out: check(config, keys)])
def test_a_new_run_is_refused_and_nothing_is_written(tmp_path, start, key, problem):
    with pytest.raises(ConfigError, match=problem):
        start(write_config(tmp_path), [key], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("keys", [["train.steps=42"], ["train.steps=41", "env.count=4"]])
def test_the_shortest_run_that_updates_is_not_refused(tmp_path, keys):
    assert small_run(tmp_path / "run", *keys).updates > 0


def test_a_stored_run_may_pause_before_its_first_update(tmp_path):
    stopped_run(tmp_path / "run", 5)
    assert resume(tmp_path / "run", ["train.steps=20"]).updates == 0


@pytest.mark.slow
def test_a_search_goes_on_where_a_trial_makes_no_update(tmp_path):
    objective = {"config": {"extends": str(write_config(tmp_path)), "train": {"steps": 20}}}
    space = {"agent.gamma": {"low": 0.5, "high": 1}}
    config = {"env": {"kind": "search", "objective": objective, "space": space, "trials": 2}}
    assert train(config, out=tmp_path / "search").steps == 2
