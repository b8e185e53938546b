"""rlrun: an experiment runner for DQN variants. The Python API is in `rlrun.training`."""
