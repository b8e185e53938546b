import re
import runpy
from pathlib import Path

import pytest

from rlrun.core.config.keys import all_keys
from rlrun.core.config.loader import load_config
from rlrun.core.config.merge import is_heading

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [DOCS.parent / "README.md", DOCS.parent / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def test_the_reference_is_up_to_date():
    expected = runpy.run_path(str(DOCS / "make_reference.py"))["reference"]()
    assert (DOCS / "config-reference.md").read_text("utf-8") == expected, "run python docs/make_reference.py"


def test_only_headings_lack_a_description():
    assert [key.dotted for key in all_keys() if not key.field.description and not is_heading(key.field)] == []


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml")], ids=lambda p: p.name)
def test_the_example_configs_load(page, tmp_path):
    for example in blocks(page, "yaml"):
        if re.search(r"^(env|extends):", example, re.MULTILINE):  # A file of tasks has neither.
            path = tmp_path / (example.split()[1] if example.startswith("#") else "c.yaml")
            path.write_text(example)
            load_config(path)


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = "\n".join(blocks(DOCS / "python.md", "python"))
    Path("page.py").write_text(script.replace("5000", "1050").replace("10000", "1100"))
    assert runpy.run_path("page.py")["action"] in (0, 1)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
