"""What is unusual about a row's values, and so makes its prediction less sure."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np

from whytree.arrays import Array
from whytree.errors import listed, printable
from whytree.explain.columns import range_text
from whytree.explain.explanation import Caution
from whytree.model.conditions import value_text
from whytree.model.model import Model
from whytree.table.schema import Kind
from whytree.table.table import Table

FEW_ROWS = 10  # with fewer training rows behind an answer, one of them moves its share by over ten points


class CellStatus(IntEnum):
    """How one value compares with what training saw."""

    ORDINARY = 0
    BLANK = 1
    UNSEEN = 2
    OUT_OF_RANGE = 3
    EARLIER = 4  # than every date in training
    LATER = 5


def cell_statuses(model: Model, table: Table, rows: range) -> Array:
    """The CellStatus of each of these rows' values, as a byte, by row and column."""
    values = table.by_row(rows)
    blank = np.isnan(values).view(np.uint8)  # True is CellStatus.BLANK
    out_of_range = model.training.outside(values) * np.uint8(CellStatus.OUT_OF_RANGE)
    statuses = blank + out_of_range  # no value is both
    for place, column in enumerate(() if model.schema.all_numbers else model.schema.columns):
        if column.kind == Kind.TEXT or (column.is_date and not model.used_features[place]):
            statuses[:, place] = blank[:, place]  # words have no range, and the parts of a date come round again
        elif column.is_date:
            extent = model.training.ranges[place]
            statuses[values[:, place] < extent["low"], place] = CellStatus.EARLIER
            statuses[values[:, place] > extent["high"], place] = CellStatus.LATER
    for place, cells in table.unseen.items():
        statuses[cells.values[rows.start : rows.stop] >= 0, place] = CellStatus.UNSEEN
    return statuses


def cautions_about(model: Model, statuses: bytes, features: Iterable[int]) -> tuple[Caution, ...]:
    """A caution for each kind of unusual value that these features come from. `statuses` is one row's."""
    if not any(statuses):
        return ()
    columns_by_status: dict[int, list[int]] = {}
    for feature in features:
        column = model.features.sources.item(feature)
        status = statuses[column]
        matters = status if feature == column else status == CellStatus.BLANK
        if matters and column not in columns_by_status.setdefault(status, []):
            columns_by_status[status].append(column)
    return tuple(caution_for(model, status, affected) for status, affected in sorted(columns_by_status.items()))


def caution_for(model: Model, status: int, columns: list[int], names_end: bool = True) -> Caution:
    """The caution for columns whose values all have this CellStatus. For one date, it `names_end` of its range."""
    names = tuple(model.schema.names[column] for column in columns)
    subject = listed([printable(name) for name in names])
    singular = len(columns) == 1
    if status == CellStatus.UNSEEN:
        have = "has" if singular else "have"
        return Caution("unseen", names, f"{subject} {have} a value that training never saw, which counts as a blank.")
    are = "is" if singular else "are"
    if status == CellStatus.BLANK:
        never_blank = not model.is_imported and not model.training.ranges["blanks"][columns].any()
        remark = ", which no training row was" if never_blank else ""
        return Caution("blank", names, f"{subject} {are} blank{remark}.")
    if status != CellStatus.OUT_OF_RANGE:
        beyond = _beyond_dates_text(model, status, columns[0], names_end and singular)
        return Caution("out of range", names, f"{subject} {are} {beyond}")
    extent = f", {range_text(model, columns[0])}" if singular else ""
    return Caution("out of range", names, f"{subject} {are} outside the training range{extent}.")


def _beyond_dates_text(model: Model, status: int, column: int, names_end: bool) -> str:
    """What follows "is" for dates that are beyond one end of their ranges."""
    if status == CellStatus.LATER:
        end = "high"
        text = "after the last date in training{}. The model carries the latest level forward"
    else:
        end = "low"
        text = "before the first date in training{}. The model carries the earliest level back"
    date = value_text(model.training.ranges[end][column], model.schema[column])
    return text.format(f", {date}" if names_end else "") + ", and follows no trend."
