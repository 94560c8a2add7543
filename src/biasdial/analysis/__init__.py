"""Intervals, effects, verdicts and reliability, all derived from stored item scores."""
