"""A fitted model: its trees, how it predicts, how it is scored and how it is saved."""
