"""The time of an update with each learner, from which `agent.backend: auto` has its rule."""

from statistics import median
from time import perf_counter

import numpy as np

from rlrun.core.config.loader import load_config
from rlrun.core.types import Batch, Spaces
from rlrun.core.usercode.code import UserCode
from rlrun.engine.factory.agents import DqnFactory
from rlrun.engine.factory.cost import network_cost
from rlrun.engine.factory.threads import limit_threads

VECTOR, MINATAR = Spaces((8,), "float32", 4), Spaces((10, 10, 6), "bool", 6)
SMALL, ATARI = (Spaces((side, side), "uint8", 6, history=4, scale=1 / 255) for side in (40, 84))
NETWORKS = {
    "MLP 64x64": (VECTOR, {"hidden": [64, 64]}, 64),
    "MLP 256x256": (VECTOR, {"hidden": [256, 256]}, 128),
    "MLP 512x512": (VECTOR, {"hidden": [512, 512]}, 128),
    "MLP 1024x1024": (VECTOR, {"hidden": [1024, 1024]}, 256),
    "MinAtar": (MINATAR, {"kind": "conv", "hidden": [128]}, 32),
    "MinAtar, batch 128": (MINATAR, {"kind": "conv", "hidden": [128]}, 128),
    "pong preset": (SMALL, load_config("pong").dqn.network.model_dump(), 64),
    "data_efficient": (ATARI, {"kind": "data_efficient"}, 32),
    "nature": (ATARI, {"kind": "nature"}, 32),
}
LEARNERS = [("compiled", 1), ("compiled", 2), ("torch", 1), ("torch", 2)]


def random_batch(spaces: Spaces, size: int) -> Batch:
    """A tenth of the booleans are true, as in MinAtar."""
    values = np.random.default_rng(0).random((2, size, *spaces.stack))
    stacks = values < 0.1 if spaces.dtype == "bool" else (values / spaces.scale).astype(spaces.dtype)
    ones, zeros = np.ones(size, np.float32), np.zeros(size, np.int64)
    return Batch(zeros, stacks[0], zeros, ones, 0.9 * ones, stacks[1], ones)


def main() -> None:
    print(
        f"{'ms an update':20}{'multiply-adds':>14}" + "".join(f"{f'{name}, {n}':>13}" for name, n in LEARNERS)
    )
    for title, (spaces, network, size) in NETWORKS.items():
        batch, times = random_batch(spaces, size), []
        for backend, threads in LEARNERS:
            agent = {"backend": backend, "network": network}
            config = load_config({"env": {"id": "unused"}, "agent": agent, "train": {"device": "cpu"}})
            learner, laps = DqnFactory(config, UserCode(), spaces).learner(), []
            with limit_threads(threads, with_torch=True):
                for _ in range(30):
                    began = perf_counter()
                    learner.update(batch, 1e-5)
                    laps.append(perf_counter() - began)
            times.append(1000 * median(laps))
        work = network_cost(config, spaces).multiply_adds * size
        print(f"{title:20}{work:14,}" + "".join(f"{time:13.2f}" for time in times), flush=True)


if __name__ == "__main__":
    main()
