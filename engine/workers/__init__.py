"""Copies of a task in other processes."""
