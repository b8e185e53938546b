"""Comparing by validation scores, and by the results that `rl eval --save` kept."""

import json

import pytest
from compare_kit import fake_group, fake_run

from rlrun.core.config.loader import config_text, load_config
from rlrun.core.errors import InputError
from rlrun.engine.storage import files as storage
from rlrun.experiments import compare
from rlrun.experiments.analysis.tables.build import as_lines
from rlrun.experiments.scores import saved as saved_scores

VALIDATION, TEST = "eval.env.kwargs.start=100", "env.kwargs.start=200"
DUELING = "agent.dueling=true"


@pytest.fixture(autouse=True)
def every_policy_is_the_same(monkeypatch):
    monkeypatch.setattr(saved_scores, "policy_checksum", lambda *_: "same")


def keep(run, value, overrides=(TEST,), edits=(), **fields):
    config = config_text(load_config("cartpole", [*(overrides or [VALIDATION]), *edits]))
    setup = storage.read_json(run / "run.json", "run")["setup"] | {"config": config}
    metrics = {"eval/return": value, "eval/cost": -value}
    score = {"checkpoint": "best", "step": 1, "policy": "same", "episodes": 3, "seed": 0}
    score |= {"depth": 0, "nodes": 0} | fields
    saved = saved_scores.SavedScore(
        metrics, [value], overrides=list(overrides), arguments=list(overrides), setup=setup, **score
    )
    saved_scores.write_saved(run, "test", saved)


def study(root, overrides=(TEST,)):
    """The second group wins in validation, and loses in the test."""
    runs = fake_group(root, range(5), VALIDATION) + fake_group(root, range(10, 15), VALIDATION, DUELING)
    for index, run in enumerate(runs):
        keep(run, 100 - index, overrides)
    return runs


def test_kept_results_replace_the_validation_scores_but_not_the_curves(tmp_path):
    study(tmp_path)
    logged, kept = compare(tmp_path), compare(tmp_path, scores="test", plot=tmp_path / "a.svg")
    assert (logged.improvements[0].verdict, as_lines(logged)[0][:16]) == ("better", "Validation score")
    assert (kept.improvements[0].verdict, [group.iqm for group in kept.groups]) == ("worse", [98, 93])
    assert (kept.validation, kept.checkpoint, kept.warnings) == (False, "best", [])
    assert kept.conditions == [f"the best policy, on 3 episodes from seed 0, with {TEST}"]
    assert "Return (validation)" in (tmp_path / "a.svg").read_text()
    assert compare(tmp_path, scores="test", metric="cost").groups[0].iqm == -93


def test_a_result_on_the_validation_task_is_no_test_whatever_its_name(tmp_path):
    study(tmp_path, ())
    for found in (compare(tmp_path, scores="test"), compare(tmp_path, checkpoint="best")):
        assert (found.validation, found.improvements[0].verdict) == (True, "not comparable")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"policy": "older"}, "is stale"),
        ({"episodes": 4}, "different conditions.*4 episodes"),
        ({"seed": 1}, "different conditions"),
        ({"checkpoint": "last"}, "different conditions"),
        ({"overrides": ["env.kwargs.start=300"]}, "different conditions.*start=300"),
        ({"edits": ["env.max_steps=5"]}, "different env.max_steps"),
        (None, "is missing from"),
    ],
)
def test_a_result_that_would_mislead_is_refused(tmp_path, change, why):
    run = study(tmp_path)[-1]
    keep(run, 1, **change) if change else (run / "scores/test.json").unlink()
    with pytest.raises(InputError, match=why) as caught:
        compare(tmp_path, scores="test")
    assert str(run) in str(caught.value)


def test_a_failed_run_needs_no_result_and_counts_against_its_group(tmp_path):
    study(tmp_path)
    fake_run(tmp_path, [9e9], VALIDATION, seed=5, status="failed")
    best, _ = compare(tmp_path, scores="test").groups
    assert best.environments["CartPole-v1"].scores == [100, 99, 98, 97, 96, 91]


def test_training_periods_are_variants_where_all_are_validated_alike(tmp_path):
    fake_group(tmp_path, range(5), VALIDATION, "env.kwargs.start=0")
    fake_group(tmp_path, range(10, 15), VALIDATION, "env.kwargs.start=50")
    (found,) = compare(tmp_path).improvements
    assert (found.group, found.verdict) == ("env.kwargs.start=50", "better")


def test_each_validation_period_is_a_task(tmp_path):
    for start in (0, 50):
        fake_group(tmp_path, range(5), f"env.kwargs.start={start}", f"eval.env.kwargs.start={start + 100}")
    found = compare(tmp_path)
    assert (len(found.groups), found.tasks) == (1, ["CartPole-v1 start=100", "CartPole-v1 start=150"])


def test_the_runs_own_metric_is_the_default_and_keeps_its_direction(tmp_path):
    for cost, overrides in ((7, []), (3, [DUELING])):
        run = fake_run(tmp_path, cost, "eval.metric=-cost", *overrides)
        with (run / "metrics.jsonl").open("a") as file:
            print(json.dumps({"step": 100, "time/seconds": 2, "eval/cost": cost}), file=file)
    for found in (compare(tmp_path), compare(tmp_path, metric="cost")):
        assert (found.metric, found.lower_is_better, found.groups[0].name) == ("eval/cost", True, DUELING)
    assert compare(tmp_path, metric="return").groups[0].iqm == 7


def test_a_result_on_the_training_task_says_so_everywhere(tmp_path):
    study(tmp_path, ["eval.env=null"])
    found = compare(tmp_path, scores="test", intervals=tmp_path / "a.svg")
    assert (found.training, found.validation, as_lines(found)[0][:14]) == (True, False, "Training score")
    assert "(training)" in (tmp_path / "a.svg").read_text()


def test_a_test_period_that_starts_as_the_validation_does_is_warned_of(tmp_path):
    study(tmp_path, [VALIDATION, "env.kwargs.end=300"])
    (warning,) = compare(tmp_path, scores="test").warnings
    assert "takes env.kwargs.start=100 from eval.env" in warning


def test_each_fold_may_have_its_own_test_period(tmp_path):
    for start in (100, 150):
        for run in fake_group(tmp_path, [1, 2], f"eval.env.kwargs.start={start}"):
            keep(run, start, [f"env.kwargs.start={start + 100}"])
    assert compare(tmp_path, scores="test").tasks == ["CartPole-v1 start=200", "CartPole-v1 start=250"]
