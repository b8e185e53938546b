"""A search's part of the config: its `env` and `agent` sections."""
