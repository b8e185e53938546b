"""Checks the statistics of `rl compare`, on simulated studies or against rliable."""

import argparse


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["coverage", "verdicts", "rliable"])
    parser.add_argument("--studies", type=int, default=2_000, help="simulated studies for each figure")
    options = parser.parse_args()
    # Each check is imported alone, since rliable's environment has no rlrun, and ours has no rliable.
    if options.check == "rliable":
        from . import agreement

        agreement.report()
    else:
        from . import coverage, verdicts

        (coverage if options.check == "coverage" else verdicts).report(options.studies)


if __name__ == "__main__":
    main()
