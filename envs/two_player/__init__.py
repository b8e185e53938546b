"""What the two-player kinds share: opponents, the pool, matches and ratings."""
