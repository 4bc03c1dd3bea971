"""Parse CSV text row by row with the csv module, which takes any dialect and can name the line of a fault."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

import polars as pl

from whytree.errors import WhytreeError
from whytree.files.dialect import Dialect
from whytree.files.header import NUMBER

MAX_CELL_LENGTH = 1 << 24  # bounds the memory that a quote which is never closed can take
_ROW_LIKE_SHARE = 0.8  # of a cell's lines; not all, since the stray quotes spoil the first and the last
_MAX_ADDRESS_LINES = 5  # with no column of numbers to go by, so few lines with separators may be one real cell
_QUOTING_ADVICE = "remove the stray quotes, or put their cells in quotes and double them"


def records_in(
    chunks: Iterable[str], dialect: Dialect, first_line: int, source: str, is_cut_short: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line that it starts on. Text that `is_cut_short` may end within a quoted cell."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    row_lines: list[str] = []

    def lines() -> Iterator[str]:
        for line in chain.from_iterable(io.StringIO(chunk, newline="") for chunk in chunks):
            row_lines.append(line)
            yield _keeping_backslashes(line, dialect) if dialect.escapechar else line

    reader = csv.reader(lines(), strict=True, **dialect._asdict())
    while True:
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            has_text_after_quote = "expected after" in str(error)
            ends_in_quote = "end of data" in str(error)
            if has_text_after_quote and len(row_lines) == 1:
                row = _hand_typed_row(row_lines[0], dialect)
            elif ends_in_quote and is_cut_short:
                row = next(csv.reader(row_lines, **dialect._asdict()))
            else:
                is_unclosed = has_text_after_quote or ends_in_quote
                problem = "opens a quote that is never closed" if is_unclosed else f"cannot be read: {error}"
                raise WhytreeError(f"line {first_line:,} of {source} {problem}") from None
        yield first_line, row
        first_line += len(row_lines)
        row_lines.clear()


def _hand_typed_row(line: str, dialect: Dialect) -> list[str]:
    """The cells of a line that has text after a closing quote, which the csv module would refuse or strip of quotes.

    That text may be only spaces. If not, the quote is escaped by a backslash, or else it is part of the cell.
    """
    quote = dialect.quotechar
    separator = re.escape(dialect.delimiter)
    without_spaces = re.sub(rf"{quote} +(?={separator}|\r?$)", quote, line)
    readings = ((without_spaces, dialect), (_keeping_backslashes(line, dialect), dialect._replace(escapechar="\\")))
    for text, options in readings:
        with suppress(csv.Error):
            return next(csv.reader([text], strict=True, **options._asdict()))
    quoted_cell = rf"{quote}((?:[^{quote}]|{quote}{quote})*+){quote}(?={separator}|$)"
    cells = re.findall(rf"(?:^|{separator})(?:{quoted_cell}|([^{separator}]*))", line.rstrip("\r\n"))
    return [in_quotes.replace(2 * quote, quote) or bare for in_quotes, bare in cells]


def _keeping_backslashes(line: str, dialect: Dialect) -> str:
    r"""The line with each backslash doubled that escapes nothing. The csv module would drop those of C:\data."""
    escapable = re.escape(dialect.delimiter + dialect.quotechar)
    return re.sub(rf"(\\[\\{escapable}\r\n])|\\", lambda found: found[1] or r"\\", line)


def check_for_swallowed_rows(
    cells: pl.DataFrame, lines: pl.Series, separator: str, numeric_columns: Sequence[int], source: str
) -> None:
    """Refuse a row whose lines each look like a row.

    Two stray quotes make one cell of all the rows between them. That is valid CSV, so no parser objects.
    """
    if cells.width == 1 or pl.String not in cells.dtypes:
        return
    n_breaks = pl.sum_horizontal(pl.col(pl.String).str.count_matches("\n", literal=True))
    n_separators = pl.sum_horizontal(pl.col(pl.String).str.count_matches(separator, literal=True))
    is_suspect = (n_breaks > 0) & (n_separators >= n_breaks * (cells.width - 1))

    def is_like_a_row(line: str) -> bool:
        fields = line.split(separator)
        return len(fields) >= cells.width and all(NUMBER.fullmatch(fields[i].strip()) for i in numeric_columns)

    for row in cells.select(is_suspect).to_series().arg_true():
        row_lines = separator.join("" if cell is None else str(cell) for cell in cells.row(row)).split("\n")
        can_tell = bool(numeric_columns) or len(row_lines) > _MAX_ADDRESS_LINES
        if can_tell and sum(map(is_like_a_row, row_lines)) >= _ROW_LIKE_SHARE * len(row_lines):
            raise WhytreeError(
                f"line {lines[row]:,} of {source} opens a quote that takes in {len(row_lines):,} lines "
                f"which look like rows; {_QUOTING_ADVICE}"
            )
