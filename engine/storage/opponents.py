"""Other runs' policies as opponents. A run keeps copies, because the originals may train on, or move."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ...core.config import fields
from . import files as storage
from .spec import RunSpec

Spec = TypeVar("Spec", bound=RunSpec)


def copy_opponents(spec: Spec, files: dict[str, Path], run: Path) -> Spec:
    """Copy the policy files, given by key, into a run's folder. The config then names those, relatively."""
    config = spec.config
    for key, file in files.items():
        storage.copy(file, run / (name := f"opponents/{key}.safetensors"))
        config = fields.with_value(config, f"env.{key}", name)
    return replace(spec, config=config)
