"""What one column is, from a summary of it in each partition: the same that it would be in a table of one piece."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from whytree.errors import WhytreeError, quoted
from whytree.features.choosing import as_prose
from whytree.table.cells import Cells, cells_of
from whytree.table.frames import Frame, are_long_codes, distinct_labels, training_table
from whytree.table.schema import Column, Kind, Label
from whytree.table.zones import UTC

# Long numbers that would merge may lie in different partitions, so each sends the client about this many to compare.
_SAMPLED_NUMBERS = 200

# Estimates of the bytes that text takes on a worker.
_LABEL_BYTES = 150  # each different text: a Python string, and its entries in a tuple and a dictionary
_CHARACTER_BYTES = 3  # each of its characters, which is held in its partition and again in the joined column
_WORD_BYTES = 3  # each character of each row of prose: a word of six has four bytes in each of four sparse arrays


class ColumnSummary(NamedTuple):
    """What the schema needs to know of one column in one partition."""

    cells: Cells  # its kind, and one of each label
    blank: bool  # in every row
    long_numbers: list[Any]  # a sample of its cells, if they are whole numbers that a float64 would round
    n_labelled: int  # rows
    label_bytes: int  # an estimate of what its labels take
    word_bytes: int  # and of what its words would take besides, if it is prose
    lacks_labels: bool = False  # whether they were too many to send

    def without_labels(self) -> "ColumnSummary":
        return self._replace(cells=replace(self.cells, values=np.arange(0), labels=()), lacks_labels=True)


def summary_of(name: str, cells: Cells) -> ColumnSummary:
    _refuse_long_codes(name, cells)
    labels = distinct_labels(cells) if cells.kind in (Kind.CATEGORY, Kind.ORDERED) else []
    blank = not labels and (cells.kind == Kind.CATEGORY or bool(np.isnan(cells.values).all()))
    one_of_each = replace(cells, values=np.arange(len(labels)), labels=labels, zoneless=None, exact=None)
    if not labels:
        return ColumnSummary(one_of_each, blank, _long_numbers(cells), n_labelled=0, label_bytes=0, word_bytes=0)

    # By row, its label's length. A blank's -1 picks the last entry.
    lengths = np.array([-1 if label is None else len(str(label)) for label in (*cells.labels, None)])[cells.values]
    return ColumnSummary(
        one_of_each,
        blank,
        long_numbers=[],
        n_labelled=int(np.count_nonzero(lengths >= 0)),
        label_bytes=sum(_LABEL_BYTES + _CHARACTER_BYTES * len(str(label)) for label in labels),
        word_bytes=_WORD_BYTES * int(lengths[lengths > 0].sum()),
    )


def _long_numbers(cells: Cells) -> list[Any]:
    if not cells.are_rounded:
        return []
    rows = len(cells.values)
    sample = cells.take(np.arange(0, rows, 1 + rows // _SAMPLED_NUMBERS)).as_categories()
    return [sample.labels[place] for place in sample.values.tolist() if place >= 0]


def _refuse_long_codes(name: str, cells: Cells) -> None:
    if are_long_codes(cells):
        problem = f"column {quoted(name)} has whole numbers that are too long to tell apart as numbers"
        raise WhytreeError(f"{problem}; on a cluster, give it as text")


def common_column(name: str, summaries: Sequence[ColumnSummary]) -> Column:
    """The column that all of its partitions make together. Prose has its words, but not its texts.

    A partition in which it is blank may have any type for it, so that counts only if there is no other.
    """
    long_numbers = [number for summary in summaries for number in summary.long_numbers]
    if long_numbers:
        _refuse_long_codes(name, cells_of(np.array(long_numbers, object), name))
    filled = [summary.cells for summary in summaries if not summary.blank] or [summaries[0].cells]
    kinds = {cells.kind for cells in filled}
    if Kind.DATETIME in kinds and kinds <= {Kind.DATE, Kind.DATETIME}:
        zones = {cells.zone for cells in filled} - {None}
        return Column(name, Kind.DATETIME, zone=UTC if len(zones) > 1 else next(iter(zones), None))
    if len(kinds) > 1:
        raise WhytreeError(f"column {quoted(name)} is {' in some partitions and '.join(sorted(kinds))} in others")
    if all(cells.is_clock for cells in filled):
        return Column(name, is_clock=True)

    labels = list(dict.fromkeys(label for cells in filled for label in cells.labels))
    joined = Cells(kinds.pop(), np.arange(len(labels)), labels, any(cells.declared for cells in filled))
    if joined.may_be_retyped:
        return _column_of_text(name, labels, sum(summary.n_labelled for summary in summaries))
    return Column(name, joined.kind, tuple(distinct_labels(joined)), is_declared=joined.declared)


def _column_of_text(name: str, labels: list[Label | None], n_filled: int) -> Column:
    """What a local fit makes of these labels in so many rows: numbers, dates, prose or categories."""
    table = training_table(Frame(len(labels), 1, [name], lambda _: np.array(labels, object)), None, 1)
    column = table.schema[0]
    prose = as_prose(column, table.column(0), n_filled) if column.kind == Kind.CATEGORY else None
    return column if prose is None else replace(prose[0], texts=None)
