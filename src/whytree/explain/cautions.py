"""What is unusual about a row's values, and so makes its prediction less sure."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np

from whytree.arrays import Array
from whytree.errors import listed, printable
from whytree.explain.columns import range_text
from whytree.explain.explanation import Caution
from whytree.model.model import Model
from whytree.table.table import Table

FEW_ROWS = 10


class Oddity(IntEnum):
    NONE = 0
    BLANK = 1
    UNSEEN = 2
    OUT_OF_RANGE = 3


def oddities(model: Model, table: Table, rows: range) -> Array:
    """By row and column."""
    values = table.by_row(rows)
    found = np.isnan(values).view(np.uint8) + model.training.outside(values) * np.uint8(Oddity.OUT_OF_RANGE)
    for column, cells in table.unseen.items():
        found[cells.values[rows.start : rows.stop] >= 0, column] = Oddity.UNSEEN
    return found


def cautions_about(model: Model, odd: bytes, columns: Iterable[int]) -> tuple[Caution, ...]:
    """For those of these columns that are odd. `odd` is one row of `oddities`."""
    if not any(odd):
        return ()
    found: dict[int, list[int]] = {}
    for column in columns:
        if odd[column]:
            found.setdefault(odd[column], []).append(column)
    return tuple(_caution(model, oddity, own) for oddity, own in sorted(found.items()))


def _caution(model: Model, oddity: int, columns: list[int]) -> Caution:
    names, one = tuple(model.schema.names[column] for column in columns), len(columns) == 1
    subject, are = listed([printable(name) for name in names]), "is" if one else "are"
    if oddity == Oddity.BLANK:
        never = not model.is_imported and not model.training.ranges["blanks"][columns].any()
        return Caution("blank", names, f"{subject} {are} blank{', which no training row was' * never}.")
    if oddity == Oddity.UNSEEN:
        text = f"{subject} {'has' if one else 'have'} a value that training never saw, which counts as a blank."
        return Caution("unseen", names, text)
    extent = f", {range_text(model, columns[0])}" if one else ""
    return Caution("out of range", names, f"{subject} {are} outside the training range{extent}.")
