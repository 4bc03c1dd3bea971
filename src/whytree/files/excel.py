"""Read a sheet of an Excel workbook."""

import datetime as dt
import re
import zipfile
import zlib
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from whytree.errors import WhytreeError, listed, quoted
from whytree.files.heading import HEAD_ROWS, heading_of
from whytree.files.source import Source, check_unpacked
from whytree.table.schema import Finder, spelled
from whytree.table.sheet import Reading, Sheet, note

MOST_CELLS = 200_000_000
_CORNER = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def read_excel(source: Source, reading: Reading) -> Sheet:
    try:
        if source.start(2) == b"PK":
            _check_size(source)
        source.stream.seek(0)
        sheet = _chosen(CalamineWorkbook.from_filelike(source.stream), source.name, reading.sheet)
        rows, top = sheet.to_python(), 1 + (sheet.start or (0, 0))[0]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, pl.exceptions.PanicException):
        raise WhytreeError(
            f"{source.name} is damaged, has a password, or is not an Excel workbook or a table"
        ) from None
    head = [(place, list(map(_text, row))) for place, row in enumerate(rows[:HEAD_ROWS])]
    heading = heading_of(head, source.name, reading.header)
    first = heading.place + bool(heading.typed)
    body = list(zip(*rows[first:], strict=True)) or [()] * len(heading.names)
    cells = pl.DataFrame({name: _column(own) for name, own in zip(heading.names, body, strict=True)})
    places = pl.int_range(top + first, top + len(rows), eager=True)
    return Sheet(source.name, cells, True, headings=heading.typed, places=places, marked=True)


def _check_size(source: Source) -> None:
    """A sheet is held as a full grid, so one stray cell in a far corner could take all the memory there is."""
    with zipfile.ZipFile(source.stream) as archive:
        check_unpacked(source.name, sum(part.file_size for part in archive.infolist()), source.size)
        for part in filter(re.compile(r"worksheets/[^/]+\.xml$").search, archive.namelist()):
            with archive.open(part) as stream:
                corner = _CORNER.search(stream.read(4096))
            if (
                corner
                and reduce(lambda sum, letter: 26 * sum + letter - 64, corner[1], 0) * int(corner[2]) > MOST_CELLS
            ):
                raise WhytreeError(
                    f"a sheet of {source.name} reaches to cell {(corner[1] + corner[2]).decode()}, past the limit of "
                    f"{MOST_CELLS:,} cells; delete the rows and columns outside the table"
                )


def _chosen(book: CalamineWorkbook, source: str, wanted: str | int | None) -> Any:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names, load = [sheet.name for sheet in sheets], partial(book.get_sheet_by_name, load_merged_cells=False)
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
        note(f"read the sheet {quoted(chosen.name)} of {source}; --sheet chooses {listed(others, 'or')}")
    return chosen


def _text(cell: Any) -> str:
    return spelled(cell.total_seconds() if isinstance(cell, dt.timedelta) else cell)


def _column(cells: Sequence[Any]) -> pl.Series:
    """Of the cells' own type if they share one, or else as text."""
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds and kinds <= {int, float}:
        numbers = pl.Series(values, dtype=pl.Float64, strict=False)
        return numbers.cast(pl.Int64) if ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all() else numbers
    if kinds == {dt.date, dt.datetime}:  # midnight comes as a date
        return pl.Series([dt.datetime.combine(v, dt.time()) if type(v) is dt.date else v for v in values])
    if len(kinds) == 1:
        return pl.Series(values)
    return pl.Series([None if value is None else _text(value) for value in values], dtype=pl.String)
