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

MOST_CATEGORIES = 5_000_000
_FEW_LABELS, _SHORT = 10, 1000
PLAIN_NUMBER = re.compile(r"\s*[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*")


class CellTypeError(WhytreeError, TypeError):
    """Cells that are not numbers, text, booleans or dates."""


@dataclass(frozen=True)
class Cells:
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

    def take(self, rows: Array) -> "Cells":
        zoneless = None if self.zoneless is None else self.zoneless[rows]
        return replace(self, values=self.values[rows], zoneless=zoneless, exact=self.exact and self.exact.take(rows))

    def as_categories(self) -> "Cells":
        """The same cells, with each distinct value as a label."""
        if self.kind in (Kind.CATEGORY, Kind.ORDERED):
            return self
        if self.exact is not None:
            return self.exact
        distinct, places = _distinct(self.values)
        labels: list[Any] = distinct.tolist()
        if self.kind == Kind.BOOLEAN:
            labels = [label if label != label else bool(label) for label in labels]
        elif self.kind != Kind.NUMBER:
            labels = [label if label != label else moment_text(label) for label in labels]
        return Cells(Kind.CATEGORY, places, [_label(label) for label in labels])

    def as_numbers(self) -> "Cells | None":
        """Text that is plainly numbers, as a stray "?" leaves a column. Whole numbers as text may be codes."""
        if self.declared or len(self.labels) - (None in self.labels) <= _FEW_LABELS:
            return None
        values, plainly = np.full(len(self.labels) + 1, np.nan), False
        for place, label in enumerate(self.labels):
            if label is not None and str(label).strip().lower() not in BLANKS:
                if isinstance(label, str) and not PLAIN_NUMBER.fullmatch(label):
                    return None
                if type(label) is int and abs(label) > EXACT_UP_TO:
                    return None
                values[place] = float(label)
                plainly |= not isinstance(label, str) or "." in label
        return Cells(Kind.NUMBER, values[self.values]) if plainly else None


def has_huge_whole_numbers(values: Array) -> bool:
    """Whether an array of integers has any that a float64 may round."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8 or not values.size:
        return False
    return bool(values.max() > EXACT_UP_TO or values.min() < -EXACT_UP_TO)


def _distinct(values: Array) -> tuple[Array, Array]:
    """In order, and each value's place among them. Small whole numbers, as most classes are, need no sort."""
    if values.dtype.kind in "ib" and len(values) and 0 <= values.min() <= values.max() < max(len(values), 256):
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
    return value if type(value) in (int, bool) or (type(value) is float and abs(value) < np.inf) else str(value)


def _labels(distinct: Any, name: str) -> list[Label | None]:
    if len(distinct) > MOST_CATEGORIES:
        limit = f"over the limit of {MOST_CATEGORIES:,}; if it is an ID, leave it out"
        raise WhytreeError(f"column {quoted(name)} has {len(distinct):,} categories, {limit}")
    return [_label(value) for value in (distinct.to_list() if hasattr(distinct, "to_list") else distinct)]


def _is_blank(value: Any) -> bool:
    return value is None or is_from("pandas._libs.missing", "NAType", value) or bool(value != value)


def _microseconds(times: Array) -> Array:
    return np.where(np.isnat(times), np.nan, times.astype("datetime64[us]").view(np.int64))


def _moments(times: Array, zone: str | None = None) -> Cells:
    """`times` are in UTC, if they have a zone."""
    microseconds = _microseconds(times)
    only_days = zone in (None, UTC) and not (microseconds % DAY > 0).any()
    return Cells(Kind.DATE if only_days else Kind.DATETIME, microseconds, zone=zone)


def _from_datetimes(values: list[Any]) -> Cells:
    """Python's or NumPy's dates and times, and None for a blank. Each may have a zone of its own, or none."""
    zones = [getattr(value, "tzinfo", None) for value in values]
    in_utc = [v.astimezone(dt.UTC).replace(tzinfo=None) if zone else v for v, zone in zip(values, zones, strict=True)]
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
    known_phrase = "Complex data not supported: " * (values.dtype.kind == "c")  # scikit-learn's checks look for it
    raise CellTypeError(f"{known_phrase}column {quoted(name)} holds {values.dtype} values")


def _factorised(values: list[Any]) -> tuple[list[Any], Array]:
    """The distinct values, and each value's place among them."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), np.fromiter(map(places.__getitem__, values), np.int32, len(values))


def _from_objects(values: list[Any], name: str) -> Cells:
    try:
        given, codes = _factorised(values)
    except TypeError:
        odd = next(type(value).__name__ for value in values if value.__hash__ is None or isinstance(value, tuple))
        raise CellTypeError(
            f"column {quoted(name)} holds a {odd}, but each cell of that argument must be a string, a date or a number"
        ) from None
    distinct: list[Any] = [None if _label(value) is None else value for value in given]
    kinds = {type(value) for value in distinct if value is not None}

    def only(*allowed: type) -> bool:
        return all(issubclass(kind, allowed) for kind in kinds)

    if kinds and only(dt.date, np.datetime64):
        return _from_datetimes(distinct).take(codes)
    if kinds and only(dt.timedelta, np.timedelta64):
        return _from_numpy(np.array(distinct, "timedelta64[us]")[codes], name)
    if kinds and only(dt.time):
        seconds = [v.hour * 3600 + v.minute * 60 + v.second + v.microsecond / 1e6 if v else np.nan for v in distinct]
        return Cells(Kind.NUMBER, np.array(seconds)[codes], is_clock=True)
    if only(numbers.Real, decimal.Decimal, np.bool_):
        if kinds and only(int) and None not in distinct and bool not in kinds and max(map(abs, distinct)) < 1 << 63:
            return Cells(Kind.NUMBER, np.array(distinct)[codes])
        present = [value for value in distinct if value is not None]
        huge = only(numbers.Integral, decimal.Decimal) and any(EXACT_UP_TO < abs(v) < 10**100 for v in present)
        if huge and all(abs(value) < 10**100 and value == int(value) for value in present):
            return _from_huge_whole_numbers(distinct, codes)
        kind = Kind.BOOLEAN if kinds and only(bool, np.bool_) else Kind.NUMBER
        return Cells(kind, np.array([np.nan if value is None else float(value) for value in distinct])[codes])
    return Cells(Kind.CATEGORY, codes, _labels(distinct, name))


def _from_pandas(series: Any, name: str) -> Cells:
    pandas, dtype = sys.modules["pandas"], series.dtype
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
    polars, dtype = sys.modules["polars"], series.dtype
    too_wide = isinstance(dtype, polars.Int128 | polars.UInt128)  # for NumPy
    if dtype.is_float() or (dtype.is_integer() and not too_wide and not series.has_nulls()):
        return Cells(Kind.NUMBER, series.to_numpy())  # first, since a table may have thousands of such columns
    if dtype == polars.String and len(series) <= _SHORT:  # each call into Polars costs as much as a hundred rows
        labels, codes = _factorised(series.to_list())
        return Cells(Kind.CATEGORY, codes, _labels(labels, name))
    if dtype in (polars.String, polars.Categorical, polars.Enum):
        ordered = dtype == polars.Enum
        labels = dtype.categories if ordered else series.unique().drop_nulls().cast(polars.String)
        own = _labels(labels, name)
        codes = (series if ordered else series.cast(polars.Enum(labels))).to_physical().to_numpy()
        # Not fill_null: that runs on Polars' threads, and would wait for ever in a forked process.
        codes = (np.fmax(codes, -1) if codes.dtype.kind == "f" else codes).astype(np.int32)
        kind, declared = Kind.ORDERED if ordered else Kind.CATEGORY, dtype != polars.String
        return Cells(kind, codes, own, declared)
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
