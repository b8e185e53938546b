"""What a user's callback sees of a run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.config.schema import Config


@dataclass
class Run:
    """The first argument of each of a callback's methods."""

    config: Config
    folder: Path
    network: Any
    """The online network. With the torch learner, it is a `torch.nn.Module`."""
    save_policy: Callable[[str | Path], None]
    """Writes the present policy as a policy file."""
    step: int = 0
    updates: int = 0
    is_stopping: bool = False

    def stop(self) -> None:
        """End the run at this step, after a last evaluation and checkpoint."""
        self.is_stopping = True
