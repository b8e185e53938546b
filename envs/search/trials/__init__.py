"""Running, pruning, storing and reading a search's trials."""
