"""Compiling kernels with numba, caching them, and running a list of them as one native call."""
