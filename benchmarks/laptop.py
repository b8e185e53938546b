"""Scores of the presets `minatar` and `atari-fast`, and the peer's time that each may take."""

from itertools import product
from statistics import fmean, geometric_mean, median

from speed_peers import stable_baselines3
from speed_works import WORKS
from trials import in_processes, parser, trial

from rlrun.envs.atari.game import rom_name
from rlrun.envs.atari.scores import human_normalized
from rlrun.experiments.suites import published_agents

ORIGINAL_DQN = published_agents("minatar")[0].scores
ATARI_GAMES = ("Pong", "Boxing", "Breakout", "Freeway", "RoadRunner")
BUDGETS = {"minatar": ("minatar", 150_000), "atari-fast": ("pong", 100_000)}
"""A preset may take as long as Stable-Baselines3 does for these steps of a work in `speed.py`."""


def score(preset: str, game: str, seed: int) -> float:
    env, episodes = (f"MinAtar/{game}-v1", 100) if preset == "minatar" else (game, 20)
    done = trial(preset, {"env.id": env, "seed": seed}, episodes)
    print(f"{preset} {game} seed {seed}: {done.scores.mean_return:.1f} in {done.seconds:.0f} s", flush=True)
    return done.scores.mean_return


def budget(preset: str) -> float:
    """Time a short stretch of the peer's run, and scale it up. It takes no longer as its buffer fills."""
    name, steps = BUDGETS[preset]
    stable_baselines3(WORKS[name].shortened(), 0)
    return stable_baselines3(WORKS[name], 0)[0].seconds * steps / WORKS[name].steps


def main() -> None:
    arguments = parser(__doc__, seeds=3)
    arguments.add_argument("preset", choices=BUDGETS)
    arguments.add_argument("games", nargs="*", help="default: five of them")
    arguments.add_argument("--peer", action="store_true", help="time the peer instead")
    options = arguments.parse_args()
    preset = options.preset
    if options.peer:
        return print(f"Stable-Baselines3 takes {budget(preset):.0f} s.")
    games = options.games or (ORIGINAL_DQN if preset == "minatar" else ATARI_GAMES)
    scores = in_processes(score, product([preset], games, options.seeds), options.jobs)
    means = {game: fmean(next(scores) for _ in options.seeds) for game in games}
    if preset == "minatar":
        ratios = [mean / ORIGINAL_DQN[game] for game, mean in means.items()]
        print(f"To the original DQN: geometric mean {geometric_mean(ratios):.2f}, lowest {min(ratios):.2f}")
    else:
        normalized = [human_normalized(rom_name(game), mean) for game, mean in means.items()]
        print(f"Median human-normalised score {median(each for each in normalized if each is not None):.2f}")


if __name__ == "__main__":
    main()
