"""A given value counts as given, and a config that an earlier release stored keeps its meaning."""

import pytest

from rlrun.core.config.loader import config_text, load_config, stored_sources, tree_text
from rlrun.core.config.migrations import was_stored
from rlrun.core.errors import ConfigError
from rlrun.envs.search.objectives.tuned_config import tuned_sources

POLE = {"env": {"id": "CartPole-v1"}}
OLD_AGENT = {
    "backup": {"kind": "soft", "temperature": 0.03, "clip": -1.0},
    "head": {"kind": "c51", "v_min": 0.0, "v_max": 5.0},
    "losses": [],
}


def kinds_of_losses(config):
    return [loss.kind for loss in config.agent.losses]


def test_a_soft_backups_given_numbers_are_in_the_tasks_units(tmp_path):
    (file := tmp_path / "soft.yaml").write_text(tree_text(POLE | {"agent": OLD_AGENT}))
    config = load_config(file)
    for each in (config, stored_sources(config_text(config), "").validate()):
        assert each.agent.backup.scaled(1000) == pytest.approx((3e-5, 0.9, -1e-3))
        assert not each.agent.head.clip_returns
    assert load_config(POLE, ["agent.backup.kind=soft"]).agent.backup.scaled(1000) == (0.03, 0.9, -1)


def test_an_older_stored_config_keeps_its_meaning():
    config = stored_sources(tree_text(POLE | {"agent": OLD_AGENT}), "", ["buffer.dataset=data"]).validate()
    assert config.agent.backup.scaled(1000) == (0.03, 0.9, -1)
    assert config.agent.head.clip_returns and kinds_of_losses(config) == ["margin"]


def trial_of_older_search(tuned, params):
    env = {"kind": "search", "objective": {"config": tuned}, "space": {"agent.gamma": {"low": 0, "high": 1}}}
    resumed = config_text(stored_sources(tree_text({"env": env}), "").validate())
    return tuned_sources(stored_sources(resumed, "").validate().env, params).validate()


def test_the_config_within_an_older_search_keeps_its_meaning():
    agent = trial_of_older_search(POLE | {"agent": OLD_AGENT}, {}).agent
    assert agent.backup.scaled(1000) == (0.03, 0.9, -1) and agent.head.clip_returns


def test_each_trial_of_an_older_search_gets_the_first_defaults_that_it_lacks():
    config = trial_of_older_search(POLE, {})
    agent = config.agent
    assert (agent.lr, agent.epsilon.steps, agent.network.layer_norm) == (1e-3, 10_000, False)
    assert (config.train.checkpoint_every, config.train.every, agent.head.loss) == (10_000, 1, "huber")
    config = trial_of_older_search(POLE, {"agent.noisy": True, "agent.memory": {}, "agent.lr": 0.1})
    assert (config.agent.epsilon, config.train.every, config.agent.lr) == (0, 32, 0.1)


@pytest.mark.parametrize(("edition", "loss"), [(1, "huber"), (2, "squared")])
def test_a_subclass_of_the_scalar_head_keeps_the_loss_of_its_edition(edition, loss):
    stored = POLE | {"defaults": edition, "agent": {"head": {"kind": "code/mine.py:Head"}}}
    assert stored_sources(tree_text(stored), "").validate().agent.head.loss == loss


@pytest.mark.parametrize(
    ("config", "overrides"),
    [
        (POLE | {"defaults": 2}, []),
        (POLE, ["defaults=1"]),
        ({"env": {"kind": "search", "objective": {"config": POLE | {"defaults": 1}}}}, []),
    ],
)
def test_the_key_defaults_is_refused_with_the_upgrade_step(tmp_path, config, overrides):
    (file := tmp_path / "config.yaml").write_text(tree_text(config))
    for given in (config, file):
        with pytest.raises(ConfigError, match=r"defaults: this key is gone.*layer_norm: false"):
            load_config(given, overrides)


def test_a_stored_config_is_told_from_a_persons():
    assert was_stored(load_config(POLE).model_dump())
    assert not was_stored(POLE | {"defaults": 1, "seed": 3, "buffer": {}, "train": {"precision": "auto"}})


@pytest.mark.parametrize(
    ("agent", "overrides", "expected"),
    [
        ({"losses": []}, [], []),
        ({"losses": None}, ["train.offline=true"], []),
        ({"losses": ["cql"]}, [], ["cql"]),
        ({}, [], ["margin"]),
        ({"losses": []}, ["agent.losses=auto", "train.offline=true"], ["cql"]),
    ],
)
def test_a_data_set_brings_a_loss_only_if_none_is_given(agent, overrides, expected):
    tree, overrides = POLE | {"agent": agent}, ["buffer.dataset=data", *overrides]
    assert kinds_of_losses(load_config(tree, overrides)) == expected
    stored = config_text(load_config(tree))
    assert kinds_of_losses(stored_sources(stored, "", overrides).validate()) == expected


@pytest.mark.parametrize(("bound", "is_clipped"), [(100.0, False), (20.0, True)])
def test_an_older_run_may_cut_its_returns_only_at_a_support_that_was_chosen(bound, is_clipped):
    text = f"env: {{id: A}}\nagent: {{gamma: 0.99, head: {{kind: c51, v_min: {-bound}, v_max: {bound}}}}}"
    assert stored_sources(text, "old").validate().agent.head.clip_returns == is_clipped
