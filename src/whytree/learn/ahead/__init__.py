"""The search for a better small tree than the greedy one. Start at `search`."""
