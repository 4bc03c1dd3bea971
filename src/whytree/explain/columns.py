"""What a model remembers of its columns, ready to show."""

from whytree.model.conditions import value_text
from whytree.model.model import Model


def range_text(model: Model, column: int) -> str:
    """A column's range in training, such as "18 to 90"."""
    extent = model.training.ranges[column]
    low = value_text(extent["low"], model.schema[column])
    high = value_text(extent["high"], model.schema[column])
    return f"{low} to {high}"
