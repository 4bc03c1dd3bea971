"""Find where a table starts among a file's first rows, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from whytree.errors import WhytreeError, counted, quoted
from whytree.table.schema import BLANKS
from whytree.table.sheet import distinct_names, note

HEAD_ROWS = 100
MOST_COLUMNS = 100_000
NUMBER = re.compile(r"[-+($€£]*\d*[.,]?\d[\d.,]*([eE][-+]?\d+)?[%)]?")


class Heading(NamedTuple):
    place: int  # of the table's first row, as the file counts
    typed: Sequence[str]  # the header's cells, or none if there is no header
    names: list[str]


def heading_of(head: Sequence[tuple[int, list[str]]], source: str, header: bool | None) -> Heading:
    """From the first rows, each with its place."""
    filled = [(place, row) for place, row in head if any(cell.strip() for cell in row)]
    if not filled:
        raise WhytreeError(f"{source} is empty")
    title = _title_rows([row for _, row in filled])
    if title:
        words = next(cell for cell in filled[0][1] if cell.strip())
        note(f"skipped {counted(title, 'line')} above the table in {source}, from {quoted(words)}")
    (place, first), rest = filled[title], [row for _, row in filled[title + 1 :]]
    check_width(len(first), source)
    if header is None and not (header := _has_header(first, rest)):
        note(f"{source} seems to have no header, so its columns are column_1, column_2 ... (if it has, use --header)")
    return Heading(place, first if header else (), distinct_names(first if header else [None] * len(first)))


def check_width(columns: int, source: str) -> None:
    if columns > MOST_COLUMNS:
        raise WhytreeError(f"{source} has {columns:,} columns, and the limit for a file is {MOST_COLUMNS:,}")


def _title_rows(rows: list[list[str]]) -> int:
    """How many rows at the top have too few cells to be part of the table."""
    sizes = [sum(bool(cell.strip()) for cell in row) for row in rows]
    width, usual = Counter(map(len, rows)).most_common(1)[0][0], sorted(sizes)[len(sizes) // 2]
    for count, (row, size) in enumerate(zip(rows[:20], sizes, strict=False)):
        if not (len(row) == 1 < width or (size <= 2 and len(row) < width - 1) or 3 * size <= usual):
            return count
    return 0


def _has_header(first: list[str], rest: list[list[str]]) -> bool:
    """True unless the first row is like the others: numbers above numbers, or else values that come again below."""
    columns = [[row[place].strip() for row in rest if place < len(row)] for place in range(len(first))]
    cells = [[cell for cell in column if cell.lower() not in BLANKS] for column in columns]
    tops = [top.strip() for top, own in zip(first, cells, strict=True) if own and all(map(NUMBER.fullmatch, own))]
    tops = [top for top in tops if top.lower() not in BLANKS]
    if not tops:
        return 2 * sum(top.strip() in column for top, column in zip(first, cells, strict=True)) <= len(first)
    if not all(map(NUMBER.fullmatch, tops)):
        return True
    # Years, or the 0, 1, 2 that pandas writes, are names.
    return (
        len(tops) > 1
        and all(map(str.isdecimal, tops))
        and [int(top) - int(tops[0]) for top in tops] == list(range(len(tops)))
    )
