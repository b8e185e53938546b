"""`rl eval --save`: scoring many runs, and the scores that their folders keep."""
