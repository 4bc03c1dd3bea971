"""What a row must satisfy to take a branch, as typed values and in words."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from whytree.errors import listed, printable, quoted
from whytree.table.cells import moment_text
from whytree.table.schema import DAY, Column, Kind, spelled
from whytree.table.zones import UTC, local_time


@dataclass(frozen=True)
class Threshold:
    column: int
    value: float
    above: bool  # above the value, or else at most it
    blank: bool  # whether a blank satisfies it


@dataclass(frozen=True)
class Categories:
    column: int
    codes: tuple[int, ...]
    negated: bool  # any category but these
    blank: bool
    own: int | None = None  # in a multiway split, the category of the branch that also takes those with no branch


@dataclass(frozen=True)
class Blank:
    column: int
    blank: bool  # is blank, or else is not


Condition: TypeAlias = Threshold | Categories | Blank

RARE_VALUE = "a rare value"  # in place of one that must not be named
_AMBIGUOUS = re.compile(r'^\s|\s$|[,"]|^(blank$|not )| or ')


class Region(NamedTuple):
    """All that a path says about one column."""

    low: float = -math.inf  # values are above this
    high: float = math.inf
    codes: frozenset[int] = frozenset()
    negated: bool = True  # any category but those
    blank: bool = True
    present: bool = True  # whether values that are not blank can be in it

    def meeting(self, condition: Condition) -> "Region":
        low, high, codes, negated, blank, present = self
        if isinstance(condition, Blank):
            present &= not condition.blank
        elif isinstance(condition, Threshold):
            low, high = (max(low, condition.value), high) if condition.above else (low, min(high, condition.value))
        elif negated:
            own = frozenset(condition.codes)
            codes, negated = codes | own if condition.negated else own - codes, condition.negated
        else:
            codes = codes.difference(condition.codes) if condition.negated else codes.intersection(condition.codes)
        return Region(low, high, codes, negated, blank and condition.blank, present)

    def joined(self, other: "Region") -> "Region":
        """The categories and blanks of both."""
        if self.negated and other.negated:
            codes = self.codes & other.codes
        elif self.negated or other.negated:
            codes = self.codes - other.codes if self.negated else other.codes - self.codes
        else:
            codes = self.codes | other.codes
        return self._replace(codes=codes, negated=self.negated or other.negated, blank=self.blank or other.blank)

    def holds(self, values: Any) -> Any:
        """Of a value, or of each in an array."""
        within = (values <= self.high) & ((values > self.low) | (self.low == -math.inf)) & self.present
        if self.codes or not self.negated:
            listed = np.isin(values, list(self.codes)) if isinstance(values, np.ndarray) else values in self.codes
            within &= listed != self.negated
        return within | ((values != values) & self.blank)

    def categories(self, column: Column) -> Iterator[int]:
        """The codes in it, of a column that has categories."""
        return filter(self.holds, range(len(column.categories)) if self.negated else sorted(self.codes))


def along(path: Mapping[int, Region], condition: Condition, column: Column) -> tuple[dict[int, Region], Condition]:
    """The path one step on, and the condition without the blanks and categories that could not have come this far."""
    region = path.get(condition.column, Region()).meeting(condition)
    if isinstance(condition, Categories):
        left = len(column.categories) - len(region.codes) if region.negated else len(region.codes)
        if not region.negated or left <= max(3, len(condition.codes)):
            condition = replace(condition, codes=tuple(sorted(region.codes)), negated=region.negated)
    if not isinstance(condition, Blank):
        condition = replace(condition, blank=region.blank)
    return {**path, condition.column: region}, condition


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return spelled(float(value))


def in_words(condition: Condition, column: Column, mention_blanks: bool, most: int | None = None) -> str:
    """Such as `age <= 30 or blank`. `most` cuts a list of categories short."""
    name = printable(column.name)
    if isinstance(condition, Blank):
        return f"{name} is {'blank' if condition.blank else 'not blank'}"
    blank = condition.blank and mention_blanks
    if isinstance(condition, Categories):
        return f"{name} is {_categories_in_words(condition, column, blank, most)}"
    if column.kind == Kind.BOOLEAN:
        words = f"is {spelled(condition.above)}"
    else:
        words = f"{'>' if condition.above else '<='} {value_text(condition.value, column)}"
    return f"{name} {words}{' or blank' * blank}"


def region_words(region: Region, column: Column, most: int | None = None) -> str:
    """What its values are, such as `over 40 and at most 50`, in plain English. Blanks are for the caller to mention."""
    if region == Region(blank=False):
        return "not blank"
    if column.has_categories and region.present:
        codes, negated = (
            (frozenset(region.categories(column)), False)
            if column.kind == Kind.ORDERED
            else (region.codes, region.negated)
        )
        empty = len(codes) == (len(column.categories) if negated else 0)
        condition = Categories(0, tuple(sorted(codes)), negated, False)
        return "blank" if empty else _categories_in_words(condition, column, False, most)
    if not region.present or region.low >= region.high:
        return "blank"
    if column.kind == Kind.BOOLEAN:
        return spelled(region.low > -math.inf)
    words = {Kind.DATE: ("after", "on or before"), Kind.DATETIME: ("after", "at or before")}
    bounds = zip(words.get(column.kind, ("over", "at most")), (region.low, region.high), strict=True)
    return " and ".join(f"{word} {value_text(bound, column)}" for word, bound in bounds if math.isfinite(bound))


def plain_value(value: float, column: Column) -> Any:
    """As a user would hold it: a category's own label, a date, a whole number where it is one, or None for a blank."""
    if value != value:
        return None
    if column.has_categories:
        return column.categories[int(value)]
    if column.zone not in (None, UTC):
        return local_time(value, column.zone)
    if column.kind in (Kind.DATE, Kind.DATETIME):
        return np.datetime64(int(value), "us").astype("M8[D]" if column.kind == Kind.DATE else "M8[us]").item()
    if column.kind == Kind.BOOLEAN:
        return bool(value)
    if column.is_clock and 0 <= value < DAY / 1e6:
        return np.datetime64(round(value * 1e6), "us").item().time()
    return int(value) if abs(value) < 1e16 and value == int(value) else float(value)


def value_text(value: float, column: Column) -> str:
    if column.withheld and value in column.withheld:
        return RARE_VALUE
    if column.has_categories:
        text = spelled(column.categories[int(value)])
        return quoted(text, most=len(text) * 6) if _AMBIGUOUS.search(text) else printable(text)
    if column.kind == Kind.BOOLEAN:
        return spelled(bool(value))
    if column.is_clock and 0 <= value < DAY / 1e6:
        return moment_text(DAY + round(value * 1e6))[len("1970-01-02 ") :] or "00:00"
    if column.zone not in (None, UTC):
        return _clock_text(value, column)
    return moment_text(value) if column.kind in (Kind.DATE, Kind.DATETIME) else number_text(value)


def clock_time(moment: float, column: Column) -> float:
    """What the clocks of a column's zone show at a moment, in microseconds since 1970."""
    offset = local_time(moment, column.zone).utcoffset() if column.zone else None
    return moment + offset.total_seconds() * 1e6 if offset else moment


def _clock_text(moment: float, column: Column) -> str:
    """Where the clocks go back and show a time twice, the second has its offset beside it."""
    text = moment_text(clock_time(moment, column))
    time = local_time(moment, column.zone or UTC)
    if not time.fold:
        return text
    return time.isoformat(" ", "auto" if time.second or time.microsecond else "minutes")


def _categories_in_words(condition: Categories, column: Column, blank: bool, most: int | None) -> str:
    codes, negated = list(condition.codes), condition.negated
    others = len(column.categories) - len(codes)
    if condition.own is not None and negated and others > 1:
        return f"{value_text(condition.own, column)}, or any other{' or blank' * blank}"
    if others <= max(len(codes), 3) if negated else len(codes) > max(others, 3) and others:  # name the fewer
        codes, negated = sorted(set(range(len(column.categories))) - set(codes)), not negated
    names = [value_text(code, column) for code in codes if code not in column.withheld]
    if unnamed := len(codes) - len(names):
        names.insert(0, RARE_VALUE if unnamed == 1 else f"one of {unnamed:,} rare values")
    if negated:
        return f"{'blank, or ' * blank}not {listed(names, 'or', most)}"
    if blank and most is not None and len(names) > most:
        return f"{listed(names, 'or', most)}, or blank"
    return listed(names + ["blank"] * blank, "or", most)
