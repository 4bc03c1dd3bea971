"""Find where a table's rows end, and leave out what a report puts among, below and beside them."""

import math
import operator
import re
from collections.abc import Callable, Sequence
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
_MOST_AFTER_TOTAL = 5  # rows of any kind, such as "Rows, 60", that a total leaves outside the table
_ROUNDING = 1e-3  # a printed total may differ by this share from the sum of the printed cells

_TOTAL = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt(?:summe|betrag|ergebnis)?|totaal|total[et]|итого|合计|合計"
_ONLY_TOTAL = re.compile(rf"(?:{_TOTAL}) ?:?", re.IGNORECASE)
_ANY_TOTAL = rf"(?i)^\s*(?:{_TOTAL})\b|\b(?:{_TOTAL}) ?:?\s*$"
_ENDS_IN_TOTAL = re.compile(rf"\b(?:{_TOTAL}) ?:?$", re.IGNORECASE)
_STATISTICS: dict[str, Callable[[np.ndarray], float]] = {
    **dict.fromkeys(("average", "avg", "mean", "overall", "all"), np.mean),
    **dict.fromkeys(("min", "minimum"), np.min),
    **dict.fromkeys(("max", "maximum"), np.max),
    "median": np.median,
    "count": len,
}
_NO_VALUE = re.compile(r"unknown|missing|pending|refused|tb[acd]|not \w+", re.IGNORECASE)
_OVER_REMARKS = re.compile(r"\s*(?:|(?:note|remark|comment)s?|key|legend|.*:)\s*", re.IGNORECASE)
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
    layout = _Layout(sheet)
    sheet = _without_subtotals(_up_to(sheet, min(layout.second_table(), layout.closing_total())))
    return _up_to(sheet, _Layout(sheet).end())


def is_labelled_total(row: Sequence[Any]) -> bool:
    return bool(_ENDS_IN_TOTAL.search(_label(_texts(row))[1]))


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
    """They lie beyond an empty column that has no name, head no column, and reach only a little way down."""
    cells = sheet.cells
    unnamed = [place for place, heading in enumerate(sheet.headings) if not (heading or "").strip()]
    for gap in (place for place in unnamed if 1 < place < cells.width - 1 and not cells.to_series(place).count()):
        beside = cells[:, gap:]
        filled = (~empty_rows(beside)).arg_true()
        wanted = {*map(folded, reading.expected)} & {*map(folded, beside.columns)}
        is_data = wanted or not all(_OVER_REMARKS.fullmatch(heading or "") for heading in sheet.headings[gap:])
        if len(filled) and filled[-1] < min(_MOST_BELOW, cells.height // 2) and not is_data:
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
        terms = [start + np.flatnonzero(kept[start:row])]
        if row >= len(kept) - _MOST_BELOW:  # it may be a grand total
            terms.append(np.flatnonzero(kept[:row]))
        if any(layout.is_subtotal(row, rows) for rows in terms) or (row == 0 and layout.opens_with_total()):
            kept[row] = False
            start = row + 1
    if kept.all():
        return sheet
    rows = np.flatnonzero(~kept).tolist()
    found = [f"{quoted(next(cell for cell in layout.row(row) if cell))} at {sheet.place(row)}" for row in rows[:3]]
    others = [f"{len(rows) - 3:,} more"] * (len(rows) > 3)
    warn(f"left out {counted(len(rows), 'row')} of totals or page numbers in {sheet.source}: {listed(found + others)}")
    return sheet.keeping(pl.Series(kept))


def _texts(row: Sequence[Any]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in row]


def _label(cells: list[str]) -> tuple[int, str]:
    """A row's first filled cell, and its place."""
    return next(((place, cell) for place, cell in enumerate(cells) if cell), (0, ""))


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
        rows = (row for row in self._sample if not is_labelled_total(row))
        return [place for place, cells in enumerate(zip(*rows, strict=True)) if all(cells)]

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
                if self._is_header(number):
                    return gap
                if sum(map(bool, self.row(number))) > 1:
                    break
        return self._height

    def _is_header(self, number: int) -> bool:
        """Whether a row has only words, each new to its column, and some where the table has numbers."""
        cells = self.row(number)
        filled = [cell for cell in cells if cell]
        are_names = len(set(filled)) == len(filled) > 1 and all(map(_is_words, filled))
        if not are_names or any(map(_NO_VALUE.fullmatch, filled)) or not any(cells[place] for place in self._numeric):
            return False
        return not any(cell and self._count(cell, place, number) for place, cell in enumerate(cells))

    def closing_total(self) -> int:
        """The row of a total of all above it, if only a few odd rows follow it; or else the number of rows."""
        for number in range(max(_FEWEST_TERMS, self._height - 1 - _MOST_AFTER_TOTAL), self._height - 1):
            if self._is_the_total(number, np.arange(number)):
                below = range(number + 1, self._height)
                if number + 1 in self._after_gaps or all(map(self._is_partial, below)):
                    return number
        return self._height

    def opens_with_total(self) -> bool:
        return self._height > _FEWEST_TERMS and self._is_the_total(0, np.arange(1, self._height))

    def _is_the_total(self, number: int, terms: np.ndarray) -> bool:
        place, label = _label(self.row(number))
        return bool(_ONLY_TOTAL.fullmatch(label)) and self._count(label, place) == 1 and self._adds_up(number, terms)

    def _count(self, cell: str, place: int, rows: int | None = None) -> int:
        """How often a column has this text, in its first so many rows or in all."""
        column = self._sheet.cells.to_series(place).alias("")[:rows]
        return int((column.str.strip_chars() == cell).sum()) if column.dtype == pl.String else 0

    def _is_partial(self, number: int) -> bool:
        cells = self.row(number)
        return not all(cells[place] for place in self._always_filled)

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
        """ "Total Recall" is a film and "Max" a name, so such a label needs the arithmetic or the layout to agree."""
        cells = self.row(number)
        place, label = _label(cells)
        above = np.arange(number)
        statistic = _STATISTICS.get(label.lower().rstrip(".: "))
        if statistic is None and not re.search(_ANY_TOTAL, label):
            return self._is_partial(number) and number >= _FEWEST_TERMS and self._adds_up(number, above, by_chance=True)
        if self._count(label, place, number):
            return False
        if _ONLY_TOTAL.fullmatch(label) or place in self._numeric:
            return True
        if any(map(_is_words, cells[place + 1 :])):
            return self._adds_up(number, above, np.mean)
        follows_a_total = number > 1 and bool(re.search(_ANY_TOTAL, self.row(number - 1)[place]))
        if follows_a_total or number in self._after_gaps or (self._is_partial(number) and is_labelled_total(cells)):
            return True
        return self._adds_up(number, above, statistic or np.mean)

    def is_subtotal(self, number: int, terms: np.ndarray) -> bool:
        """Whether a row that is labelled as a total holds the sums of these rows.

        "Total" and "Total loss" may also be categories, so a label that recurs needs more to mark it.
        """
        labels = ((place, cell) for place, cell in enumerate(self.row(number)) if re.search(_ANY_TOTAL, cell))
        place, label = next(labels, (0, ""))
        if not len(terms) or not self._adds_up(number, terms):
            return False
        if self._is_partial(number):
            return bool(_ENDS_IN_TOTAL.search(label)) or self._count(label, place) == 1
        is_marked = label.lower().startswith("sub") or (label.lower() != "total" and self._count(label, place) == 1)
        return is_marked and len(terms) > 1

    def _adds_up(
        self, number: int, terms: np.ndarray, other: Callable[[np.ndarray], float] = np.sum, by_chance: bool = False
    ) -> bool:
        """Whether at least half of a row's numbers are the sums of these rows, or their `other` statistic.

        Where nothing else marks the row, so that it could be one `by_chance`, its numbers must all be sums of several.
        """
        cells = self.row(number)
        sums = others = 0
        for place in (place for place in self._numeric if FIGURES.fullmatch(cells[place])):
            column = self._column(place)
            above = column[terms][np.isfinite(column[terms])]
            if not len(above) or not np.isfinite(column[number]):
                continue
            wanted = [above.sum(), other(above)]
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
