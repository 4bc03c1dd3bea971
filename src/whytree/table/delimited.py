"""Read a CSV file, or one with any other separator, as cells of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import clevercsv
import polars as pl

from whytree.errors import WhytreeError, counted, quoted
from whytree.table.schema import BLANKS
from whytree.table.sheet import Reading, Sheet, distinct_names, note

MOST_CELL_LENGTH = 1 << 24
_SEPARATORS = [",", ";", "\t", "|"]
_HEAD_LINES, _HEAD_CHARACTERS = 100, 1 << 18
_NUMBER = re.compile(r"[-+($€£]*\d*[.,]?\d[\d.,]*([eE][-+]?\d+)?[%)]?")


def read_delimited(text: str, source: str, reading: Reading) -> Sheet:
    if "\r" in text:
        text = re.sub("\r(?!\n)", "\n", text)
    declared = re.match(r'"?sep=(.)"?\r?\n', text)  # Excel's way to name the separator
    text, lines = (text[declared.end() :], 1) if declared else (text, 0)
    dialect = _dialect(text, reading.separator or (declared[1] if declared else None))
    head = list(islice(_records(text[: _head_length(text)], dialect, source, lines, whole=False), _HEAD_LINES))
    filled = [(line, row) for line, row in head if any(cell.strip() for cell in row)]
    if not filled:
        raise WhytreeError(f"{source} is empty")
    title = _title_rows([row for _, row in filled])
    if title:
        note(f"skipped {counted(title, 'line')} above the table in {source}, from {quoted(''.join(filled[0][1][:1]))}")
    (first_line, first), rest = filled[title], [row for _, row in filled[title + 1 :]]
    header = _has_header(first, rest) if reading.header is None else reading.header
    if reading.header is None and not header:
        note(f"{source} seems to have no header, so its columns are column_1, column_2 ... (if it has, use --header)")
    body = text.split("\n", first_line - 1 - lines)[-1]
    cells = _cells(body, dialect, len(first), source, first_line - 1)
    cells = cells.with_row_index("line", first_line).slice(header)
    used = pl.any_horizontal(pl.exclude("line").str.contains(r"\S")).fill_null(False)
    cells = cells.filter(
        used if len(first) > 1 else used.cum_max(reverse=True)
    )  # in one column, an empty line is a blank
    headings = first if header else ()
    table = cells.drop("line")
    table.columns = distinct_names(headings or [None] * len(first))
    return Sheet(source, table, True, dialect["delimiter"], headings, cells["line"])


def _head_length(text: str) -> int:
    """A few whole lines, and at least three."""
    end = 0
    for line in range(_HEAD_LINES):
        if end > _HEAD_CHARACTERS and line > 2:
            break
        end = text.find("\n", end) + 1 or len(text)
    return end


def _dialect(text: str, separator: str | None) -> dict[str, Any]:
    """Arguments for the csv module."""
    head = text[: _head_length(text)]
    sample = "\n".join(line for line in head.replace("\r\n", "\n").replace("\0", "").split("\n") if line.strip())
    choices = [separator] if separator else [mark for mark in _SEPARATORS if mark in sample] or [_by_spaces(sample)]
    found = clevercsv.Detector().detect(sample, delimiters=choices) if sample else None
    if separator is None:
        separator = found.delimiter if found is not None and found.delimiter else choices[0]
    quote = "'" if found is not None and found.quotechar == "'" else '"'
    spaced = separator == " " or f"{separator} {quote}" in text
    escape = "\\" if found is not None and found.escapechar == "\\" else None
    return {"delimiter": separator, "quotechar": quote, "escapechar": escape, "skipinitialspace": spaced}


def _by_spaces(sample: str) -> str:
    """A space is the separator only if there is no other, it parts all lines alike, and most rows have a number."""
    rows = [re.findall(r'"[^"]*"|\S+', line) for line in sample.split("\n")]
    numeric = sum(any(map(_NUMBER.fullmatch, row)) for row in rows)
    return " " if len(set(map(len, rows))) == 1 and len(rows[0]) > 1 and 2 * numeric >= len(rows) else ","


def _records(
    text: str, dialect: dict[str, Any], source: str, lines: int, whole: bool
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it starts on. `lines` is how many came before the text."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_LENGTH))
    # An unclosed quote would swallow the rest of the file; then it swallows this last line too.
    reader, start, last = csv.reader(io.StringIO(text + "\n\0", newline=""), **dialect), lines + 1, None
    try:
        for row in reader:
            if last is not None:
                yield last
            last, start = (start, row), lines + reader.line_num + 1
    except csv.Error as error:
        raise WhytreeError(f"line {start:,} of {source} cannot be read: {error}") from None
    if whole and last is not None and last[1] != ["\0"]:
        raise WhytreeError(f"line {last[0]:,} of {source} opens a quote that is never closed")
    if last is not None and last[1] != ["\0"]:
        yield last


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
    tops = [top.strip() for top, own in zip(first, cells, strict=True) if own and all(map(_NUMBER.fullmatch, own))]
    tops = [top for top in tops if top.lower() not in BLANKS]
    if not tops:
        return 2 * sum(top.strip() in column for top, column in zip(first, cells, strict=True)) <= len(first)
    if not all(map(_NUMBER.fullmatch, tops)):
        return True
    # Years, or the 0, 1, 2 that pandas writes, are names.
    return (
        len(tops) > 1
        and all(map(str.isdecimal, tops))
        and [int(top) - int(tops[0]) for top in tops] == list(range(len(tops)))
    )


def _cells(text: str, dialect: dict[str, Any], width: int, source: str, lines: int) -> pl.DataFrame:
    """Polars is fast and strict. The csv module takes escapes and stray quotes too, and can say where a fault is."""
    schema = {str(place): pl.String for place in range(width)}
    if not (dialect["escapechar"] or dialect["skipinitialspace"]):
        try:
            separator, quote = dialect["delimiter"], dialect["quotechar"]
            cells = pl.read_csv(text.encode(), has_header=False, schema=schema, separator=separator, quote_char=quote)
            if not _may_be_short(cells, text, separator):
                return cells
        except pl.exceptions.PolarsError:
            pass
    rows, short = [], []
    for line, row in _records(text, dialect, source, lines, whole=True):
        if any(cell.strip() for cell in row[width:]):
            raise WhytreeError(f"line {line:,} of {source} has {len(row)} fields, but the first row has {width}")
        short += [line] * (len(row) < width and any(cell.strip() for cell in row))
        rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
    if short:
        note(
            f"{source} has {counted(len(short), 'row')} with too few fields, from line {short[0]:,}; the rest are blank"
        )
    return pl.DataFrame(rows, schema, orient="row")


def _may_be_short(cells: pl.DataFrame, text: str, separator: str) -> bool:
    """Polars fills short rows without a word. They show as too few separators."""
    if not cells.to_series(-1).has_nulls():
        return False
    within = sum(cells.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
    used = cells.select(pl.any_horizontal(pl.all().is_not_null()).sum()).item()
    return text.count(separator) - within < used * (cells.width - 1)
