"""A random config trains, resumes exactly and evaluates, or is refused before anything is written.

`RLRUN_RANDOM_CONFIGS=500 pytest tests/test_random_configs.py` tries more of them.
"""

import os
from contextlib import suppress
from random import Random

import pytest
from random_configs import SET_BY_TASK, VALUES, random_config, values_of
from run_kit import CrashAfter, assert_same_run, small_run

from rlrun.core.config.fields import sections_in
from rlrun.core.config.keys import all_keys
from rlrun.core.config.loader import load_config
from rlrun.core.errors import InputError
from rlrun.envs.logs.section import LogsEnv
from rlrun.training import collect, evaluate, resume, train

CONFIGS = os.environ.get("RLRUN_RANDOM_CONFIGS")
DRAWS = 20
"""Of so many configs, one must train. Otherwise a fault that refused them all would pass."""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    return collect(small_run(folder / "run", "train.steps=10").run_dir, folder / "data", 4).path


def test_every_key_has_values_to_draw():
    given = tuple(f"{key}." for key in (*VALUES, *SET_BY_TASK))
    leaves = [
        key for key in all_keys() if not sections_in(key.field.annotation) and key.section is not LogsEnv
    ]
    drawn = [
        key for key in leaves if not f"{key.dotted}.".startswith(given) and not key.dotted.endswith("kind")
    ]
    assert [key.dotted for key in drawn if not values_of(key.dotted, key.field)] == []


def train_first_accepted(seed, dataset, out):
    """Train the first of a seed's configs that is not refused, and return it."""
    for draw in range(DRAWS):
        print(config := random_config(seed * DRAWS + draw, dataset))
        try:
            train(config, out=out)
        except InputError as error:
            print("refused:", error)
            assert not out.exists()
        else:
            return config
    pytest.fail(f"{DRAWS} configs in a row were refused")


def test_most_random_configs_are_valid(dataset):
    valid = 0
    for seed in range(100):
        with suppress(InputError):
            load_config(random_config(seed, dataset))
            valid += 1
    assert valid >= 50


@pytest.mark.sampled(int(CONFIGS or 2))
@pytest.mark.parametrize("seed", range(int(CONFIGS or 12)))
def test_a_random_config_works(tmp_path, dataset, diagnosed, seed):
    config = train_first_accepted(seed, dataset, whole := tmp_path / "whole")
    with suppress(KeyboardInterrupt):
        train(config, out=tmp_path / "cut", stop=CrashAfter(Random(seed).randrange(5, 45)))
    result = resume(tmp_path / "cut")
    if config["env"]["kind"] == "search":  # Its state holds its trials' times, and they may end in any order.
        assert result.trials == config["env"]["trials"]
    else:
        assert_same_run(tmp_path / "cut", whole)
    played = evaluate(tmp_path / "cut", episodes=2).returns
    assert len(played) == (0 if config["env"]["kind"] == "logs" else 2)
