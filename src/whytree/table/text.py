"""One column of text, and what it shows about how its numbers and dates are written."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from whytree.errors import WhytreeError, counted, listed, quoted, warn
from whytree.table.booleans import TRUE_AND_FALSE
from whytree.table.parsing import day_orders, moments_in, numbers_in, tidied, without_blanks
from whytree.table.schema import BLANKS, TEXT_BLANKS, spelled
from whytree.table.zones import UTC

# A stray is a cell that cannot be read as its column's type.
_MAX_STRAY_SHARE = 0.05  # of the cells that were read; with more strays, the column is text
_FEW_DISTINCT_STRAYS = 3  # so few are ways to write "unknown", and may fill as many rows as were read
_FEW_DISTINCT_VALUES = 20  # a column of so few numbers may as well be categories
_STRAYS_SHOWN = 3  # in a message

# These trade the time spent on each column against how often a sample can settle a question.
_SAMPLE_SIZE = 1000
_FIRST_CELLS = 50  # fewer, since Python matches each against several patterns
_MAX_CHECKED_IN_PYTHON = 20_000  # distinct values

_SHORT_COLUMN = 2 * _SAMPLE_SIZE  # Python counts so few cells sooner than Polars can plan a query
_LONG_COLUMN = 20 * _SAMPLE_SIZE  # in a shorter one, finding the distinct cells is always cheap
_NEARLY_ALL_DISTINCT = 0.98  # of the sample
_MAX_TYPED_SHARE = 0.2  # of the sample; so far below a half that chance cannot hide a column of numbers or dates
_MAX_DATE_LENGTH = 100  # _LIKE_A_DATE backtracks, so it is not tried on all of a long cell
_MAX_INTEGER_DIGITS = 18  # an int64 holds every number of this length

ONLY_A_POINT = r"\.(\d{0,2}|\d{4,})($|[eE])|^[+-]?(0?|\d{4,})\.|\d[eE]"  # a point that could not be marking thousands
_LIKE_A_DATE = r"\d[-/.]\d+[-/.]\d|\d.*[A-Za-z]{3}.*\d\d|[A-Za-z]{3}.*\d.*\d{4}"
_MAY_BE_A_NUMBER = re.compile(rf"(?i)[^a-z]*(e[^a-z]*)?$|.*(inf|{'|'.join(TRUE_AND_FALSE)})")
_DIGIT_OR_STAND_IN = r"(?i)\d|inf|[^ -~]"  # a character outside ASCII may be a form of a digit
_MAY_CHANGE_AS_A_CATEGORY = r"^ | $|[^ -~]|^.{0,4}$|^\D*$"  # untidy, short enough to be a blank, or a word to merge
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:(?P<separator>[T ])\d\d:\d\d:\d\d(?:\.\d{1,6})?(?P<zone>Z?))?")


@lru_cache(maxsize=4)
def _sampled_rows(n_rows: int) -> pl.Series:
    """The same random rows for every column of a length, already in the type by which Polars indexes."""
    rows = np.random.default_rng(0).choice(n_rows, _SAMPLE_SIZE, replace=False)
    return pl.Series(np.sort(rows), dtype=pl.get_index_type())


@lru_cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """A pattern that was written for Polars, for Python, which names groups differently."""
    return re.compile(pattern.replace("(?<", "(?P<"))


def _without_nulls(cells: pl.Series) -> pl.Series:
    return cells.drop_nulls() if cells.has_nulls() else cells  # Polars plans a query even if there are none


def has_codes(whole_numbers: pl.Series) -> bool:
    """Whether any has a leading zero, or more digits than a number can hold."""
    widths = whole_numbers.str.len_bytes()
    has_leading_zero = whole_numbers.str.starts_with("0") & (widths > 1)
    return bool((has_leading_zero | (widths > _MAX_INTEGER_DIGITS)).any())


def _plain_parsers(first_cell: str) -> list[Callable[[pl.Series], pl.Series]]:
    """Polars' own parsers that might read a whole column which starts with this cell, in the order to try them."""
    if first_cell[:1].isalpha() and first_cell[0] not in "iInN":  # not inf or nan
        return []
    iso = _ISO.fullmatch(first_cell)
    if iso is None:
        return [lambda cells: cells.cast(pl.Int64, strict=False), lambda cells: cells.cast(pl.Float64, strict=False)]
    if not iso["separator"]:
        return [lambda cells: cells.str.strptime(pl.Date, "%Y-%m-%d", strict=False)]
    form = f"%Y-%m-%d{iso['separator']}%H:%M:%S%.f{iso['zone']}"
    dtype = pl.Datetime("us", UTC if iso["zone"] else None)
    return [lambda cells: cells.str.strptime(dtype, form, strict=False, cache=False)]  # times seldom repeat


@dataclass(frozen=True)
class Evidence:
    """What some rows show about a column's decimal mark and order of day and month. Batches' evidence adds up."""

    n_filled: int = 0
    n_with_point: int = 0  # rows that are numbers if the decimal mark is a point
    n_with_comma: int = 0
    day_orders: dict[bool, str] = field(default_factory=dict)  # by whether the day is first, a date that shows it

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.n_filled + other.n_filled,
            self.n_with_point + other.n_with_point,
            self.n_with_comma + other.n_with_comma,
            other.day_orders | self.day_orders,
        )

    @property
    def decimal(self) -> str | None:
        """The decimal mark under which more of the column reads as numbers, if that is most of it."""
        if self.n_with_point == self.n_with_comma or 2 * max(self.n_with_point, self.n_with_comma) < self.n_filled:
            return None
        return "." if self.n_with_point > self.n_with_comma else ","


@dataclass
class Strays:
    """A record of a column's cells that could not be read as its type, over all of its batches."""

    n_read: int = 0
    n_unread: int = 0
    expected: str = ""  # the type, in words
    examples: str = ""
    n_limits: int = 0  # cells such as "<0.5"
    first_limit: str = ""

    def report(self, name: str) -> None:
        """Warn of the strays, or raise an error if they outnumber the cells that were read."""
        if self.n_limits:
            cells = counted(self.n_limits, "cell")
            warn(f"column {quoted(name)} has a limit in {cells}, read as just past it: {self.first_limit}")
        if self.n_unread > self.n_read:
            raise WhytreeError(f"column {quoted(name)} should hold {self.expected}, but has {self.examples}")
        if self.n_unread:
            cells = counted(self.n_unread, "other cell")
            warn(f"column {quoted(name)} holds {self.expected}, so {cells} became blank: {self.examples}")


@dataclass(frozen=True, eq=False)
class TextColumn:
    """One batch of a column of text, with cached answers to the questions that decide its type.

    The slow work is done once for each distinct value, and not at all for plain numbers and dates. So wherever a
    method takes a Series, that has an entry for each of `distinct`.
    """

    name: str
    cells: pl.Series  # with no name, since Polars would take one like ^a$ for a pattern
    locate: Callable[[int], str]  # says where a row is, for a message
    strays: Strays
    _numbers: dict[str, pl.Series] = field(default_factory=dict, init=False)  # by decimal mark

    @cached_property
    def _head(self) -> pl.Series:
        return _without_nulls(self.cells.head(_SAMPLE_SIZE))

    @cached_property
    def _sample(self) -> pl.Series:
        if len(self.cells) <= _SAMPLE_SIZE:
            return self._head
        return _without_nulls(self.cells[_sampled_rows(len(self.cells))])

    @cached_property
    def _counter(self) -> Counter[str]:
        """How many rows hold each different cell. It is only for a short column."""
        counts = Counter(self.cells.to_list())
        del counts[None]
        return counts

    @cached_property
    def _value_counts(self) -> pl.DataFrame:
        if len(self.cells) <= _SHORT_COLUMN:
            columns = {"value": list(self._counter), "len": list(self._counter.values())}
            return pl.DataFrame(columns, {"value": pl.String, "len": pl.UInt32})
        values = self.cells.alias("value").drop_nulls().to_frame()
        if self._seldom_repeats:  # finding the distinct cells would save nothing, so each counts as one
            return values.with_columns(len=pl.lit(1, pl.UInt32))
        return values.group_by("value", maintain_order=True).len()

    @cached_property
    def _seldom_repeats(self) -> bool:
        if len(self.cells) <= _LONG_COLUMN:
            return False
        return self._sample.n_unique() > _NEARLY_ALL_DISTINCT * _SAMPLE_SIZE and self.is_words

    @property
    def counts(self) -> pl.Series:
        """How many rows hold each of `distinct`."""
        return self._value_counts["len"]

    @cached_property
    def distinct(self) -> pl.Series:
        """Each different cell, tidied, in the order in which they first appear."""
        return tidied(self._value_counts["value"])

    @cached_property
    def filled(self) -> pl.Series:
        """`distinct`, with null for each that means a blank among numbers."""
        return without_blanks(self.distinct)

    @cached_property
    def plain(self) -> pl.Series | None:
        """The whole column as numbers or ISO dates, or None unless every cell is plainly one."""
        first_cell = self._head[0] if len(self._head) else ""
        for parse in _plain_parsers(first_cell):
            if parse(self._head).has_nulls():
                continue
            values = parse(self.cells)
            if values.null_count() == self.cells.null_count():
                has_nan = values.dtype == pl.Float64 and values.is_nan().any()
                return values.fill_nan(None) if has_nan else values
        return None

    @cached_property
    def is_words(self) -> bool:
        """Whether a random sample shows, beyond any doubt, that most of it is neither numbers, dates nor booleans."""
        if len(self._sample) < _SAMPLE_SIZE / 2:
            return False
        is_whole_column = len(self.cells) <= _SAMPLE_SIZE
        counts = self._counter if is_whole_column else Counter(self._sample.to_list())
        limit = _MAX_TYPED_SHARE * len(self._sample)
        unsure = sum(n for cell, n in counts.items() if _MAY_BE_A_NUMBER.match(cell) or cell.strip().lower() in BLANKS)
        if unsure >= limit:
            return False
        like_dates = sum(n for cell, n in counts.items() if re.search(_LIKE_A_DATE, cell[:_MAX_DATE_LENGTH]))
        if unsure + like_dates < limit:
            return True
        dates = sum(moments_in(tidied(self._sample), "", day_first).count() for day_first in (True, False))
        return unsure + dates < limit

    @cached_property
    def has_no_digits(self) -> bool:
        """Whether no cell could be a number, a date or a time. This one test spares a column of words many others."""
        return not self.filled.str.contains(_DIGIT_OR_STAND_IN).any()

    @cached_property
    def is_clean(self) -> bool:
        """Whether, as categories, its cells would all surely stay as they are."""
        if self._seldom_repeats:
            return not self.cells.str.contains(_MAY_CHANGE_AS_A_CATEGORY).any()
        if len(self.cells) <= _SHORT_COLUMN:
            values = list(self._counter)
        else:
            values = _without_nulls(self.cells.unique()).head(_MAX_CHECKED_IN_PYTHON + 1).to_list()
        folded = {value.lower().removesuffix(".") for value in values}
        is_tidy = all(value.isascii() and value.isprintable() and value == value.strip() for value in values)
        return is_tidy and len(folded) == len(values) <= _MAX_CHECKED_IN_PYTHON and folded.isdisjoint(TEXT_BLANKS)

    def numbers(self, decimal: str) -> pl.Series:
        """A number or null for each distinct cell, if this is the decimal mark."""
        if decimal not in self._numbers:
            self._numbers[decimal] = numbers_in(self.filled, decimal)
        return self._numbers[decimal]

    def precompute(self) -> Evidence:
        """Fill the slowest caches, so that a thread can do that work, and return the evidence."""
        if self.plain is None and self.is_words:
            _ = self.is_clean
        return self.evidence

    @cached_property
    def evidence(self) -> Evidence:
        if self.plain is not None:
            n_numbers = self.plain.count() if self.plain.dtype.is_numeric() else 0
            n_only_with_point = self._count_decimal_points() if self.plain.dtype == pl.Float64 else 0
            return Evidence(n_numbers, n_numbers, n_numbers - n_only_with_point)
        if self.is_words:
            return Evidence(self.cells.count())
        if self.has_no_digits:
            return Evidence(self._n_filled)
        n_with_point = self.count_rows(self.numbers(".").is_not_null())
        n_with_comma = n_with_point
        if self.filled.str.contains(r"\d[.,]\d").any():
            n_with_comma = self.count_rows(self.numbers(",").is_not_null())
        orders = day_orders(self.filled) if self.is_like_dates else {}
        return Evidence(self._n_filled, n_with_point, n_with_comma, orders)

    def _count_decimal_points(self) -> int:
        """How many cells have a point that is surely a decimal one: among the first cells, or failing that in all."""
        return int(self._head.str.contains(ONLY_A_POINT).sum() or self.cells.str.contains(ONLY_A_POINT).sum())

    @cached_property
    def _n_filled(self) -> int:
        return self.count_rows(self.filled.is_not_null())

    @cached_property
    def is_like_dates(self) -> bool:
        """Whether at least half of the filled cells have the shape of a date."""
        n_like_dates = self.count_rows(self.filled.str.contains(_LIKE_A_DATE))
        return n_like_dates > 0 and 2 * n_like_dates >= self._n_filled

    @cached_property
    def _first_cells(self) -> dict[str, int]:
        """How often each cell that is not a blank occurs among the first."""
        counts = Counter(map(str.strip, self._head.head(_FIRST_CELLS).to_list()))
        return {cell: count for cell, count in counts.items() if cell.lower() not in BLANKS}

    def mostly_starts_like(self, pattern: str) -> bool:
        """Whether most of the first cells match, which spares most columns a look at all of theirs."""
        matcher = _compiled(pattern)
        n_matches = sum(count for cell, count in self._first_cells.items() if matcher.match(cell))
        return 2 * n_matches >= sum(self._first_cells.values())

    def has(self, pattern: str) -> bool:
        """Whether any cell matches. The first cells often settle it."""
        if self._head.str.contains(pattern).any():
            return True
        return len(self.cells) > _SAMPLE_SIZE and self.cells.str.contains(pattern).any()

    def count_rows(self, chosen: pl.Series) -> int:
        """How many rows hold the chosen distinct cells."""
        return int(self.counts.filter(chosen).sum())

    def expand(self, values: pl.Series) -> pl.Series:
        """The whole column, from a value for each distinct cell."""
        if not len(values):
            return self.cells.cast(values.dtype)
        keys = self._value_counts["value"]
        if values.dtype == pl.String:  # most text stays as it is, and need not be looked up
            changed = values.ne_missing(keys)
            keys = keys.filter(changed)
            values = values.filter(changed)
            first = keys.is_first_distinct()
            return self.cells.replace(keys.filter(first), values.filter(first)) if len(keys) else self.cells
        first = keys.is_first_distinct()
        return self.cells.replace_strict(
            keys.filter(first), values.filter(first), default=None, return_dtype=values.dtype
        )

    def unread(self, values: pl.Series) -> pl.Series:
        """Which distinct cells are neither blank nor read."""
        return self.filled.is_not_null() & values.is_null()

    def expand_noting_strays(self, values: pl.Series, expected: str) -> pl.Series:
        """The whole column, with its unread cells added to `strays`. `expected` names the type, for a message."""
        unread = self.unread(values)
        if unread.any() and not self.strays.n_unread:
            row = self.cells.index_of(self._value_counts["value"].filter(unread)[0]) or 0
            examples = listed([quoted(value) for value in self.distinct.filter(unread).head(_STRAYS_SHOWN)])
            self.strays.expected = expected
            self.strays.examples = f"{examples} (first at {self.locate(row)})"
        self.strays.n_unread += self.count_rows(unread)
        return self.expand(values)

    def note_limits(self, limits: pl.Series) -> None:
        """Add the cells such as "<0.5" to `strays`. `limits` has a number for each of those, and else null."""
        found = limits.is_not_null()
        self.strays.n_limits += self.count_rows(found)
        if not self.strays.first_limit:
            first = found.arg_true()[0]
            self.strays.first_limit = f"{quoted(self.distinct[first])} as {spelled(limits[first])}"

    def is_mostly_read(self, values: pl.Series) -> bool:
        """Whether so much was read that the rest must be mistakes or notes."""
        strays = self.unread(values)
        n_read = self.count_rows(values.is_not_null())
        if not strays.any():
            return n_read > 0
        are_rare = self.count_rows(strays) <= _MAX_STRAY_SHARE * n_read
        if values.n_unique() <= _FEW_DISTINCT_VALUES:  # among a few numbers, "3+" is one more category
            return are_rare and not self.distinct.filter(strays).str.contains(r"\d").any()
        if strays.sum() <= _FEW_DISTINCT_STRAYS:
            return self.count_rows(strays) <= n_read
        return are_rare
