"""A two-player game in the terminal."""
