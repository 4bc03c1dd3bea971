"""Run an exported model on real rows, and compare it with `predict`."""
