"""Read a policy's data, and run its stages to keep or drop each row."""
