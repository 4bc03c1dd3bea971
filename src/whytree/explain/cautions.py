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

FEW_ROWS = 10  # with fewer training rows behind an answer, one of them moves its share by over ten points


class CellStatus(IntEnum):
    """How one value compares with what training saw."""

    ORDINARY = 0
    BLANK = 1
    UNSEEN = 2
    OUT_OF_RANGE = 3


def cell_statuses(model: Model, table: Table, rows: range) -> Array:
    """The CellStatus of each of these rows' values, as a byte, by row and column."""
    values = table.by_row(rows)
    blank = np.isnan(values).view(np.uint8)  # True is CellStatus.BLANK
    out_of_range = model.training.outside(values) * np.uint8(CellStatus.OUT_OF_RANGE)
    statuses = blank + out_of_range  # no value is both
    for column, cells in table.unseen.items():
        statuses[cells.values[rows.start : rows.stop] >= 0, column] = CellStatus.UNSEEN
    return statuses


def cautions_about(model: Model, statuses: bytes, columns: Iterable[int]) -> tuple[Caution, ...]:
    """A caution for each kind of unusual value among these columns. `statuses` is one row of `cell_statuses`."""
    if not any(statuses):
        return ()
    columns_by_status: dict[int, list[int]] = {}
    for column in columns:
        if statuses[column]:
            columns_by_status.setdefault(statuses[column], []).append(column)
    return tuple(_caution(model, status, affected) for status, affected in sorted(columns_by_status.items()))


def _caution(model: Model, status: int, columns: list[int]) -> Caution:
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
    extent = f", {range_text(model, columns[0])}" if singular else ""
    return Caution("out of range", names, f"{subject} {are} outside the training range{extent}.")
