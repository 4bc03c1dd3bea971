"""Arrow's tables as Polars frames, with the meanings that Polars alone would lose or could not hold."""

import json
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from whytree.errors import quoted, warn
from whytree.table.cells import cells_of
from whytree.table.zones import zone_for_polars, zone_named

_MAX_DECIMAL_DIGITS = 38  # in Polars
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()
_WEEKDAYS = "MON TUE WED THU FRI SAT SUN".split()
# By pandas' name for a frequency, NumPy's for the same unit.
_NUMPY_UNITS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s", "ms": "ms", "us": "us"}
_MONTHS_IN_PERIOD = {"M": 1, "Q": 3, "Y": 12, "A": 12}


def needs_converting(field: Any) -> bool:
    """Whether Polars would fail on a column of this type, or take it for something else."""
    kind = field.type
    if pa.types.is_dictionary(kind):
        return kind.ordered and not any(key.startswith(b"_PL_") for key in field.metadata or ())
    if pa.types.is_timestamp(kind):
        return kind.tz is not None and kind.tz[0] in "+-"
    if kind.num_fields:
        return any(needs_converting(kind.field(place)) for place in range(kind.num_fields))
    is_extension = isinstance(kind, pa.BaseExtensionType) or _extension_of(field) is not None
    return is_extension or pa.types.is_decimal256(kind) or pa.types.is_interval(kind)


def frame_from_arrow(table: Any) -> pl.DataFrame:
    """An Arrow table or batch of records as a frame. A column that cannot be held is left out, with a warning."""
    if not any(map(needs_converting, table.schema)):
        return pl.DataFrame(pl.from_arrow(table, rechunk=False))
    columns = []
    for place, field in enumerate(table.schema):
        if not needs_converting(field):
            columns.append(pl.DataFrame(pl.from_arrow(table.select([place]))).to_series())
        elif (series := _converted(table.column(place), field)) is not None:
            columns.append(series.alias(field.name))
        else:
            warn(f"left out column {quoted(field.name)}, whose type cannot be read: {quoted(field.type)}")
    return pl.DataFrame(columns)


def _extension_of(field: Any) -> tuple[str, dict[str, Any]] | None:
    """The name and the settings of a type that pandas adds to Arrow. It is in the metadata unless pandas is loaded."""
    if isinstance(field.type, pa.ExtensionType):
        name = field.type.extension_name
        settings = field.type.__arrow_ext_serialize__()
    else:
        name = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
        settings = (field.metadata or {}).get(b"ARROW:extension:metadata")
    return (name, json.loads(settings)) if name in ("pandas.period", "pandas.interval") else None


def _converted(column: Any, field: Any) -> pl.Series | None:
    """A column that `needs_converting`, as a type that Polars holds. None if there is no such type."""
    values = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if extension := _extension_of(field):
        name, settings = extension
        values = values.storage if isinstance(values, pa.ExtensionArray) else values
        return _period_starts(pl.Series(values), settings["freq"]) if name == "pandas.period" else None
    if isinstance(values, pa.ExtensionArray):  # such as a UUID or JSON
        return pl.Series(values.storage)
    if pa.types.is_dictionary(field.type):
        return _ordered_categories(values)
    if pa.types.is_timestamp(field.type):
        return _in_named_zone(values, field.name)
    if pa.types.is_decimal256(field.type):
        if field.type.precision > _MAX_DECIMAL_DIGITS:
            return pl.Series(values.cast(pa.float64()))
        return pl.Series(values.cast(pa.decimal128(field.type.precision, field.type.scale)))
    return None


def _ordered_categories(values: Any) -> pl.Series:
    labels = pl.Series(values.dictionary)
    cells = labels.gather(pl.Series(values.indices))
    return cells.cast(pl.Enum(labels.drop_nulls())) if labels.dtype == pl.String else cells


def _in_named_zone(values: Any, name: str) -> pl.Series:
    """Times with a fixed offset, in a named zone that has the same clocks."""
    times = pl.Series(values.cast(pa.timestamp(values.type.unit, "UTC")))
    moments = cells_of(times, "").values
    offset = zone_named(values.type.tz).utcoffset(None)
    offsets = np.full(len(moments), offset.total_seconds() * 1e6 if offset else 0.0)
    return times.dt.convert_time_zone(zone_for_polars(moments, offsets, name))


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series | None:
    """When each of pandas' periods starts. It counts them from the one that holds the start of 1970."""
    unit, _, last = frequency.lstrip("0123456789").partition("-")
    counts = ordinals.fill_null(0).to_numpy()
    if unit in _MONTHS_IN_PERIOD:
        months_early = 11 - _MONTHS.index(last or "DEC")  # a year that ends in March starts nine months early
        months = counts * _MONTHS_IN_PERIOD[unit] - months_early
        starts = months.astype("datetime64[M]").astype("datetime64[D]")
    elif unit == "W":
        first_weekday = (_WEEKDAYS.index(last or "SUN") + 1) % 7
        week_zero = -10 + first_weekday  # in days; if weeks start on Monday, week 1 starts on 29 December 1969
        starts = (week_zero + 7 * counts).astype("datetime64[D]")
    elif unit in _NUMPY_UNITS:
        starts = counts.astype(f"datetime64[{_NUMPY_UNITS[unit]}]")
        if unit != "D":
            starts = starts.astype("datetime64[us]")
    else:
        return None
    return pl.Series(starts).set(ordinals.is_null(), None)
