"""Many runs: sweep a grid of configs over seeds, and compare the results."""

from .comparison import compare
from .summary import Comparison
from .sweep_folder import is_sweep
from .sweep_results import SweepProgress, SweepResult, SweepRun
from .sweeping import resume_sweep, sweep

__all__ = [
    "Comparison",
    "SweepProgress",
    "SweepResult",
    "SweepRun",
    "compare",
    "is_sweep",
    "resume_sweep",
    "sweep",
]
