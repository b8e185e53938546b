"""Steps per second beside Stable-Baselines3, Tianshou and rejax, on the same work and in the same run.

The contestants take turns, and a ratio is of two runs in the same turn. Start-up and compiling are left
out on both sides. Our time includes logging and checkpoints; the peers' has neither.
"""

import argparse
import re
from collections.abc import Sequence
from itertools import product
from statistics import median
from typing import NamedTuple

import numpy as np

from rlrun.core.kernels.simd import LANES
from rlrun.engine.factory.hardware import has_bfloat16
from rlrun.engine.stopwatch import PARTS

from .ours import time_ours
from .peers import PEERS, is_installed
from .works import WORKS, Timing, Work


class Turn(NamedTuple):
    peers: dict[str, list[Timing]]
    """Each peer's runs, one for every setting that it is tried with."""
    ours: dict[str, tuple[Timing, np.ndarray]]
    """Our runs by their override, each with the seconds that its parts took."""


def take_turn(work: Work, seed: int) -> Turn:
    overrides = [each for each in work.overrides if "bfloat16" not in each or has_bfloat16(work.device)]
    peers = {peer: PEERS[peer](work, seed) for peer in work.peers}
    ours = {override: time_ours(work, seed, override) for override in overrides}
    for (own, _), (peer, timings) in product(ours.values(), peers.items()):
        for timing in timings:
            if (own.updates, own.parameters) != (timing.updates, timing.parameters):
                raise SystemExit(f"The work differs: rlrun has {own}, and {peer} {timing}.")
    return Turn(peers, ours)


def spread(values: list[float], style: str) -> str:
    return f"{median(values):>7{style}} {f'({min(values):{style}} to {max(values):{style}})':20}"


def speed(work: Work, runs: Sequence[Timing]) -> str:
    return spread([work.steps / run.seconds for run in runs], ",.0f")


def report_peer(work: Work, peer: str, turns: list[Turn]) -> Sequence[Timing]:
    """Print a row for each of a peer's settings, and return its runs at the fastest one."""
    settings = list(zip(*(turn.peers[peer] for turn in turns), strict=True))
    best = min(settings, key=lambda runs: median(run.seconds for run in runs))
    for runs in settings:
        name = f"{peer}, {runs[0].setting}" if runs[0].setting else peer
        note = "its best, which the ratios use" if runs is best and len(settings) > 1 else ""
        print(f"  {name:34}{speed(work, runs)}{note}".rstrip())
    return best


def report(work: Work, turns: list[Turn]) -> None:
    titles = "".join(f"{f'  to {peer}':28}" for peer in (*work.peers, "our first row"))
    print(f"\n{work.title}; {work.steps:,} steps")
    print(f"  {'':34}{'steps/s (range)':28}{titles}{'  '.join(PARTS)}")
    peers = [report_peer(work, peer, turns) for peer in work.peers]
    peers.append([next(iter(turn.ours.values()))[0] for turn in turns])
    for override in work.overrides:
        name = "rlrun, " + re.findall(r"\w+", override)[-1]
        if override not in turns[0].ours:
            print(f"  {name:34}left out: this device has no bfloat16")
            continue
        runs, part_seconds = zip(*(turn.ours[override] for turn in turns), strict=True)
        if not name.endswith(learner := runs[0].setting):
            name += f" ({learner})"
        ratios = "".join(
            spread([other.seconds / own.seconds for other, own in zip(peer, runs, strict=True)], ".2f")
            for peer in peers
        )
        spent = np.sum(part_seconds, 0)
        shares = "  ".join(
            f"{share:{len(part)}.0%}" for part, share in zip(PARTS, spent / spent.sum(), strict=True)
        )
        print(f"  {name:34}{speed(work, runs)}{ratios}{shares}", flush=True)


def measure(work: Work, repeats: int) -> None:
    for peer in work.peers:
        if not is_installed(peer):
            print(f"{peer} is left out, since it is not installed. Run: make bench-env")
    work = work._replace(peers=tuple(filter(is_installed, work.peers)))
    take_turn(work.shortened(), 0)  # Untimed: both sides compile kernels and load code on first use.
    # Taking turns spreads a noisy machine's slow spells over all of them.
    report(work, [take_turn(work, seed) for seed in range(repeats)])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", nargs="?", choices=WORKS, help="default: all of them")
    parser.add_argument("--repeats", type=int, default=3, help="turns; their median is printed (default: 3)")
    parser.add_argument("--cuda", action="store_true", help="put both sides on the GPU; for pong")
    options = parser.parse_args()
    if options.cuda and options.work != "pong":
        parser.error("only pong has a network that is large enough for --cuda")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    print(f"The compiled learner's vectors hold {LANES} numbers on this processor.")
    for name in [options.work] if options.work else WORKS:
        measure(WORKS[name]._replace(device="cuda" if options.cuda else "cpu"), options.repeats)


if __name__ == "__main__":
    main()
