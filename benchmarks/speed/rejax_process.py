"""rejax's side. It runs as a process of its own, in the environment that holds JAX.

It reads a `Work` and a seed as JSON, and prints a `Timing` for each of the buffer's sizes.
"""

import json
import os
import sys
import warnings
from time import perf_counter, process_time

from .works import Timing, Work

BUFFER_SIZES = (1_000, 2_000, 5_000, 10_000)
"""rejax weighs every row of its buffer to draw a batch, so the size sets its speed."""


def keep_to_one_core() -> None:
    """Hold XLA to one core. It sizes its thread pools when it is imported, so this must come first."""
    os.environ |= {"JAX_PLATFORMS": "cpu", "NPROC": "1", "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"}
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def run(work: Work, seed: int, buffer_size: int) -> Timing:
    import jax
    from rejax import DQN

    algorithm = DQN.create(
        env=work.env,
        agent_kwargs={"activation": "relu"},  # Its hidden layers are always 64x64.
        ddqn=False,
        num_envs=work.envs,
        num_epochs=work.updates,
        total_timesteps=work.steps,
        buffer_size=buffer_size,
        fill_buffer=work.warmup - 1,  # It compares this with the count before a step.
        batch_size=work.batch_size,
        learning_rate=work.lr,
        target_update_freq=work.target_every,
        polyak=0.0,
        exploration_fraction=work.exploring_share,
        eps_end=work.last_epsilon,
        eval_freq=work.steps,
        skip_initial_evaluation=True,
    ).replace(eval_callback=lambda *_: ())
    key = jax.random.PRNGKey(seed)
    # With the algorithm closed over, its settings are constants that XLA can fold.
    train = jax.jit(lambda key: algorithm.train(key)[0].q_ts).lower(key).compile()
    began, cpu_began = perf_counter(), process_time()
    trained = jax.block_until_ready(train(key))
    seconds, cpu_seconds = perf_counter() - began, process_time() - cpu_began
    if cpu_seconds > 1.05 * seconds + 0.02:
        raise SystemExit(f"rejax used several cores: {cpu_seconds:.2f} s of CPU time in {seconds:.2f} s.")
    parameters = sum(array.size for array in jax.tree.leaves(trained.params))
    return Timing(seconds, int(trained.step), parameters, f"buffer of {buffer_size:,}")


def main() -> None:
    keep_to_one_core()
    warnings.filterwarnings("ignore", "Explicitly requested dtype int64")  # rejax asks for it needlessly.
    fields, seed = json.load(sys.stdin)
    print(json.dumps([run(Work(*fields), seed, size) for size in BUFFER_SIZES]))


if __name__ == "__main__":
    main()
