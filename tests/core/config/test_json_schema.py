from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from rlrun.core.config import yaml_text
from rlrun.core.config.json_schema import json_schema
from rlrun.core.config.loader import ConfigLayer, Sources, config_text, load_config
from rlrun.core.config.presets import preset_paths
from rlrun.core.errors import ConfigError

EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*/*.yaml"))
EDITOR = Draft202012Validator(json_schema())
GYM, SEARCH = {"id": "CartPole-v1"}, {"kind": "search", "objective": "branin"}


def test_it_is_a_valid_schema_with_the_keys_documentation():
    schema = json_schema()
    Draft202012Validator.check_schema(schema)
    gamma = schema["$defs"]["DqnSection"]["properties"]["gamma"]
    assert gamma["default"] == 0.99 and gamma["description"].startswith("The discount factor")


@pytest.mark.parametrize("path", [*preset_paths().values(), *EXAMPLES], ids=lambda path: path.name)
def test_a_config_fits_as_written_and_as_resolved(path):
    EDITOR.validate(yaml_text.read(path))
    EDITOR.validate(yaml_text.parse(config_text(load_config(path)), ""))


@pytest.mark.parametrize(
    ("tree", "is_valid"),
    [
        ({"train": {"steps": "10_000"}, "agent": {"network": {"hidden": ["1_024"]}}}, True),
        ({"agent": None, "env": GYM | {"kwargs": None, "wrappers": None}}, True),
        ({"agent": {"epsilon": {"end": 0.1}}}, True),
        ({"env": GYM | {"wrappers": ["ClipReward", {"name": "TimeAwareObservation"}]}}, True),
        ({"buffer": {"kind": "mine.py:Mine", "kwargs": {"a": 1}}}, True),
        ({"env": SEARCH | {"burn_in": "old.csv"}}, True),
        ({"env": SEARCH | {"burn_in": ["old.csv", {"file": "new.csv", "column": "loss"}]}}, True),
        ({"train": {"steps": "10k"}}, False),
        ({"train": {"steps": 0}}, False),
        ({"train": {"stpes": 5}}, False),
        ({"env": GYM | {"count": 5000}}, False),
        ({"buffer": {"kind": "prioritised"}}, False),
        ({"buffer": {"kind": "uniform", "alpha": 0.5}}, False),
        ({"agent": {"gamma": 1.5}}, False),
        ({"env": SEARCH | {"space": {"x": {"lo": 0}}}}, False),
    ],
)
def test_an_editor_and_the_loader_agree(tree, is_valid):
    tree = {"env": GYM} | tree
    assert EDITOR.is_valid(tree) == is_valid
    sources = Sources("", [ConfigLayer("file", tree)])
    if is_valid:
        sources.validate()
    else:
        with pytest.raises(ConfigError):
            sources.validate()
