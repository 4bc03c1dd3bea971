"""The parts of dates, and words, as people write them."""

import math
from bisect import bisect_right
from calendar import monthrange
from collections.abc import Sequence

from whytree.errors import listed, quoted
from whytree.features.dates import MONTH_FACTOR, MONTHS, WEEKDAYS
from whytree.features.words import FINAL_SIGMA, SIGMA
from whytree.table.schema import DatePart

_LEAP_YEAR = 2000
_DAYS_OF_YEAR = {
    month * MONTH_FACTOR + day: f"{day} {name}"
    for month, name in enumerate(MONTHS, 1)
    for day in range(1, monthrange(_LEAP_YEAR, month)[1] + 1)
}
# By part whose values can be listed: the name of each, in order.
_NAMES: dict[DatePart, dict[int, str]] = {
    DatePart.WEEKDAY: dict(enumerate(WEEKDAYS)),
    DatePart.MONTH: dict(enumerate(MONTHS)),
    DatePart.DAY: {day: str(day) for day in range(1, 32)},
    DatePart.DAY_OF_YEAR: _DAYS_OF_YEAR,
}


def part_text(part: DatePart, value: float) -> str:
    """One value of a part, such as `Saturday` or `5 March`."""
    return clock_text(value) if part == DatePart.TIME else _NAMES[part][int(value)]


def part_range_text(part: DatePart, low: float, high: float) -> str:
    """The values of an ordered part that are above `low` and at most `high`, such as `March to May`."""
    if part == DatePart.TIME:
        return _times_text(low, high)
    values = list(_NAMES[part])
    names = list(_NAMES[part].values())[bisect_right(values, low) : bisect_right(values, high)]
    if len(names) <= 2:
        return " or ".join(names) or "blank"
    return f"{names[0]} to {names[-1]}"


def _times_text(low: float, high: float) -> str:
    """A range of times of day. As in a timetable, it includes its start and not its end."""
    if low == -math.inf:
        return f"before {clock_text(high)}"
    if high == math.inf:
        return f"{clock_text(low)} or later"
    return f"{clock_text(low)} to {clock_text(high)}"


def clock_text(seconds: float) -> str:
    """A time of day, to the minute."""
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours:02}:{minutes:02}"


def contents_text(contained: Sequence[str], lacked: Sequence[str], most: int | None = None) -> str:
    """What follows a text's name, such as `contains "a" and "b", but not "c"`. `most` cuts each list short."""
    has = listed([word_text(word) for word in contained], "and", most)
    lacks = listed([word_text(word) for word in lacked], "or", most)
    if not contained:
        return f"does not contain {lacks}"
    return f"contains {has}, but not {lacks}" if lacked else f"contains {has}"


def word_text(word: str) -> str:
    """A word in a sentence."""
    return quoted(as_written(word))


def as_written(word: str) -> str:
    """A word as it is shown. Greek's two small sigmas count as one, but are written differently at the end."""
    return word[:-1] + FINAL_SIGMA if len(word) > 1 and word.endswith(SIGMA) else word
