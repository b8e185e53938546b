"""The configs that ship with the package."""

from importlib.resources import files
from pathlib import Path

from ... import configs
from ..errors import InputError
from ..wording import did_you_mean


def preset_paths() -> dict[str, Path]:
    paths = Path(str(files(configs))).glob("*.yaml")
    return {path.stem: path for path in sorted(paths, key=lambda path: path.stem)}


def presets() -> dict[str, str]:
    """Each preset's name and description."""
    return {name: preset_text(name).splitlines()[0].removeprefix("# ") for name in preset_paths()}


def preset_text(name: str) -> str:
    paths = preset_paths()
    if name.lower() not in paths:
        raise InputError(f"{name} is not a preset.{did_you_mean(name, paths)} `rl presets` lists them.")
    return paths[name.lower()].read_text(encoding="utf-8")
