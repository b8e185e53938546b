"""One run: check a config, train it, resume it, and use or evaluate its policies."""

from ..core.config.presets import preset_text, presets
from ..engine.evaluation.diagnosis import Diagnosis
from ..engine.evaluation.episodes import Evaluation
from ..engine.loop_state import Progress
from ..engine.policy import Policy
from ..engine.results import TrainResult
from ..engine.survey import Survey
from ..envs.connect4.player import Accuracy, Player
from ..envs.search.policy import SearchPolicy
from ..envs.search.results import SearchProgress, SearchResult
from ..envs.two_player.player import GamePlayer
from .arena import League, Match, Standing, arena
from .checking import Check, check
from .collect import Collected, collect
from .export.api import Exported, export_policy
from .policies import evaluate, load_player, load_policy
from .resuming import resume
from .session import train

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
