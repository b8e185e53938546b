"""The memory of a million Atari steps, or of a long run."""

import argparse

from . import atari, long_run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    works = parser.add_subparsers(dest="work", required=True)
    of_atari = works.add_parser("atari", description=atari.__doc__)
    of_atari.add_argument("--games", nargs="+", default=atari.GAMES)
    of_atari.add_argument("--rows", type=int, default=1_000_000)
    of_long_run = works.add_parser("long-run", description=long_run.__doc__)
    of_long_run.add_argument("preset")
    of_long_run.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    options = parser.parse_args()
    if options.work == "atari":
        atari.report(options.games, options.rows)
    else:
        long_run.report(options.preset, options.overrides)


if __name__ == "__main__":
    main()
