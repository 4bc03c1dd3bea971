"""The search for a split that tries every threshold, in double precision. Single trees use it."""
