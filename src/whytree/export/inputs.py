"""What an export must know about a column in order to read it as the model does."""

from typing import NamedTuple

import numpy as np

from whytree.model.model import Model
from whytree.table.schema import Column
from whytree.table.zones import UTC, OffsetSteps, offset_steps


class Input(NamedTuple):
    """A column that a model uses, with how its values must be read."""

    column: Column
    is_single: bool  # whether training had its numbers as float32
    # For a time that comes with no zone, its zone's offsets by clock time. They are right near every threshold, which
    # is all that the answers need, so an export needs no database of zones. None for UTC.
    offsets: OffsetSteps | None


def inputs_of(model: Model) -> list[Input]:
    """An Input for each column that the model uses."""
    inputs = []
    for place in np.flatnonzero(model.used_columns).tolist():
        column = model.schema[place]
        is_single = bool(model.training.ranges["single"][place])
        if column.has_numbered_categories:
            with np.errstate(over="ignore"):
                is_single = all(float(np.float32(label)) == label for label in column.categories)
        offsets = None
        if column.zone is not None and column.zone != UTC:
            offsets = offset_steps(column.zone, model.thresholds_on(place), on_clock=True)
        inputs.append(Input(column, is_single, offsets))
    return inputs
