"""The layout: imports point down, form no circle, and keep each kind of environment behind its seam."""

import ast
import re
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LEVELS = {
    "cli": 0,
    "experiments": 1,
    "training": 2,
    "agents": 3,
    "buffers": 3,
    "envs": 3,
    "core": 4,
    "configs": 5,
}
FILES = [path.relative_to(ROOT).as_posix() for folder in LEVELS for path in (ROOT / folder).rglob("*.py")]
TABLES_OF_KINDS = {
    "core/config/schema.py",
    "envs/probe.py",
    "training/kinds/table.py",
    "training/policies.py",
    "training/__init__.py",  # The public names.
    "cli/commands/play.py",  # It chooses the terminal view of a game.
    "training/released.py",
    "engine/storage/claims.py",  # The names that need no trust.
}


@cache
def tree_of(file):
    return ast.parse((ROOT / file).read_bytes())


def imported_files(file, tree=None):
    """Those that are imported inside a function, or for type checking alone, count too."""
    package, found = ".".join(["rlrun", *Path(file).parent.parts]), set()
    for node in ast.walk(tree or tree_of(file)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            is_from = isinstance(node, ast.ImportFrom)
            start = resolve_name("." * node.level + (node.module or ""), package) + "." if is_from else ""
            found |= {file_of(start + alias.name) for alias in node.names}
    return found - {None}


def file_of(name):
    top, *parts = name.split(".")
    stems = ["/".join(parts[:end]) for end in (len(parts), len(parts) - 1)] if top == "rlrun" else []
    return next(
        (file for stem in stems for file in (f"{stem}.py", f"{stem}/__init__.py") if file in FILES), None
    )


def test_every_form_of_import_is_seen():
    source = """
import numpy, rlrun.core.kernels.jit
from . import loop
from ..buffers import Replay
if TYPE_CHECKING:
    from .kinds.base import Kind
def later():
    from rlrun.core.errors import RunError
"""
    assert imported_files("training/plan.py", ast.parse(source)) == {
        "core/kernels/jit.py",
        "engine/loop.py",
        "buffers/__init__.py",
        "engine/kind.py",
        "core/errors.py",
    }


def test_imports_point_down():
    pairs = [(file, other) for file in FILES for other in imported_files(file)]
    tops = {pair: [name.partition("/")[0] for name in pair] for pair in pairs}
    assert [pair for pair, (a, b) in tops.items() if a != b and LEVELS[b] <= LEVELS[a]] == []


def test_no_files_import_each_other_in_a_circle():
    graph = {file: imported_files(file) for file in FILES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)  # It raises on a circle.


def words_in_code(file):
    """The words of a file's names, imports and short strings. Docstrings and messages are prose."""
    texts, nodes = [], list(ast.walk(tree_of(file)))
    calls = [node.func for node in nodes if isinstance(node, ast.Call)]
    regex_calls = [call for call in calls if getattr(call, "attr", None) == "search"]
    for node in (node for node in nodes if node not in regex_calls):
        texts += [getattr(node, field, None) for field in ("id", "attr", "name", "arg", "module")]
        texts += [node.value] if isinstance(node, ast.Constant) else []
    names = [text for text in texts if isinstance(text, str) and " " not in text]
    names = [name for name in names if name != "submodule_search_locations"]  # Python's own name.
    return {word.lower() for name in names for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+", name)}


@pytest.mark.parametrize("kind", ["atari", "connect4", "search", "gym"])
def test_a_kind_is_named_only_in_its_own_folders_and_the_tables_of_kinds(kind):
    named_in = {file for file in FILES if kind in words_in_code(file)}
    own = {file for file in FILES if any(part.startswith(kind) for part in Path(file).parts)}
    # A game and a recorded task are Gymnasium environments, and ALE ids need the extra called atari.
    uses_gym = {
        "envs/atari/game.py",
        "experiments/analysis/comparability.py",
        "envs/pettingzoo/section.py",
        "envs/pettingzoo/kind.py",
        "engine/datasets/recorder.py",
        *(file for file in FILES if "envs/pettingzoo/" in file),
    }
    builds_on_it = {"gym": uses_gym, "atari": {"envs/gym/suites.py"}}.get(kind, set())
    assert named_in & own and named_in - own - builds_on_it <= TABLES_OF_KINDS
