"""Each key says on its own field what the rest of the program must know of it."""

from typing import Annotated

import pytest
from pydantic import create_model

from rlrun.agents.learners.compiled.support import SUPPORTED, why_not_compiled
from rlrun.core.config.agent import DqnSection
from rlrun.core.config.fields import EFFECTS, Count, Mark
from rlrun.core.config.keys import all_keys
from rlrun.core.config.loader import load_config
from rlrun.core.config.merge import is_heading
from rlrun.core.config.network import ConvLayer, ConvNetwork
from rlrun.core.config.train import Eval
from rlrun.experiments.analysis.settings import settings_of


def without_one_of(marks, keys):
    return [f"{key.section.__name__}: {key.dotted}" for key in keys if sum(map(key.has, marks)) != 1]


def test_each_key_says_how_it_affects_groups_and_scores():
    keys = [key for key in all_keys() if not key.dotted.endswith(".kind") and not is_heading(key.field)]
    assert without_one_of(EFFECTS, keys) == [], f"Give each of these one of {EFFECTS}."


def test_each_key_of_a_compiled_section_says_which_learner_takes_it():
    marks = (Mark.COMPILED, Mark.ANY_LEARNER, Mark.TORCH)
    keys = [key for key in all_keys() if key.section in {*SUPPORTED, ConvLayer}]
    assert without_one_of(marks, keys) == [], f"Give each of these one of {marks}."


@pytest.mark.parametrize(
    ("mark", "at_default", "otherwise"),
    [(Mark.SETTING, False, False), (Mark.TORCH, True, False), (Mark.COMPILED, True, True)],
)
def test_a_new_key_is_compiled_only_as_far_as_it_says(mark, at_default, otherwise):
    layer = create_model("Layer", __base__=ConvLayer, groups=(Annotated[Count, mark], 1))
    agents = [DqnSection(network=ConvNetwork(layers=[layer(channels=2, groups=n)])) for n in (1, 2)]
    assert [why_not_compiled(agent) is None for agent in agents] == [at_default, otherwise]


@pytest.mark.parametrize(("mark", "splits"), [(Mark.SETTING, True), (Mark.INCIDENTAL, False)])
def test_a_new_key_splits_groups_as_it_says(tmp_path, mark, splits):
    section = create_model("NewEval", __base__=Eval, patience=(Annotated[Count, mark], 1))
    config = load_config("cartpole")
    whole = create_model("NewConfig", __base__=type(config), eval=(section, ...))
    config = whole(**dict(config) | {"eval": section()})
    spec = {"code": {}, "changes": [], "packages": {}, "time_limit": None, "dataset": None}
    settings = settings_of(config, spec, tmp_path)
    assert ("eval.patience" in settings) == splits
