"""Interpretation of a source's columns: ids, labels, options, spans and filters."""
