"""Decide from all of a column's text what type it is, and read it as that type."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from whytree.errors import WhytreeError, counted, listed, quoted
from whytree.table.parsing import booleans_in, day_orders, moments_in, numbers_in, tidied, without_blanks
from whytree.table.schema import TEXT_BLANKS, Column, Habits, Kind
from whytree.table.sheet import Reading, Sheet, note

_FEW_STRAYS = 0.05  # the share of a column that may be unreadable without making it text
_NO_HABITS = Habits()
_ONLY_A_POINT = r"\.(\d{0,2}|\d{4,})($|[eE])|^[+-]?(0?|\d{4,})\.|\d[eE]"  # it could not be marking thousands
_LIKE_A_DATE = r"\d[-/.]\d+[-/.]\d|\d.*[A-Za-z]{3}.*\d\d|[A-Za-z]{3}.*\d.*\d{4}"
_WORDS_IN_CAPITALS = ["YES", "TRUE", "FALSE", "LOW", "HIGH", "GOOD", "BAD", "PASS", "FAIL"]
_WORDS = re.compile(r"(?=.*[^\W\d_]{3})(?=.*[aeiouy\x80-\uffff])(?!(.)\1*$)\D+|no|ok")  # as opposed to codes


@dataclass(frozen=True, eq=False)
class _Text:
    """A column of text. The slow work is done once for each distinct value."""

    name: str
    cells: pl.Series  # with no name, since Polars would take one like ^a$ for a pattern
    place: Callable[[int], str]

    @cached_property
    def _counted(self) -> pl.DataFrame:
        return self.cells.alias("value").drop_nulls().to_frame().group_by("value", maintain_order=True).len()

    @property
    def counts(self) -> pl.Series:
        return self._counted["len"]

    @cached_property
    def distinct(self) -> pl.Series:
        return tidied(self._counted["value"])

    @cached_property
    def filled(self) -> pl.Series:
        """`distinct`, with null for each that means a blank among numbers."""
        return without_blanks(self.distinct)

    @cached_property
    def plain_numbers(self) -> pl.Series | None:
        """The common case, which needs no look at distinct values."""
        for dtype in (pl.Int64, pl.Float64):
            if not self.cells.head(100).cast(dtype, strict=False).null_count() > self.cells.head(100).null_count():
                numbers = self.cells.cast(dtype, strict=False)
                if numbers.null_count() == self.cells.null_count():
                    return numbers.fill_nan(None) if dtype == pl.Float64 else numbers
        return None

    @cached_property
    def own_mark(self) -> str | None:
        """The decimal mark under which more of the column reads as numbers, if that is most of it."""
        if self.plain_numbers is not None:
            only_point = self.plain_numbers.dtype == pl.Float64 and self.cells.str.contains(_ONLY_A_POINT).any()
            return "." if only_point else None
        if not self.filled.str.contains(r"\d[.,]\d").any():
            return None
        point, comma = (self.rows_of(numbers_in(self.filled, mark).is_not_null()) for mark in ".,")
        return None if point == comma or not self._most(max(point, comma)) else "." if point > comma else ","

    @cached_property
    def is_dated(self) -> bool:
        return self.plain_numbers is None and self._most(self.rows_of(self.filled.str.contains(_LIKE_A_DATE)))

    def _most(self, rows: int) -> bool:
        return rows > 0 and 2 * rows >= self.rows_of(self.filled.is_not_null())

    def rows_of(self, which: pl.Series) -> int:
        return int(self.counts.filter(which).sum())

    def spread(self, values: pl.Series) -> pl.Series:
        """From a value for each distinct cell, the whole column."""
        if not len(values):
            return self.cells.cast(values.dtype)
        return self.cells.replace_strict(self._counted["value"], values, default=None, return_dtype=values.dtype)

    def strays(self, values: pl.Series) -> pl.Series:
        """Which distinct cells are neither blank nor read."""
        return self.filled.is_not_null() & values.is_null()

    def read_as(self, values: pl.Series, what: str) -> pl.Series:
        strays = self.strays(values)
        if strays.any():
            row = self.cells.index_of(self._counted["value"].filter(strays)[0]) or 0
            examples = listed([quoted(value) for value in self.distinct.filter(strays).head(3)])
            found, count = f"{examples} (first at {self.place(row)})", self.rows_of(strays)
            if count > self.rows_of(values.is_not_null()):
                raise WhytreeError(f"column {quoted(self.name)} should hold {what}, but has {found}")
            note(f"column {quoted(self.name)} holds {what}, so {counted(count, 'other cell')} became blank: {found}")
        return self.spread(values)

    def mostly(self, values: pl.Series) -> bool:
        """Whether so much was read that the rest must be mistakes or notes."""
        strays, read = self.strays(values), self.rows_of(values.is_not_null())
        if not strays.any():
            return read > 0
        if values.n_unique() <= 20:  # among a few numbers, "3+" is one more category
            return (
                self.rows_of(strays) <= _FEW_STRAYS * read
                and not self.distinct.filter(strays).str.contains(r"\d").any()
            )
        return self.rows_of(strays) <= read * (1 if strays.sum() <= 3 else _FEW_STRAYS)


@dataclass(frozen=True)
class _Style:
    """What the user and the rest of the file say about how a column is written."""

    reading: Reading
    separator: str = ","
    usual: Habits = _NO_HABITS

    @property
    def has_commas(self) -> bool:
        return (self.reading.decimal or self.usual.decimal) == ","

    def points_are_plain(self, text: _Text) -> bool:
        """Whether a column that reads as numbers with decimal points surely has those."""
        if self.reading.decimal or text.own_mark:
            return (self.reading.decimal or text.own_mark) == "."
        return self.usual.decimal == "." or (self.usual.decimal is None and self.separator != ";")


def typed_columns(
    sheet: Sheet, wanted: Mapping[str, Column | None], reading: Reading, earlier: Habits = _NO_HABITS
) -> tuple[pl.DataFrame, Habits]:
    """These columns of the sheet, each with the type of the Column given for it, or else the type that its text has."""
    texts = {
        name: _Text(name, sheet.cells[name].alias(""), sheet.place)
        for name in wanted
        if sheet.cells[name].dtype == pl.String
    }
    shown = _habits(list(texts.values())) if sheet.is_text else _NO_HABITS
    decimal = reading.decimal or shown.decimal or (earlier.decimal if sheet.separator != "," else None)
    orders = [order for order in (reading.day_first, shown.day_first, earlier.day_first) if order is not None]
    style = _Style(reading, sheet.separator, Habits(decimal, orders[0] if orders else None))
    columns = {}
    for name, column in wanted.items():
        cells = sheet.cells[name]
        if name in texts and column is not None:
            cells = _as_column(texts[name], column, style)
        elif sheet.is_text:
            cells = _inferred(texts[name], style)
        elif column is not None and column.has_categories and not column.categories:
            cells = cells.cast(pl.String)
        columns[name] = cells
    return pl.DataFrame(columns), style.usual


def read_as(cells: pl.Series, column: Column) -> pl.Series:
    """Text that came in a frame, where a model has numbers, booleans or dates."""
    return _as_column(_Text(column.name, cells.alias(""), lambda row: f"row {row + 1:,}"), column, _Style(Reading()))


def _habits(texts: Sequence[_Text]) -> Habits:
    """What the columns show, if they agree."""
    marks = {text.own_mark for text in texts} - {None}
    orders = {order for text in texts if text.is_dated for order in day_orders(text.filled)}
    return Habits(marks.pop() if len(marks) == 1 else None, orders.pop() if len(orders) == 1 else None)


def _numbers(text: _Text, style: _Style) -> pl.Series:
    """A number or null for each distinct cell."""
    if not text.filled.str.contains(r"\d|(?i)inf").any():
        return pl.Series([None] * len(text.filled), dtype=pl.Float64)
    mark = style.reading.decimal or text.own_mark
    values = numbers_in(text.filled, mark or style.usual.decimal or ".")
    if mark is None and text.mostly(values):
        unsure = (values != numbers_in(text.filled, "." if style.has_commas else ",")).fill_null(False)
        unsure &= text.filled.str.contains(",") | style.has_commas | (style.separator == ";")
        if unsure.any() and (style.has_commas or style.separator != ","):
            subject, cure = f"in column {quoted(text.name)}", '--decimal "," or --decimal "." (in Python, decimal)'
            example, value = quoted(text.filled.filter(unsure)[0]), values.filter(unsure)[0]
            if style.usual.decimal is None:
                raise WhytreeError(
                    f"{subject}, the mark in {example} could be for decimals or for thousands; say which with {cure}"
                )
            note(f"{subject}, read {example} as {value:g}, as other numbers are written; if not, use {cure}")
    whole = values.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == values.null_count() and (whole == values).all() else values


def _inferred(text: _Text, style: _Style) -> pl.Series:
    # Leading zeros, or more digits than a number can hold, mark a code.
    if text.cells.str.contains(r"^\s*(0\d+|\d{19,})\s*$").any() and not text.cells.str.contains(r"\d[.,]\d").any():
        widths = text.filled.drop_nulls().str.len_bytes()
        if (widths > 2).any():  # 01 to 12 are still months
            return _categories(text, None)
    if text.plain_numbers is not None and (text.plain_numbers.dtype == pl.Int64 or style.points_are_plain(text)):
        return text.plain_numbers
    if not text.filled.is_not_null().any():
        return _categories(text, None)
    if text.mostly(numbers := _numbers(text, style)):
        return text.read_as(numbers, "numbers")
    if not text.strays(booleans := booleans_in(text.filled, loosely=False)).any():
        return text.spread(booleans)
    if text.is_dated:
        moments = moments_in(text.filled, text.name, style.reading.day_first, style.usual.day_first)
        if text.mostly(moments):
            return text.read_as(moments, "dates")
    return _categories(text, None)


def _as_column(text: _Text, column: Column, style: _Style) -> pl.Series:
    if column.has_categories:
        return _categories(text, column if column.categories else None)
    if column.kind == Kind.BOOLEAN:
        return text.read_as(booleans_in(text.filled, loosely=True), "true and false")
    if column.kind != Kind.NUMBER:
        return text.read_as(moments_in(text.filled, text.name, style.reading.day_first, style.usual.day_first), "dates")
    if text.plain_numbers is not None and style.points_are_plain(text):
        return text.plain_numbers
    return text.read_as(_numbers(text, style), "numbers")


def _categories(text: _Text, known: Column | None) -> pl.Series:
    """A model's own categories are never blanks, and it matches spellings for itself."""
    values = without_blanks(text.distinct, TEXT_BLANKS)
    blanked = text.distinct.filter(values.is_null()).to_list()
    if known is not None:
        real = [value for value in blanked if known.finder.find(value) >= 0]
    else:  # Na is sodium, and among other codes in capitals NA is Namibia or North America
        codes = (
            values.str.contains("^[A-Z]{2,5}$").all() and values.count() and not values.is_in(_WORDS_IN_CAPITALS).any()
        )
        real = ["Na", "NA"] if codes else ["Na"]
    values = values.zip_with(~text.distinct.is_in(real), text.distinct)
    if known is None and _bare(values).str.to_lowercase().n_unique() < values.n_unique():
        values = values.replace(_merged_spellings(values, text))
    return text.spread(values)


def _bare(values: pl.Series) -> pl.Series:
    return values.str.normalize("NFKC").str.strip_suffix(".")


def _merged_spellings(values: pl.Series, text: _Text) -> dict[str, str]:
    """For each word written in lower, UPPER or Capitalised, with or without a full stop, the commonest way."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    forms = defaultdict(set)
    for value, bare, count in zip(values, _bare(values), text.counts, strict=True):
        if value is not None:
            spellings[bare.lower()][value] += count
            forms[bare.lower()].add(bare)
    merged: dict[str, str] = {}
    for word, counts in spellings.items():
        if _WORDS.fullmatch(word) and forms[word] <= {word, word.upper(), word.capitalize(), word.title()}:
            commonest = max(sorted(counts), key=counts.__getitem__)
            merged |= {spelling: commonest for spelling in counts if spelling != commonest}
    if merged:
        changes = [f"{quoted(old)} as {quoted(new)}" for old, new in merged.items()]
        note(f"in column {quoted(text.name)}, read {listed(changes)}")
    return merged
