"""Metrics, with their intervals and paired tests.

Most of these modules import NumPy, which slows start-up. Heads import them inside functions.
"""
