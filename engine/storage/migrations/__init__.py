"""Brings what an earlier release stored into the present format, as it is read."""
