"""Worked examples and their pictures."""
