"""Many runs: sweep a grid of configs over seeds, and list and compare the results."""

from .analysis.api import compare
from .analysis.listing import ListedRun, list_runs
from .analysis.summary import Comparison
from .scores.api import RunScore, save_scores
from .sweeps.api import resume_sweep, sweep
from .sweeps.folder import is_sweep
from .sweeps.results import SweepProgress, SweepResult, SweepRun

__all__ = [
    "Comparison",
    "ListedRun",
    "RunScore",
    "SweepProgress",
    "SweepResult",
    "SweepRun",
    "compare",
    "is_sweep",
    "list_runs",
    "resume_sweep",
    "save_scores",
    "sweep",
]
