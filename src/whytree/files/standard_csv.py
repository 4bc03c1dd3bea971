"""Parse a chunk of standard CSV (RFC 4180) with Polars, which is many times as fast as the csv module.

Polars drops a quote within a quoted cell, and fills a short row, without a word. So it is trusted only with a chunk
that has neither. NumPy makes those checks, since a regular expression would take about as long as the parsing.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from whytree.files.dialect import Dialect
from whytree.files.records import MAX_CELL_LENGTH
from whytree.table.sheet import empty_rows

_SMALLEST_CODE = 10**18  # a whole number of 19 digits is an identifier, and stays text
_SCAN_BYTES = 1 << 17  # at a time, so that the arrays in between stay in the processor's cache


class ParsedChunk(NamedTuple):
    """The rows of some whole lines of a file."""

    cells: pl.DataFrame
    line_offsets: pl.Series  # of each row's first line, from 0
    n_lines: int
    has_separator: pl.Series | None  # by row, which tells an empty line from a row of blanks; None if there is neither


def parse_standard(chunk: bytes, dialect: Dialect, types: Sequence[pl.DataType]) -> ParsedChunk | None:
    """The chunk's rows, or None if it is not standard CSV. Columns have these types where that is safe, or are text."""
    if dialect.escapechar or dialect.skipinitialspace or _has_lone_return(chunk):
        return None
    has_quotes = dialect.quotechar.encode() in chunk
    if has_quotes and _has_stray_quotes(chunk, dialect):
        return None
    if pl.Int64 in types and _has_leading_zeros(chunk, dialect):  # once 007 is parsed, it cannot be told from 7
        types = [pl.String() if dtype == pl.Int64 else dtype for dtype in types]
    cells = _read(chunk, dialect, types)
    if cells is None or _has_short_rows(cells, chunk, dialect) or _has_oversized_cell(cells, chunk):
        return None

    line_offsets = pl.int_range(cells.height + 1, eager=True)
    if has_quotes and count_in(chunk, "\n") > cells.height:
        n_breaks = cells.select(pl.sum_horizontal(pl.col(pl.String).str.count_matches("\n", literal=True)))
        line_offsets += pl.concat([pl.Series([0]), n_breaks.to_series().cast(pl.Int64).cum_sum().alias("")])
    row_offsets = line_offsets.head(-1)
    has_separator = None
    if empty_rows(cells).any():
        has_separator = pl.Series(chunk.split(b"\n")).gather(row_offsets).bin.contains(dialect.delimiter.encode())
    return ParsedChunk(cells, row_offsets, line_offsets[-1], has_separator)


def count_in(chunk: bytes, character: str) -> int:
    """How often an ASCII character occurs. This is several times as fast as `bytes.count`."""
    if character.encode() not in chunk:
        return 0
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(character)))


def _blocks(chunk: bytes) -> Iterator[np.ndarray]:
    """The chunk as arrays that overlap, so that any three bytes in a row are together in one."""
    whole = np.frombuffer(chunk, np.uint8)
    return (whole[start : start + _SCAN_BYTES + 2] for start in range(0, len(whole), _SCAN_BYTES))


def _has_lone_return(chunk: bytes) -> bool:
    """Whether any carriage return has no line feed after it. Polars would not end the line there."""
    return b"\r" in chunk and any(
        ((block[:-1] == ord("\r")) & (block[1:] != ord("\n"))).any() for block in _blocks(chunk)
    )


def _has_stray_quotes(chunk: bytes, dialect: Dialect) -> bool:
    """Whether the quotes fail to pair up, each pair opening at the start of a cell and closing at its end.

    A doubled quote closes one pair and opens the next, so a quote also counts as the edge of a cell.
    """
    edges = f"{dialect.delimiter}{dialect.quotechar}\r\n".encode()
    whole = np.frombuffer(chunk, np.uint8)
    quotes = np.flatnonzero(whole == ord(dialect.quotechar))
    # A chunk ends with a line feed, which is therefore also what index -1 finds before its first byte.
    before_openings = whole[quotes[0::2] - 1].tobytes()
    after_closings = whole[quotes[1::2] + 1].tobytes()
    return len(quotes) % 2 == 1 or bool((before_openings + after_closings).translate(None, delete=edges))


def _has_leading_zeros(chunk: bytes, dialect: Dialect) -> bool:
    """Whether any cell may start with a zero and another digit."""
    for block in _blocks(chunk):
        # Line ends, tabs, spaces and quotes all come before the comma in ASCII.
        precedes_cell = (block[:-2] <= ord(",")) | (block[:-2] == ord(dialect.delimiter))
        is_digit = block[2:] - ord("0") < 10  # a smaller byte wraps around
        if (precedes_cell & (block[1:-1] == ord("0")) & is_digit).any():
            return True
    return chunk[:1] == b"0" and chunk[1:2].isdigit()


def _read(chunk: bytes, dialect: Dialect, types: Sequence[pl.DataType]) -> pl.DataFrame | None:
    """The cells with these types if they all fit, or else as text. None if Polars cannot read them at all."""
    with suppress(pl.exceptions.PolarsError):
        cells = pl.read_csv(
            chunk,
            has_header=False,
            separator=dialect.delimiter,
            quote_char=dialect.quotechar,
            schema={str(index): dtype for index, dtype in enumerate(types)},
        )
        maxima = (column.max() for column in cells if column.dtype == pl.Int64)
        if not any(isinstance(maximum, int) and maximum >= _SMALLEST_CODE for maximum in maxima):
            return cells
    if set(types) == {pl.String()}:
        return None
    return _read(chunk, dialect, [pl.String()] * len(types))


def _has_short_rows(cells: pl.DataFrame, chunk: bytes, dialect: Dialect) -> bool:
    """Whether the chunk has too few separators for its rows."""
    if not cells.to_series(-1).has_nulls():
        return False
    n_separators = count_in(chunk, dialect.delimiter)
    if dialect.quotechar.encode() in chunk:
        within_cells = pl.col(pl.String).str.count_matches(dialect.delimiter, literal=True).sum()
        n_separators -= cells.select(pl.sum_horizontal(0, within_cells)).item()
    n_filled_rows = cells.height - empty_rows(cells).sum()
    return n_separators < n_filled_rows * (cells.width - 1)


def _has_oversized_cell(cells: pl.DataFrame, chunk: bytes) -> bool:
    longest = pl.max_horizontal(0, pl.col(pl.String).str.len_bytes().max())
    return len(chunk) > MAX_CELL_LENGTH and cells.select(longest).item() > MAX_CELL_LENGTH
