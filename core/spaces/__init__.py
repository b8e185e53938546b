"""Observations and actions: from the form that a task gives them to the arrays of an agent."""
