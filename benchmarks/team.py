"""Teams with the default settings: level-based foraging, and simple spread beside one joint policy.

It needs the packages lbforaging and mpe2. Each run adds a row to the file of scores, and a run that has a row
is not made again. A score is the last policy's, on episodes that no evaluation in training has played.
"""

import argparse
import csv
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

from rlrun.envs.team.section import TeamEnv
from rlrun.training import evaluate, train

EPISODES = 300
FORAGING = {
    "env": {"kind": "team", "id": "Foraging-8x8-2p-2f-coop-v3"},
    # It stops at 0.96 of the food, as published for QMIX. Each of its two agents earns half of that.
    "train": {"steps": 2_000_000, "stop_at": 0.48},
    "eval": {"episodes": 100},
}
_STEPS = {"steps": 100_000}
JOINT = {"env": {"id": f"{Path(__file__).parent}/team_joint.py:JointSpread"}, "train": _STEPS}
_AS_A_TEAM: dict[str, Any] = TeamEnv.DEFAULTS
RUNS: dict[str, tuple[dict[str, Any], int]] = {
    "foraging": (FORAGING, 2),
    "spread": ({"env": {"kind": "team", "id": "mpe/simple_spread_v4"}, "train": _STEPS}, 1),
    "spread-joint": (JOINT | {"agent": {"actions": "joint"}}, 1),
    "spread-joint-team-settings": (
        {
            "env": JOINT["env"] | {"count": TeamEnv.model_fields["count"].default},
            "agent": _AS_A_TEAM["agent"] | {"actions": "joint", "mixer": None},
            "buffer": _AS_A_TEAM["buffer"],
            "train": _AS_A_TEAM["train"] | _STEPS,
        },
        1,
    ),
}
"""Each run's config, and the factor from its return to the score. Foraging's is the share of the food."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=list(RUNS), help=", ".join(RUNS))
    parser.add_argument("--seeds", type=int, default=3, help="seeds 0 to N-1")
    parser.add_argument("--scores", type=Path, default=Path(__file__).parent / "scores" / "team.csv")
    options = parser.parse_args()
    if not options.scores.exists():
        options.scores.write_text("run,seed,steps,seconds,score,standard_error\n")
    for name, seed in product(options.runs, range(options.seeds)):
        if [name, str(seed)] in [row[:2] for row in csv.reader(options.scores.read_text().splitlines())]:
            continue
        (config, factor), began = RUNS[name], process_time()
        with TemporaryDirectory() as folder:
            result = train(config, {"seed": seed, "train.threads": 1}, Path(folder, "run"))
            seconds, found = process_time() - began, evaluate(result.run_dir, "last", EPISODES)
        scores = (round(factor * value, 3) for value in (found.mean_return, found.standard_error or 0))
        with options.scores.open("a") as file:
            print(name, seed, result.steps, round(seconds), *scores, sep=",", file=file)


if __name__ == "__main__":
    main()
