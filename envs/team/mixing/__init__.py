"""Learning from the team's reward, through one value that a mixer makes of the agents' values."""
