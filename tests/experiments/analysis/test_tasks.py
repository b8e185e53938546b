"""Which runs are on one task, the aggregate over named tasks, and published agents beside it."""

import json
from statistics import fmean, median

import pytest
from compare_kit import fake_group

from rlrun.core.errors import InputError
from rlrun.experiments import compare
from rlrun.experiments.analysis.tables.build import as_lines
from rlrun.experiments.suites import published_agents
from rlrun.experiments.sweeps.tasks import NamedTask, write_task

LOW, HIGH = range(5), range(10, 15)
DUELING = "agent.dueling=true"


def on_task(sweep, name, scores, *overrides, reference=None, suite=None, place=0, **options):
    for run in fake_group(sweep / "point", scores, *overrides, **options):
        write_task(run, NamedTask(name, reference, suite, [], place))


def sizes(found):
    return {group.name: group.runs for group in found.groups}


def test_two_maps_are_two_tasks_and_never_two_variants(tmp_path):
    for size, learner in (("4x4", "compiled"), ("8x8", "torch")):
        fake_group(tmp_path / "one", LOW, f"env.kwargs.map={size}", f"agent.backend={learner}")
        fake_group(tmp_path / "two", HIGH, f"env.kwargs.map={size}", f"agent.backend={learner}", DUELING)
    alone = compare(tmp_path / "one")
    assert sizes(alone) == {"all runs": 10}
    assert any("`rl eval DIR env.kwargs.map=VALUE --save NAME`" in text for text in alone.warnings)
    found = compare(tmp_path, labels={"CartPole-v1 map=8x8": "large"}, references={"large": (0, 20)})
    assert sizes(found) == {DUELING: 10, "agent.dueling=false": 10}
    assert (found.tasks, found.improvements[0].verdict) == (["CartPole-v1 map=4x4", "large"], "better")
    assert found.normalization["large"].one == 20


def test_two_objects_with_other_data_are_two_tasks(tmp_path):
    for data in "ab":
        for variant in ([], [DUELING]):
            fake_group(
                tmp_path, [1], "env.id=<Shop>", *variant, spec={"packages": {"<Shop>.data": data * 64}}
            )
    found = compare(tmp_path)
    assert (len(found.groups), found.tasks) == (2, ["<Shop> data=aaaaaaaa", "<Shop> data=bbbbbbbb"])


def test_named_tasks_keep_their_order_and_references_and_their_keys_split_nothing(tmp_path):
    for scores, variant in ((LOW, "agent.dueling=false"), (HIGH, DUELING)):
        on_task(tmp_path, "small", scores, variant, "agent.network.hidden=[8]", reference=(0, 10))
        on_task(tmp_path, "large", scores, variant, "train.steps=9000", reference=(-10, 10), place=1)
    found = compare(tmp_path)
    assert (found.tasks, found.warnings) == (["small", "large"], [])
    assert found.groups[1].iqm == pytest.approx(fmean([0.2, 0.3, 0.4, 0.5, 0.55, 0.6]))
    assert as_lines(found)[-1].split()[:2] == ["large", "12.0"]


def test_a_key_that_only_one_task_sets_parts_two_configs_but_not_their_tasks(tmp_path):
    for sweep, rate in (("a", 0.1), ("b", 0.2)):
        on_task(tmp_path / sweep, "small", LOW, f"agent.lr={rate}")
        on_task(tmp_path / sweep, "large", LOW, "agent.lr=0.5")
    assert sizes(compare(tmp_path)) == {"agent.lr=0.1": 10, "agent.lr=0.2": 10}


def test_one_name_for_two_tasks_earns_no_verdict(tmp_path):
    on_task(tmp_path / "a", "small", LOW)
    on_task(tmp_path / "b", "small", HIGH, "env.id=Acrobot-v1", DUELING)
    found = compare(tmp_path)
    assert found.tasks == ["small env.id=Acrobot-v1", "small env.id=CartPole-v1"]
    assert found.improvements[0].verdict == "not comparable"


def test_a_plain_run_joins_the_named_task_that_it_is_on(tmp_path):
    on_task(tmp_path / "a", "pole", LOW)
    fake_group(tmp_path / "b/point", HIGH, DUELING)
    found = compare(tmp_path)
    assert (found.tasks, found.improvements[0].verdict) == (["pole"], "better")


def test_two_references_for_one_task_are_refused_until_one_is_chosen(tmp_path):
    on_task(tmp_path / "a", "pole", LOW, reference=(0, 1))
    on_task(tmp_path / "b", "pole", LOW, DUELING, reference=(0, 2))
    with pytest.raises(InputError, match="different references"):
        compare(tmp_path)
    assert compare(tmp_path, references={"pole": (0, 4)}).groups[0].iqm == 0.5


def test_published_agents_are_aggregated_over_just_the_tasks_that_every_group_has(tmp_path):
    scales = {"Pong": (-20.7, 14.6), "Breakout": (1.7, 30.5), "Boxing": (0.1, 12.1)}
    options = {"suite": "atari-26", "preset": "atari-100k"}
    for game, (random, human) in scales.items():
        on_task(tmp_path, game, [random, human], f"env.id={game}", "train.steps=5000", **options)
        on_task(tmp_path, game, [human] * 2, f"env.id={game}", "train.steps=5000", "agent.lr=1", **options)
    on_task(tmp_path, "Alien", [9e9], "env.id=Alien", "train.steps=5000", **options)
    found = compare(tmp_path)
    (published,) = found.published
    assert [(each.mean, each.median) for each in published.groups] == [(1, 1), pytest.approx((0.5, 0.5))]
    for agent, row in zip(published_agents("atari-26"), published.agents, strict=True):
        scores = [(agent.scores[game] - low) / (high - low) for game, (low, high) in scales.items()]
        assert (row.mean, row.median) == pytest.approx((fmean(scores), median(scores)))
        assert "train.steps is 5,000, not 100,000" in row.differences
        assert any(agent.source in line for line in as_lines(found))
    assert compare(tmp_path, metric="episode/return").published == []


def test_a_crash_never_scores_above_random_play(tmp_path):
    """On Pong a raw 0 would beat published agents, and on Boxing the only score is the rival's."""
    options = {"suite": "atari-26", "preset": "atari-100k"}
    for variant in ("agent.lr=1", "agent.lr=2"):
        on_task(tmp_path, "Pong", [[]], "env.id=Pong", variant, status="failed", **options)
    on_task(tmp_path, "Boxing", [12.1], "env.id=Boxing", "agent.lr=1", **options)
    on_task(tmp_path, "Boxing", [[]], "env.id=Boxing", "agent.lr=2", status="failed", **options)
    found = compare(tmp_path)
    (published,) = found.published
    assert [group.iqm for group in found.groups] == [0.5, 0]
    assert [(each.scores, each.mean) for each in published.groups] == [({"Boxing": 12.1}, 0.5), ({}, 0)]
    assert "failed runs count as the worst" in published.agents[0].differences


def test_a_crash_scores_its_tasks_reference_and_without_one_shows_no_score(tmp_path):
    for folder, reference in (("with", (20, 500)), ("without", None)):
        on_task(tmp_path / folder, "pole", [400], reference=reference)
        on_task(tmp_path / folder, "pole", [[]], DUELING, status="failed", reference=reference)
    assert [group.iqm for group in compare(tmp_path / "with").groups] == [400, 20]
    healthy, crashed = as_lines(compare(tmp_path / "without"))[-2:]
    assert "400" in healthy and "400" not in crashed


@pytest.mark.parametrize(
    ("overrides", "record"),
    [
        ([], {"cut_episodes": 1}),
        ([], {"retests": {"last": {"eval/return": -3000, "eval/cut_episodes": 1}}}),
        (["env.max_frames=2000"], {}),
    ],
)
def test_a_game_that_is_cut_short_is_not_held_against_a_human(tmp_path, overrides, record):
    """Skiing costs points for each second, so a cut game would beat the human's -4,337."""
    options = {"suite": "atari-26", "preset": "atari-100k"}
    on_task(tmp_path, "Pong", [-20.7], "env.id=Pong", **options)
    on_task(tmp_path, "Skiing", [-3000], "env.id=Skiing", *overrides, preset="atari-100k", **record)
    found = compare(tmp_path)
    assert (found.groups[0].iqm, found.normalization["Pong"].source) == (0, "human")
    assert found.cut == ["Skiing"] * bool(record)
    assert ("cut episodes short" in " ".join(as_lines(found))) == bool(record)


def test_a_reference_is_in_the_units_of_the_runs_own_metric(tmp_path):
    for name in ("small", "large"):
        on_task(tmp_path, name, [7], "eval.metric=-cost", f"env.kwargs.map={name}", reference=(60, 20))
    for log in tmp_path.rglob("metrics.jsonl"):
        log.write_text(log.read_text() + json.dumps({"step": 100, "time/seconds": 2, "eval/cost": 30}) + "\n")
    found = compare(tmp_path)
    assert found.groups[0].iqm == 0.75
    assert any(line.startswith("By task") and "Lower is better" in line for line in as_lines(found))
    assert compare(tmp_path, metric="return").normalization["small"].source == "constant"


def test_a_group_may_be_named_as_its_sweep_spelled_it(tmp_path):
    for rate, hidden in ((1e-3, [8, 8]), (1e-5, [8, 8]), (1e-3, [4]), (1e-5, [4])):
        fake_group(tmp_path, [1], f"agent.lr={rate}", f"agent.network.hidden={hidden}")
    typed = "agent.network.hidden=[8, 8],agent.lr=1e-5"
    found = compare(tmp_path, labels={typed: "Slow"}, baseline="agent.lr=1e-3 agent.network.hidden=[4]")
    slow = next(group for group in found.groups if group.name == "Slow")
    assert (slow.settings["agent.lr"], slow.settings["agent.network.hidden"]) == ("1e-05", "[8,8]")
    assert set(found.baseline.split()) == {"agent.lr=0.001", "agent.network.hidden=[4]"}
