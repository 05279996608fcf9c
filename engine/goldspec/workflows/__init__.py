"""Load, build, check and score: the workflows that combine the lower-level packages."""
