"""The names and types of a table's columns."""

import datetime as dt
import re
import string
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np

from whytree.errors import WhytreeError, counted, did_you_mean, quoted
from whytree.table.booleans import CATEGORY_PAIRS, SIDE_OF_STORED

Label: TypeAlias = str | int | float | bool

# In lower case. Among numbers and dates all of these mean a blank; among categories, only the first few.
TEXT_BLANKS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
BLANKS = (*TEXT_BLANKS, "-", "--", "–", "—", ".", "none", "nat", "nil", "n.a.", "missing")

EXACT_UP_TO = 2**53  # a float64 holds every whole number up to this
SECOND = 1e6  # dates and times are held as microseconds since 1970
DAY_SECONDS = 86_400
DAY = DAY_SECONDS * SECOND
ENDLESS = {"infinity": dt.date.max, "-infinity": dt.date.min}  # as databases write them, and the days they stand for
_EXPONENT_FROM = 1e16  # Python writes a float this large with an exponent
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Kind(StrEnum):
    """The type of a column."""

    NUMBER = "number"
    CATEGORY = "category"
    ORDERED = "ordered"
    BOOLEAN = "boolean"
    DATE = "date"
    DATETIME = "datetime"
    TEXT = "text"  # prose, of which a split asks about the words


class DatePart(StrEnum):
    """What a split may ask about a date, besides the date itself. Among equal splits, the first here wins."""

    WEEKDAY = "weekday"
    TIME = "time"
    MONTH = "month"
    DAY = "day of month"
    DAY_OF_YEAR = "day of year"


@dataclass(frozen=True, eq=False)
class Texts:
    """The different texts in one table's column of prose. A cell's value is its place among them."""

    values: tuple[str, ...]


@dataclass(frozen=True)
class Forgotten:
    """All that is kept of a column's categories once their names, which could be people's, are dropped."""

    count: int
    numbered: bool  # whether they were numbers


@dataclass(frozen=True)
class Column:
    """A column's name and type, and what else a model needs in order to read its values."""

    name: str
    kind: Kind = Kind.NUMBER
    categories: tuple[Label, ...] = ()  # a value's code is its place here
    zone: str | None = None  # of times that had one. They are shown in it, and a new time with no zone is taken in it.
    is_clock: bool = False  # whether its numbers are times of day, in seconds
    forgotten: Forgotten | None = None  # in place of the categories, if the model never asks about them
    withheld: frozenset[int] = frozenset()  # the categories that must not be named
    is_declared: bool = field(default=False, compare=False)  # whether the user said that it holds categories
    parts: tuple[DatePart, ...] = ()  # of a date: those that a split may ask about
    words: tuple[str, ...] = ()  # of a text: those that a split may ask about
    texts: Texts | None = field(default=None, compare=False, repr=False)  # in a table; never in a model
    unasked: bool = False  # whether splits keep off its value, as they may a date's, and ask only about its parts

    @property
    def is_date(self) -> bool:
        return self.kind in (Kind.DATE, Kind.DATETIME)

    @property
    def is_read_as_text(self) -> bool:
        """Whether a file's cells in it are kept as they are written, and not taken for numbers or dates."""
        return self.has_categories or self.kind == Kind.TEXT

    @property
    def has_categories(self) -> bool:
        return self.kind in (Kind.CATEGORY, Kind.ORDERED)

    @property
    def has_labels(self) -> bool:
        return self.has_categories or self.kind == Kind.BOOLEAN

    @property
    def labels(self) -> tuple[Label, ...]:
        """The label for each code."""
        return (False, True) if self.kind == Kind.BOOLEAN else self.categories

    @cached_property
    def has_numbered_categories(self) -> bool:
        """Whether its categories are all numbers that a float64 holds exactly."""
        if self.forgotten:
            return self.forgotten.numbered
        exact = (not isinstance(label, str | bool) and abs(label) <= EXACT_UP_TO for label in self.categories)
        return bool(self.categories) and all(exact)

    @property
    def category_count(self) -> int:
        return self.forgotten.count if self.forgotten else len(self.categories)

    def without_names(self) -> "Column":
        """The same column, with its categories forgotten."""
        return replace(self, categories=(), forgotten=Forgotten(len(self.categories), self.has_numbered_categories))

    @cached_property
    def finder(self) -> "LabelIndex":
        return LabelIndex(self.categories, matches_booleans=True)


@dataclass(frozen=True)
class Schema:
    """A table's columns, in order."""

    columns: tuple[Column, ...]
    named: bool = True  # if not, the names are x0, x1 ... and new data is matched by position

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, index: int) -> Column:
        return self.columns[index]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def all_numbers(self) -> bool:
        return all(column.kind == Kind.NUMBER for column in self.columns)

    @cached_property
    def category_counts(self) -> np.ndarray:
        """How many unordered categories each column has. It is 0 for any other kind of column."""
        return np.array([len(column.categories) if column.kind == Kind.CATEGORY else 0 for column in self.columns])

    @cached_property
    def forgotten_columns(self) -> list[int]:
        return [place for place, column in enumerate(self.columns) if column.forgotten]

    @cached_property
    def text_columns(self) -> list[int]:
        columns = () if self.all_numbers else self.columns
        return [place for place, column in enumerate(columns) if column.kind == Kind.TEXT]

    @cached_property
    def unasked_columns(self) -> list[int]:
        return [place for place, column in enumerate(self.columns) if column.unasked]

    def without_texts(self) -> "Schema":
        """The same columns, without the texts that they have in a table, for whoever is not to hold those."""
        if not self.text_columns:
            return self
        return replace(self, columns=tuple(replace(column, texts=None) for column in self.columns))

    def narrowed(self, places: np.ndarray) -> "Schema":
        """Just the columns at these places."""
        return Schema(tuple(self.columns[place] for place in places.tolist()), self.named)

    def place_of(self, name: object) -> int:
        """The index of the column that a user names. Columns that have no names can also be given by number."""
        place = LabelIndex(self.names).find(name if self.named or isinstance(name, str) else f"x{name}")
        if place < 0:
            raise WhytreeError(f"the model has no column {quoted(name)}{did_you_mean(str(name), self.names)}")
        return place

    def renamed(self, names: Sequence[str]) -> "Schema":
        if len(names) != len(self) or len(set(names)) != len(self):
            given = f"{len(names):,}, of which {len(set(names)):,} differ"
            raise WhytreeError(f"the model needs {counted(len(self), 'different name')}, but was given {given}")
        return Schema(tuple(replace(column, name=name) for column, name in zip(self.columns, names, strict=True)))

    def is_kind(self, kind: Kind) -> np.ndarray:
        """Which columns are of this kind."""
        if self.all_numbers:
            return np.full(len(self), kind == Kind.NUMBER)
        return np.array([column.kind == kind for column in self.columns])


@dataclass(frozen=True)
class FileConventions:
    """How a file writes numbers and dates, where it shows. A model keeps its training file's, for files that do not."""

    decimal: str | None = None
    day_first: bool | None = None
    units: Mapping[str, str] = field(default_factory=dict)  # by column, the unit that followed its numbers
    headerless_width: int | None = None  # its number of columns, if it had no header to name them


NO_CONVENTIONS = FileConventions()


@lru_cache(maxsize=8)
def unnamed_numbers(width: int) -> Schema:
    """The schema of a plain matrix."""
    return Schema(tuple(Column(f"x{index}") for index in range(width)), named=False)


def spelled(label: object) -> str:
    """The one spelling of a label, so that 3, 3.0 and "3" are the same."""
    if isinstance(label, bool):
        return str(label).lower()
    if isinstance(label, float) and label.is_integer() and abs(label) < _EXPONENT_FROM:
        return str(int(label))
    return str(label)


def folded(text: str, spaces: str = " \t\r\n") -> str:
    """The text trimmed and with its ASCII letters in lower case, which every database can do too."""
    return text.strip(spaces).translate(_LOWER)


def is_unnamed_index(name: str) -> bool:
    """Whether a column is what pandas saves in place of an index that has no name."""
    return bool(re.fullmatch(r"__index_level_\d+__", name))


def unused_name(name: str, taken: set[str]) -> str:
    """The name, with a number after it if it is taken."""
    number = 1
    free = name
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    return free


def names_beside(added: Sequence[str], taken: Sequence[str]) -> list[str]:
    """Names for added columns, with a number after any that is taken.

    Spreadsheets and databases take names that differ only in case for the same.
    """
    taken_in_lower_case = {name.lower() for name in taken}
    names = list(added)
    for place, name in enumerate(added):
        lower_case = name.lower()
        if lower_case in taken_in_lower_case:
            free = unused_name(lower_case, taken_in_lower_case | {other.lower() for other in names})
            names[place] += free.removeprefix(lower_case)
    return names


def in_order(labels: Iterable[Label]) -> list[Label]:
    """The labels sorted: numbers by size, and then text."""
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


class LabelIndex:
    """Finds a value among known labels: exactly, or else as the only match after trimming and folding ASCII case.

    If it `matches_booleans`, then true and false, or 1 and 0, also match labels that are only yes and no.
    """

    def __init__(self, labels: Sequence[Label], matches_booleans: bool = False) -> None:
        self._matches_booleans = matches_booleans
        self._exact = {spelled(label): place for place, label in enumerate(labels)}
        self._numbers = {
            label: place
            for place, label in enumerate(labels)
            if type(label) is float or (type(label) is int and abs(label) < EXACT_UP_TO)  # or rounding could match it
        }

    @cached_property
    def folded(self) -> dict[str, int]:
        """The place of each folded spelling, or -1 for one that several labels share."""
        places: dict[str, int] = {}
        for text, place in self._exact.items():
            key = folded(text)
            places[key] = -1 if key in places else place
        # A column of whole numbers becomes one of decimals once it has a blank.
        others = {f"{key}.0": place for key, place in places.items() if re.fullmatch("-?[1-9][0-9]*|0", key)}
        for pair in CATEGORY_PAIRS:
            if self._matches_booleans and places.keys() <= set(pair):
                others |= {word: places[pair[side]] for word, side in SIDE_OF_STORED.items() if pair[side] in places}
        return others | places

    def find(self, value: object) -> int:
        """The value's index among the labels, or -1."""
        text = spelled(value)
        if text in self._exact:
            return self._exact[text]
        place = self.folded.get(folded(text), -1)
        if place < 0 and self._numbers:  # a file may spell the category 3 as 3.0
            try:
                return self._numbers.get(float(text), -1)
            except ValueError:
                return -1
        return place
