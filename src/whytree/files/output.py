"""Write a user's rows back as they were typed, with columns added, in the format that the output's name gives."""

import codecs
import gzip
import io
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeAlias

import polars as pl

from whytree.errors import WhytreeError, for_terminal, quoted
from whytree.files.values import text_of
from whytree.table.sheet import Sheet

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".jsonl", ".ndjson", ".gz")
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_LETTERS = 1_048_576, 16_384, 32_767
_FORMULA = r"^(\s*([=@]|[-+].*[^\d.])|[\t\r])"
_PLAIN_NUMBER = re.compile(r"(?!-0(\.0*)?$)-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")

Batches: TypeAlias = Iterable[tuple[Sheet, pl.DataFrame]]  # the user's rows, and the columns to add to them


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
        _write_excel(batches, stream)
    elif suffix in (".jsonl", ".ndjson"):
        stream.writelines(_as_json(_as_given(sheet).hstack(added)).encode() for sheet, added in batches)
    else:
        stream.writelines(_as_csv(batches, suffix, stream.isatty()))


def _headings(sheet: Sheet, added: pl.DataFrame) -> list[str | None]:
    return [heading or None for heading in (*(sheet.headings or sheet.cells.columns), *added.columns)]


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
            names = _headings(sheet, added)
            parts.append(pl.DataFrame([names], {str(place): pl.String for place in range(len(names))}, orient="row"))
        if commas:
            added = added.with_columns(pl.col(pl.Float64).cast(pl.String).str.replace(".", ",", literal=True))
        for part in (*parts, _flat(_as_given(sheet), (pl.Object, pl.Time)).hstack(added)):
            text = part.write_csv(include_header=False, separator=separator)
            yield (for_terminal(text) if terminal else text).encode()


def _as_given(sheet: Sheet) -> pl.DataFrame:
    return (
        pl.DataFrame([sheet.given.get_column(own.name, default=own) for own in sheet.cells])
        if sheet.given.width
        else sheet.cells
    )


def _as_json(table: pl.DataFrame) -> str:
    if pl.Object not in table.dtypes and pl.Binary not in table.dtypes:
        return table.write_ndjson()
    rows = ({k: None if v != v else v for k, v in row.items()} for row in table.iter_rows(named=True))
    return "".join(json.dumps(row, ensure_ascii=False, separators=(",", ":"), default=text_of) + "\n" for row in rows)


def _flat(cells: pl.DataFrame, also: tuple[type, ...] = ()) -> pl.DataFrame:
    """With text in place of what CSV and Excel cannot hold."""
    odd = [own for own in cells if own.dtype.is_nested() or own.dtype in (pl.Binary, pl.Duration, *also)]
    texts = [pl.Series(c.name, [None if v is None else text_of(v) for v in c.to_list()], pl.String) for c in odd]
    return cells.with_columns(texts) if odd else cells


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


def _write_excel(batches: Batches, stream: IO[bytes]) -> None:
    """Text is always written as text, so nothing becomes a formula or a link."""
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="whytree-") as folder:
        book = xlsxwriter.Workbook(
            stream, {"constant_memory": True, "tmpdir": folder, "remove_timezone": True, "use_zip64": True}
        )
        page, row = book.add_worksheet("predictions"), 0
        style = cache(lambda pattern: book.add_format({"num_format": pattern}))
        page.freeze_panes(1, 0)
        try:
            for sheet, added in batches:
                table = _flat(_as_given(sheet)).hstack(added)
                if max(row, 1) + table.height > _EXCEL_ROWS or table.width > _EXCEL_COLUMNS:
                    limit = f"{_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns"
                    raise WhytreeError(f"an Excel sheet holds at most {limit}; write CSV or Parquet")
                for column, heading in enumerate(_headings(sheet, added) if not row else ()):
                    page.set_column(column, column, min(40, max(12, len(heading or "") + 2)))
                    page.write_string(0, column, heading or "")
                row, typed = max(row, 1), sheet.cells.width if sheet.unit == "line" else 0
                for cells in table.iter_rows():
                    for column, cell in enumerate(cells):
                        if cell is not None:
                            _write_cell(page, row, column, cell, column < typed, style)
                    row += 1
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def _write_cell(page: Any, row: int, column: int, cell: Any, typed: bool, style: Any) -> None:
    """What was `typed` as a number becomes one only if Excel will show it the same. Excel keeps 15 digits."""
    if isinstance(cell, bool):
        page.write_boolean(row, column, cell)
    elif isinstance(cell, str) and typed and len(cell) <= 15 and (number := _PLAIN_NUMBER.fullmatch(cell)):
        page.write_number(row, column, float(cell), style("0." + "0" * len(number[2]) if number[2] else "0"))
    elif (isinstance(cell, float) and cell - cell == 0) or (isinstance(cell, int) and abs(cell) < 10**15):
        page.write_number(row, column, cell)
    elif hasattr(cell, "isoformat") and getattr(cell, "year", 1900) >= 1900:
        parts = ["yyyy-mm-dd"] * hasattr(cell, "year") + ["hh:mm:ss"] * hasattr(cell, "hour")
        page.write_datetime(row, column, cell, style(" ".join(parts)))
    elif len(text := cell if isinstance(cell, str) else text_of(cell)) > _EXCEL_LETTERS:
        raise WhytreeError(
            f"an Excel cell holds at most {_EXCEL_LETTERS:,} letters, but one has {quoted(text)}; write CSV"
        )
    elif text.startswith("<r>") and text.endswith("</r>"):  # the library would take it for its own markup
        page.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        page.write_string(row, column, text)
