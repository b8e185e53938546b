"""Reading a table as people save it."""

from dataclasses import astuple
from random import Random

import numpy as np
import pytest
from logs_kit import HEADER, garden, written

from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError

pl = pytest.importorskip("polars")
from rlrun.envs.logs import files  # noqa: E402
from rlrun.envs.logs.table import read_table  # noqa: E402

ROWS = garden(beds=30)


def read(config):
    files.checksum(env := load_config(config).env)
    return read_table(env)


def changed(column, change, rows=ROWS):
    place = HEADER.index(column)
    return [[*row[:place], change(row[place]), *row[place + 1 :]] for row in rows]


def with_cell(column, value, index=3):
    return [*ROWS[:index], *changed(column, lambda _: value, ROWS[index : index + 1]), *ROWS[index + 1 :]]


def assert_same(table, other):
    assert table.labels == other.labels
    np.testing.assert_equal(astuple(table.data), astuple(other.data))


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read(written(tmp_path_factory.mktemp("clean") / "t.csv", ROWS))


def test_each_episode_keeps_its_rows_in_order_and_its_end(clean):
    beds = {row[0]: [each for each in ROWS if each[0] == row[0]] for row in ROWS}
    expected = sorted(([row[6] for row in rows], rows[-1][7]) for rows in beds.values())
    data = clean.data
    rewards = [each.tolist() for each in np.split(data.rewards, data.starts[1:])]
    assert sorted(zip(rewards, data.terminated.tolist(), strict=True)) == expected
    encoded = clean.interface.encoder.encode(clean.labels.coded({"moisture": ROWS[0][2], "soil": ROWS[0][3]}))
    assert (data.observations[data.starts] == encoded).all(1).any()


def test_a_cut_gives_no_transition_and_an_end_has_no_discount(clean):
    part, episodes = clean.parts[2], list(clean.episodes())
    assert sum(len(each.actions) for each in episodes) == np.where(part.sizes == 8, 7, part.sizes).sum()
    assert sum((each.discounts == 0).sum() for each in episodes) == (part.sizes < 8).sum() > 0


def commas(rows):
    return [[str(cell).replace(".", ",") for cell in row] for row in rows]


def test_a_row_of_text_is_read_with_the_decimal_mark_of_the_table(tmp_path, clean):
    german = read(written(tmp_path / "t.csv", commas(ROWS), delimiter=";"))
    row = {"moisture": ["1.250", "0,125", "0.5"], "soil": ROWS[0][3]}
    assert german.labels.coded(row)["moisture"].tolist() == [1250, 0.125, 0.5]
    assert clean.labels.coded(row)["moisture"].tolist() == [1.25, 0.125, 0.5]


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (Random(0).sample(ROWS, len(ROWS)), {}),
        (sorted(ROWS, key=lambda row: row[1]), {"time": None}),
        (commas(ROWS), {"delimiter": ";"}),
        (commas(ROWS), {}),
        (ROWS, {"delimiter": "\t", "header": [f" {title.upper()} " for title in HEADER]}),
        (
            [[], ["", ""], HEADER, *ROWS[:9], [], HEADER, *ROWS[9:], [""] * 8],
            {"header": ['The "north" beds']},
        ),
        (changed("day", lambda day: f"{day:%d.%m.%Y}")[::-1], {}),
        (changed("day", lambda day: f"{day.month}/{day.day}/{day:%y} 9:30 PM")[::-1], {}),
        (changed("day", lambda day: f"{day}T08:00:00Z")[::-1], {}),
        (changed("day", lambda day: day.toordinal() - 739_270)[::-1], {}),
        (changed("dead", lambda dead: "Yes" if dead else ""), {}),
        (changed("p", lambda _: "50%"), {}),
        (changed("bed", lambda bed: 10**17 - int(bed[1:])), {}),
        ([[row[0][1:] + ".0" * (row[1].day % 2), *row[1:]] for row in ROWS], {}),
        (changed("day", lambda day: f"{day:%Y%m%d}")[::-1], {}),
        (changed("day", lambda day: f"{day:%d/%m/%y}")[::-1], {}),
        (changed("day", lambda day: (day.toordinal() - 739_270) / 2)[::-1], {}),
        ([[*row, "dry, then\nwet"] for row in ROWS], {"header": [*HEADER, "note"]}),
    ],
)
def test_another_form_gives_the_same_table(tmp_path, clean, rows, options):
    assert_same(read(written(tmp_path / "t.csv", rows, **options)), clean)


def test_parquet_and_a_marked_file_give_the_same_table(tmp_path, clean):
    config = written(path := tmp_path / "t.csv", ROWS)
    frame = pl.read_csv(path, try_parse_dates=True).with_columns(pl.col("soil").cast(pl.Categorical))
    frame.write_parquet(tmp_path / "t[1].parquet")
    assert_same(read({"env": config["env"] | {"path": str(tmp_path / "t[1].parquet")}}), clean)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\r\n", b"\r"))
    assert_same(read(config), clean)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (with_cell("growth", ""), {}, "row 5, column growth: the cell is empty"),
        (with_cell("soil", " "), {}, "row 5, column soil: the cell is empty"),
        (with_cell("bed", ""), {}, "row 5, column bed: the cell is empty"),
        (with_cell("moisture", "n/a"), {}, "row 5, column moisture: n/a is no number"),
        (with_cell("growth", "inf"), {}, "row 5, column growth: inf is no number"),
        (with_cell("care", "Water"), {}, "row 5, column care: Water is also spelled water"),
        (with_cell("p", 0), {}, "row 5, column p: 0 is no probability"),
        (with_cell("dead", True), {}, "row 5, column dead: True ends an episode that has later rows"),
        (with_cell("dead", "maybe"), {}, "row 5, column dead: maybe is neither"),
        (with_cell("day", ROWS[2][1]), {}, "row 5, column day: the episode has this time in row 4 too"),
        (with_cell("day", "soon"), {}, "row 5, column day: soon is no time"),
        ([*ROWS[:3], [*ROWS[3], 7], *ROWS[4:]], {}, "more cells in row 5"),
        (changed("day", lambda day: f"{day.day % 10 + 1}/{day.month}/2025"), {}, "day first or month first"),
        (
            commas(changed("growth", lambda _: 1.234)),
            {"propensity": None, "observation": "soil"},
            "thousands",
        ),
        *(
            (changed("growth", change), {"propensity": None, "observation": "soil", **options}, "thousands")
            for change, options in [
                (lambda growth: "1.250" if growth > 1 else "990", {}),
                (lambda _: "1.250", {"delimiter": ";"}),
            ]
        ),
        *(
            (changed("day", lambda day, form=form: f"{day:{form}}"), {}, "may be a number or a date")
            for form in ("%d.%m", "%d%m%Y")
        ),
        (changed("day", lambda day: f"2025.{day.toordinal() - 739_270}"), {}, "may be a number or a date"),
        (changed("day", lambda day: f"{day:%y/%m/%d}"), {}, "day first or year first"),
        (changed("moisture", "${}".format), {}, "is no plain number. Remove the unit"),
        (changed("moisture", "{} mm".format), {}, "is no plain number. Remove the unit"),
        (with_cell("bed", "1.23457E+17"), {}, "row 5, column bed: 1.23457E+17 is a number that has lost"),
        (changed("care", lambda _: "leave"), {}, "nothing to choose"),
        (ROWS, {"observation": ["day"]}, "no later decision has these dates"),
        (ROWS, {"reward": "grwth"}, "env.reward: t.csv has no column grwth. Did you mean"),
        (ROWS, {"observation": ["growth"]}, "already in env.observation"),
        (ROWS, {"episode": None}, "env.time: needs env.episode"),
        (ROWS[:2], {}, "too few rows"),
        ([], {}, "no rows"),
    ],
)
def test_a_fault_is_refused_with_its_place(tmp_path, rows, options, message):
    with pytest.raises(ConfigError) as error:
        read(written(tmp_path / "t.csv", rows, **options))
    assert message in str(error.value)


def test_ditto_marks_do_not_swallow_the_rows_between_them(tmp_path):
    rows = [[*row, "ditto" if index in (3, 9) else ""] for index, row in enumerate(ROWS)]
    config = written(path := tmp_path / "t.csv", rows, [*HEADER, "note"])
    path.write_text(path.read_text().replace("ditto", '"'))
    with pytest.raises(ConfigError, match="a quote in row 5 that takes in the rows below"):
        read(config)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_CELLS"])
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(files, limit, 100)
    with pytest.raises(ConfigError, match="the limit of 100"):
        read(written(tmp_path / "t.csv", ROWS))


@pytest.mark.parametrize(
    ("leave", "water", "options", "actions"),
    [
        ("10", "2.0", {}, [2, 10]),
        ("0.5", "2", {}, [0.5, 2.0]),
        ("None", "5", {}, ["5", "None"]),
        ("007", "12", {}, ["007", "12"]),
        ("10000000000000001", "12", {}, ["10000000000000001", "12"]),
        ("1", "2", {"categories": "care"}, ["1", "2"]),
    ],
)
def test_actions_are_as_the_file_spells_them(tmp_path, leave, water, options, actions):
    rows = changed("care", {"leave": leave, "water": water}.get)
    assert repr(read(written(tmp_path / "t.csv", rows, **options)).labels.actions) == repr(actions)


def test_a_last_row_without_action_and_reward_is_a_final_observation(tmp_path):
    lasts = list({row[0]: row for row in ROWS}.values())
    finals = [[row[0], "2026-01-01", 1, "clay", "", "", "", ""] for row in lasts]
    data = read(written(tmp_path / "t.csv", ROWS + finals)).data
    assert data.has_outcome.sum() == data.lengths.sum() == len(ROWS)
    assert data.terminated.sum() == sum(row[7] for row in lasts)
