"""An environment that a caller hands over in Python, as `train(config, env=…)`."""

from dataclasses import dataclass
from typing import Any


@dataclass
class GivenEnv:
    source: Any
    """The environment itself, or a class or function that makes one."""
