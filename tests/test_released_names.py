"""A function or class that was released keeps its place. Add lines to the list, and remove none."""

from importlib import import_module
from pathlib import Path


def test_every_released_name_can_be_imported():
    lines = (Path(__file__).parent / "fixtures/released-names.txt").read_text().splitlines()
    missing = [
        f"{module}.{name}"
        for module, *names in map(str.split, lines)
        for name in names
        if not hasattr(import_module(module), name)
    ]
    assert lines and not missing
