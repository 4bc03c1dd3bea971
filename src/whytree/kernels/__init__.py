"""Compiled loops over plain arrays. They never allocate, and never hold the GIL."""
