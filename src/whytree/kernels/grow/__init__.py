"""Grow trees: one grower, with an exact and a binned search for splits, and one across small nodes."""
