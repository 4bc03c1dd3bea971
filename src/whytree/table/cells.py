"""One column from NumPy, a list, pandas or Polars, as a kind and an array."""

import datetime as dt
import decimal
import numbers
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, quoted
from whytree.table.schema import BLANKS, DAY, EXACT_UP_TO, Kind, Label
from whytree.table.zones import UTC, name_of, zone_with_offsets

MAX_CATEGORIES = 5_000_000  # each is a Python object, and a column with more is surely an ID
# Databases write an infinite date as the largest that its type holds. As microseconds, any beyond these could overflow.
_FARTHEST_DAYS = np.array([-(10**8), 10**8], "datetime64[D]")
_FEW_LABELS = 10  # text with so few different values works as categories, even if they look like numbers
_SHORT_COLUMN = 1000  # rows; up to here Python is quicker than several calls into Polars
_SMALL_COUNT_TABLE = 256  # entries, which cost little even for a column shorter than that
_LARGEST_CODE = 10**100  # a longer whole number is only ever a quantity
PLAIN_NUMBER = re.compile(r"\s*[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*")


class CellTypeError(WhytreeError, TypeError):
    """Cells that are not numbers, text, booleans or dates."""


@dataclass(frozen=True)
class Cells:
    """One column's values as an array, with what the array alone does not say."""

    kind: Kind
    values: Array  # numbers, with NaN for a blank; or for categories, places in `labels`, with -1 for a blank
    labels: Sequence[Label | None] = ()
    declared: bool = False  # the column's own type says that it holds categories
    zone: str | None = None  # of times, if any has one
    zoneless: Array | None = None  # if only some times have a zone, which have none
    is_clock: bool = False  # whether its numbers are times of day, in seconds
    exact: "Cells | None" = None  # as categories, whole numbers that `values` has had to round

    @property
    def are_rounded(self) -> bool:
        """Whether they are whole numbers, of which a float64 may round some."""
        return self.kind == Kind.NUMBER and (self.exact is not None or has_huge_whole_numbers(self.values))

    @property
    def may_be_retyped(self) -> bool:
        """Whether these are categories only because they are text, and are too many to work well as categories."""
        n_labels = len(self.labels) - (None in self.labels)
        return self.kind == Kind.CATEGORY and not self.declared and n_labels > _FEW_LABELS

    def take(self, rows: Array) -> "Cells":
        zoneless = None if self.zoneless is None else self.zoneless[rows]
        exact = None if self.exact is None else self.exact.take(rows)
        return replace(self, values=self.values[rows], zoneless=zoneless, exact=exact)

    def as_categories(self) -> "Cells":
        """The same cells, with each distinct value as a label."""
        if self.kind in (Kind.CATEGORY, Kind.ORDERED):
            return self
        if self.exact is not None:
            return self.exact
        distinct, places = _distinct(self.values)
        labels: list[Any] = distinct.tolist()  # a blank is NaN, the one value that differs from itself
        if self.kind == Kind.BOOLEAN:
            labels = [label if label != label else bool(label) for label in labels]
        elif self.kind != Kind.NUMBER:
            labels = [label if label != label else moment_text(label) for label in labels]
        return Cells(Kind.CATEGORY, places, [_label(label) for label in labels])

    def as_numbers(self) -> "Cells | None":
        """These categories as numbers, if they plainly are, as when a stray "?" made a column text. Otherwise None.

        Whole numbers as text are not enough, since they may be codes.
        """
        if not self.may_be_retyped:
            return None
        values = np.full(len(self.labels) + 1, np.nan)  # a blank's -1 picks the last entry
        are_surely_numbers = False
        for place, label in enumerate(self.labels):
            if label is not None and str(label).strip().lower() not in BLANKS:
                if isinstance(label, str) and not PLAIN_NUMBER.fullmatch(label):
                    return None
                if type(label) is int and abs(label) > EXACT_UP_TO:
                    return None
                values[place] = float(label)
                are_surely_numbers |= not isinstance(label, str) or "." in label
        return Cells(Kind.NUMBER, values[self.values]) if are_surely_numbers else None


def has_huge_whole_numbers(values: Array) -> bool:
    """Whether an array of integers has any that a float64 may round."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8 or not values.size:
        return False
    return bool(values.max() > EXACT_UP_TO or values.min() < -EXACT_UP_TO)


def _distinct(values: Array) -> tuple[Array, Array]:
    """The sorted distinct values, and each value's index among them."""
    largest_to_count = max(len(values), _SMALL_COUNT_TABLE)
    # Small whole numbers, as most classes are, need no sort.
    if values.dtype.kind in "ib" and len(values) and 0 <= values.min() <= values.max() < largest_to_count:
        numbers = values.astype(np.intp, copy=False)
        occurs = np.bincount(numbers) > 0
        return occurs.nonzero()[0], (occurs.cumsum() - 1).take(numbers)
    distinct = np.unique(values)
    return distinct, np.searchsorted(distinct, values)


def moment_text(microseconds: float) -> str:
    """A date or time as ISO 8601 writes it, without the parts that are zero."""
    text = str(np.datetime_as_string(np.datetime64(int(microseconds), "us"), "auto"))
    return text.replace("T", " ")


def is_from(library: str, kind: str, value: object) -> bool:
    """isinstance, without importing a library that the user has not."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], kind))


def cells_of(column: Any, name: str) -> Cells:
    """The cells of a Polars or pandas Series, or of an array. `name` is for messages."""
    if is_from("polars", "Series", column):
        return _from_polars(column.alias(""), name)
    if is_from("pandas", "Series", column):
        return _from_pandas(column, name)
    return _from_numpy(column, name)


def _label(value: Any) -> Label | None:
    """A category as a plain Python value, or None for a blank."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return str.__str__(value) if value.strip() else None
    if _is_blank(value):
        return None
    is_plain = type(value) in (int, bool) or (type(value) is float and abs(value) < np.inf)
    return value if is_plain else str(value)


def _labels(distinct: Any, name: str) -> list[Label | None]:
    if len(distinct) > MAX_CATEGORIES:
        limit = f"over the limit of {MAX_CATEGORIES:,}; if it is an ID, leave it out"
        raise WhytreeError(f"column {quoted(name)} has {len(distinct):,} categories, {limit}")
    return [_label(value) for value in (distinct.to_list() if hasattr(distinct, "to_list") else distinct)]


def _is_blank(value: Any) -> bool:
    return value is None or is_from("pandas._libs.missing", "NAType", value) or bool(value != value)


def _microseconds(times: Array) -> Array:
    if np.can_cast(times.dtype, "datetime64[us]"):  # finer units cannot reach so far
        times = np.clip(times, *_FARTHEST_DAYS.astype(times.dtype))
    return np.where(np.isnat(times), np.nan, times.astype("datetime64[us]").view(np.int64))


def _moments(times: Array, zone: str | None = None) -> Cells:
    """The cells of an array of datetime64, which is in UTC if it has a zone. Midnights alone are dates."""
    microseconds = _microseconds(times)
    only_days = zone in (None, UTC) and not (microseconds % DAY > 0).any()
    return Cells(Kind.DATE if only_days else Kind.DATETIME, microseconds, zone=zone)


def _from_datetimes(values: list[Any]) -> Cells:
    """The cells of Python's or NumPy's dates and times, with None for a blank. Each may have any zone, or none."""
    zones = [getattr(value, "tzinfo", None) for value in values]
    in_utc = [
        value.astimezone(dt.UTC).replace(tzinfo=None) if zone else value
        for value, zone in zip(values, zones, strict=True)
    ]
    times = np.array(in_utc, "datetime64[us]")
    zoned = np.array([zone is not None for zone in zones])
    if not zoned.any():
        return _moments(times)
    names = {name_of(zone) for zone in zones if zone}
    name = names.pop() if len(names) == 1 else None
    if name is None:
        offsets = [value.utcoffset().total_seconds() * 1e6 for value in compress(values, zones)]
        name = zone_with_offsets(_microseconds(times[zoned]), np.array(offsets))
    return replace(_moments(times, name), zoneless=~zoned)


def _from_huge_whole_numbers(distinct: list[Any], codes: Array) -> Cells:
    whole = [None if value is None else int(value) for value in distinct]
    rounded = np.array([np.nan if value is None else float(value) for value in whole])
    return Cells(Kind.NUMBER, rounded[codes], exact=Cells(Kind.CATEGORY, codes, whole))


def _from_numpy(values: Array, name: str) -> Cells:
    match values.dtype.kind:
        case "f" | "i" | "u":
            return Cells(Kind.NUMBER, values)
        case "b":
            return Cells(Kind.BOOLEAN, values)
        case "M":
            return _moments(values)
        case "m":
            return Cells(Kind.NUMBER, values / np.timedelta64(1, "s"))
        case "O" | "U" | "S" | "T":
            return _from_objects(values.tolist(), name)
    message = f"column {quoted(name)} holds {values.dtype} values"
    if values.dtype.kind == "c":
        message = f"Complex data not supported: {message}"  # scikit-learn's checks look for these words
    raise CellTypeError(message)


def _factorised(values: list[Any]) -> tuple[list[Any], Array]:
    """The distinct values, and each value's place among them."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), np.fromiter(map(places.__getitem__, values), np.int32, len(values))


def _from_objects(values: list[Any], name: str) -> Cells:
    """The cells of a list of Python objects: dates, times or numbers if all are, and else categories."""
    try:
        given, codes = _factorised(values)
    except TypeError:
        odd = next(type(value).__name__ for value in values if value.__hash__ is None or isinstance(value, tuple))
        raise CellTypeError(
            f"column {quoted(name)} holds a {odd}, but each cell of that argument must be a string, a date or a number"
        ) from None
    distinct: list[Any] = [None if _label(value) is None else value for value in given]
    types = {type(value) for value in distinct if value is not None}
    if not types:
        return Cells(Kind.NUMBER, np.full(len(codes), np.nan))
    if _are_all(types, dt.date, np.datetime64):
        return _from_datetimes(distinct).take(codes)
    if _are_all(types, dt.timedelta, np.timedelta64):
        return _from_numpy(np.array(distinct, "timedelta64[us]")[codes], name)
    if _are_all(types, dt.time):
        seconds = [np.nan if time is None else _seconds_since_midnight(time) for time in distinct]
        return Cells(Kind.NUMBER, np.array(seconds)[codes], is_clock=True)
    if _are_all(types, numbers.Real, decimal.Decimal, np.bool_):
        return _from_numbers(distinct, types, codes)
    return Cells(Kind.CATEGORY, codes, _labels(distinct, name))


def _are_all(types: set[type], *allowed: type) -> bool:
    return all(issubclass(found, allowed) for found in types)


def _seconds_since_midnight(time: dt.time) -> float:
    return time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6


def _from_numbers(distinct: list[Any], types: set[type], codes: Array) -> Cells:
    """The cells of numbers or booleans of these types, given as the distinct ones and each row's index among those."""
    are_integers = _are_all(types, int) and bool not in types and None not in distinct
    if are_integers and max(map(abs, distinct)) < 1 << 63:  # they fit an int64
        return Cells(Kind.NUMBER, np.array(distinct)[codes])
    if _are_all(types, numbers.Integral, decimal.Decimal):
        present = [value for value in distinct if value is not None]
        would_round = any(EXACT_UP_TO < abs(value) < _LARGEST_CODE for value in present)
        if would_round and all(abs(value) < _LARGEST_CODE and value == int(value) for value in present):
            return _from_huge_whole_numbers(distinct, codes)
    kind = Kind.BOOLEAN if _are_all(types, bool, np.bool_) else Kind.NUMBER
    return Cells(kind, np.array([np.nan if value is None else float(value) for value in distinct])[codes])


def _from_pandas(series: Any, name: str) -> Cells:
    pandas = sys.modules["pandas"]
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(series.to_numpy(), name)
    if isinstance(dtype, pandas.CategoricalDtype):
        labels = _labels(dtype.categories, name)
        return Cells(Kind.ORDERED if dtype.ordered else Kind.CATEGORY, series.array.codes, labels, declared=True)
    if dtype.kind in "iu" and not series.hasnans:
        return Cells(Kind.NUMBER, series.to_numpy(dtype.numpy_dtype if hasattr(dtype, "numpy_dtype") else None))
    if dtype.kind in "iu" and has_huge_whole_numbers(series.dropna().to_numpy()):
        return _from_objects(series.tolist(), name)
    if dtype.kind in "fiub":
        return Cells(Kind.BOOLEAN if dtype.kind == "b" else Kind.NUMBER, series.to_numpy(float, na_value=np.nan))
    if isinstance(dtype, pandas.DatetimeTZDtype):
        times = series.dt.tz_convert(None).to_numpy()
        zone = name_of(dtype.tz)
        if zone is None:
            moments = _microseconds(times)
            zone = zone_with_offsets(moments, _microseconds(series.dt.tz_localize(None).to_numpy()) - moments)
        return _moments(times, zone)
    if isinstance(dtype, pandas.PeriodDtype):
        return _moments(series.dt.start_time.to_numpy())
    if pandas.api.types.is_string_dtype(dtype):
        codes, labels = series.array.factorize()
        return Cells(Kind.CATEGORY, codes.astype(np.int32), _labels(np.asarray(labels), name))
    return _from_objects(series.tolist(), name)


def _from_polars(series: Any, name: str) -> Cells:
    polars = sys.modules["polars"]
    dtype = series.dtype
    too_wide = isinstance(dtype, polars.Int128 | polars.UInt128)  # for NumPy
    if dtype.is_float() or (dtype.is_integer() and not too_wide and not series.has_nulls()):
        return Cells(Kind.NUMBER, series.to_numpy())  # first, since a table may have thousands of such columns
    if dtype == polars.String and len(series) <= _SHORT_COLUMN:
        labels, codes = _factorised(series.to_list())
        return Cells(Kind.CATEGORY, codes, _labels(labels, name))
    if dtype in (polars.String, polars.Categorical, polars.Enum):
        return _from_polars_text(series, name)
    if dtype == polars.Boolean:
        return Cells(Kind.BOOLEAN, series.cast(polars.UInt8).to_numpy())
    if dtype == polars.Time:
        return Cells(Kind.NUMBER, series.to_physical().to_numpy() / 1e9, is_clock=True)
    if dtype == polars.Datetime:
        return _moments(series.to_numpy(), dtype.time_zone)
    if dtype in (polars.Null, polars.Decimal) or dtype.is_integer():
        values = series.cast(polars.Float64).to_numpy()
        if np.fmax.reduce(np.abs(values), initial=0) >= EXACT_UP_TO:
            return _from_objects(series.to_list(), name)
        return Cells(Kind.NUMBER, values)
    if isinstance(dtype, polars.Extension):
        if not dtype.ext_name().startswith("pandas."):
            return _from_polars(series.ext.storage(), name)
        raise CellTypeError(f"column {quoted(name)} holds {dtype} values; read its file with whytree.read_table")
    if dtype.is_nested():
        raise CellTypeError(f"column {quoted(name)} holds {dtype} values; give each part a column of its own")
    return _from_numpy(series.to_numpy(), name)


def _from_polars_text(series: Any, name: str) -> Cells:
    """The cells of a String, Categorical or Enum column. Only an Enum is ordered."""
    polars = sys.modules["polars"]
    is_ordered = series.dtype == polars.Enum
    categories = series.dtype.categories if is_ordered else series.unique().drop_nulls().cast(polars.String)
    labels = _labels(categories, name)
    as_enum = series if is_ordered else series.cast(polars.Enum(categories))
    codes = as_enum.to_physical().to_numpy()
    if codes.dtype.kind == "f":  # nulls have become NaN
        # Not fill_null: that runs on Polars' threads, and would wait for ever in a forked process.
        codes = np.fmax(codes, -1)
    kind = Kind.ORDERED if is_ordered else Kind.CATEGORY
    return Cells(kind, codes.astype(np.int32), labels, declared=series.dtype != polars.String)
