"""Runs on a table: what they learn, what they hold out, and how they are used, resumed and compared."""

import json
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from logs_kit import garden, written
from run_kit import CrashAfter, assert_same_run, rl

from rlrun.core.config.loader import load_config
from rlrun.core.errors import InputError
from rlrun.envs.logs import kind
from rlrun.experiments import compare, sweep
from rlrun.training import check, evaluate, export_policy, load_policy, resume, train

pytest.importorskip("polars")
SHORT = [
    "train.steps=40",
    "eval.every=20",
    "train.checkpoint_every=15",
    "train.log_every=10",
    "train.threads=1",
]
DRY, WET = {"moisture": 0.5, "soil": "sand"}, {"moisture": 4.5, "soil": "clay"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    config = written(folder / "t.csv", garden(beds=200))
    return train(config, ["train.steps=400", "eval.every=200", "agent.lr=3e-3"], folder / "run")


def test_the_policy_pays_now_for_a_later_gain_and_says_that_it_beats_the_logs(trained):
    policy, scores = load_policy(trained.run_dir), evaluate(trained.run_dir)
    assert [policy.act(DRY), policy.act(WET)] == ["water", "leave"]
    assert scores.logged_return < scores.low < scores.mean_return < scores.high
    assert scores.estimate == trained.estimate and scores.estimate.improves and scores.count == 70
    assert trained.best_return == scores.mean_return and trained.final_return != trained.eval_return


def test_a_row_may_come_as_a_reader_gives_it_but_not_with_a_new_category(trained):
    policy = load_policy(trained.run_dir)
    assert policy.act({"moisture": "0,5", "soil": " Sand", "other": None}) == "water"
    columns = {title: [DRY[title], WET[title]] for title in DRY}
    expected = [policy.q_values(DRY), policy.q_values(WET)]
    for batch in (columns, [DRY, WET]):
        np.testing.assert_allclose(policy.q_values(batch), expected, rtol=1e-5)
    for row, message in [
        (DRY | {"soil": "peat"}, "never had 'peat' in the column soil"),
        (DRY | {"moisture": None}, "moisture must hold a number"),
        ({"soil": "sand"}, "no column moisture"),
    ]:
        with pytest.raises(ValueError, match=message):
            policy.act(row)
    with pytest.raises(InputError, match="no simulator"):
        policy.watch()


def test_the_held_out_episodes_have_no_say_in_the_policy(tmp_path, monkeypatch):
    config = written(tmp_path / "t.csv", garden())
    first = train(config, SHORT, tmp_path / "first")
    held_out, *others = (table := kind.table_of(load_config(config).env)).parts
    monkeypatch.setitem(vars(table), "parts", [replace(held_out, rewards=-held_out.rewards), *others])
    second = train(config, SHORT, tmp_path / "second")
    assert second.estimate.logged_return == -first.estimate.logged_return
    assert (second.best_step, second.eval_return) == (first.best_step, first.eval_return)
    np.testing.assert_equal(*(load_policy(each.run_dir).weights() for each in (first, second)))


def test_a_run_resumes_exactly_with_a_moved_table_and_refuses_a_changed_one(tmp_path):
    config, cut = written(path := tmp_path / "t.csv", garden()), tmp_path / "cut"
    whole = train(config, SHORT, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(config, SHORT, cut, stop=CrashAfter(38))
    moved = path.rename(tmp_path / "moved.csv")
    written(path, garden(seed=1))
    for use in (resume, evaluate):
        with pytest.raises(InputError, match="has changed"):
            use(cut)
    with pytest.raises(InputError, match="cannot change"):
        evaluate(cut, overrides=["env.checksum=null"])
    assert evaluate(whole.run_dir, overrides=[f"env.path={moved}"]).estimate == whole.estimate
    moved.replace(path)
    assert resume(cut).estimate == whole.estimate == resume(cut).estimate
    assert_same_run(cut, whole.run_dir)


def test_a_comparison_shows_held_out_estimates_and_gives_no_verdict_from_seeds(tmp_path):
    config = written(tmp_path / "t.csv", garden())
    short = ["train.steps=5", "agent.losses=[]"]
    runs = [train(config, [*short, f"agent.lr={lr}"], tmp_path / f"runs/{lr}") for lr in (0.1, 0.01)]
    found = compare([tmp_path / "runs"])
    assert sorted(group.iqm for group in found.groups) == sorted(run.final_return for run in runs)
    assert [each.verdict for each in found.improvements] == ["not comparable"]


def test_single_decisions_need_no_episodes(tmp_path):
    config = written(tmp_path / "t.csv", garden(), episode=None, time=None, terminal=None)
    result = train(config, [*SHORT, "agent.lr=1e-2"], tmp_path / "run")
    assert load_policy(result.run_dir).act(DRY) == "leave"  # Nothing follows, so water only costs.
    found = result.estimate
    assert found.horizon == 1 and 0 < found.gain_low < 0.25 < found.gain_high


def test_one_long_episode_trains_but_gives_no_confident_number(tmp_path):
    rows = [["b", *row[1:7], False] for row in garden()]
    result = train(written(tmp_path / "t.csv", rows, time=None), SHORT, tmp_path / "run")
    assert "only 1 episode" in result.estimate.doubts[0] and not result.estimate.improves
    assert "No confident estimate" in result.describe()[1]


def test_check_shows_what_was_understood(tmp_path):
    found = check(written(tmp_path / "t.csv", rows := garden())).survey
    share = sum(row[4] == "water" for row in rows) / len(rows)
    assert (found.decisions, found.episodes, found.ended) == (len(rows), 60, sum(row[7] for row in rows))
    assert {"  soil: one of clay, sand", f"  water: {share:.1%}"} < set(found.describe())


@pytest.mark.parametrize(
    "override",
    [
        "train.offline=false",
        "buffer.kind=rollout",
        "eval.epsilon=0.1",
        "eval.env.path=a.csv",
        "agent.init_from=a",
    ],
)
def test_what_needs_a_simulator_or_would_leak_is_refused(tmp_path, override):
    with pytest.raises(InputError, match=override.split("=")[0].removesuffix(".path")):
        load_config(written(tmp_path / "t.csv", []), [override])


def test_a_search_may_not_tune_on_the_held_out_episodes(tmp_path):
    objective = {"config": written(tmp_path / "t.csv", garden())}
    with pytest.raises(InputError, match="holds out"):
        check(
            {"env": {"kind": "search", "objective": objective, "space": {"agent.lr": {"choices": [0.1, 1]}}}}
        )


@pytest.mark.slow
def test_the_export_takes_the_columns_and_fails_on_a_new_category(trained, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    done = export_policy(trained.run_dir, tmp_path / "p.onnx")
    assert done.inputs == {"moisture": "float32[batch]", "soil": "string[batch]"}
    session = onnxruntime.InferenceSession(done.path)
    columns = {"moisture": np.array([0.5, 4.5], "float32"), "soil": np.array(["sand", "clay"])}
    actions = json.loads(session.get_modelmeta().custom_metadata_map["rlrun"])["actions"]
    assert [actions[each] for each in session.run(None, columns)[0].argmax(1)] == ["water", "leave"]
    with pytest.raises(Exception, match="a known category of soil"):
        session.run(None, columns | {"soil": np.array(["sand", "peat"])})


@pytest.mark.slow
def test_the_example_trains_and_is_swept_as_one_task(tmp_path):
    example = shutil.copytree(Path(__file__).parents[3] / "examples" / "logs", tmp_path / "example")
    runpy.run_path(str(example / "make_table.py"))
    train(example / "config.yaml", out=tmp_path / "run")
    assert load_policy(tmp_path / "run").act({"vibration": 7.5, "water": "sandy"}) == "replace seal"
    shown = json.loads(rl("eval", tmp_path / "run", "--json").stdout)
    assert shown["logged_return"] < shown["low"] < shown["mean_return"] < shown["high"] and shown["improves"]
    sweep(example / "config.yaml", [*SHORT, "agent.lr=1e-3,1e-2"], seeds=1, out=tmp_path / "sweep", jobs=1)
    found = compare([tmp_path / "sweep", tmp_path / "run"])
    assert len(found.groups) == 3 and {each.verdict for each in found.improvements} == {"not comparable"}
