"""What a row must satisfy to take a branch, as typed values and in words."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from whytree.errors import listed, printable, quoted
from whytree.features.feature import Feature
from whytree.features.wording import contents_text, part_range_text, part_text
from whytree.table.cells import moment_text
from whytree.table.schema import DAY, DAY_SECONDS, Column, DatePart, Kind, spelled
from whytree.table.zones import UTC, local_time


@dataclass(frozen=True)
class Threshold:
    """The condition that a feature's value is on one side of a threshold."""

    feature: int
    value: float
    above: bool  # above the value, or else at most it
    blank: bool  # whether a blank satisfies it


@dataclass(frozen=True)
class Categories:
    """The condition that a feature's category is, or is not, among some."""

    feature: int
    codes: tuple[int, ...]
    negated: bool  # any category but these
    blank: bool  # whether a blank satisfies it
    shared_code: int | None = (
        None  # in a multiway split, the category of the branch that also takes those with no branch
    )


@dataclass(frozen=True)
class Blank:
    """The condition that a feature is blank, or that it is not."""

    feature: int
    blank: bool  # is blank, or else is not


Condition: TypeAlias = Threshold | Categories | Blank

RARE_VALUE = "a rare value"  # in place of one that must not be named

# A category's name is quoted if it could be misread as part of the sentence around it.
_AMBIGUOUS = re.compile(r'^\s|\s$|[,"]|^(blank$|not )| or ')
_ESCAPE_LENGTH = 6  # the room for each character of a quoted name, so that an escape such as \u200b does not cut it

_FEW = 3  # so many categories are easier to read by name than as "not" the others
_WHOLE_UP_TO = 1e16  # from here Python writes a float with an exponent, and an int would show digits that it never had

# The words for a lower and an upper bound.
_NUMBER_BOUNDS = ("over", "at most")
_TIME_BOUNDS = {Kind.DATE: ("after", "on or before"), Kind.DATETIME: ("after", "at or before")}


class Region(NamedTuple):
    """All that a path says about one feature."""

    low: float = -math.inf  # values are above this
    high: float = math.inf  # and at most this
    codes: frozenset[int] = frozenset()
    negated: bool = True  # any category but those
    blank: bool = True  # whether blanks can be in it
    present: bool = True  # whether values that are not blank can be in it

    def meeting(self, condition: Condition) -> "Region":
        """The part of the region that also satisfies a condition."""
        low, high, codes, negated, blank, present = self
        if isinstance(condition, Blank):
            present &= not condition.blank
        elif isinstance(condition, Threshold):
            if condition.above:
                low = max(low, condition.value)
            else:
                high = min(high, condition.value)
        elif negated and condition.negated:
            codes = codes.union(condition.codes)
        elif negated:
            codes = frozenset(condition.codes) - codes
            negated = False
        elif condition.negated:
            codes = codes.difference(condition.codes)
        else:
            codes = codes.intersection(condition.codes)
        return Region(low, high, codes, negated, blank and condition.blank, present)

    def joined(self, other: "Region") -> "Region":
        """The region that has the categories and blanks of both."""
        if self.negated and other.negated:
            codes = self.codes & other.codes
        elif self.negated:
            codes = self.codes - other.codes
        elif other.negated:
            codes = other.codes - self.codes
        else:
            codes = self.codes | other.codes
        return self._replace(codes=codes, negated=self.negated or other.negated, blank=self.blank or other.blank)

    def holds(self, values: Any) -> Any:
        """Whether a value is in the region; or for an array, whether each is."""
        is_above_low = (values > self.low) | (self.low == -math.inf)  # with no lower bound, even -inf is in it
        within = (values <= self.high) & is_above_low & self.present
        if self.codes or not self.negated:
            is_listed = np.isin(values, list(self.codes)) if isinstance(values, np.ndarray) else values in self.codes
            within &= is_listed != self.negated
        return within | ((values != values) & self.blank)

    def categories(self, column: Column) -> Iterator[int]:
        """The codes in it, of a column that has categories."""
        return filter(self.holds, range(len(column.categories)) if self.negated else sorted(self.codes))


ANYWHERE = Region()


class ListLimit(NamedTuple):
    """How a long list of categories or words is cut short for people."""

    most: int | None  # that are named; the rest are counted
    commonest: Mapping[int, tuple[int, ...]] = {}  # by column, the categories to name before any others
    whole_up_to: int = 0  # a list of no more than this is left whole

    def most_of(self, length: int) -> int | None:
        """How many of a list of this length to name, or None for all. "1 more" would be no shorter than the name."""
        return None if self.most is None or length <= max(self.most + 1, self.whole_up_to) else self.most


WHOLE_LISTS = ListLimit(None)


def along(path: Mapping[int, Region], condition: Condition, column: Column) -> tuple[dict[int, Region], Condition]:
    """The path one step on, and the condition without the blanks and categories that could not have come this far."""
    region = path.get(condition.feature, Region()).meeting(condition)
    if isinstance(condition, Categories):
        n_left = len(column.categories) - len(region.codes) if region.negated else len(region.codes)
        if not region.negated or n_left <= max(_FEW, len(condition.codes)):
            condition = replace(condition, codes=tuple(sorted(region.codes)), negated=region.negated)
    if not isinstance(condition, Blank):
        condition = replace(condition, blank=region.blank)
    return {**path, condition.feature: region}, condition


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return spelled(float(value))


def in_words(
    condition: Condition, feature: Feature, mention_blanks: bool, limit: ListLimit, within: Region | None = None
) -> str:
    """A condition as text, such as `age <= 30 or blank`.

    A range of a date's part is narrowed to the region that it is `within`.
    """
    name = printable(feature.name)
    if isinstance(condition, Blank):
        return f"{name} is {'blank' if condition.blank else 'not blank'}"
    if feature.word is not None:
        assert isinstance(condition, Threshold)
        contents = contents_text([], [feature.word]) if condition.above else contents_text([feature.word], [])
        return f"{name} {contents}"
    blank = condition.blank and mention_blanks
    if isinstance(condition, Categories):
        return f"{name} is {_categories_in_words(condition, feature, blank, limit)}"
    if feature.kind == Kind.BOOLEAN:
        words = f"is {spelled(condition.above)}"
    elif feature.part is not None:
        region = (within or Region()).meeting(condition)
        words = f"is {part_range_text(feature.part, region.low, region.high)}"
    else:
        words = f"{'>' if condition.above else '<='} {value_text(condition.value, feature)}"
    return f"{name} {words} or blank" if blank else f"{name} {words}"


def region_words(region: Region, feature: Feature, limit: ListLimit = WHOLE_LISTS) -> str:
    """A region's values in plain English, such as `over 40 and at most 50`. Blanks are for the caller to mention."""
    if region == Region(blank=False):
        return "not blank"
    if feature.part not in (None, DatePart.WEEKDAY) and region.present and region.low < region.high:
        return part_range_text(feature.part, region.low, region.high)
    if feature.has_categories and region.present:
        if feature.kind == Kind.ORDERED:  # its splits are thresholds, but it reads best as a list
            condition = Categories(0, tuple(region.categories(feature)), negated=False, blank=False)
        else:
            condition = Categories(0, tuple(sorted(region.codes)), region.negated, blank=False)
        is_empty = len(condition.codes) == (len(feature.categories) if condition.negated else 0)
        return "blank" if is_empty else _categories_in_words(condition, feature, False, limit)
    if not region.present or region.low >= region.high:
        return "blank"
    if feature.kind == Kind.BOOLEAN:
        return spelled(region.low > -math.inf)
    bounds = zip(_TIME_BOUNDS.get(feature.kind, _NUMBER_BOUNDS), (region.low, region.high), strict=True)
    return " and ".join(f"{word} {value_text(bound, feature)}" for word, bound in bounds if math.isfinite(bound))


def plain_value(value: float, column: Column) -> Any:
    """A value as a user would hold it: a category's label, a date, an int if it is whole, or None for a blank."""
    if value != value:
        return None
    if column.has_categories:
        return column.categories[int(value)]
    if column.texts is not None:
        return column.texts.values[int(value)]
    if column.zone not in (None, UTC):
        return local_time(value, column.zone)
    if column.kind in (Kind.DATE, Kind.DATETIME):
        return np.datetime64(int(value), "us").astype("M8[D]" if column.kind == Kind.DATE else "M8[us]").item()
    if column.kind == Kind.BOOLEAN:
        return bool(value)
    if column.is_clock and 0 <= value < DAY_SECONDS:
        return np.datetime64(round(value * 1e6), "us").item().time()
    return int(value) if abs(value) < _WHOLE_UP_TO and value == int(value) else float(value)


def value_text(value: float, column: Column) -> str:
    """A value that is not blank, as it is written in a sentence."""
    if column.withheld and value in column.withheld:
        return RARE_VALUE
    if column.texts is not None:
        return quoted(column.texts.values[int(value)])
    if isinstance(column, Feature) and column.part is not None:
        return part_text(column.part, value)
    if column.has_categories:
        text = spelled(column.categories[int(value)])
        return quoted(text, most=len(text) * _ESCAPE_LENGTH) if _AMBIGUOUS.search(text) else printable(text)
    if column.kind == Kind.BOOLEAN:
        return spelled(bool(value))
    if column.is_clock and 0 <= value < DAY_SECONDS:
        date_and_time = moment_text(DAY + round(value * 1e6))
        return date_and_time[len("1970-01-02 ") :] or "00:00"  # midnight is written as a date alone
    if column.zone not in (None, UTC):
        return _clock_text(value, column)
    return moment_text(value) if column.kind in (Kind.DATE, Kind.DATETIME) else number_text(value)


def clock_time(moment: float, column: Column) -> float:
    """What the clocks of a column's zone show at a moment, in microseconds since 1970."""
    offset = local_time(moment, column.zone).utcoffset() if column.zone else None
    return moment + offset.total_seconds() * 1e6 if offset else moment


def _clock_text(moment: float, column: Column) -> str:
    """A moment as its zone's clocks show it. Where they go back and show a time twice, the second has its offset."""
    text = moment_text(clock_time(moment, column))
    time = local_time(moment, column.zone or UTC)
    if not time.fold:
        return text
    return time.isoformat(" ", "auto" if time.second or time.microsecond else "minutes")


def _categories_in_words(condition: Categories, column: Feature, blank: bool, limit: ListLimit) -> str:
    """What follows "is" in a condition on categories, such as `red, green or blank`."""
    n_unlisted = len(column.categories) - len(condition.codes)
    if condition.shared_code is not None and condition.negated and n_unlisted > 1:
        words = f"{value_text(condition.shared_code, column)}, or any other"
        return f"{words} or blank" if blank else words
    codes, negated = _shorter_form(condition, column)
    most = limit.most_of(len(codes))
    if most is not None and column.kind != Kind.ORDERED:
        codes = _commonest_first(codes, limit.commonest.get(column.source, ()))
    names = [value_text(code, column) for code in codes if code not in column.withheld]
    if n_withheld := len(codes) - len(names):
        names.insert(0, RARE_VALUE if n_withheld == 1 else f"one of {n_withheld:,} rare values")
    if negated:
        words = f"not {listed(names, 'or', most)}"
        return f"blank, or {words}" if blank else words
    if not blank:
        return listed(names, "or", most)
    if most is not None and len(names) > most:  # blanks are mentioned even when the list is cut short
        return f"{listed(names, 'or', most)}, or blank"
    return listed([*names, "blank"], "or", most)


def _commonest_first(codes: list[int], commonest: tuple[int, ...]) -> list[int]:
    ranks = {code: rank for rank, code in enumerate(commonest)}
    return sorted(codes, key=lambda code: ranks.get(code, len(ranks)))


def _shorter_form(condition: Categories, column: Column) -> tuple[list[int], bool]:
    """The codes to name and whether to negate them: those of the condition, or all the others if that reads better."""
    n_listed = len(condition.codes)
    n_unlisted = len(column.categories) - n_listed
    if condition.negated:
        names_others = n_unlisted <= max(n_listed, _FEW)
    else:
        names_others = n_unlisted > 0 and n_listed > max(n_unlisted, _FEW)
    if not names_others:
        return list(condition.codes), condition.negated
    return sorted(set(range(len(column.categories))) - set(condition.codes)), not condition.negated
