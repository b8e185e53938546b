"""One run: check a config, train it, resume it, and use or evaluate its policies."""

from ..core.presets import preset_text, presets
from .connect4 import Accuracy, Player, load_player
from .evaluation import Evaluation
from .export import Exported, export_policy
from .loop import Progress
from .plan import Check, check
from .policy import Policy, evaluate, load_policy
from .resuming import resume
from .search.policy import SearchPolicy
from .search.run import SearchProgress
from .session import SearchResult, TrainResult, train

__all__ = [
    "Accuracy",
    "Check",
    "Evaluation",
    "Exported",
    "Player",
    "Policy",
    "Progress",
    "SearchPolicy",
    "SearchProgress",
    "SearchResult",
    "TrainResult",
    "check",
    "evaluate",
    "export_policy",
    "load_player",
    "load_policy",
    "preset_text",
    "presets",
    "resume",
    "train",
]
