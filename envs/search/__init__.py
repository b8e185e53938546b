"""A hyperparameter search as a kind of environment, in which an episode is a trial."""
