"""Resolvers: find the files or frames that hold each split of a source."""
