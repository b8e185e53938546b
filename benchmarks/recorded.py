"""Learning from recorded episodes: offline beside d3rlpy's discrete CQL, or from ten demonstrations.

The recording policy is its preset's, from a seed of its own. `make bench-env` installs d3rlpy.
"""

import sys
from contextlib import redirect_stdout
from io import StringIO
from itertools import product
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np
from trials import in_processes, parser, trial

from rlrun.core.seeds import Purpose, episode_seed
from rlrun.training import collect, train

TASKS = {"cartpole": "CartPole-v1", "lunarlander": "LunarLander-v3"}
RECORDING_SEED, UPDATES, EPISODES = 1_000, 10_000, 50


def record(preset: str, folder: Path, episodes: int, epsilon: float) -> Path:
    run = train(preset, {"seed": RECORDING_SEED, "train.threads": 1}, folder / preset).run_dir
    done = collect(run, folder / f"{preset}-data", episodes, epsilon)
    print(
        f"{preset}: {done.steps:,} recorded steps, with a mean return of {done.mean_return:.1f}", flush=True
    )
    return done.path


def ours(task: str, data: Path, seed: int) -> float:
    keys = {
        "seed": seed,
        "buffer.dataset": data,
        "buffer.held_out": 0,
        "train.offline": True,
        "train.steps": UPDATES,
        "eval.every": None,
    }
    return trial({"env": {"id": task}}, keys, EPISODES).scores.mean_return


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


def offline(side: str, preset: str, data: Path, seed: int) -> None:
    score = (ours if side == "rlrun" else d3rlpy_cql)(TASKS[preset], data, seed)
    print(f"{preset}, {side}, seed {seed}: {score:.1f}", flush=True)


def steps_to_solve(data: Path | None, seed: int) -> int:
    """Return the step of the first evaluation that reaches -110. The run's length stands for never."""
    keys = {"seed": seed, "buffer.dataset": data, "train.stop_at": -110, "eval.every": 2_500}
    done = trial("mountaincar", keys)
    label = "with demonstrations" if data else "without"
    print(
        f"{label}, seed {seed}: {done.result.steps:,} steps, then {done.scores.mean_return:.1f}", flush=True
    )
    return done.result.steps


def main() -> None:
    arguments = parser(__doc__, seeds=3)
    arguments.add_argument("work", choices=["offline", "demonstrations"])
    options = arguments.parse_args()
    with TemporaryDirectory() as folder:
        if options.work == "offline":
            for preset in TASKS:
                cases = product(
                    ("rlrun", "d3rlpy"), [preset], [record(preset, Path(folder), 300, 0.3)], options.seeds
                )
                list(in_processes(offline, cases, options.jobs))
        else:
            for data in (record("mountaincar", Path(folder), 10, 0.0), None):
                steps = in_processes(steps_to_solve, product([data], options.seeds), options.jobs)
                print(f"median: {median(steps):,.0f} steps")


if __name__ == "__main__":
    main()
