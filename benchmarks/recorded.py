"""Learning from recorded episodes: offline beside d3rlpy's discrete CQL, or from ten demonstrations.

The recording policy is its preset's, from a seed of its own. `make bench-env` installs d3rlpy.
"""

import argparse
import logging
import sys
from contextlib import redirect_stdout
from io import StringIO
from itertools import product
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.core.config.loader import GivenConfig
from rlrun.core.seeds import Purpose, episode_seed
from rlrun.training import collect, evaluate, train

TASKS = {"cartpole": "CartPole-v1", "lunarlander": "LunarLander-v3"}
RECORDING_SEED, UPDATES, EPISODES = 1_000, 10_000, 50


def record(preset: str, folder: Path, episodes: int, epsilon: float) -> Path:
    run = train(preset, {"seed": RECORDING_SEED, "train.threads": 1}, folder / preset).run_dir
    done = collect(run, folder / f"{preset}-data", episodes, epsilon)
    print(
        f"{preset}: {done.steps:,} recorded steps, with a mean return of {done.mean_return:.1f}", flush=True
    )
    return done.path


def steps_and_score(config: GivenConfig, keys: dict[str, Any], episodes: int) -> tuple[int, float]:
    """Train a config, and score its last policy on episodes that it has not seen."""
    with TemporaryDirectory() as folder:
        result = train(config, {"train.threads": 1, "train.device": "cpu"} | keys, folder)
        return result.steps, evaluate(folder, "last", episodes).mean_return


def ours(task: str, data: Path, seed: int) -> float:
    keys = {
        "seed": seed,
        "buffer.dataset": data,
        "buffer.held_out": 0,
        "train.offline": True,
        "train.steps": UPDATES,
        "eval.every": None,
    }
    return steps_and_score({"env": {"id": task}}, keys, EPISODES)[1]


def d3rlpy_cql(task: str, data: Path, seed: int) -> float:
    """Its defaults suit millions of updates, so it gets a higher rate, our batch and our target period."""
    sys.path.append(str(Path(sys.prefix, "d3rlpy")))
    import d3rlpy
    import minari
    import torch

    torch.set_num_threads(1)
    d3rlpy.seed(seed)
    episodes = list(minari.MinariDataset(data / "data"))
    names = ("actions", "rewards", "terminations", "truncations")
    columns = [np.concatenate([getattr(episode, name) for episode in episodes]) for name in names]
    with redirect_stdout(StringIO()):
        dataset = d3rlpy.dataset.MDPDataset(
            np.concatenate([each.observations[:-1] for each in episodes]), *columns
        )
        model = d3rlpy.algos.DiscreteCQLConfig(
            batch_size=64, learning_rate=3e-4, target_update_interval=200
        ).create()
        model.fit(
            dataset, UPDATES, UPDATES, logger_adapter=d3rlpy.logging.NoopAdapterFactory(), show_progress=False
        )
    env = gym.make(task)

    def play(episode: int) -> float:
        (observation, _), total, has_ended = (
            env.reset(seed=episode_seed(0, Purpose.TEST, 0, episode)),
            0.0,
            False,
        )
        while not has_ended:
            observation, reward, *ends, _ = env.step(int(model.predict(observation[None])[0]))
            total, has_ended = total + float(reward), any(ends)
        return total

    return fmean(map(play, range(EPISODES)))


SIDES = {"rlrun": ours, "d3rlpy": d3rlpy_cql}


def steps_to_solve(data: Path | None, seed: int) -> int:
    """Return the step of the first evaluation that reaches -110. The run's length stands for never."""
    keys = {"seed": seed, "buffer.dataset": data, "train.stop_at": -110, "eval.every": 2_500}
    steps, score = steps_and_score("mountaincar", keys, 100)
    label = "with demonstrations" if data else "without"
    print(f"{label}, seed {seed}: {steps:,} steps, then {score:.1f}", flush=True)
    return steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["offline", "demonstrations"])
    parser.add_argument("--seeds", type=int, nargs="+", help="default: 3 to 5 offline, and otherwise 0 to 4")
    parser.add_argument("--presets", nargs="+", choices=TASKS, default=list(TASKS), help="for offline")
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES), help="for offline")
    options = parser.parse_args()
    logging.getLogger("rlrun").setLevel(logging.ERROR)
    with TemporaryDirectory() as folder:
        if options.work == "offline":
            for preset in options.presets:
                data = record(preset, Path(folder), 300, 0.3)
                for side, seed in product(options.sides, options.seeds or range(3, 6)):
                    score = SIDES[side](TASKS[preset], data, seed)
                    print(f"{preset}, {side}, seed {seed}: {score:.1f}", flush=True)
        else:
            for data in (record("mountaincar", Path(folder), 10, 0.0), None):
                steps = [steps_to_solve(data, seed) for seed in options.seeds or range(5)]
                print(f"median: {median(steps):,.0f} steps")


if __name__ == "__main__":
    main()
