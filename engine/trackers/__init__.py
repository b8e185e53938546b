"""Copies a run's log to an experiment tracker.

A tracker's library runs in a process of its own, which reads `metrics.jsonl`. So it cannot stall the run,
crash it or draw from its random numbers. No tracker can take a point back, and resuming rewinds the log to a
checkpoint. So a point is sent only once a checkpoint holds it.
"""
