"""What a search scores: a function, a command, a test function or an rlrun config."""
