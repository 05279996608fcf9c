"""Align predictions with fixtures, score each row, then summarize and compare the scored rows."""
