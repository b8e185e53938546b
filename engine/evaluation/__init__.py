"""Scoring a policy on whole episodes, and diagnosing a run that has not learned."""
