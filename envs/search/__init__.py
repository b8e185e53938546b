"""A hyperparameter search as an environment: an episode is a trial, and a step chooses one parameter."""
