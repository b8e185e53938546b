import re
import runpy
from pathlib import Path

import pytest

from rlrun.core.config.keys import all_keys
from rlrun.core.config.loader import load_config, map_code
from rlrun.core.config.merge import is_heading
from rlrun.core.config.schema import Config
from rlrun.core.usercode.code import UserCode
from rlrun.envs.gym.probe import probe

DOCS = Path(__file__).parents[1] / "docs"


def test_the_reference_is_up_to_date():
    expected = runpy.run_path(str(DOCS / "make_reference.py"))["reference"]()
    assert (DOCS / "config-reference.md").read_text("utf-8") == expected, "run python docs/make_reference.py"


def test_only_headings_lack_a_description():
    assert [key.dotted for key in all_keys() if not key.field.description and not is_heading(key.field)] == []


@pytest.mark.parametrize(
    "page",
    [
        "config.md",
        "gymnasium.md",
        "actions.md",
        "workers.md",
        "vector.md",
        "agents.md",
        "variants.md",
        "memory.md",
        "goals.md",
        "recorded-data.md",
        "atari.md",
        "games.md",
        "team.md",
        "connect4.md",
        "search.md",
        "stable-baselines3.md",
    ],
)
def test_the_example_configs_load(page, tmp_path):
    examples = re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        (tmp_path / "c.yaml").write_text(example)
        load_config(tmp_path / "c.yaml")


def test_the_example_environment_runs(tmp_path):
    page = (DOCS / "gymnasium.md").read_text("utf-8")
    source, text = re.findall(r"```python\n([^`]*)```\s*```yaml\n(.*?)```", page, re.DOTALL)[0]
    (tmp_path / "corridor.py").write_text(source)
    (tmp_path / "c.yaml").write_text(text)
    code = UserCode()
    config = Config.model_validate(map_code(load_config(tmp_path / "c.yaml").model_dump(), code.adopt))
    assert probe(config.env, code).spaces.shape == (8,)


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
