"""The figures of a comparison. They need the extra `plot`."""
