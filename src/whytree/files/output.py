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
from whytree.files.added import Batches, as_given, headings_with
from whytree.files.values import text_of, with_text
from whytree.files.workbook import write_excel

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".jsonl", ".ndjson", ".gz")
_FORMULA = r"^(\s*([=@]|[-+].*[^\d.])|[\t\r])"


def write_rows(batches: Batches, stream: IO[bytes], name: str) -> None:
    """With no `name`, it is CSV for standard output."""
    suffix = Path(name).suffix.lower()
    if name.lower().endswith(".xlsx.gz"):
        raise WhytreeError("an Excel file is packed already; end the name with .xlsx")
    if suffix == ".gz":
        with gzip.GzipFile("", "wb", 4, stream, mtime=0) as packed:
            write_rows(batches, packed, Path(name).stem)  # type: ignore[arg-type]
    elif suffix == ".parquet":
        _write_parquet(batches, stream)
    elif suffix == ".xlsx":
        write_excel(batches, stream)
    elif suffix in (".jsonl", ".ndjson"):
        stream.writelines(_as_json(as_given(sheet).hstack(added)).encode() for sheet, added in batches)
    else:
        stream.writelines(_as_csv(batches, suffix, stream.isatty()))


def _as_csv(batches: Batches, suffix: str, terminal: bool) -> Iterator[bytes]:
    commas = None
    for sheet, added in batches:
        renamed = suffix == ".csv" and ".tsv" in sheet.source.lower()
        separator = "\t" if suffix == ".tsv" else "," if renamed else sheet.separator
        # A spreadsheet would run text that starts like a formula. The user's own cells stay as they are.
        added = added.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
        parts = []
        if commas is None:
            comma = pl.any_horizontal(False, pl.col(pl.String).str.contains(r"^-?\d+,\d+$").any())
            commas = separator != "," and sheet.cells.select(comma).item()
            yield codecs.BOM_UTF8 if sheet.marked and suffix else b""
            names = headings_with(sheet, added)
            parts.append(pl.DataFrame([names], {str(place): pl.String for place in range(len(names))}, orient="row"))
        if commas:
            added = added.with_columns(pl.col(pl.Float64).cast(pl.String).str.replace(".", ",", literal=True))
        for part in (*parts, with_text(as_given(sheet), (pl.Object, pl.Time, pl.Duration)).hstack(added)):
            text = part.write_csv(include_header=False, separator=separator)
            yield (for_terminal(text) if terminal else text).encode()


def _as_json(table: pl.DataFrame) -> str:
    if pl.Object not in table.dtypes and pl.Binary not in table.dtypes:
        return table.write_ndjson()
    rows = ({k: None if v != v else v for k, v in row.items()} for row in table.iter_rows(named=True))
    return "".join(json.dumps(row, ensure_ascii=False, separators=(",", ":"), default=text_of) + "\n" for row in rows)


def _write_parquet(batches: Batches, stream: IO[bytes]) -> None:
    """Polars cannot add to a Parquet file, but can stream many files into one."""
    with tempfile.TemporaryDirectory(prefix="whytree-") as folder:
        parts: list[Path] = []
        for sheet, added in batches:
            parts.append(Path(folder, str(len(parts))))
            sheet.cells.hstack(added).write_parquet(content := io.BytesIO(), compression="lz4", statistics=False)
            parts[-1].write_bytes(content.getbuffer())
        try:
            pl.scan_parquet(parts, glob=False).sink_parquet(stream)
        except pl.exceptions.ComputeError as error:  # which is how Polars tells of a full disk
            raise OSError(str(error)) from error
