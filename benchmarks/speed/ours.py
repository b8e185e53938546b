"""rlrun's side: an ordinary run, with its logs and checkpoints."""

import json
import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from rlrun.agents.units.units import learned
from rlrun.engine.stopwatch import PARTS
from rlrun.training import load_policy, train

from .works import Timing, Work

ROOT = Path(__file__).resolve().parents[2]

logging.getLogger("rlrun").setLevel(logging.ERROR)  # These runs are too short to beat random play.


def config_of(work: Work, seed: int) -> dict[str, Any]:
    is_atari = work.hidden is None
    buffer: dict[str, Any] = {"capacity": work.capacity, "n_step": 1}
    exploring_steps = round(work.exploring_share * work.steps)
    agent: dict[str, Any] = {
        "network": {"kind": "nature"} if is_atari else {"hidden": work.hidden, "layer_norm": False},
        "head": {"loss": "huber"},
        "double": False,
        "lr": work.lr,
        "epsilon": {"start": 1.0, "end": work.last_epsilon, "steps": exploring_steps},
        "target": {"every": work.target_every},
    }
    if work.channels:
        agent["network"] |= {
            "kind": "conv",
            "layers": [{"channels": work.channels, "kernel": 3, "stride": 1}],
        }
    if rainbow := work.rainbow:
        buffer |= {
            "kind": "prioritized",
            "n_step": rainbow.n_step,
            "alpha": rainbow.alpha,
            "beta": rainbow.beta,
        }
        agent |= {
            "network": {"hidden": work.hidden, "layer_norm": True},
            "head": {"kind": "c51", "atoms": rainbow.atoms, "v_min": rainbow.v_min, "v_max": rainbow.v_max},
            "double": True,
            "dueling": True,
            "noisy": True,
            "noise_scale": rainbow.noise_scale,
            "epsilon": 0,
        }
    keys = ("steps", "warmup", "batch_size", "every", "updates", "threads", "device")
    return {
        "seed": seed,
        "env": {"kind": "atari" if is_atari else "gym", "id": work.env, "count": work.envs},
        "buffer": buffer,
        "agent": agent,
        "train": {key: getattr(work, key) for key in keys},
        "eval": {"every": None, "episodes": 1, "max_steps": 1},
    }


def time_ours(work: Work, seed: int, override: str) -> tuple[Timing, np.ndarray]:
    """Return the timing of a run, and the seconds that each of `PARTS` took."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "speed.yaml")
        path.write_text(json.dumps(config_of(work, seed)))
        override = override.format(examples=ROOT / "examples")
        result = train(path, [override], Path(folder, "run"))
        weights = learned(load_policy(result.run_dir, "last").weights())
        parameters = sum(array.size for array in weights.values())
        timing = Timing(result.train_seconds, result.updates, parameters, result.backend)
        return timing, _part_seconds(result.run_dir)


def _part_seconds(run_dir: Path) -> np.ndarray:
    """A log point gives shares of the time since the one before."""
    seconds, logged_at = np.zeros(len(PARTS)), 0
    for point in map(json.loads, (run_dir / "metrics.jsonl").read_text().splitlines()):
        if speed := point.get("time/steps_per_second"):
            shares = np.array([point[f"time/{part}"] for part in PARTS])
            seconds += shares * (point["step"] - logged_at) / speed
            logged_at = point["step"]
    return seconds
