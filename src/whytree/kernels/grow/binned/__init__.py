"""The search for a split that tries up to 256 thresholds a column, sixteen at a time. Forests use it."""
