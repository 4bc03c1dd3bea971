"""Split a forest's small nodes, which are most of its nodes, sixteen at a time: each has a lane to itself."""
