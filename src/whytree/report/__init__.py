"""The HTML report, and how a model shows itself in a notebook."""
