"""Keep a model from release 0.1.0 right on files that are now read differently.

That release read a workbook's 70% as 0.7, "<0.5" as a blank, and some dates in ARFF wrongly. A frame does not say where
its numbers came from, so the readers leave a record here of such values, and such a model looks its input up in it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, quoted, warn
from whytree.table.schema import folded
from whytree.table.table import Table
from whytree.table.target import Target

PERCENTAGES = "percentages"
_MAX_RECORDS = 1000  # so that a process which reads many files does not grow without end
_LARGEST_FRACTION = 10  # training numbers up to this may have been percentages that were read as fractions


class _Rereading(NamedTuple):
    """Values of one column that release 0.1.0 read as other values."""

    now: Array  # ascending
    before: Array
    whole_column: bool  # whether the column has no other values


# By the column's folded name and a phrase for its cells, the oldest first.
_records: dict[tuple[str, str], _Rereading] = {}


def record_rereading(column: str, cells: str, now: Array, before: Array, whole_column: bool) -> None:
    """Note that these values of a column were read as others by release 0.1.0.

    `cells` is a phrase for a message, such as "percentages".
    """
    key = (folded(column), cells)
    if earlier := _records.pop(key, None):
        now = np.append(now, earlier.now)
        before = np.append(before, earlier.before)
    distinct, firsts = np.unique(now, return_index=True)
    _records[key] = _Rereading(distinct, before[firsts], whole_column)
    for oldest in list(_records)[:-_MAX_RECORDS]:
        _records.pop(oldest, None)


def any_rereadings() -> bool:
    return bool(_records)


def as_first_learned(table: Table, ranges: Array, used: Array, by_name: bool) -> Table:
    """The table, with each value that is now read differently put in the form that training seems to have had.

    `ranges` are the training ranges, and `used` says which columns matter.
    """
    changed = {}
    for place in np.flatnonzero(used).tolist():
        column = table.schema[place]
        for (name, cells), record in list(_records.items()):
            if column.has_labels or (by_name and name != folded(column.name)):
                continue
            values = _in_training_form(table.column(place), record, ranges[place], column.name, cells)
            if values is not None:
                changed[place] = values
    if not changed:
        return table
    columns = [changed[place] if place in changed else table.column(place) for place in range(len(table.schema))]
    return replace(table, values=columns)


def target_as_first_learned(target: Target, name: str | None, extent: Array) -> Target:
    """Like `as_first_learned`, for a target of numbers whose training values lay in about this range."""
    for column in {folded(known) for known in (name, target.outcome.name) if known is not None}:
        if record := _records.get((column, PERCENTAGES)):
            values = _in_training_form(target.values.copy(), record, extent, column, PERCENTAGES)
            if values is not None:
                return replace(target, values=values)
    return target


def _in_training_form(values: Array, record: _Rereading, extent: Array, name: str, cells: str) -> Array | None:
    """The values as release 0.1.0 read them, if that is how training had them. None if they are right as they are."""
    reread = np.isin(values, record.now)
    if not reread.any() or (record.whole_column and not (reread | np.isnan(values)).all()):
        return None
    now = values[reread]
    before = record.before[np.searchsorted(record.now, now)]
    if np.array_equal(now, before):
        return None
    lead = _like_training(before, extent) - _like_training(now, extent)  # of the old reading over the new
    may_have_been_fractions = cells == PERCENTAGES and max(-extent["low"], extent["high"]) <= _LARGEST_FRACTION
    if lead < 0 and not may_have_been_fractions:
        return None
    subject = f"column {quoted(name)} holds {cells}, which whytree 0.1.0 read differently when it saved this model"
    if lead <= 0:
        raise WhytreeError(f"{subject}; fit the model again")
    warn(f"{subject}, so they are taken as it read them")
    values[reread] = before
    return values


def _like_training(values: Array, extent: Array) -> int:
    """How many of the values lie in the training range, or are blank where training had blanks."""
    within = (values >= extent["low"]) & (values <= extent["high"])
    return int(np.count_nonzero(within | (np.isnan(values) & (extent["blanks"] > 0))))
