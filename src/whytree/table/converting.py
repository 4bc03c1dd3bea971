"""Convert one column of text: to the type that a model has for it, or else to the type that its cells show."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whytree.errors import WhytreeError, quoted, warn
from whytree.table.booleans import TRUE_AND_FALSE
from whytree.table.categories import as_categories
from whytree.table.notations import (
    CLOCK,
    DURATION,
    MAX_VERSIONS,
    MONTH,
    SURELY_CLOCK,
    VERSION,
    are_seasons,
    limits_in,
    may_be_days,
    months_in,
    seconds_in,
    version_clash,
)
from whytree.table.parsing import booleans_in, moments_in
from whytree.table.rereadings import record_rereading
from whytree.table.schema import DAY, Column, FileConventions, Kind
from whytree.table.sheet import ReadOptions
from whytree.table.text import Evidence, TextColumn, has_codes

_DATE_WITH_SHORT_YEAR = r"^\d\d?(/\d\d?/|[- ]?[A-Za-z]{3}[- ]?)\d\d($|[T ])"


@dataclass(frozen=True)
class ColumnStyle:
    """What the user, the whole column and the rest of the file say about how a column is written."""

    reading: ReadOptions
    separator: str
    evidence: Evidence  # of this column, over all the batches that were studied
    conventions: FileConventions

    @property
    def certain_decimal(self) -> str | None:
        """The decimal mark that the user gave, or that the column itself shows."""
        return self.reading.decimal or self.evidence.decimal

    @property
    def likely_decimal(self) -> str:
        return self.certain_decimal or self.conventions.decimal or "."

    @property
    def file_has_decimal_commas(self) -> bool:
        return (self.reading.decimal or self.conventions.decimal) == ","

    @property
    def points_are_decimal(self) -> bool:
        """Whether a column that reads as numbers with decimal points surely has those."""
        mark = self.certain_decimal or self.conventions.decimal
        if mark is None:
            return self.separator != ";"  # semicolons are the separator where commas are the decimal mark
        return mark == "."


def as_inferred_type(text: TextColumn, style: ColumnStyle) -> pl.Series:
    """The column as numbers, booleans, dates or times if its cells show one of those, and else as categories."""
    plain = text.plain
    if plain is None:
        values = _as_months_or_times(text)
        if values is not None:
            return values
        if text.is_words:
            return as_categories(text)
        if text.has_no_digits:
            booleans = _as_booleans(text)
            return as_categories(text) if booleans is None else booleans
    elif plain.dtype.is_temporal():
        return plain

    are_integers = plain is not None and plain.dtype == pl.Int64
    if _are_codes(text) or (not are_integers and _are_versions(text)):
        return as_categories(text)
    if plain is not None and (are_integers or style.points_are_decimal):
        return plain
    if not text.filled.count():
        return as_categories(text)

    numbers = _distinct_numbers(text, style)
    has_several_numbers = numbers.drop_nulls().n_unique() > 1  # "<=50K" and ">50K" alone are classes
    limits = _distinct_limits(text, style) if has_several_numbers else None
    numbers = _with_limits(numbers, limits)
    if text.is_mostly_read(numbers):
        return _expand_numbers(text, numbers, limits)

    if text.is_like_dates:
        moments = _distinct_moments(text, style)
        if text.is_mostly_read(moments):
            return text.expand_noting_strays(moments, "dates")
    return as_categories(text)


def as_known_type(text: TextColumn, column: Column, style: ColumnStyle) -> pl.Series:
    """The column as the type that a model or the user has for it. Cells that do not fit become blanks."""
    if column.is_read_as_text:
        return as_categories(text, column if column.categories or column.kind == Kind.TEXT else None)
    if column.kind == Kind.BOOLEAN:
        return text.expand_noting_strays(booleans_in(text.filled, loosely=True), "true and false")
    if column.kind == Kind.NUMBER:
        return _as_numbers(text, column, style)
    return _as_moments(text, column, style)


def _as_booleans(text: TextColumn) -> pl.Series | None:
    """The column as booleans, or None unless every cell is true or false. A column of yes and no stays as it is."""
    filled = text.filled.drop_nulls()
    if not len(filled) or filled[0].lower() not in TRUE_AND_FALSE:  # one cell settles it for most columns
        return None
    booleans = booleans_in(text.filled, loosely=False)
    return None if text.unread(booleans).any() else text.expand(booleans)


def _as_numbers(text: TextColumn, column: Column, style: ColumnStyle) -> pl.Series:
    plain = text.plain
    if plain is not None and (plain.dtype == pl.Int64 or (plain.dtype.is_float() and style.points_are_decimal)):
        return plain
    numbers = _distinct_numbers(text, style)
    if text.unread(numbers).any() and (column.is_clock or text.filled.str.contains(DURATION).any()):
        numbers = numbers.cast(pl.Float64).fill_null(_distinct_seconds(text))
    limits = _distinct_limits(text, style)
    return _expand_numbers(text, _with_limits(numbers, limits), limits)


def _as_moments(text: TextColumn, column: Column, style: ColumnStyle) -> pl.Series:
    if text.plain is not None and text.plain.dtype.is_temporal():
        return text.plain
    moments = _distinct_moments(text, style, column.zone)
    if moments.dtype == pl.Date and text.unread(moments).any():
        moments = moments.fill_null(months_in(text.filled))
    return text.expand_noting_strays(moments, "dates")


def _distinct_numbers(text: TextColumn, style: ColumnStyle) -> pl.Series:
    """A number or null for each distinct cell. They are integers if all can be."""
    if not text.filled.str.contains(r"\d|(?i)inf").any():
        return pl.Series([None] * len(text.filled), dtype=pl.Float64)
    integers = text.filled.cast(pl.Int64, strict=False)
    if integers.null_count() == text.filled.null_count():
        return integers
    values = text.numbers(style.likely_decimal)
    if style.certain_decimal is None and text.is_mostly_read(values):
        _check_ambiguous_marks(text, values, style)
    integers = values.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == values.null_count() and (integers == values).all() else values


def _check_ambiguous_marks(text: TextColumn, values: pl.Series, style: ColumnStyle) -> None:
    """Warn if the mark in a cell such as 1,200 was read as in the rest of the file. Raise if that shows nothing."""
    has_commas = style.file_has_decimal_commas
    if style.separator == "," and not has_commas:
        return
    by_other_mark = text.numbers("." if has_commas else ",")
    ambiguous = (values != by_other_mark).fill_null(False)
    if not has_commas and style.separator != ";":  # nothing suggests that a point could mark thousands
        ambiguous &= text.filled.str.contains(",")
    if not ambiguous.any():
        return
    subject = f"in column {quoted(text.name)}"
    example = quoted(text.filled.filter(ambiguous)[0])
    options = '--decimal "," or --decimal "." (in Python, decimal)'
    if style.conventions.decimal is None:
        raise WhytreeError(
            f"{subject}, the mark in {example} could be for decimals or for thousands; say which with {options}"
        )
    value = values.filter(ambiguous)[0]
    warn(f"{subject}, read {example} as {value:g}, as other numbers are written; if not, use {options}")


def _distinct_limits(text: TextColumn, style: ColumnStyle) -> pl.Series | None:
    """A number for each distinct cell such as "<0.5", and null for the others. None if there is no such cell."""
    if not text.filled.str.contains("^[<>≤≥]").any():
        return None
    limits = limits_in(text.filled, style.likely_decimal)
    return limits if limits.count() else None


def _with_limits(numbers: pl.Series, limits: pl.Series | None) -> pl.Series:
    return numbers if limits is None else numbers.cast(pl.Float64).fill_null(limits)


def _expand_numbers(text: TextColumn, numbers: pl.Series, limits: pl.Series | None) -> pl.Series:
    """The whole column, with a record kept of its limits and strays."""
    if limits is not None:
        text.note_limits(limits)
        ordinary = numbers.filter(limits.is_null())
        only_limits = limits.filter(~limits.is_in(ordinary.implode())).drop_nulls().to_numpy()
        blanks = np.full(len(only_limits), np.nan)
        record_rereading(text.name, 'limits such as "<0.5"', only_limits, blanks, whole_column=False)
    return text.expand_noting_strays(numbers, "numbers")


def _distinct_moments(text: TextColumn, style: ColumnStyle, zone: str | None = None) -> pl.Series:
    """A date, a time or null for each distinct cell. One day over 12 settles the order of day and month for all."""
    day_first = style.reading.day_first
    if day_first is None:
        orders = style.evidence.day_orders
        if len(orders) == 2:
            both = " and ".join(map(quoted, orders.values()))
            raise WhytreeError(f"column {quoted(text.name)} has both {both}; write its dates in one order")
        day_first = next(iter(orders), style.conventions.day_first)
    if text.filled.str.contains(_DATE_WITH_SHORT_YEAR).any():
        warn(f"column {quoted(text.name)} has dates that end in two digits, taken for the years 1969 to 2068")
    return moments_in(text.filled, text.name, day_first, zone)


def _as_months_or_times(text: TextColumn) -> pl.Series | None:
    """The column as months, times of day or durations, or None unless every cell is one."""
    months = _as_months(text) if text.mostly_starts_like(MONTH) else None
    if months is not None:
        return months
    if text.mostly_starts_like(CLOCK) or text.mostly_starts_like(r"-?\d+ days$"):
        return _as_times(text)
    return None


def _as_months(text: TextColumn) -> pl.Series | None:
    months = months_in(text.filled)
    if not months.count() or text.unread(months).any() or are_seasons(text.filled) or may_be_days(text.filled):
        return None
    if text.filled.str.contains(r"^[A-Za-z]{3}-\d\d$").any():
        warn(f"column {quoted(text.name)} has months that end in two digits, taken for the years 1969 to 2068")
    return text.expand(months)


def _as_times(text: TextColumn) -> pl.Series | None:
    seconds = _distinct_seconds(text)
    if text.unread(seconds).any() or not text.filled.str.contains(SURELY_CLOCK).any():
        return None
    microseconds = (seconds * 1e6).round().cast(pl.Int64)
    if text.filled.str.contains("day").any():
        return text.expand(microseconds.cast(pl.Duration("us")))
    if (microseconds < DAY).all():
        nanoseconds = microseconds * 1000
        return text.expand(nanoseconds.cast(pl.Time))
    return None


def _distinct_seconds(text: TextColumn) -> pl.Series:
    return seconds_in(text.filled + " 00:00" if are_whole_days(text) else text.filled)


def are_whole_days(text: TextColumn) -> bool:
    """Whether these are durations as pandas writes them. A person would write "1 day"."""
    return text.has("^1 days$") and text.filled.str.contains(r"^-?\d{1,6} days$").all()


def _are_versions(text: TextColumn) -> bool:
    """Whether these are versions, such as 3.9 and 3.10, that numbers would spoil. If so, it warns."""
    if not text.mostly_starts_like(f"{VERSION.pattern}$") or not text.has(r"\.[1-9]0$"):
        return False
    clash = version_clash(text.filled.drop_nulls().unique().head(MAX_VERSIONS + 1).sort().to_list())
    if clash:
        both = " and ".join(map(quoted, clash))
        warn(f"column {quoted(text.name)} has both {both}, so it is read as text; if they are numbers, use --number")
    return clash is not None


def _are_codes(text: TextColumn) -> bool:
    """Whether leading zeros, or more digits than a number can hold, show that these digits are codes.

    Some cell must be longer than two characters, since 01 to 12 are months.
    """
    if text.plain is not None and text.plain.dtype == pl.Int64:
        return has_codes(text.cells) and (text.cells.str.len_bytes() > 2).any()
    if text.has(r"\d[.,]\d") or not text.has(r"^\s*(0\d+|\d{19,})\s*$"):
        return False
    return (text.filled.str.len_bytes() > 2).any()
