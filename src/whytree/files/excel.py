"""Read a sheet of an Excel workbook."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from whytree.errors import WhytreeError, counted, listed, quoted, warn
from whytree.files.cell_formats import CellFormats, cell_formats, column_number
from whytree.files.header import HEAD_ROWS, find_header
from whytree.files.layout import is_labelled_total
from whytree.files.merged import Merge, fill_merged
from whytree.files.source import Source, check_unpacked_size
from whytree.files.values import Percentage, frames_of, plain_number, text_of
from whytree.table.rereadings import PERCENTAGES, record_rereading
from whytree.table.schema import LabelIndex, folded
from whytree.table.sheet import ReadOptions, Sheet

MAX_CELLS = 200_000_000  # Calamine holds every cell up to the last used one, which at this many is gigabytes
_DIMENSION_BYTES = 4096  # a sheet's XML gives its size near the start, before any cell
_READ_ERRORS = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    ParseError,
    EOFError,
    KeyError,
    StopIteration,
    RuntimeError,
    pl.exceptions.PanicException,
)
_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def read_excel(source: Source, reading: ReadOptions) -> Sheet:
    """The table on the sheet that `reading` names, or on the first visible sheet that holds one."""
    try:
        if source.first_bytes(2) == b"PK":
            _check_archive(source)
        source.stream.seek(0)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(source.stream), source, reading.sheet)
        rows = [[*map(_value, row)] for row in sheet.to_python(preserve_errors=True)]
        formats = cell_formats(source, sheet.name)
    except _READ_ERRORS:
        raise WhytreeError(
            f"{source.name} is damaged, has a password, or is not an Excel workbook or a table"
        ) from None
    top, left = sheet.start or (0, 0)  # the first used cell, at which `rows` start
    uncomputed = _apply_formats(formats, rows, top, left)
    merges = (
        Merge(range(first_row - top, last_row - top + 1), range(first_column - left, last_column - left + 1))
        for (first_row, first_column), (last_row, last_column) in sheet.merged_cell_ranges or ()
    )
    fill_merged(rows, merges, reading)

    head = [["" if cell is None else text_of(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    header = find_header(list(enumerate(head)), source.name, reading)
    body_start = header.position + 1 if header.cells else header.position
    body = list(zip(*rows[body_start:], strict=True)) or [()] * len(header.names)
    columns = dict(zip(header.names, body, strict=True))
    for column, formula_rows in uncomputed.items():
        totals = {row for row in formula_rows if row < len(rows) and is_labelled_total(rows[row])}
        if row_numbers := [top + 1 + row for row in formula_rows if row >= body_start and row not in totals]:
            _report_uncomputed(header.names[column], row_numbers, source.name, reading)
    for column in {column - left for _, column in formats.percentages} & {*range(len(header.names))}:
        name = header.names[column]
        columns[name] = _on_one_scale(name, columns[name])
        _record_percentages(name, columns[name])
    cells, given = frames_of(columns)
    places = pl.int_range(1 + top + body_start, 1 + top + len(rows), eager=True)
    return Sheet(source.name, cells, is_text=True, headings=header.cells, places=places, needs_bom=True, given=given)


def _apply_formats(formats: CellFormats, rows: list[list[Any]], top: int, left: int) -> dict[int, list[int]]:
    """Make percentages what they show, and formulas with no result blank. Returns those formulas' rows, by column.

    The rows start at the cell (`top`, `left`).
    """
    width = len(rows[0]) if rows else 0
    for (row, column), number_format in formats.percentages.items():
        if 0 <= row - top < len(rows) and 0 <= column - left < width:
            value = rows[row - top][column - left]
            if type(value) in (int, float):
                rows[row - top][column - left] = Percentage(value, number_format)
    uncomputed = defaultdict(list)
    for row, column in formats.uncomputed:
        if row >= top and 0 <= column - left < width:
            uncomputed[column - left].append(row - top)
            if row - top < len(rows):
                rows[row - top][column - left] = None
    return uncomputed


def _report_uncomputed(name: str, rows: list[int], source: str, reading: ReadOptions) -> None:
    """Give a note of a column's formulas with no result; or an error if a model would take them for blanks."""
    problem = (
        f"column {quoted(name)} of {source} has {counted(len(rows), 'formula')} with no stored result, "
        f"from row {rows[0]:,}"
    )
    cure = "open the workbook in a spreadsheet program, have it calculate, and save it"
    if folded(name) in map(folded, reading.expected):
        raise WhytreeError(f"{problem}; {cure}")
    warn(f"{problem}, taken as blank; to use them, {cure}")


def _on_one_scale(name: str, cells: tuple[Any, ...]) -> tuple[Any, ...]:
    """A column with all its numbers as percentages or all as fractions, whichever most are.

    Where a format reaches only part of a column, 70% stands beside 0.7.
    """
    stored = [abs(cell.stored) for cell in cells if isinstance(cell, Percentage) and cell]
    plain = [abs(cell) for cell in cells if type(cell) in (int, float) and cell]
    if not stored or not plain or max(plain) > max(1, *stored):
        return cells
    subject = f"only some cells of column {quoted(name)} are shown as percentages"
    if len(plain) > len(stored):
        warn(f"{subject}, so all are read as fractions: 70% is 0.7")
        return tuple(cell.stored if isinstance(cell, Percentage) else cell for cell in cells)
    warn(f"{subject}, and all are read as those: 0.7 is 70")
    return tuple(Percentage(cell, "General") if type(cell) in (int, float) else cell for cell in cells)


def _record_percentages(name: str, cells: Sequence[Any]) -> None:
    """Record the column's fractions, which is how a model from release 0.1.0 knows it."""
    numbers = [cell for cell in cells if type(cell) in (int, float, Percentage)]
    stored = [getattr(cell, "stored", cell) for cell in numbers]
    if stored != numbers:
        record_rereading(name, PERCENTAGES, np.array(numbers, float), np.array(stored, float), whole_column=True)


def _check_archive(source: Source) -> None:
    """Refuse a zip archive that is no workbook, or is too large.

    A sheet is held as a full grid, so one stray cell in a far corner could take all the memory there is.
    """
    with zipfile.ZipFile(source.stream) as archive:
        if not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise WhytreeError(f"{source.name} is a zip archive, and not an Excel workbook or a table; unpack it first")
        check_unpacked_size(source.name, sum(part.file_size for part in archive.infolist()), source.size)
        for part in filter(re.compile(r"worksheets/[^/]+\.xml$").search, archive.namelist()):
            with archive.open(part) as stream:
                last_cell = _LAST_CELL.search(stream.read(_DIMENSION_BYTES))
            if last_cell and column_number(last_cell[1].decode()) * int(last_cell[2]) > MAX_CELLS:
                reference = (last_cell[1] + last_cell[2]).decode()
                raise WhytreeError(
                    f"a sheet of {source.name} reaches to cell {reference}, past the limit of "
                    f"{MAX_CELLS:,} cells; delete the rows and columns outside the table"
                )


def _choose_sheet(book: CalamineWorkbook, source: Source, wanted: str | int | None) -> Any:
    """The sheet that is `wanted`, or else the first visible one that holds a table."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    # OpenDocument names itself in its archive's first entry. Calamine cannot give its merged cells.
    is_opendocument = b"opendocument" in source.first_bytes(100)
    load = partial(book.get_sheet_by_name, load_merged_cells=not is_opendocument)
    if wanted is not None:
        return load(_sheet_name([sheet.name for sheet in sheets], wanted, source.name))
    visible = (load(sheet.name) for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)
    filled = [sheet for sheet in visible if sheet.height]
    if not filled:
        raise WhytreeError(f"{source.name} is empty")
    chosen = next((sheet for sheet in filled if min(sheet.height, sheet.width) > 1), filled[0])  # not a page of notes
    if others := [quoted(sheet.name) for sheet in filled if sheet is not chosen]:
        warn(f"read the sheet {quoted(chosen.name)} of {source.name}; --sheet chooses {listed(others, 'or')}")
    return chosen


def _sheet_name(names: list[str], wanted: str | int, source: str) -> str:
    """The exact name of the sheet that a user asks for by name, or by number from 1."""
    index = LabelIndex(names).find(wanted) if isinstance(wanted, str) else -1
    if index < 0 and str(wanted).isdecimal():
        index = int(wanted) - 1
    if not 0 <= index < len(names):
        choices = listed([*map(quoted, names)], most=12)  # a sheet for each month is common
        raise WhytreeError(f"{source} has no sheet {quoted(wanted)}; it has {choices}")
    return names[index]


def _value(cell: Any) -> Any:
    """One of Calamine's cells as a plain value: None if it is empty, and an error as its text, such as #N/A."""
    if type(cell) is float:
        return plain_number(cell)
    if isinstance(cell, CellError):
        return cell.value
    return None if cell == "" else cell
