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
from rlrun.core.errors import InputError
from rlrun.training import collect, evaluate, resume, train


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    return collect(small_run(folder / "run", "train.steps=10").run_dir, folder / "data", 4).path


def test_every_key_has_values_to_draw():
    given = tuple(f"{key}." for key in (*VALUES, *SET_BY_TASK))
    leaves = [key for key in all_keys() if not sections_in(key.field.annotation)]
    drawn = [
        key for key in leaves if not f"{key.dotted}.".startswith(given) and not key.dotted.endswith("kind")
    ]
    assert [key.dotted for key in drawn if not values_of(key.dotted, key.field)] == []


@pytest.mark.sampled(2)
@pytest.mark.parametrize("seed", range(int(os.environ.get("RLRUN_RANDOM_CONFIGS", 8))))
def test_a_random_config_works_or_is_refused(tmp_path, dataset, seed):
    print(config := random_config(seed, dataset))
    try:
        train(config, out=(whole := tmp_path / "whole"))
    except InputError as error:
        assert not whole.exists()
        pytest.skip(f"refused: {error}")
    with suppress(KeyboardInterrupt):
        train(config, out=tmp_path / "cut", stop=CrashAfter(Random(seed).randrange(5, 45)))
    result = resume(tmp_path / "cut")
    if config["env"]["kind"] == "search":  # Its state holds its trials' times, and they may end in any order.
        assert result.trials == config["env"]["trials"]
    else:
        assert_same_run(tmp_path / "cut", whole)
    assert len(evaluate(tmp_path / "cut", episodes=2).returns) == 2
