"""A zone's clocks for all time, as short tables, so that an export needs no database of zones. Times are in seconds.

Once a zone's changes follow a yearly rule, they repeat with the calendar, every 28 years. So the tables end after one
such cycle, and a later time is looked up as the time in that cycle which has the same date, weekday and time of day.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.table.schema import DAY_SECONDS, SECOND, Column
from whytree.table.zones import UTC, OffsetSteps, offset_steps

MARCH_2000 = 11_017  # days since 1970. Centuries are counted from here, so that each ends where a leap day may be.
FOUR_YEARS = 1461  # days
FOUR_CENTURIES = 146_097  # days
CYCLE = 7 * FOUR_YEARS * DAY_SECONDS
# Three centuries in four end without a leap day. Adding this for each puts the dates back on their weekdays in the
# cycle: it is the missing day and 16 years, which together are whole weeks.
SKIP = (1 + 4 * FOUR_YEARS) * DAY_SECONDS

_FIRST_YEAR = 1840  # no zone's offset changed before this
# The years in which a cycle may start: none runs into 2100, which has no leap day. Most zones have kept their rule
# since the first. The last is for those that follow Ramadan, whose changes are listed up to 2087.
_CYCLE_YEARS = (2010, 2040, 2070, 2101)


class Clocks(NamedTuple):
    """What to add to a time, to get what a zone's clocks show."""

    offsets: OffsetSteps  # for a moment in UTC
    gaps: OffsetSteps  # for a time with no zone: nothing, unless the clocks skipped it as they went forward
    cycle_start: int | None  # None if the clocks have stopped changing


def clocks_of(column: Column) -> Clocks | None:
    """The clocks on which a column's dates are read, or None if they show UTC."""
    return None if column.zone is None or column.zone == UTC else _clocks(column.zone)


@cache
def _clocks(zone: str) -> Clocks:
    days = np.arange(_start_of(_FIRST_YEAR), _start_of(_CYCLE_YEARS[-1]) + CYCLE, DAY_SECONDS)
    found = offset_steps(zone, days * SECOND, on_clock=False)
    steps = OffsetSteps(*((values // SECOND).astype(np.int64) for values in found))

    start = next(start for start in map(_start_of, _CYCLE_YEARS) if _repeats(steps, start, days))
    n_changes = np.searchsorted(steps.changes, start + CYCLE)
    offsets = OffsetSteps(steps.changes[:n_changes], steps.offsets[: n_changes + 1])
    return Clocks(offsets, _gaps(offsets), start if (offsets.changes >= start).any() else None)


def _start_of(year: int) -> int:
    return int(np.datetime64(str(year), "s").astype(np.int64))


def _repeats(steps: OffsetSteps, start: int, days: Array) -> bool:
    """Whether the cycle that starts here has the right offsets for later days, and on both sides of later changes."""
    times = np.concatenate([days, steps.changes, steps.changes - 1])
    times = times[times >= start + CYCLE]
    in_cycle = start + (times + SKIP * skipped_leap_days(times) - cycle_origin(start)) % CYCLE
    return np.array_equal(steps.at(times), steps.at(in_cycle))


def skipped_leap_days(times: Array) -> Array:
    """How many centuries have ended without a leap day, from 2000 to each time."""
    centuries = (4 * (times // DAY_SECONDS - MARCH_2000) + 3) // FOUR_CENTURIES
    return (3 * centuries + 3) // 4


def cycle_origin(start: int) -> int:
    """What to take from a time, after adding its skips, to count it from the start of the cycle."""
    return start + SKIP * int(skipped_leap_days(np.array(start)))


def _gaps(steps: OffsetSteps) -> OffsetSteps:
    """By clock time, how far the clocks jumped if they skipped it, and else 0."""
    changes = []
    jumps = [0]
    for change, before, after in zip(steps.changes, steps.offsets, steps.offsets[1:], strict=False):
        if after > before:
            changes += [change + before, change + after]
            jumps += [after - before, 0]
    return OffsetSteps(np.array(changes, np.int64), np.array(jumps, np.int64))
