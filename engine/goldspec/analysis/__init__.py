"""Tools that inspect a conversion: diff, explain and label review."""
