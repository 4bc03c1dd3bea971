"""Turn values into levels for the grower, and its cuts back into thresholds."""
