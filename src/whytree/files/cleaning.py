"""Leave out what a report puts among, below and beside a table's rows."""

import operator
import re
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from whytree.errors import counted, listed, quoted, warn
from whytree.files.layout import ANY_TOTAL, MAX_FOOTER_ROWS, TableLayout, cell_texts
from whytree.table.schema import folded
from whytree.table.sheet import ReadOptions, Sheet, empty_rows

_MAX_REPORT_ROWS = 200_000  # a larger file was not laid out for people, and is not searched for subtotals
_LABEL_COLUMNS = 3  # a total's label is in one of the first so many columns of text
_ROWS_NAMED = 3  # in the note about subtotals, which keeps it to a line or two
_REMARKS_HEADING = re.compile(r"\s*(?:|(?:note|remark|comment)s?|key|legend|.*:)\s*", re.IGNORECASE)
_PAGE_NUMBER = r"(?i)^\s*page \d+(?: ?(?:of|/) ?\d+)?\s*$"


def examples_of(sheet: Sheet, reading: ReadOptions) -> Sheet:
    """The sheet without the rows and columns that are no part of its table. Each kind that is left out gets a note."""
    if not sheet.is_text:
        return sheet
    sheet = _without_remarks_beside(sheet, reading)
    if sheet.cells.width > 1 and (empty := empty_rows(sheet.cells)).any():
        first = sheet.place(empty.arg_true()[0])
        warn(f"left out {counted(int(empty.sum()), 'empty row')} of {sheet.source}, from {first}")
        sheet = sheet.keeping(~empty)
    sheet = _without_repeated_headers(sheet)
    if sheet.cells.width < 2 or sheet.cells.height < 2:
        return sheet
    layout = TableLayout(sheet)
    sheet = _cut_at(sheet, min(layout.second_table_start(), layout.closing_total()))
    sheet = _without_subtotals(sheet)
    return _cut_at(sheet, TableLayout(sheet).end())


def _without_repeated_headers(sheet: Sheet) -> Sheet:
    """The sheet without the copies of its header that come of joining files end to end."""
    if len(sheet.headings) < 2 or set(sheet.cells.dtypes) != {pl.String}:
        return sheet
    pairs = zip(sheet.cells, sheet.headings, strict=True)
    is_repeat = reduce(operator.and_, (cells.alias("").fill_null("") == heading for cells, heading in pairs))
    if not is_repeat.any():
        return sheet
    first = sheet.place(is_repeat.arg_true()[0])
    warn(f"left out {counted(int(is_repeat.sum()), 'repeat')} of the header, from {first}")
    return sheet.keeping(~is_repeat)


def _without_remarks_beside(sheet: Sheet, reading: ReadOptions) -> Sheet:
    """The sheet without any remarks to the right of its table.

    They lie beyond an empty column that has no name, have no real heading, and reach only a little way down.
    """
    cells = sheet.cells
    unnamed = [column for column, heading in enumerate(sheet.headings) if not (heading or "").strip()]
    gaps = [column for column in unnamed if 1 < column < cells.width - 1 and not cells.to_series(column).count()]
    for gap in gaps:
        beside = cells[:, gap:]
        filled = (~empty_rows(beside)).arg_true()
        wanted = {*map(folded, reading.expected)} & {*map(folded, beside.columns)}
        is_data = wanted or not all(_REMARKS_HEADING.fullmatch(heading or "") for heading in sheet.headings[gap:])
        if len(filled) and filled[-1] < min(MAX_FOOTER_ROWS, cells.height // 2) and not is_data:
            first = next(cell for cell in cell_texts(beside.row(filled[0])) if cell)
            warn(f"left out what stands to the right of the table in {sheet.source}, from {quoted(first)}")
            return replace(sheet, cells=cells[:, :gap], headings=sheet.headings[:gap])
    return sheet


def _cut_at(sheet: Sheet, end: int) -> Sheet:
    """The rows before `end`, with a note if that is not all of them."""
    height = sheet.cells.height
    if end == height:
        return sheet
    first = next((cell for cell in cell_texts(sheet.cells.row(end)) if cell), "")
    rows = "the last row" if end == height - 1 else f"the last {height - end:,} rows"
    warn(f"left out {rows} of {sheet.source}, from {quoted(first)} at {sheet.place(end)}, as no part of the table")
    return sheet.keeping(pl.int_range(height, eager=True) < end)


def _without_subtotals(sheet: Sheet) -> Sheet:
    """The sheet without the subtotals and page numbers among its rows."""
    labels = [cells.alias("") for cells in sheet.cells if cells.dtype == pl.String][:_LABEL_COLUMNS]
    if not labels or sheet.cells.height > _MAX_REPORT_ROWS:
        return sheet
    matches = (cells.str.contains(f"{ANY_TOTAL}|{_PAGE_NUMBER}").fill_null(False) for cells in labels)
    is_suspect = reduce(operator.or_, matches)
    if not is_suspect.any() or 2 * is_suspect.sum() > sheet.cells.height:  # so common a label is a category
        return sheet
    layout = TableLayout(sheet)
    is_kept = _rows_to_keep(layout, is_suspect)
    left_out = np.flatnonzero(~is_kept).tolist()
    if not left_out:
        return sheet
    named = [f"{quoted(next(filter(None, layout.texts(row))))} at {sheet.place(row)}" for row in left_out[:_ROWS_NAMED]]
    if len(left_out) > _ROWS_NAMED:
        named.append(f"{len(left_out) - _ROWS_NAMED:,} more")
    warn(f"left out {counted(len(left_out), 'row')} of totals or page numbers in {sheet.source}: {listed(named)}")
    return sheet.keeping(pl.Series(is_kept))


def _rows_to_keep(layout: TableLayout, is_suspect: pl.Series) -> np.ndarray:
    """A mask that is False for each suspect row that proves to be a page number or a subtotal."""
    is_kept = np.ones(len(is_suspect), bool)
    group_start = 0  # of the rows that the next subtotal would cover
    for row in is_suspect.arg_true():
        filled = [cell for cell in layout.texts(row) if cell]
        if len(filled) == 1 and re.match(_PAGE_NUMBER, filled[0]):
            is_kept[row] = False
            continue
        groups = [group_start + np.flatnonzero(is_kept[group_start:row])]
        if row >= len(is_kept) - MAX_FOOTER_ROWS:  # it may be a grand total
            groups.append(np.flatnonzero(is_kept[:row]))
        if any(layout.is_subtotal(row, group) for group in groups) or (row == 0 and layout.opens_with_total()):
            is_kept[row] = False
            group_start = row + 1
    return is_kept
