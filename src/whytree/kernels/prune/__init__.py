"""Passes over one tree's nodes, for its sums and for pruning it."""
