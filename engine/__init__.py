"""What runs any kind of environment: the loop, the agents, evaluation and the stored files."""
