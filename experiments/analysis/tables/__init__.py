"""A comparison as tables: what they hold, and how each format writes it."""
