"""Times whole calls of the replay buffer against cpprb, Stable-Baselines3, and itself at ten times the size.

Needs the `bench` extra and about 2 GB of memory.
"""

import argparse
import itertools
import statistics
import time
from collections.abc import Callable, Iterator

import numpy as np

from rlrun.buffers import Elite, Prioritized, Replay, Sampler, Uniform
from rlrun.core.types import Step

BATCH, SHAPE, EPISODE_STEPS, FILL_ENVS = 64, (4,), 200, 1000

Call = Callable[[], object]


def random_step(rng: np.random.Generator, envs: int, end: bool) -> tuple[np.ndarray, Step]:
    observations = rng.random((envs, *SHAPE), np.float32)
    step = Step(observations, None, rng.random(envs), np.full(envs, float(not end)), np.full(envs, end))
    return rng.integers(2, size=envs), step


def filled(rows: int, sampler: Sampler) -> Replay:
    rng, envs = np.random.default_rng(0), min(FILL_ENVS, max(rows // 1000, 1))
    replay = Replay(SHAPE, capacity=rows, sampler=sampler, envs=envs, seed=0)
    while replay.rows < rows:
        for env in range(envs):
            replay.start(rng.random(SHAPE, np.float32), env=env)
        for index in range(EPISODE_STEPS):
            replay.extend(*random_step(rng, envs, end=index == EPISODE_STEPS - 1))
    return replay


def errors() -> Iterator[np.ndarray]:
    """Made beforehand, so that no contestant is timed on making them."""
    return itertools.cycle(list(np.random.default_rng(1).random((1009, BATCH), np.float32)))


def ours(rows: int, sampler: Sampler) -> Call:
    replay, stream = filled(rows, sampler), errors()
    if sampler.uses_errors:
        return lambda: replay.update(replay.sample(BATCH).ids, next(stream))
    return lambda: replay.sample(BATCH)


def ours_in_a_loop(rows: int) -> Call:
    """What the buffer costs a training loop for each step, once it is full."""
    replay = filled(rows, Uniform())
    actions, step = random_step(np.random.default_rng(0), 1, end=False)
    replay.start(step.observations[0])
    return lambda: (replay.extend(actions, step), replay.sample(BATCH))


def cpprb_prioritized(rows: int) -> Call:
    from cpprb import PrioritizedReplayBuffer

    fields = {"obs": {"shape": SHAPE}, "next_obs": {"shape": SHAPE}, "act": {"dtype": np.int64}}
    buffer = PrioritizedReplayBuffer(rows, fields | {"rew": {}, "done": {}}, alpha=0.6, eps=0.01)
    rng, stream = np.random.default_rng(0), errors()
    while buffer.get_stored_size() < rows:
        actions, step = random_step(rng, FILL_ENVS, end=False)
        buffer.add(
            obs=step.observations, next_obs=step.observations, act=actions, rew=step.rewards, done=step.ends
        )
    return lambda: buffer.update_priorities(buffer.sample(BATCH, beta=0.4)["indexes"], next(stream))


def sb3_uniform(rows: int) -> Call:
    import torch
    from gymnasium.spaces import Box, Discrete
    from stable_baselines3.common.buffers import ReplayBuffer

    torch.set_num_threads(1)
    buffer, rng = ReplayBuffer(rows, Box(0, 1, SHAPE), Discrete(2), device="cpu"), np.random.default_rng(0)
    # `add` takes one row a call. Writing every array directly is quicker, and touches the same pages.
    for array in (buffer.observations, buffer.next_observations, buffer.rewards):
        array[:] = rng.random(array.shape, np.float32)
    for array in (buffer.actions, buffer.dones, buffer.timeouts):
        array[:] = rng.integers(2, size=array.shape)
    buffer.full = True
    return lambda: buffer.sample(BATCH)


def timed(contestants: list[Call], repeats: int, calls: int) -> list[list[float]]:
    """Microseconds a call, [contestant][repeat]. They take turns, so that noise falls on all alike."""
    times: list[list[float]] = [[] for _ in contestants]
    for _ in range(1 + repeats):
        for call, record in zip(contestants, times, strict=True):
            start = time.perf_counter()
            for _ in range(calls):
                call()
            record.append((time.perf_counter() - start) / calls * 1e6)
    return [record[1:] for record in times]  # The first round compiles and warms up.


def spread(values: list[float], digits: int = 1) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=1_000_000, help="the smaller of the two sizes")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--calls", type=int, default=1000, help="in each repeat")
    options = parser.parse_args()
    rows = options.rows
    if rows < FILL_ENVS or options.repeats < 1 or options.calls < 1:
        parser.error(f"give at least {FILL_ENVS} rows, one repeat and one call.")

    def compare(title: str, contestants: dict[str, Call]) -> None:
        first, second = timed(list(contestants.values()), options.repeats, options.calls)
        ratios = [b / a for a, b in zip(first, second, strict=True)]
        print(f"\n{title}")
        for name, times in zip(contestants, (first, second), strict=True):
            print(f"  {name:<20}{spread(times)} µs")
        print(f"  {'ratio':<20}{spread(ratios, 2)}")

    print(f"{rows:,} rows, batch {BATCH}. Median (lowest to highest) of {options.repeats} repeats.")
    for title, sampler, peer, make in (
        ("Prioritized sample and update", Prioritized, "cpprb", cpprb_prioritized),
        ("Uniform sample", Uniform, "Stable-Baselines3", sb3_uniform),
    ):
        compare(title, {"rlrun": ours(rows, sampler()), peer: make(rows)})
    for sampler in (Uniform, Prioritized, Elite):
        compare(
            f"{sampler.__name__} at ten times the size",
            {f"{size:,} rows": ours(size, sampler()) for size in (rows, 10 * rows)},
        )
    (times,) = timed([ours_in_a_loop(rows)], options.repeats, options.calls)
    print(f"\nStore one step and sample uniformly\n  {'rlrun':<20}{spread(times)} µs")


if __name__ == "__main__":
    main()
