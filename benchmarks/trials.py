"""Trains a config once, and scores its last policy. Several benchmarks are tables of such trials."""

import argparse
import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

from rlrun.core.config.loader import GivenConfig
from rlrun.training import Evaluation, TrainResult, evaluate, train


class Trial(NamedTuple):
    result: TrainResult
    seconds: float
    """The wall time of the whole run, its checks and its own evaluations included."""
    scores: Evaluation


def trial(config: GivenConfig, overrides: dict[str, Any], episodes: int = 100) -> Trial:
    """The run has one thread, and its score is from episodes that it has not seen."""
    logging.getLogger("rlrun").setLevel(logging.ERROR)
    with TemporaryDirectory() as folder:
        began = perf_counter()
        result = train(config, {"train.threads": 1, "train.device": "cpu"} | overrides, folder)
        return Trial(result, perf_counter() - began, evaluate(folder, "last", episodes))


def parser(description: str | None, seeds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(seeds), help="tuning used 100 and up")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    return parser


def in_processes(function: Callable[..., Any], cases: Iterable[tuple[Any, ...]], jobs: int) -> Iterator[Any]:
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        yield from pool.map(function, *zip(*cases, strict=True))
