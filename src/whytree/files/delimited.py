"""Read a CSV file, or one with any other separator, as batches of cells.

Polars parses the file a chunk at a time. From the first chunk that is not standard CSV, the csv module takes over.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import IO

import polars as pl

from whytree.errors import WhytreeError, counted, warn
from whytree.files.dialect import Dialect, dialect_of
from whytree.files.encoding import encoding_of
from whytree.files.header import HEAD_ROWS, NUMBER, count_line_breaks, find_header
from whytree.files.numeric import parsed_as, plain_type
from whytree.files.records import check_for_swallowed_rows, records_in
from whytree.files.source import Source, Utf8Reader
from whytree.files.standard_csv import ParsedChunk, count_in, parse_standard
from whytree.table.sheet import BATCH_CELLS, ReadOptions, Sheet, empty_rows
from whytree.threads import prefetched

MAX_LINE_BYTES = 1 << 26  # bounds the memory that a file with no line ends can take
_HEAD_BYTES = 1 << 18  # a wide table's layout is found from fewer rows, to bound the time that it takes
_MIN_HEAD_LINES = 3  # a header, and two rows to compare it with
_CHUNK_BYTES = 1 << 23  # trades memory against the fixed cost of a batch
_MIN_CHUNK_ROWS = 8000  # each column of a batch has a fixed cost, so a wide table's batches must still have many rows
_CHUNKS_AHEAD = 2  # parsed in other threads while one is used; each takes memory
_SEPARATOR_LINE = re.compile(r'"?sep=([\t -~])"?\r?\n')  # Excel's way to name the separator


class DelimitedReader:
    """A CSV file's batches of rows. Its layout is found once, and each pass over it then gives the same batches."""

    def __init__(self, source: Source, reading: ReadOptions) -> None:
        self._source = source
        self._encoding = encoding_of(source, reading.encoding)
        # Lines that end in a lone carriage return are translated for Polars. Otherwise cells keep their line ends.
        self._translates_returns = source.text(self._encoding.name).readline(MAX_LINE_BYTES).endswith("\r")

        head = self._read_head()
        declared = _SEPARATOR_LINE.match(head)
        table_text = head[declared.end() :] if declared else head
        declared_separator = declared[1] if declared else None
        self._dialect = dialect_of(table_text, reading.separator or declared_separator, source)
        first_line = 2 if declared else 1
        records = list(
            islice(records_in([table_text], self._dialect, first_line, source.name, is_cut_short=True), HEAD_ROWS)
        )
        self._header = find_header(records, source.name, reading)
        self._width = len(self._header.names)
        self._first_body_line = self._header.position
        if self._header.cells:
            self._first_body_line += 1 + count_line_breaks(self._header.cells)
        self._text_above_body = "".join(islice(io.StringIO(head, newline=""), self._first_body_line - 1))
        self._first_rows = [row for line, row in records if line >= self._first_body_line and len(row) == self._width]
        self._types: list[pl.DataType] = [pl.String()] * self._width
        size_of_min_rows = _MIN_CHUNK_ROWS * len(head) // len(records)
        self._chunk_size = max(_CHUNK_BYTES, min(size_of_min_rows, MAX_LINE_BYTES))

    def read_all(self, keeps_text: Callable[[str], bool]) -> list[Sheet]:
        """All the batches, with plain numbers parsed in each column but those whose name `keeps_text`."""
        for index, cells in enumerate(zip(*self._first_rows, strict=True)):
            if not keeps_text(self._header.names[index]):
                self._types[index] = plain_type(cells)
        sheets = list(self)
        if any(sheet.cells.dtypes != self._types for sheet in sheets):  # a column has turned out to be text after all
            sheets.clear()
            sheets.extend(self)
        return sheets

    def __iter__(self) -> Iterator[Sheet]:
        def parse(chunk: bytes) -> tuple[bytes, ParsedChunk | None]:
            return chunk, parse_standard(chunk, self._dialect, tuple(self._types))

        line = self._first_body_line
        parsed_chunks = prefetched(parse, self._chunks(), _CHUNKS_AHEAD)
        for chunk, parsed in parsed_chunks:
            if parsed is None:
                rest = chain([chunk], (later_chunk for later_chunk, _ in parsed_chunks))
                yield from self._batches_by_csv_module(map(bytes.decode, rest), self._dialect.fitted_to(chunk), line)
                return
            lines = line + parsed.line_offsets
            if parsed.n_lines > parsed.cells.height:
                self._check_for_swallowed_rows(parsed.cells, lines)
            yield self._sheet(parsed.cells, lines, parsed.has_separator)
            line += parsed.n_lines
        if line == self._first_body_line:
            yield self._sheet(self._text_frame([]), pl.Series(dtype=pl.Int64), None)

    def _read_line(self, stream: IO[bytes] | Utf8Reader) -> bytes:
        line = stream.readline(MAX_LINE_BYTES + 1)
        if len(line) > MAX_LINE_BYTES:
            limit = f"{MAX_LINE_BYTES:,} bytes, which is the limit"
            raise WhytreeError(f"{self._source.name} has a line of over {limit}")
        return line

    def _read_head(self) -> str:
        """The first lines, from which the layout is found."""
        stream = self._source.utf8(self._encoding.name, self._translates_returns)
        head = b""
        for n_lines in range(1, HEAD_ROWS + 1):
            head += self._read_line(stream)
            if len(head) > _HEAD_BYTES and n_lines >= _MIN_HEAD_LINES:
                break
        return head.decode()

    def _chunks(self) -> Iterator[bytes]:
        """The text below the header, as whole lines in UTF-8. In standard CSV, no chunk ends within a quoted cell."""
        stream = self._source.utf8(self._encoding.name, self._translates_returns)
        is_recoded = isinstance(stream, Utf8Reader)
        stream.read(len(self._text_above_body if is_recoded else self._text_above_body.encode()))
        quote = self._dialect.quotechar
        while chunk := stream.read(self._chunk_size) + self._read_line(stream):
            n_quotes = count_in(chunk, quote)
            rest_of_row = bytearray()
            # The limit is for a stray quote, which may never be closed.
            while n_quotes % 2 and len(rest_of_row) < self._chunk_size and (line := self._read_line(stream)):
                rest_of_row += line
                n_quotes += line.count(quote.encode())
            chunk += bytes(rest_of_row)
            yield chunk if chunk.endswith(b"\n") else chunk + b"\n"

    def _batches_by_csv_module(self, chunks: Iterable[str], dialect: Dialect, first_line: int) -> Iterator[Sheet]:
        """The batches of text that need not be standard CSV. Short rows are filled with blanks, with a note."""
        name = self._source.name
        width = self._width
        records = records_in(chunks, dialect, first_line, name)
        batch_rows = max(1, BATCH_CELLS // 4 // width)  # a cell takes several times the memory as a Python string
        n_short_rows = 0
        first_short_line = 0
        while batch := list(islice(records, batch_rows)):
            for line, row in batch:
                if len(row) > width and any(cell.strip() for cell in row[width:]):
                    raise WhytreeError(f"line {line:,} of {name} has {len(row)} fields, but the first row has {width}")
                if len(row) < width and any(cell.strip() for cell in row):
                    n_short_rows += 1
                    first_short_line = first_short_line or line
            cells = self._text_frame([row for _, row in batch])
            lines = pl.Series([line for line, _ in batch])
            self._check_for_swallowed_rows(cells, lines)
            yield self._sheet(cells, lines, pl.Series([len(row) > 1 for _, row in batch]))
        if n_short_rows:
            short_rows = counted(n_short_rows, "row")
            warn(f"{name} has {short_rows} with too few fields, from line {first_short_line:,}; the rest are blank")

    def _text_frame(self, rows: list[list[str]]) -> pl.DataFrame:
        """The rows, cut or filled to the table's width."""
        width = self._width
        fitted = [[cell or None for cell in row[:width]] + [None] * (width - len(row)) for row in rows]
        return pl.DataFrame(fitted, {str(index): pl.String for index in range(width)}, orient="row")

    def _sheet(self, cells: pl.DataFrame, lines: pl.Series, has_separator: pl.Series | None) -> Sheet:
        """A batch with the table's names and types. An empty line is no row, unless there is only one column."""
        if has_separator is not None and cells.width > 1:
            is_row = has_separator | ~empty_rows(cells)
            cells = cells.filter(is_row)
            lines = lines.filter(is_row)
        if cells.dtypes != self._types:
            cells = self._with_types(cells)
        cells.columns = self._header.names
        return Sheet(
            self._source.name,
            cells,
            is_text=True,
            separator=self._dialect.delimiter,
            headings=self._header.cells,
            places=lines,
            unit="line",
            needs_bom=self._encoding.needs_bom,
        )

    def _with_types(self, cells: pl.DataFrame) -> pl.DataFrame:
        """The cells with their text parsed. A column that is not of its type is text from here on.

        Numbers are never turned back into text, which would lose their spelling: `read_all` reads them again.
        """
        columns = cells.get_columns()
        for index, column in enumerate(columns):
            if column.dtype == pl.String and self._types[index] != pl.String:
                columns[index] = parsed_as(column, self._types[index])
                self._types[index] = columns[index].dtype
        return pl.DataFrame(columns)

    def _check_for_swallowed_rows(self, cells: pl.DataFrame, lines: pl.Series) -> None:
        one_line_rows = [row for row in self._first_rows if "\n" not in "".join(row)]
        columns = zip(*one_line_rows, strict=True)
        numeric_columns = [index for index, column in enumerate(columns) if all(map(NUMBER.fullmatch, column))]
        check_for_swallowed_rows(cells, lines, self._dialect.delimiter, numeric_columns, self._source.name)
