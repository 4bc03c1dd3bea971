"""Fill a sheet's merged cells with their values, and make one row of names from a header of several."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from whytree.files.heading import MOST_TITLES
from whytree.files.values import text_of
from whytree.table.schema import folded
from whytree.table.sheet import Reading

_YEARS = range(1900, 2100)


class Merge(NamedTuple):
    rows: range
    columns: range


def fill_merged(rows: list[list[Any]], merges: Iterable[Merge], reading: Reading) -> None:
    """Change the rows in place. A title or a remark, which has its rows to itself, stays one cell."""
    filling = []
    titles = _title_rows(rows)
    for merge in merges:
        inside = Merge(
            range(merge.rows.start, min(merge.rows.stop, len(rows))),
            range(merge.columns.start, min(merge.columns.stop, len(rows[0]))),
        )
        starts_inside = inside.rows and inside.columns and merge.rows.start >= titles and merge.columns.start >= 0
        if starts_inside and _value(rows, inside) is not None and not _stands_alone(rows, inside):
            filling.append(inside)
    header = _header_rows(rows, filling) if reading.header is not False else range(0)
    for merge in filling:
        for row in merge.rows:
            rows[row][merge.columns.start : merge.columns.stop] = [_value(rows, merge)] * len(merge.columns)
    if len(header) > 1:
        _raise_index_names(rows, header)
        _join_names(rows, header, reading.expected)


def _value(rows: list[list[Any]], merge: Merge) -> Any:
    return rows[merge.rows.start][merge.columns.start]


def _size(row: Sequence[Any]) -> int:
    return sum(cell is not None for cell in row)


def _title_rows(rows: list[list[Any]]) -> int:
    """How many rows at the top have only a few cells, such as a label and its value, and end with an empty one."""
    titles = 0
    for number, row in enumerate(rows[:MOST_TITLES]):
        if _size(row) > max(2, len(row) // 2) or _size(row) == len(row):
            return titles
        if not _size(row):
            titles = number + 1
    return 0


def _stands_alone(rows: list[list[Any]], merge: Merge) -> bool:
    return len(merge.columns) > 1 and sum(_size(rows[row]) for row in merge.rows) == 1


def _are_names(cells: Iterable[Any]) -> bool:
    return all(cell is None or isinstance(cell, str) or (type(cell) is int and cell in _YEARS) for cell in cells)


def _header_rows(rows: list[list[Any]], merges: list[Merge]) -> range:
    """The rows that merged cells tie into a header; none if the table starts above the first merged cell."""
    top = min((merge.rows.start for merge in merges), default=len(rows))
    if top > MOST_TITLES or top == len(rows) or any(2 * _size(row) > len(row) for row in rows[:top]):
        return range(0)
    stop = top + 1
    for row in range(top, min(len(rows) - 1, top + MOST_TITLES)):
        if row == stop:
            break
        for merge in (merge for merge in merges if merge.rows.start == row):
            stop = max(stop, merge.rows.stop + _has_names_below(rows, merge, merges))
    is_header = (
        stop < len(rows) and _are_names(rows[top]) and any(len(m.columns) > 1 and m.rows.start < stop for m in merges)
    )
    return range(top, stop) if is_header else range(0)


def _has_names_below(rows: list[list[Any]], merge: Merge, merges: list[Merge]) -> bool:
    """Whether a cell that spans columns heads a group of them, each with its own name in the next row."""
    below = merge.rows.stop
    if len(merge.columns) < 2 or below >= len(rows) - 1 or not _are_names(rows[below]):
        return False
    later = rows[below + 1 : below + MOST_TITLES]
    recurs = any(rows[below][column] == row[column] is not None for column in merge.columns for row in later[2:])
    if rows[below][merge.columns.start] is None or recurs:
        return False
    spanned = {column for other in merges if below - 1 in other.rows for column in other.columns}
    others = (column for column in range(len(rows[below])) if column not in spanned)
    if not any(rows[below - 1][column] is not None and rows[below][column] is not None for column in others):
        return True
    # Under another column's name there is a value too, so this may be the first row of the table.
    return any(not _are_names(row[column] for row in later) for column in merge.columns)


def _raise_index_names(rows: list[list[Any]], header: range) -> None:
    """pandas puts them in a row of their own, under the header."""
    last = rows[header[-1]]
    below = rows[header.stop]
    filled = [column for column, cell in enumerate(below) if cell is not None]
    if all(isinstance(below[column], str) and last[column] is None for column in filled):
        for column in filled:
            last[column] = below[column]
            below[column] = None


def _join_names(rows: list[list[Any]], header: range, expected: Sequence[str]) -> None:
    """A column keeps its name from the last row if that tells it from the others. If not, it is like "Sales Q1".

    All keep theirs if a model knows them so.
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
