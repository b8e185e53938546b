"""What all two-player games share: a table of games, strategies, matches and ratings."""
