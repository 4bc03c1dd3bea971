"""Find where a table's rows end, and leave out what a report puts among, below and beside them."""

import math
import operator
import re
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl

from whytree.errors import counted, listed, quoted, warn
from whytree.files.heading import FIGURES
from whytree.table.parsing import numbers_in
from whytree.table.schema import BLANKS, folded
from whytree.table.sheet import Reading, Sheet, empty_rows

_MOST_BELOW = 30  # rows of totals and remarks under a table, or of remarks beside it
_MOST_GAPS = 100  # a table with more empty lines than this is spaced out, and they mark nothing
_LONGEST_REPORT = 200_000  # rows. A larger file was not laid out for people, and is not searched for subtotals.
_LABEL_COLUMNS = 3  # a total's label is in one of the first so many columns of text
_SAMPLE = 200  # rows that show what the table's rows are like
_FEWEST_TERMS = 3  # for a sum to be no coincidence
_ROUNDING = 1e-3  # a printed total may differ by this share from the sum of the printed cells

_TOTAL = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|totaal|total[et]|итого|合计|合計"
_ONLY_TOTAL = re.compile(rf"(?:{_TOTAL}) ?:?", re.IGNORECASE)
_ANY_TOTAL = rf"(?i)^\s*(?:{_TOTAL})\b|\b(?:{_TOTAL}) ?:?\s*$"
_STATISTIC = re.compile(r"(?:average|avg|mean|median|count|min|max|minimum|maximum|overall|all)\.? ?:?", re.IGNORECASE)
_PAGE = r"(?i)^\s*page \d+(?: ?(?:of|/) ?\d+)?\s*$"
_REMARK = re.compile(
    r"(?:page \d|(?:sources?|notes?) ?:|(?:printed|generated|exported|created) (?:on|by|at|from)\b|end of \w+"
    r"|©|copyright\b|\*+ ?\w|```|\(?\d+ (?:rows?|records?)\b)",
    re.IGNORECASE,
)


def examples_of(sheet: Sheet, reading: Reading) -> Sheet:
    """Without the rows and columns that are no part of the table, each with a note."""
    if not sheet.is_text:
        return sheet
    sheet = _without_remarks_beside(sheet, reading)
    if sheet.cells.width > 1 and (empty := empty_rows(sheet.cells)).any():
        rows, first = counted(int(empty.sum()), "empty row"), sheet.place(empty.arg_true()[0])
        warn(f"left out {rows} of {sheet.source}, from {first}")
        sheet = sheet.keeping(~empty)
    sheet = _without_headers(sheet)
    if sheet.cells.width < 2 or sheet.cells.height < 2:
        return sheet
    sheet = _without_subtotals(_up_to(sheet, _Layout(sheet).second_table()))
    return _up_to(sheet, _Layout(sheet).end())


def _without_headers(sheet: Sheet) -> Sheet:
    """Files that were joined end to end repeat theirs."""
    if len(sheet.headings) < 2 or set(sheet.cells.dtypes) != {pl.String}:
        return sheet
    pairs = zip(sheet.cells, sheet.headings, strict=True)
    again = reduce(operator.and_, (cells.alias("").fill_null("") == heading for cells, heading in pairs))
    if not again.any():
        return sheet
    warn(f"left out {counted(int(again.sum()), 'repeat')} of the header, from {sheet.place(again.arg_true()[0])}")
    return sheet.keeping(~again)


def _without_remarks_beside(sheet: Sheet, reading: Reading) -> Sheet:
    """They lie beyond an empty column that has no name, and reach only a little way down."""
    cells = sheet.cells
    unnamed = [place for place, heading in enumerate(sheet.headings) if not (heading or "").strip()]
    for gap in (place for place in unnamed if 1 < place < cells.width - 1 and not cells.to_series(place).count()):
        beside = cells[:, gap:]
        filled = (~empty_rows(beside)).arg_true()
        wanted = {*map(folded, reading.expected)} & {*map(folded, beside.columns)}
        if len(filled) and filled[-1] < min(_MOST_BELOW, cells.height // 2) and not wanted:
            first = next(cell for cell in _texts(beside.row(filled[0])) if cell)
            warn(f"left out what stands to the right of the table in {sheet.source}, from {quoted(first)}")
            return replace(sheet, cells=cells[:, :gap], headings=sheet.headings[:gap])
    return sheet


def _up_to(sheet: Sheet, end: int) -> Sheet:
    height = sheet.cells.height
    if end == height:
        return sheet
    first = next((cell for cell in _texts(sheet.cells.row(end)) if cell), "")
    rows = "the last row" if end == height - 1 else f"the last {height - end:,} rows"
    warn(f"left out {rows} of {sheet.source}, from {quoted(first)} at {sheet.place(end)}, as no part of the table")
    return sheet.keeping(pl.int_range(height, eager=True) < end)


def _without_subtotals(sheet: Sheet) -> Sheet:
    """Also without the numbers of pages."""
    labels = [cells.alias("") for cells in sheet.cells if cells.dtype == pl.String][:_LABEL_COLUMNS]
    if not labels or sheet.cells.height > _LONGEST_REPORT:
        return sheet
    suspects = reduce(operator.or_, (cells.str.contains(f"{_ANY_TOTAL}|{_PAGE}").fill_null(False) for cells in labels))
    if not suspects.any() or 2 * suspects.sum() > sheet.cells.height:
        return sheet
    layout = _Layout(sheet)
    kept = np.ones(sheet.cells.height, bool)
    start = 0  # of the rows that the next subtotal would cover
    for row in suspects.arg_true():
        filled = [cell for cell in layout.row(row) if cell]
        if len(filled) == 1 and re.match(_PAGE, filled[0]):
            kept[row] = False
            continue
        since_last = start + np.flatnonzero(kept[start:row])
        may_be_grand = row >= len(kept) - _MOST_BELOW
        if layout.is_subtotal(row, since_last) or (
            may_be_grand and layout.is_subtotal(row, np.flatnonzero(kept[:row]))
        ):
            kept[row] = False
            start = row + 1
    if kept.all():
        return sheet
    rows = np.flatnonzero(~kept).tolist()
    found = [f"{quoted(next(cell for cell in layout.row(row) if cell))} at {sheet.place(row)}" for row in rows[:3]]
    others = [f"{len(rows) - 3:,} more"] * (len(rows) > 3)
    warn(f"left out {counted(len(rows), 'row')} of totals or page numbers in {sheet.source}: {listed(found + others)}")
    return sheet.keeping(pl.Series(kept))


def _texts(row: tuple[Any, ...]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in row]


def _is_words(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and cell.lower() not in BLANKS and not FIGURES.fullmatch(cell)


class _Layout:
    """What a table's rows are like, and so which rows are not of it."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._height = sheet.cells.height
        self._numbers: dict[int, np.ndarray] = {}
        top = sheet.cells.head(min(_SAMPLE, max(1, self._height // 2), max(1, 20_000 // sheet.cells.width)))
        self._sample = [_texts(row) for row in top.iter_rows()]

    def row(self, number: int) -> list[str]:
        return _texts(self._sheet.cells.row(number))

    @cached_property
    def _numeric(self) -> list[int]:
        """The columns of numbers or dates."""
        columns = ([cell for cell in cells if cell.lower() not in BLANKS] for cells in zip(*self._sample, strict=True))
        return [
            place
            for place, cells in enumerate(columns)
            if 2 * sum(map(bool, map(FIGURES.fullmatch, cells))) > len(cells)
        ]

    @cached_property
    def _always_filled(self) -> list[int]:
        return [place for place, cells in enumerate(zip(*self._sample, strict=True)) if all(cells)]

    @cached_property
    def _usual_size(self) -> int:
        """How many cells a row fills."""
        return int(np.median([sum(map(bool, row)) for row in self._sample]))

    @cached_property
    def _after_gaps(self) -> list[int]:
        """The rows that follow an empty one."""
        places = self._sheet.places.to_numpy()
        rows = 1 + np.flatnonzero(np.diff(places) > 1)
        if len(rows) > _MOST_GAPS:
            return []
        return [
            row for row in rows.tolist() if places[row] - places[row - 1] > 1 + "".join(self.row(row - 1)).count("\n")
        ]

    def second_table(self) -> int:
        """The row at which another table starts, after a gap and with its own header; or else the number of rows."""
        for gap in self._after_gaps:
            for number in range(gap, min(gap + 2, self._height - 1)):  # it may have a title
                cells = self.row(number)
                filled = [cell for cell in cells if cell]
                over_numbers = [cells[place] for place in self._numeric if cells[place]]
                if len(filled) > 1 and over_numbers and all(map(_is_words, filled)) and len(set(filled)) == len(filled):
                    return gap
                if len(filled) > 1:
                    break
        return self._height

    def end(self) -> int:
        """The first row below the table, or else the number of rows."""
        end = self._height
        for number in range(self._height - 1, max(0, self._height - 1 - _MOST_BELOW), -1):
            if self._is_total(number) or self._is_remark(number) or (number == end - 1 and self._is_sentence(number)):
                end = number
            elif not self._is_unlike_the_rows(number):
                break
        return end

    def _is_unlike_the_rows(self, number: int) -> bool:
        cells = self.row(number)
        size = sum(map(bool, cells))
        over_numbers = [cells[place] for place in self._numeric if cells[place]]
        is_wordy = 2 * sum(map(_is_words, over_numbers)) > len(over_numbers)
        return is_wordy or (size < self._usual_size and size <= max(2, self._usual_size // 2))

    def _is_remark(self, number: int) -> bool:
        """A few words, which are no row that merely lacks most of its values."""
        cells = self.row(number)
        filled = [cell for cell in cells if cell]
        if not filled or not self._is_unlike_the_rows(number):
            return False
        if any(map(_REMARK.match, filled)):
            return True
        first = cells.index(filled[0])
        is_out_of_place = (first in self._numeric and " " in filled[0]) or number in self._after_gaps
        return is_out_of_place and _is_words(filled[0]) and len(filled) < self._usual_size

    def _is_sentence(self, number: int) -> bool:
        """Whether a row has one cell alone, with more words than that column's cells have."""
        filled = [(place, cell) for place, cell in enumerate(self.row(number)) if cell]
        if len(filled) != 1 or self._usual_size < 2:
            return False
        place, cell = filled[0]
        return len(cell.split()) > 1 + max(1, *(len(row[place].split()) for row in self._sample))

    def _is_total(self, number: int) -> bool:
        cells = self.row(number)
        place, label = next(((place, cell) for place, cell in enumerate(cells) if cell), (0, ""))
        column = self._sheet.cells.to_series(place).alias("")
        is_partial = not all(cells[place] for place in self._always_filled)
        if re.search(_ANY_TOTAL, label) or _STATISTIC.fullmatch(label):
            if (column.head(number) == label).any():
                return False
            if _ONLY_TOTAL.fullmatch(label) or place in self._numeric:
                return True
            has_no_other_words = not any(map(_is_words, cells[place + 1 :]))
            follows_a_total = number > 1 and bool(re.search(_ANY_TOTAL, self.row(number - 1)[place]))
            if has_no_other_words and (is_partial or follows_a_total or number in self._after_gaps):
                return True
            return self._adds_up(number, np.arange(number), or_averages=True)
        return is_partial and number >= _FEWEST_TERMS and self._adds_up(number, np.arange(number), by_chance=True)

    def is_subtotal(self, number: int, terms: np.ndarray) -> bool:
        """Whether a row that is labelled as a total holds the sums of these rows. "Total" may also be a category."""
        cells = self.row(number)
        is_partial = not all(cells[place] for place in self._always_filled)
        is_category = not is_partial and any(cell.lower() == "total" for cell in cells)
        return len(terms) > 0 and not is_category and self._adds_up(number, terms)

    def _adds_up(self, number: int, terms: np.ndarray, or_averages: bool = False, by_chance: bool = False) -> bool:
        """Whether at least half of a row's numbers are the sums of these rows.

        Where nothing else marks the row, so that it could be one `by_chance`, its numbers must all be sums of several.
        """
        cells = self.row(number)
        sums = others = 0
        for place in (place for place in self._numeric if FIGURES.fullmatch(cells[place])):
            column = self._column(place)
            above = column[terms][np.isfinite(column[terms])]
            if not len(above) or not np.isfinite(column[number]):
                continue
            wanted = [above.sum(), above.mean()] if or_averages else [above.sum()]
            enough = np.count_nonzero(above) >= (_FEWEST_TERMS if by_chance else 1)
            if enough and any(math.isclose(column[number], value, rel_tol=_ROUNDING) for value in wanted):
                sums += 1
            elif by_chance:
                return False
            else:
                others += 1
        return sums >= max(1, others)

    def _column(self, place: int) -> np.ndarray:
        """As numbers, with NaN for any other cell."""
        if place not in self._numbers:
            cells = self._sheet.cells.to_series(place).alias("")
            if cells.dtype == pl.String:
                cells = max((numbers_in(cells.str.strip_chars(), mark) for mark in ".,"), key=pl.Series.count)
            is_numeric = cells.dtype.is_numeric()
            self._numbers[place] = cells.cast(pl.Float64).to_numpy() if is_numeric else np.full(len(cells), np.nan)
        return self._numbers[place]
