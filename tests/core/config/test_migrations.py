"""A given value counts as given, and a config that an earlier release stored keeps its meaning."""

import pytest

from rlrun.core.config.loader import config_text, load_config, stored_sources, tree_text
from rlrun.core.config.migrations import migrated, was_stored

POLE = {"env": {"id": "CartPole-v1"}}
OLD_AGENT = {
    "backup": {"kind": "soft", "temperature": 0.03, "clip": -1.0},
    "head": {"kind": "c51", "v_min": 0.0, "v_max": 5.0},
    "losses": [],
}


def kinds_of_losses(config):
    return [loss.kind for loss in config.agent.losses]


@pytest.mark.parametrize("edition", [{}, {"defaults": 1}, {"defaults": 2}])
def test_a_soft_backups_given_numbers_are_in_the_tasks_units(tmp_path, edition):
    (file := tmp_path / "soft.yaml").write_text(tree_text(POLE | edition | {"agent": OLD_AGENT}))
    config = load_config(file)
    for each in (config, stored_sources(config_text(config), "").validate()):
        assert each.agent.backup.scaled(1000) == pytest.approx((3e-5, 0.9, -1e-3))
        assert not each.agent.head.clip_returns
    assert load_config(POLE, ["agent.backup.kind=soft"]).agent.backup.scaled(1000) == (0.03, 0.9, -1)


def test_an_older_stored_config_keeps_its_meaning():
    config = stored_sources(tree_text(POLE | {"agent": OLD_AGENT}), "", ["buffer.dataset=data"]).validate()
    assert config.agent.backup.scaled(1000) == (0.03, 0.9, -1)
    assert config.agent.head.clip_returns and kinds_of_losses(config) == ["margin"]


def test_the_config_within_an_older_search_keeps_its_meaning():
    search = {"env": {"kind": "search", "objective": {"config": POLE | {"agent": OLD_AGENT}}}}
    agent = load_config(migrated(search)["env"]["objective"]["config"]).agent
    assert agent.backup.scaled(1000) == (0.03, 0.9, -1) and agent.head.clip_returns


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
