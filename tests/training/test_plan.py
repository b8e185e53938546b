"""Configs that are given in Python, and configs that come from a stored run."""

import json
from pathlib import Path

import numpy as np
import pytest
from run_kit import SMALL, assert_same_run

from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError, InputError
from rlrun.training import resume, train


def test_a_mapping_trains_as_its_file_does_and_is_left_unchanged(tmp_path, unbroken):
    before = json.dumps(SMALL)
    run = train(SMALL, {"train.steps": 200, "agent.network.hidden": (np.int64(8),)}, tmp_path / "run").run_dir
    resume(run, {"train": {"steps": 210}})
    assert load_config(run / "config.yaml").train.steps == 210 and json.dumps(SMALL) == before
    assert_same_run(train(SMALL, {}, tmp_path / "whole").run_dir, unbroken())


def test_a_mapping_extends_a_preset_and_its_values_keep_their_types(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kwargs = {"text": "1e-4", "word": "no", "none": None, "rate": 1e-5, "bound": float("inf"), "empty": ""}
    given = {"extends": "cartpole", "env": {"id": "a.py:A"}}
    config = load_config(given, {"env.kwargs": kwargs, "agent.init_from": Path("old")})
    assert config.env.kwargs == kwargs and config.train == load_config("cartpole").train
    assert (config.env.id, config.agent.init_from) == (f"{tmp_path}/a.py:A", f"{tmp_path}/old")


def looped():
    tree = {}
    tree["env"] = tree
    return tree


@pytest.mark.parametrize(
    ("config", "overrides", "message"),
    [
        ({"env": {"id": dict}}, {}, "name your own code as 'file.py:Name'"),
        (looped(), {}, "cannot be stored"),
        ({}, {}, "is empty"),
        ({"env": {"idd": "A"}}, {}, "the config: env.idd: unknown key. Did you mean env.id"),
        ("cartpole", {1: 2}, "not a dotted key"),
    ],
)
def test_a_bad_mapping_is_refused(config, overrides, message):
    with pytest.raises(InputError, match=message):
        load_config(config, overrides)


@pytest.mark.parametrize(
    ("preset", "key", "said", "unsaid"),
    [
        ("cartpole", "env.foobar", "wrappers", "frame_skip"),
        ("cartpole", "env.frame_skp", "unknown key", "frame_skip"),
        ("cartpole", "env.frame_skip", "only with env.kind: atari", "keys here"),
        ("cartpole", "agent.head.zzz", "kind, loss.", "atoms"),
        ("cartpole-c51", "agent.head.zzz", "atoms", "loss"),
        ("search", "env.zzz", "trials", "wrappers"),
    ],
)
def test_an_unknown_key_is_held_against_the_keys_of_its_own_kind(preset, key, said, unsaid):
    with pytest.raises(ConfigError) as refusal:
        load_config(preset, [f"{key}=1"])
    assert said in refusal.value.problem and unsaid not in refusal.value.problem
