"""Comparing by another logged measure, and by the area under the curve."""

import json

import pytest
from compare_kit import fake_run

from rlrun.core.errors import InputError
from rlrun.experiments import compare

DUELING = "agent.dueling=true"


def logging(run, tag, points):
    with (run / "metrics.jsonl").open("a") as file:
        file.writelines(
            json.dumps({"step": step, "time/seconds": 1, tag: value}) + "\n" for step, value in points
        )
    return run


def scores(comparison):
    return [(group.name, group.iqm) for group in comparison.groups]


def test_a_bare_name_stands_for_the_evaluations_measure_first(tmp_path):
    for overrides, returns, rates in [([], [9, 9], [0.75, 0.25]), ([DUELING], [1, 1], [0.5, 0.5])]:
        run = logging(
            fake_run(tmp_path, returns, *overrides), "eval/success_rate", zip([100, 200], rates, strict=True)
        )
        logging(run, "episode/success_rate", [(200, 0)])
    found = compare(tmp_path, metric="success_rate", target=0.7)
    assert (found.metric, scores(found)) == (
        "eval/success_rate",
        [(DUELING, 0.5), ("agent.dueling=false", 0.25)],
    )
    assert [group.to_target.steps for group in found.groups] == [None, 100]


def test_the_best_policy_has_the_measures_of_its_retest(tmp_path):
    run = fake_run(tmp_path, [1, 1], retests={"best": {"eval/success_rate": 0.5}})
    logging(run, "eval/success_rate", [(100, 0.75), (200, 0.25)])
    assert compare(tmp_path, metric="success_rate", checkpoint="best").groups[0].iqm == 0.5


def test_single_episodes_are_averaged_over_the_last_twentieth(tmp_path):
    logging(
        fake_run(tmp_path, [1, 1]), "episode/success_rate", [(190, 0), (191, 1), (195, 1), (198, 1), (200, 0)]
    )
    assert compare(tmp_path, metric="success_rate").groups[0].iqm == 0.75


def test_a_lower_loss_can_be_better_and_a_failed_run_then_has_the_highest(tmp_path):
    logging(fake_run(tmp_path, [1, 1]), "train/loss", [(100, 8), (200, 3)])
    logging(fake_run(tmp_path, [1, 1], DUELING, status="failed"), "train/loss", [(100, 1), (200, None)])
    found = compare(tmp_path, metric="loss", lower_is_better=True)
    assert (scores(found), found.lower_is_better) == ([("agent.dueling=false", 3), (DUELING, 8)], True)


def test_a_method_that_never_logs_the_measure_is_left_out_with_its_failures(tmp_path):
    logging(fake_run(tmp_path, 1), "own/x", [(100, 4)])
    fake_run(tmp_path, 1, DUELING)
    fake_run(tmp_path, [], DUELING, seed=1, status="failed")
    found = compare(tmp_path, metric="x")
    assert (scores(found), "Left out for want of own/x" in found.warnings[0]) == ([("all runs", 4)], True)


@pytest.mark.parametrize("tag", ["eval/human_normalized", "episode/human_normalized", "eval/success_rate"])
def test_a_measure_that_runs_from_0_to_1_is_not_normalised_again(tmp_path, tag):
    for game, value in (("Pong", 0.125), ("Boxing", 0.25)):
        for overrides, own in (([], 0), (["agent.lr=1"], value)):
            logging(fake_run(tmp_path, 1, f"env.id={game}", *overrides, preset="pong"), tag, [(100, own)])
    assert [group.iqm for group in compare(tmp_path, metric=tag).groups] == [0.1875, 0]


@pytest.mark.parametrize("tag", ["eval/success_rate", "eval/cut_episodes"])
def test_a_count_that_an_evaluation_leaves_out_is_0(tmp_path, tag):
    logging(fake_run(tmp_path, [1] * 5, "train.steps=500"), tag, [(100, 1), (400, 1)])
    fake_run(tmp_path, [1] * 5, "train.steps=500", seed=1)
    last, area = (compare(tmp_path, metric=tag, auc=auc) for auc in (False, True))
    assert last.groups[0].environments["CartPole-v1"].scores == [0, 0]
    assert area.groups[0].environments["CartPole-v1"].scores == [(0.5 + 0 + 0.5 + 0.5) / 4, 0]


def test_a_run_that_never_succeeds_in_training_still_counts(tmp_path):
    logging(fake_run(tmp_path, [1, 1]), "episode/success_rate", [(200, 1)])
    fake_run(tmp_path, [1, 1], seed=1, retests={"last": {"eval/return": 1}})
    assert compare(tmp_path, metric="success_rate").groups[0].environments["CartPole-v1"].scores == [1, 0]


@pytest.mark.parametrize(
    ("steps", "retests", "options"),
    [
        ([100], {}, {}),
        ([], {}, {}),
        ([100, 200], {"last": {"eval/return": 1}}, {}),
        ([200], {}, {"auc": True}),
        ([200], {}, {"target": 5}),
    ],
)
def test_a_measure_that_counted_episodes_did_not_report_is_refused(tmp_path, steps, retests, options):
    keys = ("env.info=[fuel]", "train.steps=200")
    logging(fake_run(tmp_path, [1, 1], *keys), "eval/fuel", [(100, 9), (200, 9)])
    run = fake_run(tmp_path, [1, 1], *keys, seed=1, retests=retests)
    logging(run, "eval/fuel", [(step, 3) for step in steps])
    with pytest.raises(InputError, match=f"{run} did not report fuel"):
        compare(tmp_path, metric="fuel", **options)
    if options:
        assert compare(tmp_path, metric="fuel").groups[0].iqm == 6


def test_an_early_cut_counts_only_for_the_whole_curve(tmp_path):
    logging(fake_run(tmp_path, [1, 2], "train.steps=200"), "eval/cut_episodes", [(100, 9)])
    assert (compare(tmp_path).cut, compare(tmp_path, auc=True).cut) == ([], ["CartPole-v1"])


def test_a_name_that_fits_two_tags_is_refused(tmp_path):
    logging(logging(fake_run(tmp_path, 1), "a/x", [(100, 4)]), "b/x", [(100, 4)])
    with pytest.raises(InputError, match="could be a/x or b/x"):
        compare(tmp_path, metric="x")


def test_the_area_rewards_learning_early(tmp_path):
    fake_run(tmp_path, [0, 0, 0, 12], "train.steps=400")
    fake_run(tmp_path, [0, 6, 6, 6], "train.steps=400", DUELING)
    found = compare(tmp_path, auc=True)
    assert scores(found) == [(DUELING, (3 + 6 + 6) / 3), ("agent.dueling=false", 6 / 3)]
    assert found.auc == {"CartPole-v1": (100, 400)}


def test_areas_cover_the_same_steps_whatever_the_runs_lengths_and_periods(tmp_path):
    fake_run(tmp_path, [1, 2, 3, 4, 5, 6], "train.steps=600")
    fake_run(tmp_path, [2, 4], "train.steps=400", every=200)
    found = compare(tmp_path, auc=True)
    assert ([group.iqm for group in found.groups], found.auc) == ([3, 3], {"CartPole-v1": (200, 400)})
