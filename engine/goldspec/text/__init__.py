"""Text utilities: name normalization, Markdown escaping, number formatting and templates."""
