"""The loops that check a table for traps, quickly enough to run with every fit and prediction."""
