"""Three of POPGym's easy tasks, with `agent.memory` and without."""

from itertools import product

from trials import in_processes, parser, trial

TASKS = ("RepeatPrevious", "RepeatFirst", "PositionOnlyCartPole")
SETTINGS = {"agent.dueling": True, "buffer.n_step": 2, "train.steps": 80_000, "eval.every": None}


def report(task: str, memory: bool, seed: int) -> None:
    config = {
        "env": {"id": f"popgym-{task}Easy-v0"},
        "agent": {"memory": {"kind": "gru"} if memory else None},
    }
    done = trial(config, SETTINGS | {"seed": seed})
    label = "with memory" if memory else "without"
    print(f"{task}, {label}, seed {seed}: {done.scores.mean_return:.3f} in {done.seconds:.0f} s", flush=True)


if __name__ == "__main__":
    options = parser(__doc__, seeds=3).parse_args()
    list(in_processes(report, product(TASKS, (True, False), options.seeds), options.jobs))
