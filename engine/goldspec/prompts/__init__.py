"""Prompt templates, shared by `run` and the exporters."""
