"""What a row must satisfy to take a branch, as typed values and in words."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from whytree.errors import listed, printable, quoted
from whytree.table.cells import moment_text
from whytree.table.schema import Column, Kind, spelled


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

_AMBIGUOUS = re.compile(r'^\s|\s$|[,"]|^(blank$|not )| or ')


@dataclass(frozen=True)
class Region:
    """All that a path says about one column."""

    low: float = -math.inf  # values are above this
    high: float = math.inf
    codes: frozenset[int] = frozenset()
    negated: bool = True  # any category but those
    blank: bool = True
    present: bool = True  # whether values that are not blank can be in it

    def meeting(self, condition: Condition) -> "Region":
        region = replace(self, blank=self.blank and condition.blank)
        if isinstance(condition, Blank):
            return replace(region, present=self.present and not condition.blank)
        if isinstance(condition, Threshold):
            if condition.above:
                return replace(region, low=max(self.low, condition.value))
            return replace(region, high=min(self.high, condition.value))
        codes = frozenset(condition.codes)
        if self.negated:
            return replace(
                region, codes=self.codes | codes if condition.negated else codes - self.codes, negated=condition.negated
            )
        return replace(region, codes=self.codes - codes if condition.negated else self.codes & codes)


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


def value_text(value: float, column: Column) -> str:
    if column.has_categories:
        text = spelled(column.categories[int(value)])
        return quoted(text, most=len(text) * 6) if _AMBIGUOUS.search(text) else printable(text)
    return moment_text(value) if column.kind in (Kind.DATE, Kind.DATETIME) else number_text(value)


def _categories_in_words(condition: Categories, column: Column, blank: bool, most: int | None) -> str:
    codes, negated = list(condition.codes), condition.negated
    others = len(column.categories) - len(codes)
    if condition.own is not None and negated and others > 1:
        return f"{value_text(condition.own, column)}, or any other{' or blank' * blank}"
    if others <= max(len(codes), 3) if negated else len(codes) > max(others, 3) and others:  # name the fewer
        codes, negated = sorted(set(range(len(column.categories))) - set(codes)), not negated
    names = [value_text(code, column) for code in codes]
    if negated:
        return f"{'blank, or ' * blank}not {listed(names, 'or', most)}"
    if blank and most is not None and len(names) > most:
        return f"{listed(names, 'or', most)}, or blank"
    return listed(names + ["blank"] * blank, "or", most)
