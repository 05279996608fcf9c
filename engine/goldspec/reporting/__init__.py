"""The reference page, and scores as tables, Markdown and HTML."""
