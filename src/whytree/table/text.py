"""One column of text, and what it shows about how its numbers and dates are written."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from whytree.arrays import Array
from whytree.errors import WhytreeError, counted, listed, quoted, warn
from whytree.table.parsing import day_orders, moments_in, numbers_in, tidied, without_blanks
from whytree.table.schema import BLANKS, TEXT_BLANKS, spelled
from whytree.table.zones import UTC

_FEW_STRAYS = 0.05  # the share of a column that may be unreadable without making it text
_MOST_LOOKED_AT = 20_000  # distinct values, one by one
_GLANCE = 1000  # cells that settle a question quickly, when they can
_PEEK = 50  # the same, where they are looked at one by one
ONLY_A_POINT = r"\.(\d{0,2}|\d{4,})($|[eE])|^[+-]?(0?|\d{4,})\.|\d[eE]"  # it could not be marking thousands
_LIKE_A_DATE = r"\d[-/.]\d+[-/.]\d|\d.*[A-Za-z]{3}.*\d\d|[A-Za-z]{3}.*\d.*\d{4}"
_MAY_BE_A_NUMBER = re.compile(r"(?i)[^a-z]*(e[^a-z]*)?$|.*(inf|true|false)")
_UNTIDY = r"^ | $|[^ -~]|^.{0,4}$"  # or short enough to be a blank
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.\d{1,6})?(Z?))?")


@lru_cache(maxsize=4)
def _places(rows: int) -> Array:
    return np.sort(np.random.default_rng(0).choice(rows, _GLANCE, replace=False))


def has_codes(whole_numbers: pl.Series) -> bool:
    """Whether any has a leading zero, or more digits than a number can hold."""
    widths = whole_numbers.str.len_bytes()
    return bool(((whole_numbers.str.starts_with("0") & (widths > 1)) | (widths > 18)).any())


@dataclass(frozen=True)
class Evidence:
    """That of a column's batches adds up to the whole column's."""

    filled: int = 0
    point: int = 0  # rows that are numbers if the decimal mark is a point
    comma: int = 0
    orders: dict[bool, str] = field(default_factory=dict)  # by whether the day is first, a date that shows it

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.filled + other.filled, self.point + other.point, self.comma + other.comma, other.orders | self.orders
        )

    @property
    def mark(self) -> str | None:
        """The decimal mark under which more of the column reads as numbers, if that is most of it."""
        if self.point == self.comma or 2 * max(self.point, self.comma) < self.filled:
            return None
        return "." if self.point > self.comma else ","


@dataclass
class Strays:
    """A column's cells that could not be read as its type, over all of its batches."""

    read: int = 0
    count: int = 0
    what: str = ""
    found: str = ""
    limits: int = 0  # cells such as "<0.5"
    first_limit: str = ""

    def tell(self, name: str) -> None:
        if self.limits:
            cells = counted(self.limits, "cell")
            warn(f"column {quoted(name)} has a limit in {cells}, read as just past it: {self.first_limit}")
        if self.count > self.read:
            raise WhytreeError(f"column {quoted(name)} should hold {self.what}, but has {self.found}")
        if self.count:
            cells = counted(self.count, "other cell")
            warn(f"column {quoted(name)} holds {self.what}, so {cells} became blank: {self.found}")


@dataclass(frozen=True, eq=False)
class Text:
    """The slow work is done once for each distinct value, and not at all for plain numbers and dates."""

    name: str
    cells: pl.Series  # with no name, since Polars would take one like ^a$ for a pattern
    place: Callable[[int], str]
    strays: Strays

    @cached_property
    def _head(self) -> pl.Series:
        return self.cells.head(_GLANCE).drop_nulls()

    @cached_property
    def _sample(self) -> pl.Series:
        return (self.cells[_places(len(self.cells))] if len(self.cells) > _GLANCE else self.cells).drop_nulls()

    @cached_property
    def _counted(self) -> pl.DataFrame:
        values = self.cells.alias("value").drop_nulls().to_frame()
        if self._seldom_repeats:
            return values.with_columns(len=pl.lit(1, pl.UInt32))
        return values.group_by("value", maintain_order=True).len()

    @cached_property
    def _seldom_repeats(self) -> bool:
        """Then finding the distinct cells would save nothing, so each counts as one."""
        return len(self.cells) > 20 * _GLANCE and self._sample.n_unique() > 0.98 * _GLANCE and self.is_words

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
    def plain(self) -> pl.Series | None:
        """As numbers or ISO dates, if all of it is."""
        readers: list[Callable[[pl.Series], pl.Series]] = [
            lambda cells: cells.cast(pl.Int64, strict=False),
            lambda cells: cells.cast(pl.Float64, strict=False),
        ]
        if len(self._head) and self._head[0][:1].isalpha() and self._head[0][0] not in "iInN":  # not inf or nan
            return None
        if len(self._head) and (iso := _ISO.fullmatch(self._head[0])):
            form, dtype = (
                (f"%Y-%m-%d{iso[1]}%H:%M:%S%.f{iso[2]}", pl.Datetime("us", UTC if iso[2] else None))
                if iso[1]
                else ("%Y-%m-%d", pl.Date)
            )
            readers = [lambda cells: cells.str.strptime(dtype, form, strict=False, cache=not iso[1])]
        for read in readers:
            if (
                not read(self._head).has_nulls()
                and (values := read(self.cells)).null_count() == self.cells.null_count()
            ):
                return values.fill_nan(None) if values.dtype == pl.Float64 and values.is_nan().any() else values
        return None

    @cached_property
    def is_words(self) -> bool:
        """Whether a random sample shows, beyond any doubt, that most of it is neither numbers, dates nor booleans."""
        counts, most = Counter(self._sample.to_list()), 0.2 * len(self._sample)
        unsure = sum(n for cell, n in counts.items() if _MAY_BE_A_NUMBER.match(cell) or cell.strip().lower() in BLANKS)
        if len(self._sample) < _GLANCE / 2 or unsure >= most:
            return False
        if unsure + sum(n for cell, n in counts.items() if re.search(_LIKE_A_DATE, cell[:100])) < most:
            return True
        return unsure + sum(moments_in(tidied(self._sample), "", order).count() for order in (True, False)) < most

    @cached_property
    def is_clean(self) -> bool:
        """Whether, as categories, its cells would all surely stay as they are."""
        if self._seldom_repeats:
            return not self.cells.str.contains(rf"{_UNTIDY}|^\D*$").any()
        values = self.cells.unique().drop_nulls().head(_MOST_LOOKED_AT + 1).to_list()
        folded = {value.lower().removesuffix(".") for value in values}
        tidy = all(value.isascii() and value.isprintable() and value == value.strip() for value in values)
        return tidy and len(folded) == len(values) <= _MOST_LOOKED_AT and folded.isdisjoint(TEXT_BLANKS)

    def warmed(self) -> Evidence:
        """Does the slow work, so that threads can."""
        if self.plain is None and self.is_words:
            _ = self.is_clean  # which is cached
        return self.evidence

    @cached_property
    def evidence(self) -> Evidence:
        if self.plain is not None:
            rows, sure = self.plain.count() * self.plain.dtype.is_numeric(), 0
            for cells in (self._head, self.cells) if self.plain.dtype == pl.Float64 else ():
                sure = sure or int(cells.str.contains(ONLY_A_POINT).sum())
            return Evidence(rows, rows, rows - sure)
        if self.is_words:
            return Evidence(self.cells.count())
        marks = ".," if self.filled.str.contains(r"\d[.,]\d").any() else "."
        read = [self.rows_of(numbers_in(self.filled, mark).is_not_null()) for mark in marks]
        orders = day_orders(self.filled) if self.is_dated else {}
        return Evidence(self.rows_of(self.filled.is_not_null()), read[0], read[-1], orders)

    @cached_property
    def is_dated(self) -> bool:
        rows = self.rows_of(self.filled.str.contains(_LIKE_A_DATE))
        return rows > 0 and 2 * rows >= self.rows_of(self.filled.is_not_null())

    def mostly_starts_like(self, pattern: str) -> bool:
        """Whether most of the first cells match, which spares most columns a look at all of theirs."""
        first = [cell.strip() for cell in self._head.head(_PEEK).to_list() if cell.strip().lower() not in BLANKS]
        matcher = re.compile(pattern.replace("(?<", "(?P<"))
        return 2 * sum(bool(matcher.match(cell)) for cell in first) >= len(first)

    def has(self, pattern: str) -> bool:
        return self._head.str.contains(pattern).any() or self.cells.str.contains(pattern).any()

    def rows_of(self, which: pl.Series) -> int:
        return int(self.counts.filter(which).sum())

    def spread(self, values: pl.Series) -> pl.Series:
        """From a value for each distinct cell, the whole column."""
        if not len(values):
            return self.cells.cast(values.dtype)
        old = self._counted["value"]
        if values.dtype == pl.String:
            changed = values.ne_missing(old)
            old, values = old.filter(changed), values.filter(changed)
            first = old.is_first_distinct()
            return self.cells.replace(old.filter(first), values.filter(first)) if len(old) else self.cells
        first = old.is_first_distinct()
        return self.cells.replace_strict(
            old.filter(first), values.filter(first), default=None, return_dtype=values.dtype
        )

    def unread(self, values: pl.Series) -> pl.Series:
        """Which distinct cells are neither blank nor read."""
        return self.filled.is_not_null() & values.is_null()

    def read_as(self, values: pl.Series, what: str) -> pl.Series:
        unread = self.unread(values)
        if unread.any() and not self.strays.count:
            row = self.cells.index_of(self._counted["value"].filter(unread)[0]) or 0
            examples = listed([quoted(value) for value in self.distinct.filter(unread).head(3)])
            self.strays.what, self.strays.found = what, f"{examples} (first at {self.place(row)})"
        self.strays.count += self.rows_of(unread)
        return self.spread(values)

    def note_limits(self, limits: pl.Series) -> None:
        """`limits` has a number for each distinct cell that is one."""
        found = limits.is_not_null()
        self.strays.limits += self.rows_of(found)
        if not self.strays.first_limit:
            first = found.arg_true()[0]
            self.strays.first_limit = f"{quoted(self.distinct[first])} as {spelled(limits[first])}"

    def mostly(self, values: pl.Series) -> bool:
        """Whether so much was read that the rest must be mistakes or notes."""
        strays, read = self.unread(values), self.rows_of(values.is_not_null())
        if not strays.any():
            return read > 0
        if values.n_unique() <= 20:  # among a few numbers, "3+" is one more category
            return (
                self.rows_of(strays) <= _FEW_STRAYS * read
                and not self.distinct.filter(strays).str.contains(r"\d").any()
            )
        return self.rows_of(strays) <= read * (1 if strays.sum() <= 3 else _FEW_STRAYS)
