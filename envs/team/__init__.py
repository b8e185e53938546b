"""`env.kind: team`: several agents that move at once, share one network, and each act on what they see.

The run's `Interface` is the view of a single agent, so no network or part ever meets a whole team.
The environments give one row for all agents, and `rows.py` has its layout.
"""
