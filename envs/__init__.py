"""The kinds of environment, each in one folder. `core/config/kinds.py` is their table."""
