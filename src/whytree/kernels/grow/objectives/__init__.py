"""What the grower needs for any objective but the plain ones: a node's cost, a cut's gain, and a leaf's values."""
