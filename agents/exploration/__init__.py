"""The exploration strategies, which turn Q values into legal actions in training."""
