"""Which runs form a group, and what it is called."""

import shutil
from pathlib import Path

import pytest
from compare_kit import fake_run, search_config

from rlrun.core.usercode.stored import new_folder
from rlrun.engine.storage import files as storage
from rlrun.experiments.analysis.api import compare

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format-1"
SAME_TASK = "eval.env.kwargs.map=x"


def names(root, *variants, **options):
    """In the order of the variants, each of which is a list of overrides."""
    for index, overrides in enumerate(variants):
        fake_run(root, -index, *overrides, **options)
    return [group.name for group in compare(root).groups]


def test_keys_that_cannot_change_a_result_do_not_split_a_group(tmp_path):
    incidental = [
        "train.threads=4",
        "train.device=cuda",
        "train.log_every=7",
        "train.log_episodes=false",
        "train.checkpoint_every=null",
        "train.keep_checkpoints=9",
        "eval.every=123",
        "eval.count=1",
        "agent.noise_scale=0.1",
    ]
    fake_run(tmp_path, 1)
    fake_run(tmp_path, 2, *incidental, seed=1)
    assert [(group.name, group.runs) for group in compare(tmp_path).groups] == [("all runs", 2)]


@pytest.mark.parametrize(
    ("shared", "key", "values"),
    [
        (["train.stop_at=400"], "eval.every", ["100", "200"]),
        (["agent.noisy=true"], "agent.noise_scale", ["0.1", "0.5"]),
        ([], "agent.backend", ["torch", "compiled"]),
        ([], "buffer.kind", ["uniform", "prioritized", "elite"]),
        ([], "agent.head.kind", ["scalar", "c51", "iqn"]),
        ([], "agent.network.hidden", ["[8]", "[8,8]"]),
        ([], "agent.noisy", ["true", "false"]),
        ([], "train.steps", ["5000", "9000"]),
        (["agent.head.kind=c51"], "agent.gamma", ["0.9", "0.99"]),
        (["eval.env.kwargs.size=2"], "env.kwargs.size", ["1", '"1"', "a b"]),
    ],
)
def test_a_sweep_of_one_key_is_named_by_that_key_alone(tmp_path, shared, key, values):
    variants = [[*shared, f"{key}={value}"] for value in values]
    assert names(tmp_path, *variants) == [f"{key}={value}" for value in values]


def test_a_grid_names_all_its_axes(tmp_path):
    grid = [[f"buffer.n_step={n}", f"agent.double={flag}"] for n in (1, 3) for flag in ("true", "false")]
    assert names(tmp_path, *grid) == [" ".join(point) for point in grid]


def test_a_kinds_own_key_is_named_only_where_it_tells_groups_apart(tmp_path):
    grid = [["buffer.kind=uniform"], *(["buffer.kind=prioritized", f"buffer.alpha={a}"] for a in (0.5, 0.7))]
    assert names(tmp_path, *grid, ["buffer.kind=elite"]) == [*map(" ".join, grid), "buffer.kind=elite"]


def test_an_ablation_names_each_variant_by_its_one_change(tmp_path):
    variants = [
        ["agent.double=false"],
        ["agent.dueling=false"],
        ["agent.noisy=false", "agent.epsilon=0.1"],
        ["agent.head.kind=scalar", "agent.backend=torch"],
        ["buffer.kind=uniform"],
        ["buffer.n_step=1"],
    ]
    both = ["buffer.n_step=1", "agent.double=false"]
    found = names(tmp_path, *variants, [], both, preset="rainbow")
    assert found == [*(variant[0] for variant in variants), "base", " ".join(both)]
    assert compare(tmp_path).baseline == "base"


def test_variants_that_differ_only_in_a_side_effect_still_have_their_own_names(tmp_path):
    quiet = [["agent.noisy=false", f"agent.epsilon={value}"] for value in (0.1, 0.2)]
    found = names(tmp_path, [], ["agent.double=false"], *quiet, preset="rainbow")
    assert found == ["base", "agent.double=false", *map(" ".join, quiet)]


def test_a_name_admits_the_differences_that_it_has_no_room_for(tmp_path):
    fake_run(tmp_path, 2, preset="rainbow")
    fake_run(tmp_path, 1, preset="cartpole-base")
    rainbow, _ = compare(tmp_path).groups
    assert rainbow.name == "env.count=4 buffer.kind=prioritized agent.head.kind=c51 (+3 more)"
    assert rainbow.settings.items() >= {"agent.noisy": "true", "train.every": "4"}.items()


def test_a_keyword_that_one_group_leaves_out_is_named(tmp_path):
    assert names(tmp_path, [SAME_TASK], [SAME_TASK, "env.kwargs.map=5"]) == [
        "env.kwargs.map=(unset)",
        "env.kwargs.map=5",
    ]


@pytest.mark.parametrize("after", ["", "F" * 100])
def test_a_long_value_is_cut_short_around_its_difference(tmp_path, after):
    found = names(
        tmp_path, *([SAME_TASK, f"env.kwargs.map={'F' * 200}{part}{after}"] for part in ("left", "right"))
    )
    assert "left" in found[0] and "right" in found[1]
    assert max(map(len, found)) < 70
    assert len(compare(tmp_path).groups[0].settings["env.kwargs.map"]) == 204 + len(after)


def test_long_values_show_each_place_where_they_part(tmp_path):
    values = [f"{'F' * 50}{one}{'F' * 50}{two}{'F' * 50}" for one in "AB" for two in "XY"]
    found = names(tmp_path, *([SAME_TASK, f"env.kwargs.map={value}"] for value in values))
    assert [name.partition("=")[2].replace("F", "").replace(".", "") for name in found] == [
        "AX",
        "AY",
        "BX",
        "BY",
    ]


def test_long_values_that_only_repeat_themselves_stay_apart(tmp_path):
    assert (
        len({*names(tmp_path, *([SAME_TASK, f"env.kwargs.map={'F' * size}"] for size in (100, 200, 300)))})
        == 3
    )


def test_a_users_own_part_is_named_as_it_was_typed(tmp_path):
    kind, files = "agent.backup.kind", {"mine.py": ""}
    for omega in (1, 5):
        own = [f"{kind}=/own.py:X", f"agent.backup.kwargs.omega={omega}", "agent.backend=torch"]
        run = fake_run(tmp_path, -omega, *own)
        with_code(run, "code/mine.py:X", "/own.py:X", code=files)
    assert names(tmp_path) == [f"agent.backup.kwargs.omega={omega}" for omega in (1, 5)]
    expected = [
        f"{kind}=greedy",
        *(f"{kind}=mine.py:X agent.backup.kwargs.omega={omega}" for omega in (1, 5)),
    ]
    assert names(tmp_path, [f"{kind}=greedy", "agent.backend=compiled"]) == expected
    assert compare(tmp_path, baseline=expected[2].replace("mine", "code/mine")).baseline == expected[2]


def test_code_counts_by_its_content_and_not_by_its_name_or_place(tmp_path):
    for seed, (origin, text) in enumerate([("/a", "x = 1"), ("/b", "x = 1"), ("/a", "x = 2")]):
        fake_run(tmp_path, -seed, seed=seed, code={"code": {"origin": origin, "files": {"net.py": text}}})
    groups = compare(tmp_path).groups
    assert [(group.name[:12], group.runs) for group in groups] == [("code/net.py=", 2), ("code/net.py=", 1)]


def test_an_opponents_policy_counts_by_its_content(tmp_path):
    rival = tmp_path / "rival.safetensors"
    for seed, content in enumerate([b"weak", b"weak", b"strong"]):
        rival.write_bytes(content)
        run = fake_run(tmp_path, -seed, f"env.eval_opponent={rival}", seed=seed, preset="connect4")
        record = storage.read_json(run / "run.json", "run")
        record["setup"]["config"] = record["setup"]["config"].replace(str(rival), "copy.safetensors")
        storage.write_json(run / "run.json", "run", record)
        shutil.copy(rival, run / "copy.safetensors")
    found = compare(tmp_path)
    assert [group.runs for group in found.groups] == [2, 1]
    assert any("differ in env.eval_opponent, so" in warning for warning in found.warnings)


@pytest.mark.parametrize("name", ["compiled", "torch", "atari", "connect4"])
def test_a_run_of_an_earlier_release_joins_an_equal_new_one(tmp_path, name):
    fake_run(tmp_path, 1, seed=99, preset=FORMAT_1 / name / "config.yaml")
    assert [group.runs for group in compare([tmp_path, FORMAT_1 / name]).groups] == [2]


def test_a_stored_config_that_lacks_a_newer_key_has_its_default(tmp_path):
    old = fake_run(tmp_path, 1)
    record = storage.read_json(old / "run.json", "run")
    assert "  random_shift: 0\n" in record["setup"]["config"]
    record["setup"]["config"] = record["setup"]["config"].replace("  random_shift: 0\n", "")
    storage.write_json(old / "run.json", "run", record)
    fake_run(tmp_path, 2, seed=1)
    assert [group.runs for group in compare(tmp_path).groups] == [2]


def test_a_search_is_named_without_the_keys_that_follow(tmp_path):
    config = search_config(tmp_path, "maximize")
    variants = [[], ["env.trials=7"], ["env.reward=every_step"], ["buffer.kind=uniform"]]
    assert names(tmp_path, *variants, preset=config) == ["base", *(each[0] for each in variants[1:])]


def test_presets_tuned_for_each_environment_share_groups(tmp_path):
    """Their own n_step is 5 and 3, and only the second has dueling."""
    for preset in ("cartpole-n-step", "acrobot"):
        for score, overrides in enumerate([["buffer.kind=prioritized"], ["buffer.n_step=1"], []]):
            fake_run(tmp_path, score, *overrides, preset=preset)
    found = compare(tmp_path)
    expected = ["base", "buffer.n_step=1", "buffer.kind=prioritized"]
    assert [(group.name, group.runs) for group in found.groups] == [(name, 2) for name in expected]
    assert all(key in found.warnings[0] for key in ("buffer.n_step", "agent.dueling", "do not split"))


def test_different_methods_on_different_environments_do_not_merge(tmp_path):
    for preset, kind in (("cartpole", "prioritized"), ("acrobot", "elite")):
        fake_run(tmp_path, 1, preset=preset)
        fake_run(tmp_path, 2, f"buffer.kind={kind}", preset=preset)
    found = compare(tmp_path)
    runs = {"buffer.kind=uniform": 2, "buffer.kind=prioritized": 1, "buffer.kind=elite": 1}
    assert {group.name: group.runs for group in found.groups} == runs
    assert any("do not compare" in warning for warning in found.warnings)
    assert {frozenset((each.group, each.over)) for each in found.improvements if not each.reason} == {
        frozenset(("buffer.kind=uniform", f"buffer.kind={kind}")) for kind in ("prioritized", "elite")
    }


def test_a_default_that_follows_differently_in_each_environment_does_not_split_groups(tmp_path):
    """Without noise, epsilon changes only where the preset does not give it."""
    for preset in ("rainbow", "rainbow-acrobot"):
        for score, overrides in enumerate([["agent.noisy=false"], ["agent.double=false"], []]):
            fake_run(tmp_path, score, *overrides, preset=preset)
    expected = [(name, 2) for name in ("base", "agent.double=false", "agent.noisy=false")]
    assert [(group.name, group.runs) for group in compare(tmp_path).groups] == expected


def test_each_kind_of_target_update_is_named_by_its_own_key(tmp_path):
    variants = ["agent.target.every=100", "agent.target.tau=0.01"]
    assert names(tmp_path, *([each] for each in variants)) == variants


@pytest.mark.parametrize("train_only", [False, True])
def test_wrappers_are_named_by_what_differs_and_may_change_the_yardstick(tmp_path, train_only):
    wrapper = "env.wrappers=[{name: ClipReward, train_only: %s, kwargs: {min_reward: 0, max_reward: %s}}]"
    found = names(tmp_path, *([wrapper % (train_only, high)] for high in (1, 2)))
    assert found == [f"env.wrappers.0.kwargs.max_reward={high}" for high in (1, 2)]
    assert any("differ in env.wrappers" in text for text in compare(tmp_path).warnings) != train_only


def with_code(run, reference, in_place_of="Own", **folders):
    record = storage.read_json(run / "run.json", "run")
    record["setup"]["config"] = record["setup"]["config"].replace(in_place_of, reference)
    record["setup"]["code"] = {
        label: new_folder("/project") | {"files": files} for label, files in folders.items()
    }
    storage.write_json(run / "run.json", "run", record)


def test_an_edited_environment_is_another_yardstick(tmp_path):
    for text in ("easy", "hard"):
        with_code(fake_run(tmp_path, 1, "env.id=Own"), "code/env.py:make", code={"env.py": text})
    assert any("differ in code/env.py" in text for text in compare(tmp_path).warnings)


def test_the_folder_that_a_file_is_stored_in_does_not_split_a_group(tmp_path):
    for seed, label in enumerate(["code", "code2"]):
        run = fake_run(tmp_path, 1, "env.wrappers=[Own]", seed=seed)
        with_code(run, f"{label}/w.py:W", **{label: {"w.py": ""}})
    assert [group.runs for group in compare(tmp_path).groups] == [2]


def test_a_file_that_is_stored_twice_counts_once(tmp_path):
    for seed, labels in enumerate([["code"], ["code", "code2"]]):
        run = fake_run(tmp_path, 1, "env.id=Own", seed=seed)
        with_code(run, f"{labels[-1]}/env.py:make", **{label: {"env.py": ""} for label in labels})
    assert [group.runs for group in compare(tmp_path).groups] == [2]


def test_a_name_leaves_out_the_changes_that_all_groups_have_had(tmp_path):
    first = {"step": 5, "values": {"agent.lr": 0.1}, "before": {"agent.lr": 0.5}}
    second = {"step": 9, "values": {"agent.target": {"every": 2}}, "before": {"agent.target": {"every": 7}}}
    for score, changes in enumerate([[first, second], [first]]):
        record = storage.read_json(path := fake_run(tmp_path, score) / "run.json", "run")
        storage.write_json(path, "run", record | {"setup": record["setup"] | {"changes": changes}})
    assert names(tmp_path) == ["changed=(no more)", "changed=agent.target.every:7->2@9"]


def test_a_run_that_was_changed_on_resuming_joins_only_those_changed_alike(tmp_path):
    for seed, step in enumerate([None, 50, 50, 70]):
        record = storage.read_json(
            path := fake_run(tmp_path, -seed, "agent.lr=0.1", seed=seed) / "run.json", "run"
        )
        if step:
            record["setup"]["changes"] = [
                {"step": step, "values": {"agent.lr": 0.1}, "before": {"agent.lr": 0.5}}
            ]
        storage.write_json(path, "run", record)
    found = compare(tmp_path)
    assert [(group.name, group.runs) for group in found.groups] == [
        ("changed=nothing", 1),
        ("changed=agent.lr:0.5->0.1@50", 2),
        ("changed=agent.lr:0.5->0.1@70", 1),
    ]
    assert any("Changed on resuming" in text for text in found.warnings)


@pytest.mark.parametrize(("data", "groups"), [({"a.csv": "Mg=="}, 2), ({"b.csv": "Mg=="}, 1), ({}, 1)])
def test_runs_differ_by_a_data_file_only_if_they_read_two_versions_of_it(tmp_path, data, groups):
    for seed, own in enumerate([{"a.csv": "MQ=="}, data]):
        fake_run(tmp_path, seed, seed=seed, code={"code": {"origin": "", "files": {}, "data": own}})
    assert len(compare(tmp_path).groups) == groups
