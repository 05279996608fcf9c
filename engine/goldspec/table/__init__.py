"""The row table, hashes, the spill store and text similarity."""
