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
from whytree.files.delimited import Delimited
from whytree.files.ending import examples_of
from whytree.files.json_lines import read_json
from whytree.files.source import Source, encoding_of, opened
from whytree.forks import need_polars
from whytree.memory import need_memory
from whytree.table.conventions import record_conventions
from whytree.table.inference import typed_columns
from whytree.table.schema import is_unnamed_index
from whytree.table.sheet import Reading, Sheet, empty_rows

_WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_NOT_TABLES = {
    b"BZh91AY": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"(\xb5/\xfd": "packed with zstd",
    b"%PDF-": "a PDF",
    b"SQLite format": "a database",
    b"ARROW1": "an Arrow file",
}
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"(?:[^"\\]|\\.)*"\s*:')
_ARFF = re.compile(rb"(?i)(?:\s|%[^\n]*\n)*+@relation\s")
_CURE = "use a sample of its rows"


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
    """A file as a Polars DataFrame, with its numbers, dates, booleans and blanks recognised.

    It may be CSV, TSV, Excel, Parquet, ARFF or JSON lines, and may be gzipped. "-" is standard input. The options are
    needed only where the file cannot tell; `sheet` is a name, or a number from 1. Whatever is guessed or changed is a
    WhytreeWarning.
    """
    reading = Reading(header, separator, encoding, decimal, day_first, sheet)
    whole = read_examples(path, reading)
    if whole.weight is not None:
        warn(
            f"{whole.source} weights its rows, so the column {quoted(whole.weight)} is added; give it as sample_weight"
        )
    table, conventions = typed_columns(whole, dict.fromkeys(whole.cells.columns), reading)
    record_conventions(table.columns, conventions)
    return table


def read_examples(path: str | os.PathLike[str], reading: Reading, as_text: Sequence[str] = ()) -> Sheet:
    """The whole table, without what is no example: empty rows, totals, remarks, and an index that pandas saved."""
    sheet = read_sheet(path, reading, as_text)
    if any(map(is_unnamed_index, sheet.cells.columns)):
        kept = [cells for cells in sheet.cells if cells.name in reading.expected or not is_unnamed_index(cells.name)]
        sheet = replace(
            sheet, cells=pl.DataFrame(kept), headings=[cells.name for cells in kept] if sheet.headings else ()
        )
    return examples_of(sheet, reading)


def read_sheet(path: str | os.PathLike[str], reading: Reading, as_text: Sequence[str] = ()) -> Sheet:
    """The columns wanted `as_text` keep their spelling, even if they look like numbers."""
    folded = {name.strip().lower() for name in as_text}
    with _source(path, reading) as source:
        batches = _batches(source, reading, whole=True)
        if isinstance(batches, Delimited):
            batches = batches.whole(lambda name: reading.decimal == "," or name.lower() in folded)
        return Sheet.joined(list(_Trimmed(batches)))


@contextmanager
def batches_in(path: str | os.PathLike[str], reading: Reading) -> Iterator[Iterable[Sheet]]:
    """At least one batch of rows, with their cells as typed. They can be gone through more than once."""
    with _source(path, reading) as source:
        yield _Trimmed(_batches(source, reading, whole=False))


@contextmanager
def _source(path: str | os.PathLike[str], reading: Reading) -> Iterator[Source]:
    need_polars("reading a file")
    with opened(os.fspath(path)) as source:
        try:
            yield source
        except UnicodeError as error:
            problem = f"cannot be read as {getattr(error, 'encoding', reading.encoding)}"
            raise WhytreeError(f"{source.name} {problem} throughout; name its --encoding") from None


def _batches(source: Source, reading: Reading, whole: bool) -> Iterable[Sheet]:
    start = source.start(1 << 16).removeprefix(codecs.BOM_UTF8)
    if start.startswith(_WORKBOOKS):
        from whytree.files.excel import read_excel

        return [read_excel(source, reading)]
    if reading.sheet is not None:
        raise WhytreeError(f"{source.name} is not an Excel workbook, so it has no sheet {quoted(reading.sheet)}")
    if (start.startswith(b"PAR1") and b"\0" in start) or source.suffix == ".parquet":
        from whytree.files.parquet import Parquet

        return Parquet(source, whole)
    for mark, what in _NOT_TABLES.items():
        if start.startswith(mark):
            raise WhytreeError(f"{source.name} is {what}; give the table as CSV, Excel, Parquet, ARFF or JSON lines")
    if re.match(rb"(?i)\s*<(!doctype html|html|table|\?xml)\b", start):
        raise WhytreeError(f"{source.name} is a web page or XML, whatever its name; save the table as CSV or .xlsx")
    is_json = source.suffix in (".jsonl", ".ndjson", ".json") or _JSON.match(start)
    is_arff = source.suffix == ".arff" or _ARFF.match(start)
    need_memory(source.size * bool(whole or is_json or is_arff), f"reading {source.name}", _CURE)
    if not (is_json or is_arff):
        return Delimited(source, reading)
    text = source.as_utf8(encoding_of(source, reading.encoding)[0]).read().decode()
    return [(read_arff if is_arff else read_json)(text, source.name)]


@dataclass(frozen=True)
class _Trimmed:
    """Without the empty rows that spreadsheets leave after a table."""

    batches: Iterable[Sheet]

    def __iter__(self) -> Iterator[Sheet]:
        held: list[Sheet] = []  # empty rows, which are rows after all if a filled one follows
        given = False
        for sheet in self.batches:
            empty = empty_rows(sheet.cells).cum_min(reverse=True) if sheet.is_text else pl.Series([False])
            if not empty.all():
                yield from held
                yield sheet.keeping(~empty) if empty.any() else sheet
                held, given = [], True
            held += [sheet.keeping(empty)] if empty.all() or empty.any() else []
        if not given:
            yield held[0].keeping(pl.repeat(False, held[0].cells.height, eager=True))
