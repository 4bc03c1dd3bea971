"""Write a user's rows, with columns added, as an Excel workbook."""

import datetime as dt
import math
import re
import tempfile
from decimal import Decimal
from typing import IO, Any

import polars as pl

from whytree.errors import WhytreeError, quoted
from whytree.files.added import Batches, as_given, output_headings
from whytree.files.values import EXCEL_DIGITS, Percentage, text_of, with_text
from whytree.table.sheet import Sheet

# Excel's limits.
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CELL_LENGTH = 32_767
_FIRST_YEAR = 1900

_MIN_COLUMN_WIDTH = 12  # in characters: enough for a date, which Excel would otherwise show as ####
_MAX_COLUMN_WIDTH = 40  # so that one long heading does not fill the screen
_PLAIN_NUMBER = re.compile(r"(?!-0(\.0*)?$)-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")


def write_excel(batches: Batches, stream: IO[bytes]) -> None:
    """Write the rows as a workbook of one sheet. Text is written as text, so nothing becomes a formula or a link."""
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="whytree-") as folder:
        options = {"constant_memory": True, "tmpdir": folder, "remove_timezone": True, "use_zip64": True}
        book = xlsxwriter.Workbook(stream, options)
        writer = _SheetWriter(book)
        try:
            for sheet, added in batches:
                writer.append(sheet, added)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps


class _SheetWriter:
    """Adds a worksheet to a workbook, and fills it from the top."""

    def __init__(self, book: Any) -> None:
        self._book = book
        self._worksheet = book.add_worksheet("predictions")
        self._worksheet.freeze_panes(1, 0)
        self._formats: dict[str, Any] = {}
        self._row = 0  # the next to be written

    def append(self, sheet: Sheet, added: pl.DataFrame) -> None:
        """Write a batch of rows, after the header if it is the first."""
        table = with_text(as_given(sheet)).hstack(added)
        if not sheet.is_text:  # a duration is a number of seconds, as it is to the model
            table = table.with_columns(pl.col(pl.Duration).dt.total_seconds(fractional=True))
        if max(self._row, 1) + table.height > _MAX_ROWS or table.width > _MAX_COLUMNS:
            limit = f"{_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns"
            raise WhytreeError(f"an Excel sheet holds at most {limit}; write CSV or Parquet")
        if self._row == 0:
            self._write_header(output_headings(sheet, added))
        n_csv_columns = sheet.cells.width if sheet.is_text and sheet.unit == "line" else 0
        for cells in table.iter_rows():
            for column, cell in enumerate(cells):
                if cell is not None:
                    self._write_cell(column, cell, column < n_csv_columns)
            self._row += 1

    def _write_header(self, headings: list[str | None]) -> None:
        for column, heading in enumerate(headings):
            padded_width = len(heading or "") + 2
            self._worksheet.set_column(column, column, min(_MAX_COLUMN_WIDTH, max(_MIN_COLUMN_WIDTH, padded_width)))
            self._worksheet.write_string(0, column, heading or "")
        self._row = 1

    def _write_cell(self, column: int, cell: Any, is_from_csv: bool) -> None:
        """Write a cell with its type if Excel can hold it exactly, and otherwise as text."""
        worksheet = self._worksheet
        row = self._row
        if isinstance(cell, bool):
            worksheet.write_boolean(row, column, cell)
        elif isinstance(cell, str) and is_from_csv and (number_format := _format_that_shows(cell)):
            worksheet.write_number(row, column, float(cell), self._format(number_format))
        elif isinstance(cell, Percentage):
            worksheet.write_number(row, column, cell.stored, self._format(cell.number_format))
        elif _is_exact_in_excel(cell):
            worksheet.write_number(row, column, float(cell) if isinstance(cell, Decimal) else cell)
        elif isinstance(cell, dt.timedelta):  # from a workbook, since any other has become seconds
            worksheet.write_number(row, column, cell / dt.timedelta(days=1), self._format("[h]:mm:ss"))
        elif isinstance(cell, dt.time) or (isinstance(cell, dt.date) and cell.year >= _FIRST_YEAR):
            worksheet.write_datetime(row, column, cell, self._format(_date_format(cell)))
        else:
            self._write_text(column, cell if isinstance(cell, str) else text_of(cell))

    def _write_text(self, column: int, text: str) -> None:
        if len(text) > _MAX_CELL_LENGTH:
            raise WhytreeError(
                f"an Excel cell holds at most {_MAX_CELL_LENGTH:,} letters, but one has {quoted(text)}; write CSV"
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup, unless in parts
            self._worksheet.write_rich_string(self._row, column, text[0], text[1], text[2:])
        else:
            self._worksheet.write_string(self._row, column, text)

    def _format(self, number_format: str) -> Any:
        if number_format not in self._formats:
            self._formats[number_format] = self._book.add_format({"num_format": number_format})
        return self._formats[number_format]


def _format_that_shows(text: str) -> str | None:
    """The number format in which Excel shows a number just as this text spells it, if there is one."""
    number = _PLAIN_NUMBER.fullmatch(text) if len(text) <= EXCEL_DIGITS else None
    if number is None:
        return None
    decimals = number[2]
    return "0." + "0" * len(decimals) if decimals else "0"


def _is_exact_in_excel(cell: Any) -> bool:
    """Whether a cell is a number that Excel holds without losing digits."""
    if isinstance(cell, float):
        return math.isfinite(cell)
    if isinstance(cell, int):
        return bool(abs(cell) < 10**EXCEL_DIGITS)
    if isinstance(cell, Decimal):
        return len(cell.normalize().as_tuple().digits) <= EXCEL_DIGITS and abs(cell) < 10**EXCEL_DIGITS
    return False


def _date_format(cell: dt.date | dt.time) -> str:
    if isinstance(cell, dt.datetime):
        return "yyyy-mm-dd hh:mm:ss"
    return "yyyy-mm-dd" if isinstance(cell, dt.date) else "hh:mm:ss"
