"""The machine and its processes: cores, memory, children, signals and clusters."""
