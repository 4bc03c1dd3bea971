"""Read a CSV file, or one with any other separator, as batches of cells of text."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import polars as pl

from whytree.errors import WhytreeError, counted, warn
from whytree.files.dialect import dialect_of
from whytree.files.heading import HEAD_ROWS, NUMBER, heading_of
from whytree.files.numeric import are_short, may_have_codes, parsed, plain_type
from whytree.files.pieces import count_of, from_line, plain_ends, to_line_end, whole_records
from whytree.files.quoting import check_for_swallowed_rows, has_inner_quotes, is_spaced, keeping_backslashes, loosely
from whytree.files.source import Source, encoding_of
from whytree.table.sheet import BATCH_CELLS, Reading, Sheet, empty_rows
from whytree.threads import ahead

MOST_CELL_LENGTH, MOST_LINE_BYTES = 1 << 24, 1 << 26
_HEAD_CHARACTERS, _BATCH_BYTES, _FEWEST_ROWS = 1 << 18, 1 << 23, 8000


class Delimited:
    """Its layout is found once, and each pass over it then gives the same batches."""

    def __init__(self, source: Source, reading: Reading) -> None:
        self._source, (self._encoding, self._marked) = source, encoding_of(source, reading.encoding)
        text = _head(self._pieces(_HEAD_CHARACTERS))
        declared = re.match(r'"?sep=([\t -~])"?\r?\n', text)  # Excel's way to name the separator
        text, line = (text[declared.end() :], 2) if declared else (text, 1)
        self._dialect = dialect_of(text, reading.separator or (declared[1] if declared else None), source)
        head = list(islice(self._records([text], line, whole=False), HEAD_ROWS))
        self._heading = heading_of(head, source.name, reading)
        self._body = self._heading.place + bool(self._heading.typed) + "".join(self._heading.typed).count("\n")
        self._head = [row for line, row in head if line >= self._body]
        self._text_schema = {str(place): pl.String() for place in range(len(self._heading.names))}
        self._types: list[pl.DataType] = [pl.String()] * len(self._heading.names)
        # Each column of a batch has a fixed cost, so a wide table's batches must still have many rows.
        self._size = max(_BATCH_BYTES, min(_FEWEST_ROWS * len(text) // len(head), MOST_LINE_BYTES))

    def whole(self, as_text: Callable[[str], bool]) -> list[Sheet]:
        """All the batches, with plain numbers parsed in all columns but those wanted `as_text`."""
        rows = [row for row in self._head if len(row) == len(self._types)]
        for place, cells in enumerate(zip(*rows, strict=True)):
            self._types[place] = pl.String() if as_text(self._heading.names[place]) else plain_type(cells)
        sheets = list(self)
        if sheets and sheets[0].cells.dtypes != self._types:  # a column has turned out to be text after all
            sheets.clear()
            sheets += self
        return sheets

    def __iter__(self) -> Iterator[Sheet]:
        """Polars is fast and strict. The csv module takes escapes and stray quotes, and can say where a fault is."""
        line, quote, rows, strict = self._body, self._dialect["quotechar"].encode(), 0, True
        pieces = whole_records(from_line(self._pieces(self._size), line), quote)
        results = ahead(lambda job: (job[0], self._by_polars(job[0]) if job[1] and strict else None), pieces, 2)
        for piece, cells in results:
            if cells is None:
                self._dialect["skipinitialspace"] |= self._is_spaced(piece)
                strict = False
                yield from self._by_csv(chain([piece], (later for later, _ in results)), line)
                return
            lines = _lines_of(cells, piece, quote)
            if lines[-1] > cells.height:
                self._check_quotes(cells, line + lines)
            yield self._sheet(cells, line + lines.head(-1), _has_separators(piece, cells, lines, self._dialect))
            line, rows = line + lines[-1], rows + cells.height
        if not rows:
            yield self._sheet(pl.DataFrame(schema=self._text_schema), pl.Series(dtype=pl.Int64), None)

    def _pieces(self, size: int) -> Iterator[bytes]:
        """Whole lines, in UTF-8."""
        stream, held = self._source.as_utf8(self._encoding), b""
        while block := stream.read(size + to_line_end(stream, size)):
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
            if end:
                yield plain_ends(held + block[:end])
            elif len(held) > MOST_LINE_BYTES:
                limit = f"{MOST_LINE_BYTES:,} bytes, which is the limit"
                raise WhytreeError(f"{self._source.name} has a line of over {limit}")
            held, size = (block[end:], size) if end else (held + block, min(2 * size, _BATCH_BYTES))
        yield from [plain_ends(held) + b"\n"] * bool(held)

    def _by_polars(self, piece: bytes) -> pl.DataFrame | None:
        separator, quote = self._dialect["delimiter"], self._dialect["quotechar"]
        if not piece or self._dialect["escapechar"] or self._dialect["skipinitialspace"] or self._is_spaced(piece):
            return None
        if has_inner_quotes(piece, separator, quote):
            return None
        read = partial(pl.read_csv, piece, has_header=False, separator=separator, quote_char=quote)
        cells, types = None, list(self._types)
        if pl.Int64 in types and may_have_codes(piece, separator):
            types = [pl.String() if dtype == pl.Int64 else dtype for dtype in types]
        with suppress(pl.exceptions.PolarsError):
            cells = read(schema=dict(zip(self._text_schema, types, strict=True)))
        if (cells is None and set(types) != {pl.String()}) or (cells is not None and not are_short(cells)):
            with suppress(pl.exceptions.PolarsError):
                cells = read(schema=self._text_schema)
        if cells is None or _may_be_short(cells, piece, separator, quote):
            return None
        longest = pl.max_horizontal(0, pl.col(pl.String).str.len_bytes().max())
        return None if len(piece) > MOST_CELL_LENGTH and cells.select(longest).item() > MOST_CELL_LENGTH else cells

    def _by_csv(self, pieces: Iterable[bytes], first: int) -> Iterator[Sheet]:
        records, name = self._records(map(bytes.decode, pieces), first, whole=True), self._source.name
        width, short, first_short = len(self._heading.names), 0, 0
        while batch := list(islice(records, max(1, BATCH_CELLS // 4 // width))):
            for line, row in batch:
                if len(row) > width and any(cell.strip() for cell in row[width:]):
                    raise WhytreeError(f"line {line:,} of {name} has {len(row)} fields, but the first row has {width}")
                if len(row) < width and any(cell.strip() for cell in row):
                    short, first_short = short + 1, first_short or line
            rows = [[cell or None for cell in row[:width]] + [None] * (width - len(row)) for _, row in batch]
            cells = pl.DataFrame(rows, self._text_schema, orient="row")
            self._check_quotes(cells, pl.Series([line for line, _ in batch]))
            yield self._sheet(
                cells, pl.Series([line for line, _ in batch]), pl.Series([len(row) > 1 for _, row in batch])
            )
        if short:
            warn(
                f"{name} has {counted(short, 'row')} with too few fields, from line {first_short:,}; the rest are blank"
            )

    def _sheet(self, cells: pl.DataFrame, lines: pl.Series, parted: pl.Series | None) -> Sheet:
        """An empty line is no row, unless there is only one column."""
        if parted is not None and cells.width > 1:
            kept = parted | ~empty_rows(cells)
            cells, lines = cells.filter(kept), lines.filter(kept)
        cells = cells if cells.dtypes == self._types else parsed(cells, self._types)
        cells.columns = self._heading.names
        separator = self._dialect["delimiter"]
        return Sheet(self._source.name, cells, True, separator, self._heading.typed, lines, "line", self._marked)

    def _records(self, texts: Iterable[str], first: int, whole: bool) -> Iterator[tuple[int, list[str]]]:
        """Each row with the line that it starts on. Unless the text is `whole`, its last row may be cut short."""
        csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_LENGTH))
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for line in chain.from_iterable(map(io.StringIO, texts)):
                taken.append(line)
                yield keeping_backslashes(line, self._dialect) if self._dialect["escapechar"] else line

        reader = csv.reader(lines(), strict=True, **self._dialect)
        while True:
            try:
                yield first, next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if len(taken) == 1 and "expected after" in str(error):
                    yield first, loosely(taken[0], self._dialect)
                elif "end of data" in str(error) and not whole:
                    yield first, next(csv.reader(taken, **self._dialect))
                else:
                    unclosed = "end of data" in str(error) or "expected after" in str(error)
                    problem = "opens a quote that is never closed" if unclosed else f"cannot be read: {error}"
                    raise WhytreeError(f"line {first:,} of {self._source.name} {problem}") from None
            first += len(taken)
            taken.clear()

    def _check_quotes(self, cells: pl.DataFrame, lines: pl.Series) -> None:
        rows = [row for row in self._head if len(row) == cells.width and "\n" not in "".join(row)]
        numeric = [place for place, own in enumerate(zip(*rows, strict=True)) if all(map(NUMBER.fullmatch, own))]
        check_for_swallowed_rows(cells, lines, self._dialect["delimiter"], numeric, self._source.name)

    def _is_spaced(self, piece: bytes) -> bool:
        return is_spaced(piece, self._dialect["delimiter"], self._dialect["quotechar"])


def _head(pieces: Iterator[bytes]) -> str:
    """A few whole lines, and at least three."""
    lines: list[bytes] = []
    size = 0
    for line in chain.from_iterable(map(io.BytesIO, pieces)):
        lines.append(line)
        size += len(line)
        if len(lines) == HEAD_ROWS or (size > _HEAD_CHARACTERS and len(lines) > 2):
            break
    return b"".join(lines).decode()


def _lines_of(cells: pl.DataFrame, piece: bytes, quote: bytes) -> pl.Series:
    """The line that each row starts on, counting from 0, and then the number of lines."""
    lines = pl.int_range(cells.height + 1, eager=True)
    if quote in piece and count_of(piece, b"\n") > cells.height:
        breaks = cells.select(pl.sum_horizontal(pl.col(pl.String).str.count_matches("\n", literal=True))).to_series()
        lines += pl.concat([pl.Series([0]), breaks.cast(pl.Int64).cum_sum().alias("")])
    return lines


def _has_separators(piece: bytes, cells: pl.DataFrame, lines: pl.Series, dialect: dict[str, Any]) -> pl.Series | None:
    """By row, whether its line has any. None if no row is empty, so that it does not matter."""
    if not empty_rows(cells).any():
        return None
    return pl.Series(piece.split(b"\n")).gather(lines.head(-1)).bin.contains(dialect["delimiter"].encode())


def _may_be_short(cells: pl.DataFrame, piece: bytes, separator: str, quote: str) -> bool:
    """Polars fills short rows without a word. They show as too few separators."""
    if not cells.to_series(-1).has_nulls():
        return False
    within = 0
    if quote.encode() in piece:
        within = cells.select(
            pl.sum_horizontal(0, pl.col(pl.String).str.count_matches(separator, literal=True).sum())
        ).item()
    return count_of(piece, separator.encode()) - within < (cells.height - empty_rows(cells).sum()) * (cells.width - 1)
