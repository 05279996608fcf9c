"""A linear baseline classifier that trains in seconds."""
