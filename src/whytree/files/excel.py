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
from whytree.files.ending import is_labelled_total
from whytree.files.heading import HEAD_ROWS, heading_of
from whytree.files.merged import Merge, fill_merged
from whytree.files.source import Source, check_unpacked
from whytree.files.values import Percentage, frames_of, plain_number, text_of
from whytree.table.rereadings import PERCENTAGES, record_rereading
from whytree.table.schema import Finder, folded
from whytree.table.sheet import Reading, Sheet

MOST_CELLS = 200_000_000
_FAULTS = (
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
_CORNER = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def read_excel(source: Source, reading: Reading) -> Sheet:
    try:
        if source.start(2) == b"PK":
            _check_size(source)
        source.stream.seek(0)
        sheet = _chosen(CalamineWorkbook.from_filelike(source.stream), source, reading.sheet)
        rows = [[*map(_value, row)] for row in sheet.to_python(preserve_errors=True)]
        formats = cell_formats(source, sheet.name)
    except _FAULTS:
        raise WhytreeError(
            f"{source.name} is damaged, has a password, or is not an Excel workbook or a table"
        ) from None
    top, left = sheet.start or (0, 0)
    uncomputed = _apply(formats, rows, top, left)
    merges = (
        Merge(range(first[0] - top, last[0] - top + 1), range(first[1] - left, last[1] - left + 1))
        for first, last in sheet.merged_cell_ranges or ()
    )
    fill_merged(rows, merges, reading)
    head = [
        (place, ["" if cell is None else text_of(cell) for cell in row]) for place, row in enumerate(rows[:HEAD_ROWS])
    ]
    heading = heading_of(head, source.name, reading)
    first = heading.place + bool(heading.typed)
    body = list(zip(*rows[first:], strict=True)) or [()] * len(heading.names)
    columns = dict(zip(heading.names, body, strict=True))
    for column, cells in uncomputed.items():
        totals = {row for row in cells if row < len(rows) and is_labelled_total(rows[row])}
        if below := [top + 1 + row for row in cells if row >= first and row not in totals]:
            _tell_of_uncomputed(heading.names[column], below, source.name, reading)
    for column in {column - left for _, column in formats.percentages} & {*range(len(heading.names))}:
        name = heading.names[column]
        columns[name] = _on_one_scale(name, columns[name])
        _record_percentages(name, columns[name])
    typed, given = frames_of(columns)
    places = pl.int_range(1 + top + first, 1 + top + len(rows), eager=True)
    return Sheet(source.name, typed, True, headings=heading.typed, places=places, marked=True, given=given)


def _apply(formats: CellFormats, rows: list[list[Any]], top: int, left: int) -> dict[int, list[int]]:
    """Make percentages what they show, and formulas with no result blank. Gives the rows of those, by column.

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


def _tell_of_uncomputed(name: str, rows: list[int], source: str, reading: Reading) -> None:
    """A model must not take them for blanks."""
    problem = (
        f"column {quoted(name)} of {source} has {counted(len(rows), 'formula')} with no stored result, "
        f"from row {rows[0]:,}"
    )
    cure = "open the workbook in a spreadsheet program, have it calculate, and save it"
    if folded(name) in map(folded, reading.expected):
        raise WhytreeError(f"{problem}; {cure}")
    warn(f"{problem}, taken as blank; to use them, {cure}")


def _on_one_scale(name: str, cells: tuple[Any, ...]) -> tuple[Any, ...]:
    """Where a format reaches only part of a column, 70% stands beside 0.7. Both are then read as most cells are."""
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
    numbers = [cell for cell in cells if type(cell) in (int, float, Percentage)]
    stored = [getattr(cell, "stored", cell) for cell in numbers]
    if stored != numbers:
        record_rereading(name, PERCENTAGES, np.array(numbers, float), np.array(stored, float), whole_column=True)


def _check_size(source: Source) -> None:
    """A sheet is held as a full grid, so one stray cell in a far corner could take all the memory there is."""
    with zipfile.ZipFile(source.stream) as archive:
        if not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise WhytreeError(f"{source.name} is a zip archive, and not an Excel workbook or a table; unpack it first")
        check_unpacked(source.name, sum(part.file_size for part in archive.infolist()), source.size)
        for part in filter(re.compile(r"worksheets/[^/]+\.xml$").search, archive.namelist()):
            with archive.open(part) as stream:
                corner = _CORNER.search(stream.read(4096))
            if corner and column_number(corner[1].decode()) * int(corner[2]) > MOST_CELLS:
                raise WhytreeError(
                    f"a sheet of {source.name} reaches to cell {(corner[1] + corner[2]).decode()}, past the limit of "
                    f"{MOST_CELLS:,} cells; delete the rows and columns outside the table"
                )


def _chosen(book: CalamineWorkbook, file: Source, wanted: str | int | None) -> Any:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    source = file.name
    is_opendocument = b"opendocument" in file.start(100)  # whose merged cells the library cannot give
    load = partial(book.get_sheet_by_name, load_merged_cells=not is_opendocument)
    if wanted is not None:
        place = Finder(names).find(wanted) if isinstance(wanted, str) else -1
        place = int(wanted) - 1 if place < 0 and str(wanted).isdecimal() else place
        if not 0 <= place < len(names):
            raise WhytreeError(
                f"{source} has no sheet {quoted(wanted)}; it has {listed([*map(quoted, names)], most=12)}"
            )
        return load(names[place])
    visible = (load(sheet.name) for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)
    filled = [sheet for sheet in visible if sheet.height]
    if not filled:
        raise WhytreeError(f"{source} is empty")
    chosen = next((sheet for sheet in filled if min(sheet.height, sheet.width) > 1), filled[0])  # not a page of notes
    if others := [quoted(sheet.name) for sheet in filled if sheet is not chosen]:
        warn(f"read the sheet {quoted(chosen.name)} of {source}; --sheet chooses {listed(others, 'or')}")
    return chosen


def _value(cell: Any) -> Any:
    if type(cell) is float:
        return plain_number(cell)
    return cell.value if isinstance(cell, CellError) else None if cell == "" else cell
