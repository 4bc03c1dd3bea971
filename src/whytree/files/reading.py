"""Read a file of any supported format as a table."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import polars as pl

from whytree.errors import WhytreeError, quoted, warn
from whytree.files.arff import read_arff
from whytree.files.cleaning import examples_of
from whytree.files.delimited import DelimitedReader
from whytree.files.encoding import encoding_of
from whytree.files.json_lines import read_json
from whytree.files.source import Source, opened
from whytree.forks import need_polars
from whytree.memory import need_memory
from whytree.table.conventions import record_conventions
from whytree.table.inference import typed_columns
from whytree.table.schema import is_unnamed_index
from whytree.table.sheet import ReadOptions, Sheet, empty_rows

_FORMAT_BYTES = 1 << 16  # that a format is told from; an ARFF file may open with pages of comments
_WORKBOOK_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # of .xlsx and .xls
_UNSUPPORTED_SIGNATURES = {
    b"BZh91AY": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"(\xb5/\xfd": "packed with zstd",
    b"%PDF-": "a PDF",
    b"SQLite format": "a database",
    b"ARROW1": "an Arrow file",
}
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"(?:[^"\\]|\\.)*"\s*:')
_ARFF = re.compile(rb"(?i)(?:\s|%[^\n]*\n)*+@relation\s")
_MARKUP = re.compile(rb"(?i)\s*<(!doctype html|html|table|\?xml)\b")


def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    sheet: str | int | None = None,
) -> pl.DataFrame:
    r"""Read a file as a Polars DataFrame, with its numbers, dates, booleans and blanks recognised.

    The options are needed only where the file leaves room for doubt. A `WhytreeWarning` tells of any doubtful guess,
    and of anything that was changed or left out.

    path: a CSV, TSV, Excel, Parquet, ARFF or JSON lines file, which may be gzipped. "-" is standard input.
    header: whether the first row names the columns.
    separator: what is between the cells of a text file, such as ";".
    encoding: the encoding of a text file, such as "cp1251".
    decimal: the decimal mark, "." or ",".
    day_first: True if 01/03/2024 is the first of March, or False if it is the third of January.
    sheet: the sheet of a workbook, by its name or by its number counting from 1.

    Example:
        >>> import whytree
        >>> with open("prices.csv", "w") as file:
        ...     print("day;price", "2024-03-01;1,5", "2024-03-02;", sep="\n", file=file)
        >>> whytree.read_table("prices.csv", decimal=",").rows()
        [(datetime.date(2024, 3, 1), 1.5), (datetime.date(2024, 3, 2), None)]
    """
    reading = ReadOptions(header, separator, encoding, decimal, day_first, sheet)
    table = read_examples(path, reading)
    if table.weight is not None:
        warn(
            f"{table.source} weights its rows, so the column {quoted(table.weight)} is added; give it as sample_weight"
        )
    typed, conventions = typed_columns(table, dict.fromkeys(table.cells.columns), reading)
    record_conventions(typed.columns, conventions)
    return typed


def read_examples(path: str | os.PathLike[str], reading: ReadOptions, as_text: Sequence[str] = ()) -> Sheet:
    """The whole table, without what is no example: empty rows, totals, remarks, and an index that pandas saved."""
    sheet = read_sheet(path, reading, as_text)
    if any(map(is_unnamed_index, sheet.cells.columns)):
        kept = [
            column for column in sheet.cells if column.name in reading.expected or not is_unnamed_index(column.name)
        ]
        headings = [column.name for column in kept] if sheet.headings else ()
        sheet = replace(sheet, cells=pl.DataFrame(kept), headings=headings)
    return examples_of(sheet, reading)


def read_sheet(path: str | os.PathLike[str], reading: ReadOptions, as_text: Sequence[str] = ()) -> Sheet:
    """All of a file's rows. The columns wanted `as_text` keep their spelling, even if they look like numbers."""
    text_names = {name.strip().lower() for name in as_text}
    with _opened_for_reading(path, reading) as source:
        batches = _batches(source, reading, at_once=True)
        if isinstance(batches, DelimitedReader):
            batches = batches.read_all(keeps_text=lambda name: reading.decimal == "," or name.lower() in text_names)
        return Sheet.joined(list(_WithoutTrailingEmptyRows(batches)))


@contextmanager
def batches_in(path: str | os.PathLike[str], reading: ReadOptions) -> Iterator[Iterable[Sheet]]:
    """At least one batch of rows, with their cells as typed. They can be gone through more than once."""
    with _opened_for_reading(path, reading) as source:
        yield _WithoutTrailingEmptyRows(_batches(source, reading, at_once=False))


@contextmanager
def _opened_for_reading(path: str | os.PathLike[str], reading: ReadOptions) -> Iterator[Source]:
    """The open file. Bytes that cannot be decoded, however late they are met, become an error for the user."""
    need_polars("reading a file")
    with opened(os.fspath(path)) as source:
        try:
            yield source
        except UnicodeError as error:
            problem = f"cannot be read as {getattr(error, 'encoding', reading.encoding)}"
            raise WhytreeError(f"{source.name} {problem} throughout; name its --encoding") from None


def _batches(source: Source, reading: ReadOptions, at_once: bool) -> Iterable[Sheet]:
    """The file's rows, from the reader for its format. `at_once` says that they will all be held in memory."""
    start = source.first_bytes(_FORMAT_BYTES).removeprefix(codecs.BOM_UTF8)
    if start.startswith(_WORKBOOK_SIGNATURES):
        from whytree.files.excel import read_excel

        return [read_excel(source, reading)]
    if reading.sheet is not None:
        raise WhytreeError(f"{source.name} is not an Excel workbook, so it has no sheet {quoted(reading.sheet)}")
    if (start.startswith(b"PAR1") and b"\0" in start) or source.suffix == ".parquet":  # PAR1 alone may be a heading
        from whytree.files.parquet import ParquetReader

        return ParquetReader(source, at_once)
    _check_is_supported(start, source.name)
    is_json = source.suffix in (".jsonl", ".ndjson", ".json") or _JSON.match(start)
    is_arff = source.suffix == ".arff" or _ARFF.match(start)
    if at_once or is_json or is_arff:
        need_memory(source.size, f"reading {source.name}", "use a sample of its rows")
    if not (is_json or is_arff):
        return DelimitedReader(source, reading)
    text = source.text(encoding_of(source, reading.encoding).name).read()
    return [read_arff(text, source.name) if is_arff else read_json(text, source.name)]


def _check_is_supported(start: bytes, source: str) -> None:
    """Refuse, by name, the formats that are often mistaken for one that can be read."""
    for signature, description in _UNSUPPORTED_SIGNATURES.items():
        if start.startswith(signature):
            raise WhytreeError(f"{source} is {description}; give the table as CSV, Excel, Parquet, ARFF or JSON lines")
    if _MARKUP.match(start):
        raise WhytreeError(f"{source} is a web page or XML, whatever its name; save the table as CSV or .xlsx")


@dataclass(frozen=True)
class _WithoutTrailingEmptyRows:
    """Batches without the empty rows that spreadsheets leave after a table. There is always at least one batch."""

    batches: Iterable[Sheet]

    def __iter__(self) -> Iterator[Sheet]:
        pending: list[Sheet] = []  # empty rows, which are rows after all if a filled one follows
        has_rows = False
        for sheet in self.batches:
            is_trailing = empty_rows(sheet.cells).cum_min(reverse=True) if sheet.is_text else pl.Series([False])
            if is_trailing.all():
                pending.append(sheet)
                continue
            has_rows = True
            yield from pending
            pending.clear()
            if is_trailing.any():
                pending.append(sheet.keeping(is_trailing))
                sheet = sheet.keeping(~is_trailing)
            yield sheet
        if not has_rows:
            yield pending[0].keeping(pl.repeat(False, pending[0].cells.height, eager=True))
