"""Two-player games with PettingZoo's interface for turn-based play (AEC)."""
