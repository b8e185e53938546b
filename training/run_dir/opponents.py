"""Other runs' policies as opponents. A run keeps copies, because the originals may train on, or move."""

from dataclasses import replace
from pathlib import Path

from ...core.config import fields
from ..files import storage
from .spec import RunSpec


def copy_opponents(setup: RunSpec, files: dict[str, Path], run: Path) -> RunSpec:
    """Copy the policy files, given by key, into a run's folder. The config then names those, relatively."""
    config = setup.config
    for key, file in files.items():
        storage.copy(file, run / (name := f"opponents/{key}.safetensors"))
        config = fields.replace(config, f"env.{key}", name)
    return replace(setup, config=config)
