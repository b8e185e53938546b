"""The layout: imports point down, form no circle, and keep each kind of environment in its folder."""

import ast
import pkgutil
import re
import sys
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

from rlrun.core.config.kinds import KINDS, NETWORKS

ROOT = Path(__file__).parents[1]
FLOORS = {
    "cli": 7,
    "experiments": 6,
    "training": 5,
    "envs": 4,
    "engine": 3,
    "agents": 2,
    "buffers": 2,
    "core": 1,
    "configs": 0,
}
FILES = {path.relative_to(ROOT).as_posix() for folder in FLOORS for path in (ROOT / folder).rglob("*.py")}
FOLDERS = sorted({file.split("/")[1] for file in FILES if file.startswith("envs/")} - {"__init__.py"})
BUILDS_ON = {
    "team": {"gym"},
    "atari": {"gym"},
    "connect4": {"two_player"},
    "pettingzoo": {"gym", "two_player"},
}
"""The folders of `envs/` that import others."""
ALSO_NAMED_IN = {
    "atari": {"envs/gym/suites.py"},  # An ALE id needs the extra of that name.
    "connect4": {"training/__init__.py", "training/arena.py"},  # Public names, and the default game.
    "gym": {"engine/datasets/recorder.py", "engine/storage/claims.py"},  # These mean the library.
    "pettingzoo": {"envs/gym/layers.py", "envs/team/make.py"},  # So do these.
    # Public names and types, and MLflow's own `search_runs`.
    "search": {"training/__init__.py", "training/policies.py", "engine/trackers/mlflow_record.py"},
}
"""The files besides the table and a kind's own folder whose code may name the kind."""


@cache
def tree_of(file):
    return ast.parse((ROOT / file).read_bytes())


def imported_names(file, tree=None):
    """Those that are imported inside a function, or for type checking alone, count too."""
    package = ".".join(["rlrun", *Path(file).parent.parts])
    for node in ast.walk(tree or tree_of(file)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            is_from = isinstance(node, ast.ImportFrom)
            start = resolve_name("." * node.level + (node.module or ""), package) + "." if is_from else ""
            yield from (start + alias.name for alias in node.names)


@cache
def imported_files(file, tree=None):
    return {file_of(name) for name in imported_names(file, tree)} - {None}


def reached_from(files):
    found, waiting = set(), set(files)
    while waiting:
        found |= waiting
        waiting = {other for file in waiting for other in imported_files(file)} - found
    return found


def file_of(name):
    top, *parts = name.split(".")
    stems = ["/".join(parts[:end]) for end in (len(parts), len(parts) - 1)] if top == "rlrun" else []
    return next(
        (file for stem in stems for file in (f"{stem}.py", f"{stem}/__init__.py") if file in FILES), None
    )


def test_every_form_of_import_is_seen():
    source = """
import numpy, rlrun.core.kernels.jit
from . import session
from ..buffers import Replay
if TYPE_CHECKING:
    from ..engine.kind import Kind
def later():
    from rlrun.core.errors import RunError
"""
    assert imported_files("training/plan.py", ast.parse(source)) == {
        "core/kernels/jit.py",
        "training/session.py",
        "buffers/__init__.py",
        "engine/kind.py",
        "core/errors.py",
    }


def test_imports_point_down():
    pairs = [(file, other) for file in FILES for other in imported_files(file)]
    tops = {pair: [name.partition("/")[0] for name in pair] for pair in pairs}
    assert [pair for pair, (a, b) in tops.items() if a != b and FLOORS[b] >= FLOORS[a]] == []


def test_no_files_import_each_other_in_a_circle():
    graph = {file: imported_files(file) for file in FILES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)  # It raises on a circle.


@cache
def words_in_code(file):
    """The words of a file's names, imports and short strings. Docstrings and messages are prose."""
    texts, nodes = [], list(ast.walk(tree_of(file)))
    calls = [node.func for node in nodes if isinstance(node, ast.Call)]
    regex_calls = [call for call in calls if getattr(call, "attr", None) == "search"]
    for node in set(nodes) - set(regex_calls):
        texts += [getattr(node, field, None) for field in ("id", "attr", "name", "arg", "module")]
        texts += [node.value] if isinstance(node, ast.Constant) else []
    names = [text for text in texts if isinstance(text, str) and " " not in text]
    names = [name for name in names if name != "submodule_search_locations"]  # Python's own name.
    return {word.lower() for name in names for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+", name)}


def files_in(*folders):
    return {file for file in FILES if file.startswith(tuple(f"envs/{folder}/" for folder in folders))}


@pytest.mark.parametrize("kind", ALSO_NAMED_IN)
def test_a_kind_is_named_only_in_its_folder_and_the_table(kind):
    """The command line has views of the kinds, and the migrations know what each once stored."""
    files = (file for file in FILES if not file.startswith("cli/") and "migrations" not in file)
    named_in = {file for file in files if kind in words_in_code(file)}
    builders = [folder for folder, bases in BUILDS_ON.items() if kind in bases]
    assert named_in - files_in(kind, *builders) - ALSO_NAMED_IN[kind] == {"core/config/kinds.py"}


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_kind_imports_only_those_that_it_builds_on(folder):
    imported = {other for file in files_in(folder) for other in imported_files(file)} & files_in(*FOLDERS)
    assert {file.split("/")[1] for file in imported} - {folder} == BUILDS_ON.get(folder, set())


def test_the_sections_import_neither_torch_nor_an_extra():
    """Every command reads them all."""
    sections = {file_of(name.partition(":")[0]) for name in (*KINDS.values(), *NETWORKS)}
    libraries = {name.partition(".")[0] for file in reached_from(sections) for name in imported_names(file)}
    assert libraries - sys.stdlib_module_names - {"numpy", "pydantic", "yaml"} == {"rlrun"}


@pytest.mark.parametrize("folder", FOLDERS)
def test_environments_do_not_import_their_kind(folder):
    """A worker process starts quickly only without the engine's agents."""
    environments = {file for file in files_in(folder) if defines_environments(file)}
    assert environments and "engine/kind.py" not in reached_from(environments)


def defines_environments(file):
    classes = (node for node in tree_of(file).body if isinstance(node, ast.ClassDef))
    return any(re.search("Envs|Copies|Table", ast.unparse(base)) for each in classes for base in each.bases)


def test_each_name_that_the_manual_shows_can_be_imported():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.py")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    names = set(re.findall(rf"\brlrun\.(?:{'|'.join(FLOORS)})(?:\.\w+)*", text))
    for module, listed in re.findall(r"from (rlrun\S*) import (\([^)]*|[\w, ]+)", text):
        names |= {f"{module}.{name}" for name in re.findall(r"\w+", listed)}
    assert "rlrun.training.train" in names and "rlrun.core.errors" in names
    for name in sorted(names):
        pkgutil.resolve_name(name)
