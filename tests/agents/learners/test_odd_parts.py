"""Parts that use their arguments in ways which the compiled learner's lending could miss."""

import pytest
from run_kit import small_run

from rlrun.core.errors import ConfigError
from rlrun.training import check

SOURCE = """
import torch

class Rebuilds:
    def __call__(self, batch, next_values, target_values):
        batch = type(batch)._make(type(batch)(**batch._asdict()))._replace(weights=None)
        return next_values.softmax(1), batch.rewards

class AugmentsData:
    def __call__(self, batch, next_values, target_values):
        batch.observations.data += 0.1
        return next_values.softmax(1), batch.rewards

class Random:
    def mean(self, outputs):
        return torch.nn.functional.dropout(outputs + 1).mean(-1)

    def loss(self, taken, target, fractions):
        return ((taken - target).square().sum(1),) * 2

class Centred(Random):
    def mean(self, outputs):
        return (outputs - outputs.mean(0)).mean(-1)
"""
CARTPOLE = {"env": {"id": "CartPole-v1"}, "train": {"device": "cpu"}}


@pytest.fixture
def parts(tmp_path):
    (tmp_path / "odd.py").write_text(SOURCE)
    return tmp_path / "odd.py"


def test_a_part_may_build_a_batch_of_the_type_that_it_got(tmp_path, parts):
    assert small_run(tmp_path / "run", f"agent.backup.kind={parts}:Rebuilds", "train.steps=60").updates


def test_a_backup_that_changes_the_observations_behind_torchs_back_gets_the_torch_learner(parts):
    assert check(CARTPOLE, [f"agent.backup.kind={parts}:AugmentsData"]).backend == "torch"


@pytest.mark.parametrize("name", ["Random", "Centred"])
def test_a_head_that_gives_a_state_no_fixed_values_is_refused(parts, name):
    with pytest.raises(ConfigError, match="no fixed Q values"):
        check(CARTPOLE, [f"agent.head.kind={parts}:{name}"])
