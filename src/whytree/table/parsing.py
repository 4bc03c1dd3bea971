"""Read text as numbers, booleans and dates, in the ways that people write them. What cannot be read becomes null."""

import numpy as np
import polars as pl

from whytree.errors import WhytreeError, quoted, warn
from whytree.table.booleans import BOOLEAN_WORDS, STRICT_WORDS
from whytree.table.cells import cells_of
from whytree.table.schema import BLANKS, ENDLESS
from whytree.table.zones import UTC, moments_at, zone_for_polars

_CURRENCY = "[$€£¥₹]"
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%d%B%Y")
_DAY_AND_MONTH = r"^(\d{1,2})(?:/(\d{1,2})/(\d{4}|\d\d)|[-.](\d{1,2})[-.](\d{4}))$"
LAST_SHORT_YEAR = 68  # as in POSIX, two digits stand for a year from 1969 to 2068
_CLOCK = (  # the time after a date
    r"(?i)[T ]+(?<hour>\d{1,2}):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?<zone>z|utc|(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?$"
)


def tidied(text: pl.Series) -> pl.Series:
    """The text without the differences that nobody can see, such as spaces at its ends."""
    if not text.str.contains("^ | $|[^ -~]").any():
        return text
    return text.str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ").str.strip_chars(" \t\r\n\0\u200b\ufeff")


def without_blanks(text: pl.Series, blanks: tuple[str, ...] = BLANKS) -> pl.Series:
    """The text with null for each cell that is one of the `blanks`, in any case."""
    if not (text.str.len_bytes() <= max(len(blank.encode()) for blank in blanks)).any():
        return text
    return text.set(text.str.to_lowercase().is_in(blanks).fill_null(False), None)


def numbers_in(text: pl.Series, decimal: str) -> pl.Series:
    """Each cell as a number, such as 1,234.5, $1,200, 12% (which is 12) or (300) (which is -300)."""
    point = r"\." if decimal == "." else ","
    group = "[, '’]" if decimal == "." else "[. '’]"  # what may stand between thousands
    bare = text.str.normalize("NFKC").str.replace("−", "-").str.replace(rf"^({_CURRENCY}? ?)\((.*)\)", "-$1$2")
    bare = bare.str.replace(f"{_CURRENCY} ?| ?({_CURRENCY}|%)$", "")
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}"  # the last is the Indian grouping
    valid = bare.str.contains(rf"(?i)^[+-]?((({whole})({point}\d*)?|{point}\d+)(e[+-]?\d+)?|inf|infinity)$")
    plain = bare.str.replace_all(group, "").str.replace(point, ".")
    valid &= ~text.str.contains("[⁰¹²³⁴-⁹]")  # which NFKC has made plain digits: 10² is not 102
    return plain.set(~valid.fill_null(False), None).cast(pl.Float64, strict=False)


def booleans_in(text: pl.Series, loosely: bool) -> pl.Series:
    """Each cell as a boolean. Only "true" and "false" are read, unless `loosely`."""
    meanings = BOOLEAN_WORDS if loosely else STRICT_WORDS
    return text.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def moments_in(text: pl.Series, name: str, day_first: bool | None, zone: str | None = None) -> pl.Series:
    """The cells as dates or, if any has a time, as times. `zone` is the column's, if a model knows it."""
    dates = _dates_in(text.str.replace(_CLOCK, ""), name, day_first)
    clock = text.str.extract_groups(_CLOCK).struct.unnest()
    if not clock["hour"].count():
        return dates

    def part(group: str) -> pl.Expr:
        return pl.col(group).cast(pl.Float64, strict=False).fill_null(0)

    seconds = (hour_of_day(part("hour"), pl.col("half")) * 60 + part("minute")) * 60 + part("second")
    since_midnight = pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64))
    times = clock.select(pl.lit(dates).cast(pl.Datetime("us")) + since_midnight).to_series()
    if not clock["zone"].count():
        return times
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = (part("zone_hour") * 60 + part("zone_minute")) * 60e6 * sign
    offsets = clock.select(pl.when(pl.col("zone").is_not_null()).then(offset)).to_series()
    return in_a_zone(times, offsets, name, zone)


def hour_of_day(hour: pl.Expr, half: pl.Expr) -> pl.Expr:
    """The hour on a 24-hour clock. `half` is AM, PM or null."""
    half = half.str.to_lowercase()
    return pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))


def _dates_in(days: pl.Series, name: str, day_first: bool | None) -> pl.Series:
    """Each cell as a date, in the first of the known forms that fits it."""
    has_short_year = days.str.contains(r"^\d{1,2}[- ]?[A-Za-z]{3}[- ]?\d\d$")  # such as 5-Mar-24
    with_long_year = days.set(~days.str.contains(r"^\d{4}\D|\D\d{4}$").fill_null(False), None)
    in_other_forms = pl.coalesce(with_long_year.str.to_date(form, strict=False) for form in _DATE_FORMATS)
    dates = pl.coalesce(
        _day_and_month(days, name, day_first),
        days.str.to_lowercase().replace_strict(ENDLESS, default=None, return_dtype=pl.Date),
        pl.when(has_short_year).then(days.str.replace_all("[- ]", "").str.to_date("%d%b%y", strict=False)),
        pl.when(~days.str.contains(_DAY_AND_MONTH)).then(in_other_forms),
    )
    return pl.select(dates).to_series()


def in_a_zone(clock_times: pl.Series, offsets: pl.Series, name: str, zone: str | None) -> pl.Series:
    """Times with their offsets from UTC, in microseconds, as one column with a zone.

    A time whose offset is null is taken in the model's `zone`. Without a model, such a column has no zone, and the
    others are given as in UTC.
    """
    clocks = cells_of(clock_times, name).values
    known = offsets.to_numpy()
    zoneless = np.isnan(known) & ~np.isnan(clocks)
    moments = np.where(zoneless, moments_at(clocks, zone or UTC), clocks - known)
    times = pl.Series(moments, nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))
    if zone is None and zoneless.any():
        return times
    found = UTC if zone else zone_for_polars(moments, known, name)
    if name and found != UTC and not found.startswith("Etc/"):
        warn(f"the times in column {quoted(name)} have the offsets of {found}, so they are taken to be in that zone")
    return times.dt.replace_time_zone(UTC).dt.convert_time_zone(found)


def day_orders(text: pl.Series) -> dict[bool, str]:
    """By whether the day is first, a date that can be read only in that order."""
    days = text.str.replace(_CLOCK, "")
    as_day, as_month = _both_ways(days)
    found = {
        True: days.filter(as_day.is_not_null() & as_month.is_null()),
        False: days.filter(as_month.is_not_null() & as_day.is_null()),
    }
    return {day_first: dates[0] for day_first, dates in found.items() if len(dates)}


def _both_ways(days: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Dates such as 01/03/2024, read with the day first and with the month first."""
    # The pattern has one pair of groups for dates with slashes, and another for those with dashes or points.
    first, second, year, dashed_second, dashed_year = days.str.extract_groups(_DAY_AND_MONTH).struct.unnest()
    second = second.fill_null(dashed_second)
    year = year.fill_null(dashed_year)
    century = pl.when(year <= str(LAST_SHORT_YEAR)).then(pl.lit("20")).otherwise(pl.lit("19"))
    prefix = pl.when(year.str.len_bytes() == 4).then(pl.lit("")).otherwise(century)
    year = pl.select(prefix + year).to_series()

    def dates(day: pl.Series, month: pl.Series) -> pl.Series:
        return (year + "-" + month + "-" + day).str.to_date("%Y-%m-%d", strict=False)

    return dates(first, second), dates(second, first)


def _day_and_month(days: pl.Series, name: str, day_first: bool | None) -> pl.Series:
    """Dates such as 01/03/2024. If the order is not known and would matter, that is an error."""
    as_day, as_month = _both_ways(days)
    if day_first is not None:
        return as_day if day_first else as_month
    ambiguous = days.filter(as_day != as_month)
    if len(ambiguous):
        raise WhytreeError(
            f"in column {quoted(name)}, {quoted(ambiguous[0])} could have its day or its month first; "
            "say which with --day-first or --month-first (in Python, read_table's day_first)"
        )
    return as_month.fill_null(as_day)
