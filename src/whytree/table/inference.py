"""Give each of a file's columns a type, one batch at a time. The rules for a single column are in `converting`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from whytree.errors import WhytreeError, collecting_notes, quoted, warn
from whytree.table.categories import as_categories
from whytree.table.converting import ColumnStyle, are_whole_days, as_inferred_type, as_known_type
from whytree.table.notations import WITH_UNIT, shared_unit, without_unit
from whytree.table.schema import NO_CONVENTIONS, Column, FileConventions, Kind
from whytree.table.sheet import ReadOptions, Sheet
from whytree.table.text import Evidence, Strays, TextColumn
from whytree.threads import in_threads, thread_count

_THREADED_FROM = 20_000  # rows; with fewer, the time goes on Python between the calls, and that holds the GIL
_TYPES_WITH_TEXT_FORM = (pl.Boolean, pl.Date, pl.Datetime, pl.Time, pl.Categorical, pl.Enum)  # besides numbers


class ColumnParser:
    """Types the wanted columns of a file: each as the Column given for it, or else as its text shows.

    Each batch is studied before it is typed. If it leaves doubt, all later ones must be studied too, so that where the
    batches end makes no difference.
    """

    def __init__(
        self, wanted: Mapping[str, Column | None], reading: ReadOptions, earlier: FileConventions = NO_CONVENTIONS
    ) -> None:
        self._wanted = wanted
        self._reading = reading
        self._earlier = earlier  # the conventions of a model's training file
        self._evidence = dict.fromkeys(wanted, Evidence())
        self._strays = {name: Strays() for name in wanted}
        self._units = dict(earlier.units)
        self.conventions = earlier

        # Of the latest batch, so that `typed` reuses the work of `study`.
        self._sheet: Sheet | None = None
        self._texts: dict[str, TextColumn] = {}
        self._cells_with_units: dict[str, pl.Series] = {}  # as they were before their unit was taken off

    def study(self, sheet: Sheet) -> bool:
        """Add a batch's evidence to `conventions`, and return whether there is no doubt about how to read it."""
        texts = [text for name, text in self._texts_in(sheet).items() if not _is_categorical(self._wanted[name])]
        found = in_threads(TextColumn.precompute, texts, _threads(sheet))
        for text, evidence in zip(texts, found, strict=True):
            self._evidence[text.name] += evidence
        width = sheet.cells.width if sheet.is_text and not sheet.headings else None
        self.conventions = FileConventions(self._decimal_mark(sheet), self._day_first(), self._units, width)
        return all(map(_leaves_no_doubt, texts))

    def typed(self, sheet: Sheet) -> pl.DataFrame:
        """The wanted columns of a batch, each as its type."""
        texts = self._texts_in(sheet)
        columns = {}
        for name, column in self._wanted.items():
            if name in texts:
                cells = self._converted(texts[name], column, sheet.separator)
            else:
                cells = _already_typed(sheet.cells[name], column, sheet.is_text)
            columns[name] = cells
            self._strays[name].n_read += cells.count()
        return pl.DataFrame(columns)

    def finish(self) -> None:
        """Tell of the cells that could not be read."""
        for name, strays in self._strays.items():
            strays.report(name)

    def _decimal_mark(self, sheet: Sheet) -> str | None:
        """The user's choice, or else the mark on which the columns agree, or else the training file's."""
        if self._reading.decimal:
            return self._reading.decimal
        marks = {evidence.decimal for evidence in self._evidence.values()} - {None}
        if sheet.is_text and sheet.unit == "line" and pl.Float64 in sheet.cells.dtypes:
            marks.add(".")  # a column was parsed as the file was read, which needs points
        if len(marks) == 1:
            return marks.pop()
        return None if sheet.separator == "," else self._earlier.decimal

    def _day_first(self) -> bool | None:
        """The user's choice, or else the order on which the columns agree, or else the training file's."""
        if self._reading.day_first is not None:
            return self._reading.day_first
        orders = {order for evidence in self._evidence.values() for order in evidence.day_orders}
        return orders.pop() if len(orders) == 1 else self._earlier.day_first

    def _converted(self, text: TextColumn, column: Column | None, separator: str) -> pl.Series:
        style = ColumnStyle(self._reading, separator, self._evidence[text.name], self.conventions)
        cells = as_inferred_type(text, style) if column is None else as_known_type(text, column, style)
        if cells.dtype == pl.String and text.name in self._cells_with_units:  # they were not numbers after all
            cells = as_categories(replace(text, cells=self._cells_with_units[text.name]))
            del self._units[text.name]
        return cells

    def _texts_in(self, sheet: Sheet) -> dict[str, TextColumn]:
        """By name, the wanted columns whose text may stand for something else."""
        if self._sheet is not sheet:
            self._texts = {}
            self._cells_with_units = {}
            for name, column in self._wanted.items():
                if (sheet.is_text or column) and (cells := sheet.cells[name]).dtype == pl.String:
                    text = TextColumn(name, cells.alias(""), sheet.place, self._strays[name])
                    self._texts[name] = self._without_unit(text)
            self._sheet = sheet
        return self._texts

    def _without_unit(self, text: TextColumn) -> TextColumn:
        """A column of numbers without the unit that it had in training, or else one that all of its cells share."""
        column = self._wanted[text.name]
        if column is not None and column.kind != Kind.NUMBER:
            return text
        name_in_model = text.name if column is None else column.name
        unit = self._units.get(name_in_model)
        if unit is None and text.mostly_starts_like(WITH_UNIT) and not are_whole_days(text):
            is_one_name = column is None and text.filled.count() < 2  # such as "10 Broadway"
            unit = None if is_one_name else shared_unit(text.filled, text.counts)
            if unit is not None and column is not None:
                warn(f"in column {quoted(text.name)}, took the numbers without their unit, {quoted(unit)}")
        if unit is None:
            return text
        self._units[name_in_model] = unit
        self._cells_with_units[text.name] = text.cells
        return replace(text, cells=without_unit(text.cells, unit))


def _is_categorical(column: Column | None) -> bool:
    return column is not None and column.is_read_as_text


def _leaves_no_doubt(text: TextColumn) -> bool:
    """Whether no later batch could change how these cells are read, as one could for 1.000."""
    return text.plain is not None and (text.plain.dtype != pl.Float64 or text.evidence.decimal is not None)


def _already_typed(cells: pl.Series, column: Column | None, is_from_text: bool) -> pl.Series:
    """A column that came with a type. A typed NaN becomes null, and one that was declared categorical becomes text."""
    if is_from_text and cells.dtype == pl.Float64 and _has_nan(cells):
        return cells.alias("").fill_nan(None)
    is_declared_categorical = column is not None and column.has_categories and not column.categories
    if is_declared_categorical and (cells.dtype.is_numeric() or cells.dtype in _TYPES_WITH_TEXT_FORM):
        return cells.cast(pl.String)
    return cells


def _has_nan(numbers: pl.Series) -> bool:
    total = numbers.sum()  # which, unlike is_nan, makes no new column
    return total != total


def _threads(sheet: Sheet) -> int:
    return min(thread_count(None), pl.thread_pool_size()) if sheet.cells.height >= _THREADED_FROM else 1


def typed_columns(
    sheet: Sheet, wanted: Mapping[str, Column | None], reading: ReadOptions, earlier: FileConventions = NO_CONVENTIONS
) -> tuple[pl.DataFrame, FileConventions]:
    """The wanted columns of a file that is all in one sheet, typed, and the conventions that it follows."""
    parser = ColumnParser(wanted, reading, earlier)
    parser.study(sheet)
    table = parser.typed(sheet)
    parser.finish()
    return table, parser.conventions


def read_as(cells: pl.Series, column: Column, earlier: FileConventions = NO_CONVENTIONS) -> pl.Series:
    """Text that came in a frame, read as the numbers, booleans or dates that a model has in that column."""
    separator = ";" if earlier.decimal == "," else ","  # as the training file would have had
    sheet = Sheet("", pl.DataFrame({column.name: cells}), separator=separator)
    table, _ = typed_columns(sheet, {column.name: column}, ReadOptions(), earlier)
    return table.to_series()


def values_of_labels(labels: Sequence[str | None], kind: Kind) -> pl.Series:
    """A model's categories as the numbers or dates that a file's reader would make of them; null where it would not."""
    cells = pl.Series(labels, dtype=pl.String)
    with suppress(WhytreeError), collecting_notes():
        return read_as(cells, Column("labels", kind, is_clock=kind == Kind.NUMBER))
    return cells.clear(len(cells))
