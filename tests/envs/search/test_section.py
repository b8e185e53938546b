from pathlib import Path

import pytest

from rlrun.core.config.loader import config_text, load_config, stored_sources
from rlrun.core.errors import ConfigError

BASE = (
    "env: {kind: search, objective: {python: o.py:f}, space: {a: {low: 0, high: 1}, kind: {choices: [p, q]}}}"
)


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def loaded(*overrides, text=BASE):
        Path("c.yaml").write_text(text)
        return load_config("c.yaml", overrides)

    return loaded


def test_an_env_section_alone_gets_the_agent_the_buffer_and_the_budget(load):
    config = load("env.trials=7")
    assert (config.agent.kind, config.buffer.kind, config.buffer.capacity) == ("continuous", "elite", None)
    assert (config.train.steps, config.train.warmup, config.env.direction) == (14, 0, "minimize")
    assert (config.agent.gamma, load("env.reward=every_step").agent.gamma) == (1, 0)


def test_a_stored_config_keeps_the_order_of_its_space_and_takes_a_new_length(load):
    text = config_text(load())
    stored = stored_sources(text, "c", ["env.trials=3", "env.space.b={low: 1, high: 2}"]).validate()
    assert (list(stored.env.space), stored.train.steps, stored.buffer.n_step) == (["a", "kind", "b"], 9, 3)


def test_overrides_reach_into_the_space(load):
    def space(*overrides):
        return load("env.space={x.y: {low: 1, high: 2}}", *overrides).model_dump()["env"]["space"]

    assert space("env.space.x.y.high=5")["x.y"] == {"low": 1, "high": 5}
    assert space("env.space.x.y={choices: [1]}")["x.y"] == {"choices": [1]}
    assert space("env.space.a={choices: [1]}")["a"] == {"choices": [1]}
    assert space("env.space.kind={low: 3, high: 4}")["kind"] == {"low": 3, "high": 4}
    assert space("env.space.model.type={choices: [1]}")["model.type"] == {"choices": [1]}
    assert list(space("env.space.a=null", "env.space.x.y=null")) == ["kind"]
    assert list(load("env.space=null", "env.space.z={low: 0, high: 1}").env.space) == ["z"]


def test_a_command_keeps_its_words_as_typed_and_runs_beside_its_file(load, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/c.yaml").write_text(
        "extends: ../c.yaml\nenv: {objective: {command: [./b, 3.10, 010, no, null, {a}, '-k={kind}']}}"
    )
    load()
    objective = load_config("sub/c.yaml", ["env.objective.timeout=5"]).env.objective
    assert objective.command == ["./b", "3.10", "010", "no", "null", "{a}", "-k={kind}"]
    assert (objective.python, objective.folder, objective.timeout) == (None, str(tmp_path / "sub"), 5)


def test_a_tuned_config_is_copied_in_and_can_be_overridden_or_replaced():
    def tuned(*overrides):
        return load_config("search-cartpole", overrides).env.objective.config

    assert tuned()["env"] == {"id": "CartPole-v1"}
    assert tuned("env.objective.config.train.steps=9")["train"] == {"steps": 9, "warmup": 500}
    assert "warmup" not in tuned("env.objective.config=acrobot")["train"]


def test_a_builtins_space_is_overridden_by_name_and_goes_with_it(load):
    def bounds(config):
        return [(each.low, each.high) for each in config.env.space.values()]

    branin = "env: {kind: search, objective: branin}"
    assert bounds(load("env.space.x2.high=3", text=branin)) == [(-5, 10), (0, 3)]
    swapped = "env: {kind: search, objective: branin, space: {x2: {low: 2, high: 3}, x1: {low: 0, high: 1}}}"
    assert bounds(load(text=swapped)) == [(0, 1), (2, 3)]
    with pytest.raises(ConfigError, match="takes 2 parameters, not 1"):
        load("env.space.x1=null", text=branin)
    stored = config_text(load(text=branin))
    assert bounds(load("env.objective=styblinski_tang", text=stored)) == [(-5, 5)] * 4


def test_scores_of_one_builtin_are_not_burned_into_another():
    assert len(load_config("search", ["env.objective={builtin: hartmann4}"]).env.burn_in) == 4
    assert load_config("search", ["env.objective.builtin=styblinski_tang"]).env.burn_in == []


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("env.space.a.low=2", r"env.space.a: low \(2\) must be below high"),
        ("env.space.a.log=true", "log scale needs a low above 0"),
        ("env.space.a={type: int, high: 2.5}", "whole numbers"),
        ("env.space.a.hgih=2", "Did you mean high"),
        ("env.space.b=[0, 1]", "b must be like"),
        ("env.space.b={low: 0}", "give low and high"),
        ("env.space.kind.choices=[1, '1']", "written alike"),
        ("env.space.kind.choices=[no, x]", "ambiguous"),
        ("env.space=null", "env.space: is missing"),
        ("env.objective={builtin: branin}", "takes numbers only"),
        ("env.objective={builtin: hartmann6}", "takes 6 parameters, not 2"),
        ("env.objective={builtin: branin, python: a.py:f}", "exactly one"),
        ("env.objective={command: [x, '{a}', '{knid}']}", "never passes the parameter kind"),
        ("env.objective={command: 'x {a}'}", "must be a list"),
        ("env.objective={python: score}", "objective.py:score"),
        ("env.objective.score=loss", "command only"),
        ("env.objective={config: c.yaml, seeds: 0}", "seeds: must be at least 1"),
        ("env.objective.config=catpole", "Did you mean cartpole"),
        ("env.burn_in=[{score: 1}]", "give params and a score"),
        ("train.steps=50", "length is env.trials"),
        ("buffer.n_step=1", "end of its trial"),
        ("eval.episodes=3", "evaluates nothing"),
        ("eval.episodes=10", "evaluates nothing"),
        ("agent.lr=0.01", "agent.lr: .*Add agent.model=ensemble"),
        ("train.updates=20", "train.updates: .*Add agent.model=ensemble"),
        ("agent.gamma=0.99", "only 1 makes"),
        ("agent.kind=dqn", "Use continuous"),
        ("train.device=cuda", "on the CPU"),
    ],
)
def test_what_cannot_work_is_refused(load, override, message):
    with pytest.raises(ConfigError, match=message):
        load(override)


def test_a_config_that_tunes_itself_and_a_continuous_agent_elsewhere_are_refused(load):
    with pytest.raises(ConfigError, match="cycle"):
        load(text="env: {kind: search, objective: {config: c.yaml}}")
    with pytest.raises(ConfigError, match="Use dqn"):
        load(text="env: {id: A}\nagent: {kind: continuous}")
