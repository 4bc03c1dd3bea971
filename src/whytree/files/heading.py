"""Find where a table starts among a file's first rows, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from whytree.errors import WhytreeError, counted, quoted, warn
from whytree.table.schema import BLANKS, folded
from whytree.table.sheet import Reading, distinct_names

HEAD_ROWS, MOST_TITLES = 100, 20
MOST_COLUMNS = 100_000
NUMBER = re.compile(r"[-+($€£]*\d*[.,]?\d[\d.,]*([eE][-+]?\d+)?[%)]?")
FIGURES = re.compile(rf"{NUMBER.pattern}|\d{{1,4}}[-/]\d\d?[-/]\d{{2,4}}([T ][\d:.+Z-]+)?")
_MADE_UP = re.compile(r"column_\d+")  # the name of a column in a file with no header


class Heading(NamedTuple):
    place: int  # of the table's first row, as the file counts
    typed: Sequence[str]  # the header's cells, or none if there is no header
    names: list[str]


def heading_of(head: Sequence[tuple[int, list[str]]], source: str, reading: Reading) -> Heading:
    """From the first rows, each with its place."""
    filled = [(place, row) for place, row in head if any(cell.strip() for cell in row)]
    if not filled:
        raise WhytreeError(f"{source} is empty")
    rows, header, wanted = [row for _, row in filled], reading.header, {folded(name) for name in reading.expected}
    named = [count for count, row in enumerate(rows[:MOST_TITLES]) if wanted and wanted <= set(map(folded, row))]
    if header is None and named:  # a model knows what its own file was like
        header = True
    elif header is None and wanted and all(map(_MADE_UP.fullmatch, wanted)) and not _tops_numbers(rows[0], rows[1:]):
        header = False
    title = named[0] if named and header else _title_rows(rows, header)
    if title:
        words = next(cell for cell in rows[0] if cell.strip())
        warn(f"skipped {counted(title, 'line')} above the table in {source}, from {quoted(words)}")
    (place, first), rest = filled[title], rows[title + 1 :]
    check_width(len(first), source)
    if header is None and not (header := _has_header(first, rest)):
        warn(f"{source} seems to have no header, so its columns are column_1, column_2 ... (if it has, use --header)")
    if header and _lacks_row_names(first, rest):
        warn(f"the header of {source} is one name short, so its first column is taken for row names, as R writes them")
        first = ["", *first]
    return Heading(place, first if header else (), distinct_names(first if header else [None] * len(first)))


def check_width(columns: int, source: str) -> None:
    if columns > MOST_COLUMNS:
        raise WhytreeError(f"{source} has {columns:,} columns, and the limit for a file is {MOST_COLUMNS:,}")


def _lacks_row_names(header: list[str], rest: list[list[str]]) -> bool:
    """Whether every row has one cell more than the header, and starts with a name of its own."""
    longer = all(len(row) == len(header) + 1 and row[-1] for row in rest)
    return len(rest) > 2 and longer and len({row[0] for row in rest}) == len(rest)


def _title_rows(rows: list[list[str]], header: bool | None) -> int:
    """How many rows at the top are not part of the table: ones with too few cells, above a header."""
    sizes = [sum(bool(cell.strip()) for cell in row) for row in rows]
    width, usual = Counter(map(len, rows)).most_common(1)[0][0], sorted(sizes)[len(sizes) // 2]

    def leading(odd: Callable[[list[str], int], bool]) -> int:
        return next((count for count in range(min(len(rows), MOST_TITLES)) if not odd(rows[count], sizes[count])), 0)

    for count in range(leading(lambda row, size: size < usual or len(row) != width or row[0][:1] == "#"), 0, -1):
        if header is not False and 2 * sizes[count] > usual and _tops_numbers(rows[count], rows[count + 1 :]):
            return count
    sparse = header is not False and not _numeric(rows[1:], width)
    return leading(
        lambda row, size: (
            len(row) == 1 < width
            or (size <= 2 and len(row) < width - 1)
            or (sparse and 3 * size <= usual and bool(row[0]))
        )
    )


def _columns(rows: list[list[str]], width: int) -> list[list[str]]:
    columns = ([row[place].strip() for row in rows if place < len(row)] for place in range(width))
    return [[cell for cell in column if cell.lower() not in BLANKS] for column in columns]


def _numeric(rows: list[list[str]], width: int) -> list[int]:
    """The columns that hold numbers or dates, but for a stray word or two."""
    counts = ((len(own), sum(map(bool, map(FIGURES.fullmatch, own)))) for own in _columns(rows, width))
    return [place for place, (size, figures) in enumerate(counts) if size and figures >= 0.9 * size]


def _tops(first: list[str], rest: list[list[str]]) -> list[str]:
    """What a row has above the columns of numbers."""
    tops = (first[place].strip() for place in _numeric([row for row in rest if row != first], len(first)))
    return [top for top in tops if top.lower() not in BLANKS]


def _tops_numbers(first: list[str], rest: list[list[str]]) -> bool:
    """Whether it mostly has words above the numbers."""
    tops = _tops(first, rest)
    return 2 * sum(not FIGURES.fullmatch(top) for top in tops) > len(tops)


def _has_header(first: list[str], rest: list[list[str]]) -> bool:
    """True unless the first row is like the others: numbers above numbers, or else values that come again below."""
    tops, columns = _tops(first, rest), _columns([row for row in rest if row != first] or rest, len(first))
    again = [top.strip() in column for top, column in zip(first, columns, strict=True)]
    if not tops:
        return 2 * sum(again) <= len(first)
    if not all(map(FIGURES.fullmatch, tops)):
        return True
    # Numbers can be names too: the 0, 1, 2 that pandas writes, or years, or any beside a word unlike those below it.
    few = [
        own
        for own, column in zip(again, columns, strict=True)
        if len(column) >= 10 * len(set(column)) > 0 and not FIGURES.fullmatch(column[0])
    ]
    if not all(map(str.isdecimal, tops)) or any(few) or all(again):
        return False
    counting = len(tops) > 1 and [int(top) - int(tops[0]) for top in tops] == list(range(len(tops)))
    return (counting and (int(tops[0]) != 1 or len(tops) > 3)) or (bool(few) and not any(again))
