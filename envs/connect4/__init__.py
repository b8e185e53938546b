"""Connect Four as a kind of environment, with its own network and its minimax agent."""
