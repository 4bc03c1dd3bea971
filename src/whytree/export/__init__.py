"""A model written out in other forms."""
