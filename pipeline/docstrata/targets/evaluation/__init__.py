"""Scores of predictions, their intervals, and promises of precision."""
