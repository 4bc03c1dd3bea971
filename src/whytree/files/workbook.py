"""Write a user's rows, with columns added, as an Excel workbook."""

import datetime as dt
import re
import tempfile
from decimal import Decimal
from functools import cache
from typing import IO, Any

import polars as pl

from whytree.errors import WhytreeError, quoted
from whytree.files.added import Batches, as_given, headings_with
from whytree.files.values import Percentage, text_of, with_text

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_LETTERS = 1_048_576, 16_384, 32_767
_EXCEL_DIGITS = 15
_PLAIN_NUMBER = re.compile(r"(?!-0(\.0*)?$)-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")


def write_excel(batches: Batches, stream: IO[bytes]) -> None:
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
                table = with_text(as_given(sheet)).hstack(added)
                if not sheet.is_text:  # a duration is a number of seconds, as it is to the model
                    table = table.with_columns(pl.col(pl.Duration).dt.total_seconds(fractional=True))
                if max(row, 1) + table.height > _EXCEL_ROWS or table.width > _EXCEL_COLUMNS:
                    limit = f"{_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns"
                    raise WhytreeError(f"an Excel sheet holds at most {limit}; write CSV or Parquet")
                for column, heading in enumerate(headings_with(sheet, added) if not row else ()):
                    page.set_column(column, column, min(40, max(12, len(heading or "") + 2)))
                    page.write_string(0, column, heading or "")
                row, typed = max(row, 1), sheet.cells.width if sheet.is_text and sheet.unit == "line" else 0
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
    elif isinstance(cell, Percentage):
        page.write_number(row, column, cell.stored, style(cell.number_format))
    elif isinstance(cell, Decimal) and len(cell.normalize().as_tuple().digits) <= _EXCEL_DIGITS and abs(cell) < 10**15:
        page.write_number(row, column, float(cell))
    elif isinstance(cell, dt.timedelta):  # only a workbook's own are left
        page.write_number(row, column, cell / dt.timedelta(days=1), style("[h]:mm:ss"))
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
