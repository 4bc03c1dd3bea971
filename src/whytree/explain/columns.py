"""What a model remembers of its columns, ready to show."""

from whytree.model.conditions import value_text
from whytree.model.model import Model


def range_text(model: Model, column: int) -> str:
    """Of its values in training."""
    extent, own = model.training.ranges[column], model.schema[column]
    return f"{value_text(extent['low'], own)} to {value_text(extent['high'], own)}"
