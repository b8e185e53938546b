import sys
from xml.etree import ElementTree

import pytest
from compare_kit import fake_group, fake_run, search_config

from rlrun.core.errors import InputError
from rlrun.experiments.analysis.api import compare
from rlrun.experiments.analysis.groups import group_runs
from rlrun.experiments.analysis.load_runs import gather_runs
from rlrun.experiments.analysis.plots.api import MOST_GROUPS
from rlrun.experiments.analysis.plots.curves import curves_figure
from rlrun.experiments.analysis.plots.intervals import intervals_figure
from rlrun.experiments.analysis.plots.profiles import profiles_figure
from rlrun.experiments.analysis.scoring import Scoring


def figure_of(root, draw=curves_figure, references=None):
    runs, metric = gather_runs([root], None, False, print)
    groups = group_runs(runs, print)
    return draw(groups, Scoring.for_groups(groups, metric, "last", references or {}), 6.5)


def texts(svg):
    return [text.text for text in ElementTree.parse(svg).iterfind(".//{*}text")]


def test_a_curve_is_the_iqm_of_each_runs_latest_evaluation(tmp_path):
    fake_run(tmp_path, [0, 2, 4, 6])
    fake_run(tmp_path, [10, 30], seed=1, every=150)
    (axes,) = figure_of(tmp_path).axes
    assert axes.lines[0].get_xydata().tolist() == [[150, 5], [200, 6], [300, 17], [400, 18]]
    band = {tuple(point) for point in axes.collections[0].get_paths()[0].vertices.tolist()}
    # Of two runs, the bootstrap gives both values. Student's t with one degree of freedom widens that.
    wider, values = 2**0.5 * 12.7062 / 1.95996, {150: (0, 10), 200: (2, 10), 300: (4, 30), 400: (6, 30)}
    expected = [(x, (a + b + side * wider * (b - a)) / 2) for x, (a, b) in values.items() for side in (-1, 1)]
    assert sorted(band) == [pytest.approx(point, abs=0.01) for point in expected]
    assert axes.get_ylim() == (-1.5, 31.5)


def test_a_failed_run_falls_to_the_worst_value_and_stays_in_the_curve(tmp_path):
    fake_run(tmp_path, [2, 8, 8, 8])
    fake_run(tmp_path, [8, 8], seed=1, status="failed")
    fake_run(tmp_path, [], seed=2, status="failed")
    (axes,) = figure_of(tmp_path).axes
    assert axes.lines[0].get_xydata().tolist() == [[100, 4], [200, 4], [300, 4], [400, 4]]


def test_a_figure_names_failures_and_cuts(tmp_path):
    fake_run(tmp_path, [1, 2], cut_episodes=3)
    fake_run(tmp_path, [], seed=1, status="failed")
    compare(tmp_path, intervals=(path := tmp_path / "a.svg"))
    assert "(1 failed, episodes cut)" in " ".join(texts(path))


def test_several_environments_get_a_panel_each_and_one_for_their_aggregate(tmp_path):
    fake_run(tmp_path, [0, 500])
    fake_run(tmp_path, [-500, -400, -300, -100], preset="acrobot", every=1000)
    together, *alone = figure_of(tmp_path).axes
    assert [axes.get_title() for axes in alone] == ["Acrobot-v1", "CartPole-v1"]
    assert together.lines[0].get_xydata().tolist() == [[0.5, 0.125], [0.75, 0.25], [1, 1]]


def test_a_search_is_drawn_against_its_trials(tmp_path):
    fake_run(tmp_path, [None, 5, 3], preset=search_config(tmp_path, "minimize"), every=2)
    (axes,) = figure_of(tmp_path).axes
    assert (axes.get_xlabel(), axes.lines[0].get_xydata().tolist()) == ("Trials", [[2, 5], [3, 3]])


def test_the_intervals_show_each_aggregate_of_the_normalised_scores(tmp_path):
    tasks = {"A": [0, 2], "B": [3, 5], "C": [10, 30]}
    for name, scores in tasks.items():
        fake_group(tmp_path, scores, f"env.id={name}")
    figure = figure_of(tmp_path, intervals_figure, dict.fromkeys(tasks, (0, 10)))
    points = {axes.get_title(): axes.lines[1].get_xdata()[0] for axes in figure.axes}
    assert points == pytest.approx({"IQM": 0.5, "Mean": 5 / 6, "Median": 0.4, "Optimality gap": 0.5})
    assert all(min(axes.lines[0].get_xdata()) < points[axes.get_title()] for axes in figure.axes)


def test_a_profile_weighs_each_task_the_same(tmp_path):
    fake_group(tmp_path, [1, 2, 3, 4], "env.id=A")
    fake_group(tmp_path, [2, 5], "env.id=B")
    (axes,) = figure_of(tmp_path, profiles_figure, dict.fromkeys("AB", (0, 10))).axes
    levels, shares = axes.lines[0].get_data()
    assert levels[1:-1].tolist() == [0.1, 0.2, 0.3, 0.4, 0.5]
    assert shares.tolist() == [1, 7 / 8, 1 / 2, 3 / 8, 1 / 4, 0, 0]


def test_where_lower_is_better_a_profile_counts_the_runs_below(tmp_path):
    fake_group(tmp_path, [1, 2], preset=search_config(tmp_path, "minimize"))
    (axes,) = figure_of(tmp_path, profiles_figure).axes
    assert axes.lines[0].get_xydata()[1:3].tolist() == [[2, 0.5], [1, 0]]


def test_a_users_text_is_drawn_as_it_is_and_stays_text(tmp_path):
    for steps in (5, 6):
        fake_group(tmp_path, [[1, 2], [2, 4]], "env.id=_$x^$", f"env.max_steps={steps}")
    files = {name: tmp_path / f"{name}.svg" for name in ("plot", "intervals", "profiles")}
    compare(tmp_path, labels={"env.max_steps=5": "_$a^$", "env.max_steps=6": "<b>"}, **files)
    assert all({"_$a^$", "<b> (not comparable)"} <= {*texts(path)} for path in files.values())
    assert "_$x^$" in texts(files["plot"])


@pytest.mark.parametrize(("suffix", "sign"), [("PNG", b"\x89PNG"), ("svg", b"<text"), ("pdf", b"/FontFile2")])
def test_each_format_is_written_and_repeats(tmp_path, suffix, sign):
    fake_group(tmp_path, [1, 2])
    first, second = (tmp_path / f"{name}.{suffix}" for name in "ab")
    compare(tmp_path, plot=first)
    compare(tmp_path, plot=second)
    assert sign in first.read_bytes()
    assert first.read_bytes() == second.read_bytes()


def test_of_very_many_groups_the_baseline_and_the_best_are_drawn(tmp_path):
    for n_step in range(1, MOST_GROUPS + 3):
        fake_run(tmp_path, n_step, f"buffer.n_step={n_step}")
    found = compare(tmp_path, plot=tmp_path / "a.svg")
    drawn = {int(text.partition("=")[2]) for text in texts(tmp_path / "a.svg") if "=" in text}
    assert drawn == {1, *range(4, MOST_GROUPS + 3)}
    assert "best 15 of 17 other groups" in found.warnings[-1]
    assert {each.over for each in found.improvements} == {"buffer.n_step=1"}


def test_without_the_extra_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(InputError, match=r"rlrun\[plot\]"):
        compare(fake_run(tmp_path, 1), plot=tmp_path / "a.png", csv=tmp_path / "a.csv")
    assert not (tmp_path / "a.csv").exists()
