"""Hindsight on flipping bits: 30 against plain DQN, or 15 in a race with Stable-Baselines3's HER.

In the race both sides get Stable-Baselines3's own task, and stop at the first of their evaluations that
solves 90% of 50 episodes. The times leave out imports and evaluations.
"""

from itertools import product
from pathlib import Path
from time import perf_counter
from typing import Any

import gymnasium as gym
from trials import in_processes, parser, trial

EXAMPLE = Path(__file__).parents[1] / "examples" / "goals" / "config.yaml"
THIRTY_BITS = {
    "env.kwargs.bits": 30,
    "agent.network.hidden": [256],
    "agent.dueling": True,
    "train.steps": 60_000,
    "eval.every": None,
}
BITS, PERIOD, EPISODES, MOST_STEPS = 15, 1_000, 50, 50_000


class StopWhenSolved:
    def on_evaluation(self, run: Any, metrics: dict[str, float]) -> None:
        if metrics["eval/success_rate"] >= 0.9:
            run.stop()


def peers_task(bits: int) -> gym.Env:
    from stable_baselines3.common.envs import BitFlippingEnv

    return BitFlippingEnv(bits)


def thirty_bits(share: float, seed: int) -> None:
    done = trial(EXAMPLE, THIRTY_BITS | {"buffer.hindsight": share, "seed": seed})
    print(
        f"hindsight {share}, seed {seed}: {done.scores.success_rate:.0%} in {done.seconds:.0f} s", flush=True
    )


def ours(seed: int) -> tuple[int, float]:
    task = {"env.id": f"{__file__}:peers_task"}
    stopping = {
        "eval.every": PERIOD,
        "eval.episodes": EPISODES,
        "train.callbacks": f"{__file__}:StopWhenSolved",
    }
    result = trial(EXAMPLE, task | stopping | {"seed": seed, "train.steps": MOST_STEPS}).result
    return result.steps, result.train_seconds


def peer(seed: int) -> tuple[int, float]:
    """Its defaults suit millions of steps, so it gets a higher rate and more updates."""
    import torch
    from stable_baselines3 import DQN, HerReplayBuffer

    torch.set_num_threads(1)
    model = DQN(
        "MultiInputPolicy",
        peers_task(BITS),
        replay_buffer_class=HerReplayBuffer,
        replay_buffer_kwargs={"n_sampled_goal": 4, "goal_selection_strategy": "future"},
        learning_rate=5e-4,
        train_freq=1,
        learning_starts=100,
        exploration_final_eps=0.02,
        target_update_interval=500,
        batch_size=32,
        buffer_size=100_000,
        seed=seed,
        device="cpu",
    )
    task, seconds = peers_task(BITS), 0.0

    def is_solved(episode: int) -> bool:
        (observation, _), terminated, truncated = task.reset(seed=episode), False, False
        while not (terminated or truncated):
            observation, _, terminated, truncated, _ = task.step(
                model.predict(observation, deterministic=True)[0]
            )
        return terminated

    def goes_on(*_: object) -> bool:
        nonlocal seconds
        if model.num_timesteps % PERIOD:
            return True
        began, share = perf_counter(), sum(map(is_solved, range(EPISODES))) / EPISODES
        seconds -= perf_counter() - began
        return share < 0.9

    began = perf_counter()
    model.learn(MOST_STEPS, goes_on)
    return model.num_timesteps, seconds + perf_counter() - began


def race(seed: int) -> None:
    (own_steps, own), (other_steps, other) = ours(seed), peer(seed)
    times = f"rlrun {own:.1f} s, {own_steps} steps; Stable-Baselines3 {other:.1f} s, {other_steps} steps"
    print(f"seed {seed}: {times}; ratio {own / other:.3f}", flush=True)


if __name__ == "__main__":
    arguments = parser(__doc__, seeds=3)
    arguments.add_argument("work", choices=["thirty", "race"])
    options = arguments.parse_args()
    if options.work == "race":
        list(in_processes(race, product(options.seeds), options.jobs))
    else:
        list(in_processes(thirty_bits, product((0.8, 0), options.seeds), options.jobs))
