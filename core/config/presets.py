"""The configs, and the suites of tasks, that ship with the package."""

from importlib.resources import files
from pathlib import Path

from ... import configs
from ..errors import InputError
from ..wording import did_you_mean


def preset_paths() -> dict[str, Path]:
    return _paths("*.yaml")


def suite_paths() -> dict[str, Path]:
    return _paths("suites/*.yaml")


def _paths(pattern: str) -> dict[str, Path]:
    paths = Path(str(files(configs))).glob(pattern)
    return {path.stem: path for path in sorted(paths, key=lambda path: path.stem)}


def presets() -> dict[str, str]:
    """Each preset's name and description."""
    return _described(preset_paths())


def suites() -> dict[str, str]:
    """Each suite's name and description."""
    return _described(suite_paths())


def _described(paths: dict[str, Path]) -> dict[str, str]:
    texts = {name: path.read_text(encoding="utf-8") for name, path in paths.items()}
    return {name: text.splitlines()[0].removeprefix("# ") for name, text in texts.items()}


def preset_text(name: str) -> str:
    return _text(name, preset_paths(), "preset")


def suite_text(name: str) -> str:
    return _text(name, suite_paths(), "suite")


def _text(name: str, paths: dict[str, Path], what: str) -> str:
    if name.lower() not in paths:
        raise InputError(f"{name} is not a {what}.{did_you_mean(name, paths)} `rl {what}s` lists them.")
    return paths[name.lower()].read_text(encoding="utf-8")
