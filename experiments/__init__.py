"""Many runs: sweeps over configs and seeds."""

from .sweep_folder import is_sweep
from .sweep_results import SweepProgress, SweepResult, SweepRun
from .sweeping import resume_sweep, sweep

__all__ = ["SweepProgress", "SweepResult", "SweepRun", "is_sweep", "resume_sweep", "sweep"]
