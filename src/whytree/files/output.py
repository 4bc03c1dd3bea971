"""Write a user's rows back as they were typed, with columns added, in the format that the output's name gives."""

import codecs
import gzip
import io
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import polars as pl

from whytree.errors import WhytreeError, for_terminal
from whytree.files.added import Batches, as_given, output_headings
from whytree.files.values import text_of, with_text
from whytree.files.workbook import write_excel
from whytree.table.sheet import Sheet

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".jsonl", ".ndjson", ".gz")
_FORMULA = r"^(\s*([=@]|[-+].*[^\d.])|[\t\r])"  # the start of text that a spreadsheet would run
_GZIP_LEVEL = 4  # higher levels take much longer, and save little


def write_rows(batches: Batches, stream: IO[bytes], name: str) -> None:
    """Write the rows in the format that `name` ends with. With no name, it is CSV for standard output."""
    suffix = Path(name).suffix.lower()
    if name.lower().endswith(".xlsx.gz"):
        raise WhytreeError("an Excel file is packed already; end the name with .xlsx")
    if suffix == ".gz":
        with gzip.GzipFile("", "wb", _GZIP_LEVEL, stream, mtime=0) as packed:
            write_rows(batches, packed, Path(name).stem)  # type: ignore[arg-type]
    elif suffix == ".parquet":
        _write_parquet(batches, stream)
    elif suffix == ".xlsx":
        write_excel(batches, stream)
    elif suffix in (".jsonl", ".ndjson"):
        stream.writelines(_as_json(as_given(sheet).hstack(added)).encode() for sheet, added in batches)
    else:
        stream.writelines(_as_csv(batches, suffix, stream.isatty()))


def _as_csv(batches: Batches, suffix: str, is_terminal: bool) -> Iterator[bytes]:
    """The header and then each batch, with the input's separator and decimal mark."""

    def encoded(table: pl.DataFrame, separator: str) -> bytes:
        text = table.write_csv(include_header=False, separator=separator)
        return (for_terminal(text) if is_terminal else text).encode()

    has_decimal_commas = False
    for index, (sheet, added) in enumerate(batches):
        separator = _output_separator(sheet, suffix)
        if index == 0:
            has_decimal_commas = separator != "," and _has_decimal_commas(sheet.cells)
            if sheet.needs_bom and suffix:
                yield codecs.BOM_UTF8
            headings = output_headings(sheet, added)
            schema = {str(column): pl.String for column in range(len(headings))}
            yield encoded(pl.DataFrame([headings], schema, orient="row"), separator)
        # An apostrophe keeps added text from being run as a formula. The user's cells stay as they are.
        added = added.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
        if has_decimal_commas:
            added = added.with_columns(pl.col(pl.Float64).cast(pl.String).str.replace(".", ",", literal=True))
        given = with_text(as_given(sheet), also=(pl.Object, pl.Time, pl.Duration))
        yield encoded(given.hstack(added), separator)


def _output_separator(sheet: Sheet, suffix: str) -> str:
    """The input's separator, unless the output's name asks for another."""
    if suffix == ".tsv":
        return "\t"
    if suffix == ".csv" and ".tsv" in sheet.source.lower():
        return ","
    return sheet.separator


def _has_decimal_commas(cells: pl.DataFrame) -> bool:
    return bool(cells.select(pl.any_horizontal(False, pl.col(pl.String).str.contains(r"^-?\d+,\d+$").any())).item())


def _as_json(table: pl.DataFrame) -> str:
    """The rows as JSON lines. Polars writes them, unless they have a type that it cannot."""
    if pl.Object not in table.dtypes and pl.Binary not in table.dtypes:
        return table.write_ndjson()
    lines = []
    for row in table.iter_rows(named=True):
        without_nan = {name: None if cell != cell else cell for name, cell in row.items()}  # JSON has no NaN
        lines.append(json.dumps(without_nan, ensure_ascii=False, separators=(",", ":"), default=text_of) + "\n")
    return "".join(lines)


def _write_parquet(batches: Batches, stream: IO[bytes]) -> None:
    """Write each batch to a temporary file, and then stream those into one, since Polars cannot add to a file."""
    with tempfile.TemporaryDirectory(prefix="whytree-") as folder:
        parts: list[Path] = []
        for sheet, added in batches:
            parts.append(Path(folder, str(len(parts))))
            content = io.BytesIO()  # so that Python writes the file, and a full disk is an OSError
            sheet.cells.hstack(added).write_parquet(content, compression="lz4", statistics=False)
            parts[-1].write_bytes(content.getbuffer())
        try:
            pl.scan_parquet(parts, glob=False).sink_parquet(stream)
        except pl.exceptions.ComputeError as error:  # which is how Polars tells of a full disk
            raise OSError(str(error)) from error
