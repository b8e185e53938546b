"""One run: check a config, train it, resume it, and use or evaluate its policies."""

from ..core.config.presets import preset_text, presets
from .arena import League, Match, Standing, arena
from .checking import Check, check
from .collect import Collected, collect
from .diagnosis import Diagnosis
from .evaluation import Evaluation
from .export.api import Exported, export_policy
from .kinds.connect4.player import Accuracy, Player
from .kinds.search.policy import SearchPolicy
from .kinds.search.results import SearchProgress, SearchResult
from .kinds.two_player.player import GamePlayer
from .loop_state import Progress
from .policies.load import evaluate, load_player, load_policy
from .policies.policy import Policy
from .results import TrainResult
from .resuming import resume
from .session import train
from .survey import Survey

__all__ = [
    "Accuracy",
    "Check",
    "Collected",
    "Diagnosis",
    "Evaluation",
    "Exported",
    "GamePlayer",
    "League",
    "Match",
    "Player",
    "Policy",
    "Progress",
    "SearchPolicy",
    "SearchProgress",
    "SearchResult",
    "Standing",
    "Survey",
    "TrainResult",
    "arena",
    "check",
    "collect",
    "evaluate",
    "export_policy",
    "load_player",
    "load_policy",
    "preset_text",
    "presets",
    "resume",
    "train",
]
