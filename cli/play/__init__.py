"""Two-player games in the terminal."""
