"""The compiled learner, whose files mirror the torch learner's. It needs no torch."""
