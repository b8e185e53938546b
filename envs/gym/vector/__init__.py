"""Gymnasium's vector environments, which step all copies of a task in one call."""
