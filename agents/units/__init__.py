"""The units in which a network sees observations and values, and how training fits them."""
