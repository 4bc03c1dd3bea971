"""Find where a table starts among a file's first rows, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from whytree.errors import WhytreeError, counted, quoted, warn
from whytree.table.schema import BLANKS, folded
from whytree.table.sheet import ReadOptions, distinct_names

HEAD_ROWS = 100  # the rows that a file's layout is found from
MAX_TITLE_ROWS = 20  # leaves most of those rows to show what the table is like
MAX_COLUMNS = 100_000  # each has a fixed cost in time and memory, however few the rows
_NUMERIC_SHARE = 0.9  # of a column's cells, which allows for a stray word or two
_ROWS_PER_CATEGORY = 10  # at which a column's first rows have probably shown all of its categories

NUMBER = re.compile(r"[-+($€£]*\d*[.,]?\d[\d.,]*([eE][-+]?\d+)?[%)]?")
NUMBER_OR_DATE = re.compile(rf"{NUMBER.pattern}|\d{{1,4}}[-/]\d\d?[-/]\d{{2,4}}([T ][\d:.+Z-]+)?")
LINE_BREAK = re.compile(r"\r\n?|\n")
_GENERATED_NAME = re.compile(r"column_\d+")  # of a column in a file with no header


class Header(NamedTuple):
    """The top of a table."""

    position: int  # of the table's first row, as the file counts its lines or rows
    cells: Sequence[str]  # as they were typed; empty if the table has no header
    names: list[str]  # of the columns, all different


def find_header(head: Sequence[tuple[int, list[str]]], source: str, reading: ReadOptions) -> Header:
    """The header of the table in a file's first rows, which each come with their position. Guesses get a note."""
    filled = [(position, row) for position, row in head if any(cell.strip() for cell in row)]
    if not filled:
        raise WhytreeError(f"{source} is empty")
    rows = [row for _, row in filled]
    n_titles, has_header = _table_start(rows, reading)
    if n_titles:
        title = next(cell for cell in rows[0] if cell.strip())
        warn(f"skipped {counted(n_titles, 'line')} above the table in {source}, from {quoted(title)}")
    position, first = filled[n_titles]
    rest = rows[n_titles + 1 :]
    check_width(len(first), source)
    if has_header is None:
        has_header = _is_header(first, rest)
        if not has_header:
            advice = "(if it has, use --header)"
            warn(f"{source} seems to have no header, so its columns are column_1, column_2 ... {advice}")
    if not has_header:
        return Header(position, (), distinct_names([None] * len(first)))
    if _lacks_heading_for_row_names(first, rest):
        warn(f"the header of {source} is one name short, so its first column is taken for row names, as R writes them")
        first = ["", *first]
    return Header(position, first, distinct_names(first))


def check_width(n_columns: int, source: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise WhytreeError(f"{source} has {n_columns:,} columns, and the limit for a file is {MAX_COLUMNS:,}")


def count_line_breaks(cells: Sequence[str]) -> int:
    """How many lines a row takes up in a text file, beyond its first."""
    return sum(len(LINE_BREAK.findall(cell)) for cell in cells)


def _table_start(rows: list[list[str]], reading: ReadOptions) -> tuple[int, bool | None]:
    """The number of title rows, and whether a header follows them if the user or a model's column names settle it."""
    has_header = reading.header
    expected = {folded(name) for name in reading.expected}
    if expected and has_header is not False:
        for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
            if expected <= set(map(folded, row)):
                return index, True
    model_had_no_header = bool(expected) and all(map(_GENERATED_NAME.fullmatch, expected))
    if has_header is None and model_had_no_header and not _has_words_above_numbers(rows[0], rows[1:]):
        has_header = False
    return _count_title_rows(rows, may_have_header=has_header is not False), has_header


def _lacks_heading_for_row_names(header: list[str], rest: list[list[str]]) -> bool:
    """Whether three rows or more all have one cell more than the header, and each starts with a different name."""
    all_are_longer = all(len(row) == len(header) + 1 and row[-1] for row in rest)
    return len(rest) > 2 and all_are_longer and len({row[0] for row in rest}) == len(rest)


def _count_filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _count_title_rows(rows: list[list[str]], may_have_header: bool) -> int:
    """How many rows at the top are not part of the table: ones with too few cells, above a header."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    usual_filled = sorted(map(_count_filled, rows))[len(rows) // 2]

    def count_leading(matches: Callable[[list[str]], bool]) -> int:
        """How many rows at the top match; or 0 if all do, since the table itself is then like that."""
        return next((index for index, row in enumerate(rows[:MAX_TITLE_ROWS]) if not matches(row)), 0)

    def may_be_title(row: list[str]) -> bool:
        return _count_filled(row) < usual_filled or len(row) != width or row[0].startswith("#")

    if may_have_header:
        for index in range(count_leading(may_be_title), 0, -1):
            is_mostly_filled = 2 * _count_filled(rows[index]) > usual_filled
            if is_mostly_filled and _has_words_above_numbers(rows[index], rows[index + 1 :]):
                return index

    # No header stands out above numbers, so only what is plainly a title is skipped.
    is_all_text = may_have_header and not _numeric_columns(rows[1:], width)

    def is_plainly_title(row: list[str]) -> bool:
        n_filled = _count_filled(row)
        is_lone_cell = len(row) == 1 < width
        is_label_and_value = n_filled <= 2 and len(row) < width - 1
        is_mostly_empty = 3 * n_filled <= usual_filled and bool(row[0])
        return is_lone_cell or is_label_and_value or (is_all_text and is_mostly_empty)

    return count_leading(is_plainly_title)


def _filled_columns(rows: list[list[str]], width: int) -> list[list[str]]:
    """Each column's cells, trimmed and without blanks."""
    columns = ([row[index].strip() for row in rows if index < len(row)] for index in range(width))
    return [[cell for cell in column if cell.lower() not in BLANKS] for column in columns]


def _numeric_columns(rows: list[list[str]], width: int) -> list[int]:
    """The columns that hold numbers or dates."""
    return [
        index
        for index, column in enumerate(_filled_columns(rows, width))
        if column and sum(map(bool, map(NUMBER_OR_DATE.fullmatch, column))) >= _NUMERIC_SHARE * len(column)
    ]


def _cells_above_numbers(first: list[str], rest: list[list[str]]) -> list[str]:
    """The filled cells that a row has above the columns of numbers."""
    body = [row for row in rest if row != first]  # files that were joined repeat their header
    cells = (first[index].strip() for index in _numeric_columns(body, len(first)))
    return [cell for cell in cells if cell.lower() not in BLANKS]


def _has_words_above_numbers(first: list[str], rest: list[list[str]]) -> bool:
    """Whether most of a row's cells above the columns of numbers are words."""
    cells = _cells_above_numbers(first, rest)
    return 2 * sum(not NUMBER_OR_DATE.fullmatch(cell) for cell in cells) > len(cells)


def _is_categorical(column: list[str]) -> bool:
    """Whether a column holds a few words, over and over."""
    return len(column) >= _ROWS_PER_CATEGORY * len(set(column)) > 0 and not NUMBER_OR_DATE.fullmatch(column[0])


def _is_header(first: list[str], rest: list[list[str]]) -> bool:
    """Whether the first row is unlike the others. One like them has numbers above numbers, or values that recur."""
    above_numbers = _cells_above_numbers(first, rest)
    columns = _filled_columns([row for row in rest if row != first] or rest, len(first))
    recurs = [cell.strip() in column for cell, column in zip(first, columns, strict=True)]
    if not above_numbers:
        return 2 * sum(recurs) <= len(first)
    if not all(map(NUMBER_OR_DATE.fullmatch, above_numbers)):
        return True

    # Numbers can be names too: the 0, 1, 2 that pandas writes, or years, or any beside a word unlike those below it.
    categorical = [index for index, column in enumerate(columns) if _is_categorical(column)]
    if not all(map(str.isdecimal, above_numbers)) or any(recurs[index] for index in categorical) or all(recurs):
        return False
    numbers = [int(cell) for cell in above_numbers]
    counts_up = len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    is_likely_data = numbers[0] == 1 and len(numbers) <= 3  # as "1, 2, 3" is
    return (counts_up and not is_likely_data) or (bool(categorical) and not any(recurs))
