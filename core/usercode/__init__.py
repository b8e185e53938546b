"""A user's own code and data: importing it, copying it into a run, and trusting it."""
