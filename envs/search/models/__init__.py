"""The agent of a hyperparameter search."""
