"""Building a run's agent and buffer from its config, and fitting the run to the machine."""
