"""Read a file of any supported format as a table."""

import math
import os
from dataclasses import replace
from pathlib import Path

import charset_normalizer
import polars as pl

from whytree.errors import WhytreeError, printable, quoted
from whytree.table.arff import read_arff
from whytree.table.delimited import read_delimited
from whytree.table.inference import typed_columns
from whytree.table.sheet import Reading, Sheet, note

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_NOT_TABLES = {
    b"PK\3\4": "a zip archive, such as an Excel workbook or a model",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b\x08": "compressed",
}


def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
) -> pl.DataFrame:
    """A CSV, Parquet or ARFF file as a Polars DataFrame, with its numbers, dates, booleans and blanks recognised.

    The options are needed only where the file cannot tell. Whatever is guessed or changed is a WhytreeWarning.
    """
    reading = Reading(header, separator, encoding, decimal, day_first)
    sheet = without_totals(read_sheet(path, reading))
    return typed_columns(sheet, dict.fromkeys(sheet.cells.columns), reading)[0]


def read_sheet(path: str | os.PathLike[str], reading: Reading) -> Sheet:
    source, content = printable(os.fspath(path)), Path(path).expanduser().read_bytes()
    if content.startswith(b"PAR1") or Path(path).suffix.lower() == ".parquet":
        try:
            return Sheet(source, pl.read_parquet(content))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            raise WhytreeError(f"{source} is damaged or is not a Parquet file") from None
    for start, what in _NOT_TABLES.items():
        if content.startswith(start):
            raise WhytreeError(f"{source} is {what}; give the table as CSV or Parquet")
    text, marked = _decoded(content, source, reading.encoding)
    if Path(path).suffix.lower() == ".arff":
        return read_arff(text, source)
    return replace(read_delimited(text, source, reading), marked=marked)


def _decoded(content: bytes, source: str, encoding: str | None) -> tuple[str, bool]:
    """The text, and whether it was other than plain UTF-8."""
    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff"), False
        except (LookupError, UnicodeError) as error:
            raise WhytreeError(f"{source} cannot be read as {quoted(encoding)}: {error}") from None
    # Of the encodings that fit, the first listed is the likeliest: by the look of the text, a few symbols can mislead.
    matches = charset_normalizer.from_bytes(
        content, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or str(match).count("\0", 0, 1000) > min(len(content), 1000) // 4:
        raise WhytreeError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252; if it is text, name its --encoding")
    if match.encoding == "cp1252":
        note(f"read {source} as Windows-1252 text (if letters look wrong, name its --encoding)")
    return str(match).removeprefix("\ufeff"), match.bom or match.encoding != "utf_8"


def without_totals(sheet: Sheet) -> Sheet:
    """A last row that starts with "Total", where no other row does, is a sum and not an example."""
    last = sheet.cells.row(-1, named=True) if sheet.is_text and sheet.cells.height > 1 else {}
    name, label = next(((name, cell) for name, cell in last.items() if cell and cell.strip()), ("", ""))
    if (
        label.strip(" :").lower() not in ("total", "totals", "grand total", "sum")
        or (sheet.cells[name] == label).sum() > 1
    ):
        return sheet
    note(f"left out the last row of {sheet.source}, which starts with {quoted(label)}")
    return replace(sheet, cells=sheet.cells.head(-1))
