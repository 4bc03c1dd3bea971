"""Tell a table's rows from the totals, remarks and other tables that a report puts with them."""

import math
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from whytree.files.header import NUMBER_OR_DATE, count_line_breaks
from whytree.table.parsing import numbers_in
from whytree.table.schema import BLANKS
from whytree.table.sheet import Sheet

MAX_FOOTER_ROWS = 30  # of totals and remarks under a table, or of remarks beside it; more would be data
_MAX_GAPS = 100  # a table with more empty lines than this is spaced out, and they mark nothing
_SAMPLE_ROWS = 200  # that show what the table's rows are like
_MIN_SAMPLE_ROWS = 3  # however wide the table, so that one odd row is outvoted
_SAMPLE_CELLS = 4000  # a wide table's sample has fewer rows, since Python goes through each of its cells
_MIN_TERMS = 3  # for a sum to be no coincidence
_MAX_ROWS_AFTER_TOTAL = 5  # of any kind, such as "Rows, 60", that a total leaves outside the table
_ROUNDING = 1e-3  # a printed total may differ by this share from the sum of the printed cells

_TOTAL = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt(?:summe|betrag|ergebnis)?|totaal|total[et]|итого|合计|合計"
_ONLY_TOTAL = re.compile(rf"(?:{_TOTAL}) ?:?", re.IGNORECASE)
ANY_TOTAL = rf"(?i)^\s*(?:{_TOTAL})\b|\b(?:{_TOTAL}) ?:?\s*$"
_ENDS_IN_TOTAL = re.compile(rf"\b(?:{_TOTAL}) ?:?$", re.IGNORECASE)
_STATISTICS: dict[str, Callable[[np.ndarray], float]] = {
    **dict.fromkeys(("average", "avg", "mean", "overall", "all"), np.mean),
    **dict.fromkeys(("min", "minimum"), np.min),
    **dict.fromkeys(("max", "maximum"), np.max),
    "median": np.median,
    "count": len,
}
_NO_VALUE = re.compile(r"unknown|missing|pending|refused|tb[acd]|not \w+", re.IGNORECASE)
_REMARK = re.compile(
    r"(?:page \d|(?:sources?|notes?) ?:|(?:printed|generated|exported|created) (?:on|by|at|from)\b|end of \w+"
    r"|©|copyright\b|\*+ ?\w|```|\(?\d+ (?:rows?|records?)\b)",
    re.IGNORECASE,
)


def is_labelled_total(row: Sequence[Any]) -> bool:
    """Whether a row's first filled cell ends with a word for a total."""
    _, label = _label(cell_texts(row))
    return bool(_ENDS_IN_TOTAL.search(label))


def cell_texts(row: Sequence[Any]) -> list[str]:
    """A row's cells as trimmed text, with "" for a blank."""
    return ["" if cell is None else str(cell).strip() for cell in row]


def _label(cells: list[str]) -> tuple[int, str]:
    """The column and the text of a row's first filled cell."""
    return next(((column, cell) for column, cell in enumerate(cells) if cell), (0, ""))


def _is_words(cell: str) -> bool:
    """Whether a cell has letters, and is not a blank, a number or a date."""
    return any(map(str.isalpha, cell)) and cell.lower() not in BLANKS and not NUMBER_OR_DATE.fullmatch(cell)


class TableLayout:
    """What a table's rows are like, and so which rows are not of it."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._height = sheet.cells.height
        self._numbers: dict[int, np.ndarray] = {}

    @cached_property
    def _sample(self) -> list[list[str]]:
        """The first rows. The lower half is left out, since in a short table much of it may be footer."""
        cells = self._sheet.cells
        n_sample_rows = min(_SAMPLE_ROWS, self._height // 2, max(_MIN_SAMPLE_ROWS, _SAMPLE_CELLS // cells.width))
        return [cell_texts(row) for row in cells.head(max(1, n_sample_rows)).iter_rows()]

    def texts(self, row: int) -> list[str]:
        """The cells of the row at this index, as text."""
        return cell_texts(self._sheet.cells.row(row))

    @cached_property
    def _numeric_columns(self) -> list[int]:
        """The columns of numbers or dates."""
        columns = ([cell for cell in cells if cell.lower() not in BLANKS] for cells in zip(*self._sample, strict=True))
        return [
            column
            for column, cells in enumerate(columns)
            if 2 * sum(map(bool, map(NUMBER_OR_DATE.fullmatch, cells))) > len(cells)
        ]

    @cached_property
    def _always_filled(self) -> list[int]:
        """The columns that every row of the sample fills, but for totals."""
        rows = (row for row in self._sample if not is_labelled_total(row))
        return [column for column, cells in enumerate(zip(*rows, strict=True)) if all(cells)]

    @cached_property
    def _usual_filled(self) -> int:
        """How many cells a typical row fills."""
        return int(np.median([sum(map(bool, row)) for row in self._sample]))

    @cached_property
    def _rows_after_gaps(self) -> list[int]:
        """The rows that follow an empty one."""
        places = self._sheet.places.to_numpy()
        rows = 1 + np.flatnonzero(np.diff(places) > 1)
        if len(rows) > _MAX_GAPS:
            return []
        n_skipped = {row: places[row] - places[row - 1] - 1 for row in rows.tolist()}
        return [row for row, n_lines in n_skipped.items() if n_lines > count_line_breaks(self.texts(row - 1))]

    def second_table_start(self) -> int:
        """The row at which another table starts, after a gap and with a header; or else the number of rows."""
        for gap in self._rows_after_gaps:
            for row in range(gap, min(gap + 2, self._height - 1)):  # it may have a title
                if self._is_header(row):
                    return gap
                if sum(map(bool, self.texts(row))) > 1:
                    break
        return self._height

    def _is_header(self, row: int) -> bool:
        """Whether a row has only words, each new to its column, and some where the table has numbers."""
        cells = self.texts(row)
        filled = [cell for cell in cells if cell]
        are_names = len(set(filled)) == len(filled) > 1 and all(map(_is_words, filled))
        is_above_numbers = any(cells[column] for column in self._numeric_columns)
        if not (are_names and is_above_numbers) or any(map(_NO_VALUE.fullmatch, filled)):
            return False
        return not any(cell and self._occurrences(cell, column, row) for column, cell in enumerate(cells))

    def closing_total(self) -> int:
        """The row of a total of all above it, if only a few odd rows follow it; or else the number of rows."""
        for row in range(max(_MIN_TERMS, self._height - 1 - _MAX_ROWS_AFTER_TOTAL), self._height - 1):
            if self._is_grand_total(row, np.arange(row)):
                below = range(row + 1, self._height)
                if row + 1 in self._rows_after_gaps or all(map(self._is_partial, below)):
                    return row
        return self._height

    def opens_with_total(self) -> bool:
        """Whether the first row is the total of all the others."""
        return self._height > _MIN_TERMS and self._is_grand_total(0, np.arange(1, self._height))

    def _is_grand_total(self, row: int, terms: np.ndarray) -> bool:
        """Whether a row is the only one with its label, which is just a word for a total, and sums these rows."""
        column, label = _label(self.texts(row))
        is_labelled = bool(_ONLY_TOTAL.fullmatch(label)) and self._occurrences(label, column) == 1
        return is_labelled and self._adds_up(row, terms)

    def _occurrences(self, text: str, column: int, before: int | None = None) -> int:
        """How often a column has this text, in the rows `before` one or in all."""
        cells = self._sheet.cells.to_series(column).alias("")[:before]
        return int((cells.str.strip_chars() == text).sum()) if cells.dtype == pl.String else 0

    def _is_partial(self, row: int) -> bool:
        """Whether a row has a blank where the table's rows never do."""
        cells = self.texts(row)
        return not all(cells[column] for column in self._always_filled)

    def end(self) -> int:
        """The first row below the table, or else the number of rows."""
        end = self._height
        for row in range(self._height - 1, max(0, self._height - 1 - MAX_FOOTER_ROWS), -1):
            if self._is_total(row) or self._is_remark(row) or (row == end - 1 and self._is_sentence(row)):
                end = row
            elif not self._is_unlike_the_rows(row):
                break
        return end

    def _is_unlike_the_rows(self, row: int) -> bool:
        """Whether a row has mostly words in the columns of numbers, or has far fewer cells than is usual."""
        cells = self.texts(row)
        n_filled = sum(map(bool, cells))
        in_numeric_columns = [cells[column] for column in self._numeric_columns if cells[column]]
        is_wordy = 2 * sum(map(_is_words, in_numeric_columns)) > len(in_numeric_columns)
        return is_wordy or (n_filled < self._usual_filled and n_filled <= max(2, self._usual_filled // 2))

    def _is_remark(self, row: int) -> bool:
        """Whether a row is a few words about the table, and not a row of it that merely lacks most of its values."""
        cells = self.texts(row)
        filled = [cell for cell in cells if cell]
        if not filled or not self._is_unlike_the_rows(row):
            return False
        if any(map(_REMARK.match, filled)):
            return True
        first = cells.index(filled[0])
        is_out_of_place = (first in self._numeric_columns and " " in filled[0]) or row in self._rows_after_gaps
        return is_out_of_place and _is_words(filled[0]) and len(filled) < self._usual_filled

    def _is_sentence(self, row: int) -> bool:
        """Whether a row has one cell alone, with more words than that column's cells have."""
        filled = [(column, cell) for column, cell in enumerate(self.texts(row)) if cell]
        if len(filled) != 1 or self._usual_filled < 2:
            return False
        column, cell = filled[0]
        most_words = max(1, *(len(cells[column].split()) for cells in self._sample))
        return len(cell.split()) > most_words + 1

    def _is_total(self, row: int) -> bool:
        """Whether a row holds totals, or another statistic, of the rows above it.

        "Total Recall" is a film and "Max" a name, so such a label needs the arithmetic or the layout to agree.
        """
        cells = self.texts(row)
        column, label = _label(cells)
        above = np.arange(row)
        statistic = _STATISTICS.get(label.lower().rstrip(".: "))
        if statistic is None and not re.search(ANY_TOTAL, label):
            return self._is_partial(row) and row >= _MIN_TERMS and self._adds_up(row, above, is_unlabelled=True)
        if self._occurrences(label, column, row):
            return False
        if _ONLY_TOTAL.fullmatch(label) or column in self._numeric_columns:
            return True
        if any(map(_is_words, cells[column + 1 :])):
            return self._adds_up(row, above, np.mean)
        follows_a_total = row > 1 and bool(re.search(ANY_TOTAL, self.texts(row - 1)[column]))
        if follows_a_total or row in self._rows_after_gaps or (self._is_partial(row) and is_labelled_total(cells)):
            return True
        return self._adds_up(row, above, statistic or np.mean)

    def is_subtotal(self, row: int, terms: np.ndarray) -> bool:
        """Whether a row that is labelled as a total holds the sums of these rows.

        "Total" and "Total loss" may also be categories, so a label that recurs needs more to mark it.
        """
        labels = ((column, cell) for column, cell in enumerate(self.texts(row)) if re.search(ANY_TOTAL, cell))
        column, label = next(labels, (0, ""))
        if not len(terms) or not self._adds_up(row, terms):
            return False
        is_unique = self._occurrences(label, column) == 1
        if self._is_partial(row):
            return bool(_ENDS_IN_TOTAL.search(label)) or is_unique
        is_marked = label.lower().startswith("sub") or (label.lower() != "total" and is_unique)
        return is_marked and len(terms) > 1

    def _adds_up(
        self,
        row: int,
        terms: np.ndarray,
        statistic: Callable[[np.ndarray], float] = np.sum,
        is_unlabelled: bool = False,
    ) -> bool:
        """Whether at least half of a row's numbers are the sums, or the `statistic`, of the rows `terms`.

        A row that `is_unlabelled` could match by chance, so all of its numbers must be sums of several values.
        """
        cells = self.texts(row)
        min_terms = _MIN_TERMS if is_unlabelled else 1
        n_matches = 0
        n_misses = 0
        for column in self._numeric_columns:
            if not NUMBER_OR_DATE.fullmatch(cells[column]):
                continue
            numbers = self._numbers_in_column(column)
            values = numbers[terms]
            values = values[np.isfinite(values)]
            if not len(values) or not np.isfinite(numbers[row]):
                continue
            expected = [values.sum(), statistic(values)]
            is_close = any(math.isclose(numbers[row], value, rel_tol=_ROUNDING) for value in expected)
            if is_close and np.count_nonzero(values) >= min_terms:
                n_matches += 1
            elif is_unlabelled:
                return False
            else:
                n_misses += 1
        return n_matches >= max(1, n_misses)

    def _numbers_in_column(self, column: int) -> np.ndarray:
        """A column as floats, with NaN for any other cell. Text is read with the decimal mark that fits best."""
        if column not in self._numbers:
            cells = self._sheet.cells.to_series(column).alias("")
            if cells.dtype == pl.String:
                cells = max((numbers_in(cells.str.strip_chars(), mark) for mark in ".,"), key=pl.Series.count)
            is_numeric = cells.dtype.is_numeric()
            self._numbers[column] = cells.cast(pl.Float64).to_numpy() if is_numeric else np.full(len(cells), np.nan)
        return self._numbers[column]
