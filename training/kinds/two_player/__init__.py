"""What a two-player game adds to a run: opponents, a pool of snapshots, Elo ratings and players."""
