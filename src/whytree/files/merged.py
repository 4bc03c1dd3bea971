"""Fill a sheet's merged cells with their values, and make one row of names from a header of several."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from whytree.files.header import MAX_TITLE_ROWS
from whytree.files.values import text_of
from whytree.table.schema import folded
from whytree.table.sheet import ReadOptions

_YEARS = range(1900, 2100)  # the numbers that may be a column's name


class Merge(NamedTuple):
    """A range of merged cells. Only the one at its top left holds a value."""

    rows: range
    columns: range


def fill_merged(rows: list[list[Any]], merges: Iterable[Merge], reading: ReadOptions) -> None:
    """Copy each merged range's value to all its cells, and join a header of several rows, changing `rows` in place.

    A title or a remark, which has its rows to itself, stays one cell.
    """
    to_fill = []
    n_titles = _count_title_rows(rows)
    for merge in merges:
        inside = Merge(
            range(merge.rows.start, min(merge.rows.stop, len(rows))),
            range(merge.columns.start, min(merge.columns.stop, len(rows[0]))),
        )
        starts_inside = inside.rows and inside.columns and merge.rows.start >= n_titles and merge.columns.start >= 0
        if starts_inside and _value(rows, inside) is not None and not _stands_alone(rows, inside):
            to_fill.append(inside)
    header = _header_rows(rows, to_fill) if reading.header is not False else range(0)
    for merge in to_fill:
        for row in merge.rows:
            rows[row][merge.columns.start : merge.columns.stop] = [_value(rows, merge)] * len(merge.columns)
    if len(header) > 1:
        _lift_index_names(rows, header)
        _join_names(rows, header, reading.expected)


def _value(rows: list[list[Any]], merge: Merge) -> Any:
    return rows[merge.rows.start][merge.columns.start]


def _count_filled(row: Sequence[Any]) -> int:
    return sum(cell is not None for cell in row)


def _count_title_rows(rows: list[list[Any]]) -> int:
    """How many rows at the top have only a few cells, such as a label and its value, and end with an empty one."""
    n_titles = 0
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if _count_filled(row) > max(2, len(row) // 2) or _count_filled(row) == len(row):
            return n_titles
        if not _count_filled(row):
            n_titles = index + 1
    return 0


def _stands_alone(rows: list[list[Any]], merge: Merge) -> bool:
    """Whether a range spans columns, and is all that its rows hold."""
    return len(merge.columns) > 1 and sum(_count_filled(rows[row]) for row in merge.rows) == 1


def _are_names(cells: Iterable[Any]) -> bool:
    """Whether the cells could be in a header: each is empty, text or a year."""
    return all(cell is None or isinstance(cell, str) or (type(cell) is int and cell in _YEARS) for cell in cells)


def _header_rows(rows: list[list[Any]], merges: list[Merge]) -> range:
    """The rows that merged cells tie into a header; none if the table starts above the first merged cell."""
    top = min((merge.rows.start for merge in merges), default=len(rows))
    if top > MAX_TITLE_ROWS or top == len(rows) or any(2 * _count_filled(row) > len(row) for row in rows[:top]):
        return range(0)
    stop = top + 1
    for row in range(top, min(len(rows) - 1, top + MAX_TITLE_ROWS)):
        if row == stop:
            break
        for merge in (merge for merge in merges if merge.rows.start == row):
            stop = max(stop, merge.rows.stop + 1 if _has_names_below(rows, merge, merges) else merge.rows.stop)
    has_column_groups = any(len(merge.columns) > 1 and merge.rows.start < stop for merge in merges)
    is_header = stop < len(rows) and _are_names(rows[top]) and has_column_groups
    return range(top, stop) if is_header else range(0)


def _has_names_below(rows: list[list[Any]], merge: Merge, merges: list[Merge]) -> bool:
    """Whether a cell that spans columns heads a group of them, each with a name in the next row."""
    below = merge.rows.stop
    if len(merge.columns) < 2 or below >= len(rows) - 1 or not _are_names(rows[below]):
        return False
    later = rows[below + 1 : below + MAX_TITLE_ROWS]
    # A name does not recur as a value. The next two rows are passed over, since they may be header too.
    recurs = any(rows[below][column] == row[column] is not None for column in merge.columns for row in later[2:])
    if rows[below][merge.columns.start] is None or recurs:
        return False
    spanned = {column for other in merges if below - 1 in other.rows for column in other.columns}
    others = (column for column in range(len(rows[below])) if column not in spanned)
    if not any(rows[below - 1][column] is not None and rows[below][column] is not None for column in others):
        return True
    # Under another column's name there is a value too, so this may be the first row of the table.
    return any(not _are_names(row[column] for row in later) for column in merge.columns)


def _lift_index_names(rows: list[list[Any]], header: range) -> None:
    """Move the names of a pandas index up into the header, from the separate row that pandas puts them in."""
    last = rows[header[-1]]
    below = rows[header.stop]
    filled = [column for column, cell in enumerate(below) if cell is not None]
    if all(isinstance(below[column], str) and last[column] is None for column in filled):
        for column in filled:
            last[column] = below[column]
            below[column] = None


def _join_names(rows: list[list[Any]], header: range, expected: Sequence[str]) -> None:
    """Put each column's name in the header's last row, and empty the rows above it.

    A column keeps the name that it has there if that tells it from the others, or if a model knows all the columns by
    those names. Otherwise its name is joined from all the rows, like "Sales Q1".
    """
    last = rows[header[-1]]
    counts = Counter(last)
    is_known = bool(expected) and {*map(folded, expected)} <= {folded(text_of(cell)) for cell in last}
    for column, name in enumerate(last):
        if not (is_known or (isinstance(name, str) and counts[name] == 1)):
            parts = (text_of(rows[row][column]).strip() for row in header if rows[row][column] is not None)
            last[column] = " ".join(dict.fromkeys(parts)) or None
    for row in header[:-1]:
        rows[row] = [None] * len(last)
