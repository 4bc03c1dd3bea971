"""Time zones. A moment is microseconds since 1970 in UTC, and a clock time is the same count on a zone's own clocks."""

import datetime as dt
import re
import zoneinfo
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, quoted, warn
from whytree.table.schema import DAY, SECOND

UTC = "UTC"
HOUR = DAY / 24

_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
# Python's dates run from the year 1 to 9999. An offset must not take a time past either end.
_EARLIEST = (dt.datetime(1, 1, 3) - _EPOCH) / _MICROSECOND
_LATEST = (dt.datetime(9999, 12, 29) - _EPOCH) / _MICROSECOND
_FIXED_OFFSET = re.compile(r"([+-])(\d\d):(\d\d)")
_ETC_HOURS = range(-12, 15)  # the offsets that have a zone such as Etc/GMT-2
_MAX_PROBES = 64  # moments on which each zone is tried before all are checked
# Many zones share their offsets. These are tried first, since most people will know them.
_WELL_KNOWN = (
    "America/New_York America/Chicago America/Denver America/Los_Angeles America/Anchorage America/Halifax "
    "America/Sao_Paulo Europe/London Europe/Berlin Europe/Athens Europe/Moscow Asia/Kolkata Asia/Tehran Asia/Kathmandu "
    "Asia/Yangon Australia/Sydney Australia/Adelaide Pacific/Auckland"
).split()


class OffsetSteps(NamedTuple):
    """A zone's offset from UTC, as it changes with time. The first offset holds until the first change."""

    changes: Array
    offsets: Array

    def at(self, times: Array) -> Array:
        return self.offsets[np.searchsorted(self.changes, times, side="right")]


def zone_named(name: str) -> dt.tzinfo:
    """The zone with a name such as "Europe/Paris", "UTC" or "+05:30"."""
    if name == UTC:
        return dt.UTC
    if fixed := _FIXED_OFFSET.fullmatch(name):
        offset = dt.timedelta(hours=int(fixed[2]), minutes=int(fixed[3]))
        return dt.timezone(-offset if fixed[1] == "-" else offset)
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise WhytreeError(f"the time zone {quoted(name)} is not known here; upgrade the package tzdata") from None


def name_of(zone: dt.tzinfo) -> str | None:
    """The name that zoneinfo or pytz gave a zone, if it has one."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return UTC if zone is dt.UTC or name == "Etc/UTC" else name


def local_time(moment: float, zone: str) -> dt.datetime:
    """A moment as a datetime in a zone."""
    return _datetime(moment).replace(tzinfo=dt.UTC).astimezone(zone_named(zone))


def _datetime(microseconds: float) -> dt.datetime:
    return _EPOCH + int(min(max(microseconds, _EARLIEST), _LATEST)) * _MICROSECOND


def _offset(zone: dt.tzinfo, time: float, on_clock: bool) -> float:
    """A zone's offset, in microseconds, at a clock time or else at a moment.

    A clock time that occurs twice, or is skipped, has the offset from before the clocks changed.
    """
    if on_clock:
        offset = _datetime(time).replace(tzinfo=zone).utcoffset()
    else:
        offset = _datetime(time).replace(tzinfo=dt.UTC).astimezone(zone).utcoffset()
    return (offset or dt.timedelta()) / _MICROSECOND


def offset_steps(zone: str, near: Array, on_clock: bool) -> OffsetSteps:
    """A zone's offsets, right within a day of each of the times `near`. They are by clock time, or else by moment."""
    rules = zone_named(zone)
    days = np.unique(np.floor(near[np.isfinite(near)] / DAY))
    # From the start of the day before each time to the end of the day after it.
    midnights = (np.unique(days[:, None] + np.arange(-1, 3)) * DAY).tolist() or [0.0]
    changes = []
    offsets = [_offset(rules, midnights[0], on_clock)]
    before = midnights[0]
    for midnight in midnights[1:]:
        offset = _offset(rules, midnight, on_clock)
        if offset != offsets[-1]:
            changes.append(_first_second_with(offset, rules, before, midnight, on_clock))
            offsets.append(offset)
        before = midnight
    return OffsetSteps(np.array(changes), np.array(offsets))


def _first_second_with(offset: float, zone: dt.tzinfo, before: float, after: float, on_clock: bool) -> float:
    """When this offset starts, found by bisection between a time that has another offset and one that has this."""
    while after - before > SECOND:
        middle = before + (after - before) // (2 * SECOND) * SECOND
        if _offset(zone, middle, on_clock) == offset:
            after = middle
        else:
            before = middle
    return after


def offsets_at(moments: Array, zone: str) -> Array:
    """How far the zone's clocks are ahead of UTC at each moment."""
    return offset_steps(zone, moments, on_clock=False).at(moments)


def clock_times_at(moments: Array, zone: str | None) -> Array:
    """The times that the zone's clocks show at these moments. With no zone, they are the moments themselves."""
    if zone is None or zone == UTC:
        return moments
    return moments + offsets_at(moments, zone)


def moments_at(clock_times: Array, zone: str) -> Array:
    """The moments at which the zone's clocks show these times."""
    if zone == UTC:
        return clock_times
    return clock_times - offset_steps(zone, clock_times, on_clock=True).at(clock_times)


def zone_with_offsets(moments: Array, offsets: Array) -> str:
    """The name of a zone that has these offsets at these moments, or else their one offset, or else UTC.

    NaN is a blank.
    """
    known = ~np.isnan(moments)
    moments = moments[known]
    offsets = offsets[known]
    if not offsets.any():
        return UTC
    hours = offsets[0] / HOUR
    if np.ptp(offsets) == 0 and hours.is_integer() and int(hours) in _ETC_HOURS:
        return f"Etc/GMT{-int(hours):+d}"  # these names have the opposite sign to their offsets
    one_of_each = np.unique(offsets, return_index=True)[1]
    probes = [*one_of_each, *range(0, len(moments), 1 + len(moments) // _MAX_PROBES)]
    for name in chain(_WELL_KNOWN, _all_zones()):
        rules = zone_named(name)
        may_fit = all(_offset(rules, moments[row], on_clock=False) == offsets[row] for row in probes)
        if may_fit and np.array_equal(offsets_at(moments, name), offsets):
            return name
    is_fixed = np.ptp(offsets) == 0 and offsets[0] % (60 * SECOND) == 0
    return dt.timezone(offsets[0] * _MICROSECOND).tzname(None).removeprefix(UTC) if is_fixed else UTC


def zone_for_polars(moments: Array, offsets: Array, column: str) -> str:
    """Like `zone_with_offsets`, but UTC in place of a zone that is only an offset, since Polars has none of those."""
    zone = zone_with_offsets(moments, offsets)
    if not _FIXED_OFFSET.fullmatch(zone):
        return zone
    warn(f"no time zone has the offset {zone} at the times in column {quoted(column)}, so they are given in UTC")
    return UTC


def _all_zones() -> Iterator[str]:
    """Every zone's name. It is a generator, so that the disk is searched only once the well-known zones have failed."""
    yield from sorted(name for name in zoneinfo.available_timezones() if "/" in name)
