import re
from threading import Event

import numpy as np
import pytest
from run_kit import write_config

from rlrun.core.errors import InputError
from rlrun.experiments import sweep
from rlrun.experiments.sweeps.grid import Grid, split_values
from rlrun.experiments.sweeps.plan import job_count, plan_sweep
from rlrun.training import check


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2"],
        ["[64,64]"],
        ["[64,64]", "[256, [1,2]]"],
        ["{start: 1, end: 0}", "0.1"],
        ['"a,b"', "'c,''d,'", r'"e\",f"'],
        ['["],", x]', "y"],
        ["it's", "o'clock"],
    ],
)
def test_only_outer_commas_split(values):
    assert split_values(",".join(values)) == values


def test_a_product_varies_only_keys_with_several_values():
    grid = Grid.parse(
        ["buffer.kind=uniform,elite", "agent.network.hidden=[8,8]", "agent.lr=1e-3, 2"], 1, False
    )
    assert grid.fixed == {"agent.network.hidden": "[8,8]"}
    assert list(grid.points) == [
        f"buffer.kind={kind},agent.lr={lr}" for kind in ("uniform", "elite") for lr in ("1e-3", "2")
    ]


def test_mappings_plan_the_same_runs_as_texts():
    def plan(overrides):
        return plan_sweep({"env": {"id": "CartPole-v1"}}, Grid.parse(overrides, 2, False), 1, False, Event())

    mapping = {"train.steps": np.int64(300), "agent.network.hidden": (8, 8), "agent.grad_clip": None}
    texts = ["train.steps=300", "agent.network.hidden=[8,8]", "agent.grad_clip=null"]
    assert plan(mapping).manifest == plan(texts).manifest


def test_an_ablation_tries_each_other_value_alone():
    assert Grid.parse(["a=1,2,3", "b=x,y"], 1, True).points == {
        "base": {"a": "1", "b": "x"},
        "a=2": {"a": "2", "b": "x"},
        "a=3": {"a": "3", "b": "x"},
        "b=y": {"a": "1", "b": "y"},
    }


def test_names_are_safe_and_distinct_on_any_file_system():
    values = ["a/b", "a_b", "A_B", "../..", "..", "x.", "x", "'a:*?'", "é", "è", "a_b~1", "[]"]
    values += ["y" * 300 + middle + "y" * 300 for middle in "12"]
    keys = ["env.kwargs.a/b", "env.kwargs." + "k" * 190]
    names = list(Grid.parse([f"{key}={','.join(values)}" for key in keys], 1, False).points)
    assert len({name.lower() for name in names}) == len(values) ** 2
    assert all(re.fullmatch(r"[\w.,=+~-]{1,160}", name, re.ASCII) for name in names)
    assert not any(".." in name or name.endswith(".") for name in names)


def planned(tmp_path, *arguments, config=None, seeds=None, ablate=False, jobs=None):
    grid = Grid.parse(arguments, seeds, ablate)
    return plan_sweep(config or write_config(tmp_path), grid, jobs, False, Event()).manifest


def test_seeds_count_up_from_the_configs_or_are_listed(tmp_path):
    assert planned(tmp_path, seeds=2).seeds == [0, 1]
    assert planned(tmp_path, "seed=100", seeds=3).seeds == [100, 101, 102]
    assert planned(tmp_path, "seed=7,3").seeds == [7, 3]


def test_repeating_the_configs_kind_keeps_its_keys(tmp_path):
    config = tmp_path / "c.yaml"
    config.write_text(f"extends: {write_config(tmp_path)}\nbuffer: {{kind: prioritized, alpha: 0.25}}")
    manifest = planned(tmp_path, "buffer.kind=prioritized,uniform", config=config, ablate=True)
    base, other = (manifest.config(point).buffer for point in manifest.points)
    assert (base.alpha, other.kind) == (0.25, "uniform")


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("asked", "jobs", "threads", "at_once"),
    [
        ("auto", None, 1, 4),
        ("auto", 2, 2, 2),
        ("auto", 1, 4, 1),
        (2, None, 2, 2),
        (3, 4, 3, 4),
        (9, None, 9, 1),
    ],
)
def test_threads_are_shared_out(tmp_path, monkeypatch, asked, jobs, threads, at_once):
    for module in ("engine.factory.hardware", "experiments.sweeps.plan"):
        monkeypatch.setattr(f"rlrun.{module}.cores", lambda: 4)
    large = ["agent.network.hidden=[512,512]", "train.batch_size=64", f"train.threads={asked}"]
    assert check(write_config(tmp_path), large).config["train"]["threads"] == (
        4 if asked == "auto" else asked
    )
    manifest = planned(tmp_path, *large, seeds=10, jobs=jobs)
    assert manifest.config(manifest.points[0]).train.threads == threads
    assert job_count(manifest, jobs, 10) == at_once


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        (["agent.lr=1e-3,0.001"], {}, "has the value 0.001 twice"),
        (["buffer.kind=uniform,UNIFORM"], {}, "resolve to the same config"),
        (["agent.backend=auto,compiled"], {}, "resolve to the same config"),
        (["agent.lr=1,2", "agent.lr=3"], {}, "agent.lr: is given twice"),
        (["agent.lr=1,"], {}, "has no value"),
        (["agent.lr"], {}, "is not an override"),
        (["agent.gamma=0.9,7"], {}, "(?s)agent.gamma.*in the runs with agent.gamma=7"),
        (["env.id=CartPole-v1,Nowhere-v0"], {}, "in the runs with env.id=Nowhere-v0"),
        ([f"env.kwargs.k{key}=1,2,3" for key in range(40)], {}, "at most 1,000 configs"),
        ([], {"seeds": 10**12}, "10,000 runs"),
        ([], {"seeds": 0}, "--seeds must be"),
        (["seed=1,2"], {"seeds": 3}, "lists 2 seeds"),
        (["seed=1,-2"], {}, "seed: "),
        (["agent.lr=1"], {"ablate": True}, "--ablate needs"),
        ([], {"jobs": 0}, "--jobs must be"),
        ([], {"jobs": 1, "cluster": "tcp://127.0.0.1:1"}, "not both"),
        ("agent.lr=1,2", {}, "must be a list"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, grid, options, message):
    with pytest.raises(InputError, match=message):
        sweep(write_config(tmp_path), grid, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
