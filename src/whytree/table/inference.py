"""Decide from all of a column's text what type it is, and read it as that type."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from whytree.errors import WhytreeError, listed, quoted, warn
from whytree.table.notations import (
    CLOCK,
    DURATION,
    MONTH,
    MOST_VERSIONS,
    SURELY_CLOCK,
    VERSION,
    WITH_UNIT,
    are_seasons,
    limits_in,
    may_be_days,
    months_in,
    seconds_in,
    shared_unit,
    version_clash,
    without_unit,
)
from whytree.table.parsing import booleans_in, moments_in, numbers_in, without_blanks
from whytree.table.rereadings import record_rereading
from whytree.table.schema import DAY, TEXT_BLANKS, Column, FileConventions, Kind
from whytree.table.sheet import Reading, Sheet
from whytree.table.text import Evidence, Strays, Text, has_codes
from whytree.threads import in_threads, thread_count

_NO_CONVENTIONS = FileConventions()
_THREADED_FROM = 20_000  # rows
_WORDS_IN_CAPITALS = ["YES", "TRUE", "FALSE", "LOW", "HIGH", "GOOD", "BAD", "PASS", "FAIL"]
_WORDS = re.compile(r"(?=.*[^\W\d_]{3})(?=.*[aeiouy\x80-\uffff])(?!(.)\1*$)\D+|no|ok")  # as opposed to codes


@dataclass(frozen=True)
class _Style:
    """What the user, the whole column and the rest of the file say about how a column is written."""

    reading: Reading
    separator: str
    own: Evidence
    usual: FileConventions

    @property
    def has_commas(self) -> bool:
        return (self.reading.decimal or self.usual.decimal) == ","

    @property
    def points_are_plain(self) -> bool:
        """Whether a column that reads as numbers with decimal points surely has those."""
        if self.reading.decimal or self.own.mark:
            return (self.reading.decimal or self.own.mark) == "."
        return self.usual.decimal == "." or (self.usual.decimal is None and self.separator != ";")


class ColumnParser:
    """Types the wanted columns of a file: each as the Column given for it, or else as its text shows.

    Each batch is studied before it is typed. If it leaves doubt, all later ones must be studied too, so that where the
    batches end makes no difference.
    """

    def __init__(
        self, wanted: Mapping[str, Column | None], reading: Reading, earlier: FileConventions = _NO_CONVENTIONS
    ) -> None:
        self._wanted, self._reading, self._earlier = wanted, reading, earlier
        self._evidence, self._strays = dict.fromkeys(wanted, Evidence()), {name: Strays() for name in wanted}
        self._texts: tuple[Sheet | None, dict[str, Text]] = (None, {})
        self._with_units: dict[str, pl.Series] = {}  # of the same sheet, the cells whose unit was taken off
        self._units = dict(earlier.units)
        self.conventions = earlier

    def study(self, sheet: Sheet) -> bool:
        """Whether there is no doubt about how to read it."""
        texts = [
            text
            for name, text in self._texts_in(sheet).items()
            if not (own := self._wanted[name]) or not own.has_categories
        ]
        for text, evidence in zip(texts, in_threads(Text.warmed, texts, _threads(sheet)), strict=True):
            self._evidence[text.name] += evidence
        marks = {evidence.mark for evidence in self._evidence.values()} - {None}
        orders = {order for evidence in self._evidence.values() for order in evidence.orders}
        marks |= (
            {"."} if sheet.is_text and sheet.unit == "line" and pl.Float64 in sheet.cells.dtypes else set()
        )  # parsed as it was read
        mark = marks.pop() if len(marks) == 1 else self._earlier.decimal if sheet.separator != "," else None
        order = orders.pop() if len(orders) == 1 else self._earlier.day_first
        day_first = order if self._reading.day_first is None else self._reading.day_first
        self.conventions = FileConventions(self._reading.decimal or mark, day_first, self._units)
        return all(text.plain is not None and (text.plain.dtype != pl.Float64 or text.evidence.mark) for text in texts)

    def typed(self, sheet: Sheet) -> pl.DataFrame:
        texts, columns = self._texts_in(sheet), {}
        for name, column in self._wanted.items():
            cells, style = (
                sheet.cells[name],
                _Style(self._reading, sheet.separator, self._evidence[name], self.conventions),
            )
            if name in texts:
                cells = _inferred(texts[name], style) if column is None else _as_column(texts[name], column, style)
                if cells.dtype == pl.String and name in self._with_units:  # they were not numbers after all
                    cells = _categories(replace(texts[name], cells=self._with_units[name]), None)
                    del self._units[name]
            elif sheet.is_text and cells.dtype == pl.Float64 and _has_nan(cells):
                cells = cells.alias("").fill_nan(None)
            elif column is not None and column.has_categories and not column.categories and _has_text_form(cells):
                cells = cells.cast(pl.String)
            columns[name] = cells
            self._strays[name].read += cells.count()
        return pl.DataFrame(columns)

    def finish(self) -> None:
        """Tell of the cells that could not be read."""
        for name, strays in self._strays.items():
            strays.tell(name)

    def _texts_in(self, sheet: Sheet) -> dict[str, Text]:
        if self._texts[0] is not sheet:
            columns = (sheet.cells[name] for name, column in self._wanted.items() if sheet.is_text or column)
            texts = [
                Text(c.name, c.alias(""), sheet.place, self._strays[c.name]) for c in columns if c.dtype == pl.String
            ]
            self._with_units = {}
            self._texts = (sheet, {text.name: self._without_unit(text) for text in texts})
        return self._texts[1]

    def _without_unit(self, text: Text) -> Text:
        """A column of numbers loses the unit that it had in training, or else one that all of its cells share."""
        column = self._wanted[text.name]
        if column is not None and column.kind != Kind.NUMBER:
            return text
        unit = self._units.get(text.name if column is None else column.name)
        if unit is None and text.mostly_starts_like(WITH_UNIT) and not _are_whole_days(text):
            is_one_name = column is None and text.filled.count() < 2  # such as "10 Broadway"
            unit = None if is_one_name else shared_unit(text.filled, text.counts)
            if unit is not None and column is not None:
                warn(f"in column {quoted(text.name)}, took the numbers without their unit, {quoted(unit)}")
        if unit is None:
            return text
        self._units[text.name if column is None else column.name] = unit
        self._with_units[text.name] = text.cells
        return replace(text, cells=without_unit(text.cells, unit))


def _has_text_form(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype in (
        pl.Boolean,
        pl.Date,
        pl.Datetime,
        pl.Time,
        pl.Categorical,
        pl.Enum,
    )


def _has_nan(numbers: pl.Series) -> bool:
    total = numbers.sum()
    return total != total


def _threads(sheet: Sheet) -> int:
    return min(thread_count(None), pl.thread_pool_size()) if sheet.cells.height >= _THREADED_FROM else 1


def typed_columns(
    sheet: Sheet, wanted: Mapping[str, Column | None], reading: Reading, earlier: FileConventions = _NO_CONVENTIONS
) -> tuple[pl.DataFrame, FileConventions]:
    """For a file that is all in one sheet."""
    parser = ColumnParser(wanted, reading, earlier)
    parser.study(sheet)
    table = parser.typed(sheet)
    parser.finish()
    return table, parser.conventions


def read_as(cells: pl.Series, column: Column) -> pl.Series:
    """Text that came in a frame, where a model has numbers, booleans or dates."""
    return typed_columns(Sheet("", pl.DataFrame({column.name: cells})), {column.name: column}, Reading())[0].to_series()


def values_of_labels(labels: Sequence[str | None], kind: Kind) -> pl.Series:
    """A model's categories as the numbers or dates that a file's reader would make of them; null where it would not."""
    cells = pl.Series(labels, dtype=pl.String)
    with suppress(WhytreeError), warnings.catch_warnings(action="ignore"):
        return read_as(cells, Column("labels", kind, is_clock=kind == Kind.NUMBER))
    return cells.clear(len(cells))


def _numbers(text: Text, style: _Style) -> pl.Series:
    """A number or null for each distinct cell."""
    if not text.filled.str.contains(r"\d|(?i)inf").any():
        return pl.Series([None] * len(text.filled), dtype=pl.Float64)
    if (whole := text.filled.cast(pl.Int64, strict=False)).null_count() == text.filled.null_count():
        return whole
    mark = style.reading.decimal or style.own.mark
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
            warn(f"{subject}, read {example} as {value:g}, as other numbers are written; if not, use {cure}")
    whole = values.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == values.null_count() and (whole == values).all() else values


def _with_limits(text: Text, numbers: pl.Series, style: _Style) -> tuple[pl.Series, pl.Series | None]:
    """The numbers with cells such as "<0.5" read too, and those alone if there are any."""
    if not text.filled.str.contains("^[<>≤≥]").any():
        return numbers, None
    limits = limits_in(text.filled, style.reading.decimal or style.own.mark or style.usual.decimal or ".")
    return (numbers.cast(pl.Float64).fill_null(limits), limits) if limits.count() else (numbers, None)


def _read_numbers(text: Text, numbers: pl.Series, limits: pl.Series | None) -> pl.Series:
    if limits is not None:
        text.note_limits(limits)
        past = limits.filter(~limits.is_in(numbers.filter(limits.is_null()).implode())).drop_nulls().to_numpy()
        record_rereading(text.name, 'limits such as "<0.5"', past, np.full(len(past), np.nan), whole_column=False)
    return text.read_as(numbers, "numbers")


def _are_whole_days(text: Text) -> bool:
    """Whether these are durations as pandas writes them. A person would write "1 day"."""
    return text.has("^1 days$") and text.filled.str.contains(r"^-?\d{1,6} days$").all()


def _in_a_notation(text: Text) -> pl.Series | None:
    """As months, times of day or durations, if every cell is one."""
    if text.mostly_starts_like(MONTH):
        months = months_in(text.filled)
        if (
            months.count()
            and not text.unread(months).any()
            and not (are_seasons(text.filled) or may_be_days(text.filled))
        ):
            if text.filled.str.contains(r"^[A-Za-z]{3}-\d\d$").any():
                warn(f"column {quoted(text.name)} has months that end in two digits, taken for the years 1969 to 2068")
            return text.spread(months)
    if text.mostly_starts_like(CLOCK) or text.mostly_starts_like(r"-?\d+ days$"):
        seconds = _seconds(text)
        if not text.unread(seconds).any() and text.filled.str.contains(SURELY_CLOCK).any():
            microseconds = (seconds * 1e6).round().cast(pl.Int64)
            if text.filled.str.contains("day").any():
                return text.spread(microseconds.cast(pl.Duration("us")))
            if (microseconds < DAY).all():
                return text.spread((microseconds * 1000).cast(pl.Time))
    return None


def _seconds(text: Text) -> pl.Series:
    return seconds_in(text.filled + " 00:00" if _are_whole_days(text) else text.filled)


def _are_versions(text: Text) -> bool:
    if not text.mostly_starts_like(f"{VERSION.pattern}$") or not text.has(r"\.[1-9]0$"):
        return False
    clash = version_clash(text.filled.drop_nulls().unique().head(MOST_VERSIONS + 1).sort().to_list())
    if clash:
        both = " and ".join(map(quoted, clash))
        warn(f"column {quoted(text.name)} has both {both}, so it is read as text; if they are numbers, use --number")
    return clash is not None


def _is_code(text: Text) -> bool:
    """Leading zeros, or more digits than a number can hold, mark one. But 01 to 12 are still months."""
    if text.plain is not None and text.plain.dtype == pl.Int64:
        return has_codes(text.cells) and (text.cells.str.len_bytes() > 2).any()
    if text.has(r"\d[.,]\d") or not text.has(r"^\s*(0\d+|\d{19,})\s*$"):
        return False
    return (text.filled.str.len_bytes() > 2).any()


def _inferred(text: Text, style: _Style) -> pl.Series:
    if text.plain is not None and text.plain.dtype.is_temporal():
        return text.plain
    if text.plain is None and (values := _in_a_notation(text)) is not None:
        return values
    is_whole = text.plain is not None and text.plain.dtype == pl.Int64
    if (text.plain is None and text.is_words) or _is_code(text) or (not is_whole and _are_versions(text)):
        return _categories(text, None)
    if text.plain is not None and (text.plain.dtype == pl.Int64 or style.points_are_plain):
        return text.plain
    if not text.filled.is_not_null().any():
        return _categories(text, None)
    numbers, limits = _numbers(text, style), None
    if numbers.drop_nulls().n_unique() > 1:  # "<=50K" and ">50K" alone are classes
        numbers, limits = _with_limits(text, numbers, style)
    if text.mostly(numbers):
        return _read_numbers(text, numbers, limits)
    if not text.unread(booleans := booleans_in(text.filled, loosely=False)).any():
        return text.spread(booleans)
    if text.is_dated and text.mostly(moments := _moments(text, style)):
        return text.read_as(moments, "dates")
    return _categories(text, None)


def _moments(text: Text, style: _Style, zone: str | None = None) -> pl.Series:
    """A number over 12 settles the order of day and month for the whole column."""
    day_first, orders = style.reading.day_first, style.own.orders
    if day_first is None and len(orders) == 2:
        both = " and ".join(map(quoted, orders.values()))
        raise WhytreeError(f"column {quoted(text.name)} has both {both}; write its dates in one order")
    if text.filled.str.contains(r"^\d\d?(/\d\d?/|[- ]?[A-Za-z]{3}[- ]?)\d\d($|[T ])").any():
        warn(f"column {quoted(text.name)} has dates that end in two digits, taken for the years 1969 to 2068")
    day_first = next(iter(orders), style.usual.day_first) if day_first is None else day_first
    return moments_in(text.filled, text.name, day_first, zone)


def _as_column(text: Text, column: Column, style: _Style) -> pl.Series:
    if column.has_categories:
        return _categories(text, column if column.categories else None)
    if column.kind == Kind.BOOLEAN:
        return text.read_as(booleans_in(text.filled, loosely=True), "true and false")
    if column.kind != Kind.NUMBER:
        if text.plain is not None and text.plain.dtype.is_temporal():
            return text.plain
        moments = _moments(text, style, column.zone)
        if moments.dtype == pl.Date and text.unread(moments).any():
            moments = moments.fill_null(months_in(text.filled))
        return text.read_as(moments, "dates")
    if text.plain is not None and (
        text.plain.dtype == pl.Int64 or (text.plain.dtype.is_float() and style.points_are_plain)
    ):
        return text.plain
    numbers = _numbers(text, style)
    if text.unread(numbers).any() and (column.is_clock or text.filled.str.contains(DURATION).any()):
        numbers = numbers.cast(pl.Float64).fill_null(_seconds(text))
    return _read_numbers(text, *_with_limits(text, numbers, style))


def _categories(text: Text, known: Column | None) -> pl.Series:
    """A model's own categories are never blanks, and it matches spellings for itself."""
    if text.is_clean:
        return text.cells
    values = without_blanks(text.distinct, TEXT_BLANKS)
    blanked = text.distinct.filter(values.is_null()).to_list()
    if known is not None:
        real = [value for value in blanked if known.finder.find(value) >= 0]
    else:  # Na is sodium, and among other codes in capitals NA is Namibia or North America
        codes = (
            2 * values.str.contains("^[A-Z]{2,5}$").sum() > values.count()
            and not values.is_in(_WORDS_IN_CAPITALS).any()
        )
        real = ["Na", "NA"] if codes else ["Na"]
    values = values.zip_with(~text.distinct.is_in(real), text.distinct)
    words = ~values.str.contains(r"\d")
    if known is None and _bare(values.filter(words)).str.to_lowercase().n_unique() < values.filter(words).n_unique():
        values = values.replace(_merged_spellings(values.filter(words), text.counts.filter(words), text.name))
    return text.spread(values)


def _bare(values: pl.Series) -> pl.Series:
    return values.str.normalize("NFKC").str.strip_suffix(".")


def _merged_spellings(values: pl.Series, rows: pl.Series, name: str) -> dict[str, str]:
    """For each word written in lower, UPPER or Capitalised, with or without a full stop, the commonest way."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    forms = defaultdict(set)
    for value, bare, count in zip(values, _bare(values), rows, strict=True):
        spellings[bare.lower()][value] += count
        forms[bare.lower()].add(bare)
    merged: dict[str, str] = {}
    for word, counts in spellings.items():
        if _WORDS.fullmatch(word) and forms[word] <= {word, word.upper(), word.capitalize(), word.title()}:
            commonest = max(sorted(counts), key=counts.__getitem__)
            merged |= {spelling: commonest for spelling in counts if spelling != commonest}
    if merged:
        changes = [f"{quoted(old)} as {quoted(new)}" for old, new in merged.items()]
        warn(f"in column {quoted(name)}, read {listed(changes)}")
    return merged
