"""What a two-player game adds to a run: opponents, a pool and a ladder of earlier selves, and an arena."""
