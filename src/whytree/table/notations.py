"""Numbers and dates in a notation of their own: units, limits, months, times of day and durations."""

import re

import polars as pl

from whytree.table.parsing import LAST_SHORT_YEAR, hour_of_day, numbers_in

_DIGITS = r"[-+−]?(?:\d[\d.,]*|[.,]\d+)"
_UNIT = r"(?:sq |cu |fl )?(?:[^\W\d_]|°){1,12}(?:/[^\W\d_]{1,8})?[23²³]?\.?"
_LIMIT = r"^(?<sign>[<>]=?|[≤≥]) ?(?<number>[^<>]+)$"
WITH_UNIT = rf"^((?:[<>]=? ?|[≤≥] ?)?{_DIGITS})( ?)({_UNIT})$"
MONTH = (
    r"(?i)^(?:(?<year>(?:19|20)\d\d)(?:[-/M](?<month>\d\d)|[- ](?<name>[a-z]{3,9})|[- ]?Q(?<quarter>[1-4]))"
    r"|(?:(?<month_first>\d\d?)[-/]|(?<name_first>[a-z]{3,9})\.?[-/ ]?|Q(?<quarter_first>[1-4])[-/ ]?)"
    r"(?<year_last>(?:19|20)\d\d)"
    r"|(?<short_name>[a-z]{3})-(?<short_year>\d\d))$"
)
_MONTH_NAMES = "january february march april may june july august september october november december".split()
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTH_NAMES, 1) for size in (3, 4, len(name))}
CLOCK = (
    r"(?i)^(?:(?<days>-?\d{1,6}) days?,? \+?)?"
    r"(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))? ?(?<half>[ap]m)?$"
)
SURELY_CLOCK = r"(?i)\d\d:|:0|m$|day"  # which a ratio such as 1:20 would not match
DURATION = r"day|:.*:"
_NO_UNITS = re.compile(r"(?i:e[23]?|[ap]m)")  # the ends of 1e3 and 9am
_MULTIPLES = ("k", "K", "M", "B", "bn", "mn")  # as in 50k, which a later file might write as 50000
_GRADE = re.compile(r"[A-Z]|WD|X+[LS]")
_DAYS_IN_A_MONTH = 31
_MAX_SHORT_YEARS = 20  # more different numbers than this, all under 32, are likelier to be days than years
_MAX_GRADES = 10  # a column of up to so many values such as 4G or 2B holds names, and not volts or watts
_MAX_WORDS = 0.05  # the share of a column of numbers with units that may be stray words
_PAST_LIMIT_DIGITS = 3  # "<0.5" becomes 0.4999: just under, and still short enough to print
_EXACT_DIGITS = 15  # the decimal digits that survive in a float64
MAX_VERSIONS = 30  # a column with more different values is taken for measurements
_LAST_MINOR = 30  # 12.50 is a price
# No ".0": a program or a person who writes 2.00 or 2.05 means decimals.
VERSION = re.compile(r"\d+(\.[1-9]\d?)?")


def shared_unit(values: pl.Series, counts: pl.Series) -> str | None:
    """The unit, such as "kg", that follows every number among these distinct cells, which occur so many times."""
    has_digits = values.str.contains(r"\d")
    numbers = values.filter(has_digits)
    n_words = counts.filter(~has_digits).sum()
    if not len(numbers) or n_words > _MAX_WORDS * int(counts.filter(has_digits).sum()):
        return None
    digits, space, units = numbers.str.extract_groups(WITH_UNIT).struct.unnest()
    if units.has_nulls() or digits.str.contains(r"^0\d").any():
        return None
    spellings = sorted(units.unique().to_list(), key=len)
    unit = spellings[-1]
    if not set(spellings) <= spellings_of(unit) or _NO_UNITS.fullmatch(unit):
        return None
    are_grades = _GRADE.fullmatch(unit) and len(numbers) <= _MAX_GRADES
    if (are_grades or unit in _MULTIPLES) and (space == "").all():
        return None
    return unit


def spellings_of(unit: str) -> set[str]:
    """The ways to write a unit: its singular and plural if it is a word, and else itself alone."""
    singular = unit.removesuffix("s")
    return {singular, f"{singular}s"} if len(singular) >= 2 and singular.isalpha() else {unit}


def without_unit(text: pl.Series, unit: str) -> pl.Series:
    """The text with this unit taken off its numbers. Cells that have another unit, or none, stay as they are."""
    units = "|".join(map(pl.escape_regex, sorted(spellings_of(unit))))
    return text.str.replace(rf"(\d[.,]?)\s?(?:{units})[\s\x00]*$", "$1")


def limits_in(text: pl.Series, decimal: str) -> pl.Series:
    """For a cell such as "<0.5" or ">100", a number just past that limit. Null for any other."""
    signs, digits = text.str.extract_groups(_LIMIT).struct.unnest()
    fractions = digits.str.extract(r"\.(\d+)" if decimal == "." else r",(\d+)")
    decimals = fractions.str.len_chars().fill_null(0) + _PAST_LIMIT_DIGITS
    directions = signs.replace_strict({"<": -1, ">": 1}, default=0, return_dtype=pl.Int8)
    rows = zip(numbers_in(digits, decimal), directions, decimals, strict=True)
    moved = [None if limit is None else _just_past(limit, direction, places) for limit, direction, places in rows]
    return pl.Series(moved, dtype=pl.Float64)


def _just_past(limit: float, direction: int, decimals: int) -> float:
    """The limit, moved by one in this decimal place."""
    step = 10.0**-decimals
    if 0 < abs(limit) < 1e-3:  # written as 1e-9, it has fewer decimals than its size needs
        step = min(step, abs(limit) * 10.0**-_PAST_LIMIT_DIGITS)
    return float(f"{limit + direction * step:.{_EXACT_DIGITS}g}")


def months_in(text: pl.Series) -> pl.Series:
    """The first day of each month or quarter, such as "Jan-2019", "2019-01" or "2019Q1". Null for any other cell."""

    def number(*parts: str) -> pl.Expr:
        return pl.coalesce(parts).cast(pl.Int32, strict=False)

    short_year = number("short_year")
    century = pl.when(short_year > LAST_SHORT_YEAR).then(1900).otherwise(2000)
    year = pl.coalesce(number("year", "year_last"), short_year + century)
    name = pl.coalesce("name", "name_first", "short_name").str.to_lowercase()
    month = pl.coalesce(
        number("month", "month_first"),
        name.replace_strict(_MONTH_NUMBERS, default=None, return_dtype=pl.Int32),
        3 * number("quarter", "quarter_first") - 2,
    )
    first_day = pl.date(year, pl.when(month.is_between(1, 12)).then(month), 1)
    return text.str.extract_groups(MONTH).struct.unnest().select(first_day).to_series().alias("")


def are_seasons(text: pl.Series) -> bool:
    """Whether every cell is like "2010-11", a year and the next, and so names no month."""
    years, ends = text.drop_nulls().str.extract_groups(r"^\d\d(\d\d)[-/](\d\d)$").struct.unnest()
    return not years.has_nulls() and ((years.cast(pl.Int32) + 1) % 100 == ends.cast(pl.Int32)).all()


def may_be_days(text: pl.Series) -> bool:
    """Whether these distinct cells are like "Jan-05", with nothing to show that their numbers are years."""
    ends = text.str.extract(r"^[A-Za-z]{3}-(\d\d)$").drop_nulls().cast(pl.Int32)
    if not len(ends) or not ends.is_between(1, _DAYS_IN_A_MONTH).all():
        return False
    return ends.n_unique() > min(_MAX_SHORT_YEARS, len(ends) // 2)  # a year has several months


def seconds_in(text: pl.Series) -> pl.Series:
    """The seconds in a time of day such as "09:30" or a duration such as "2 days 09:30:00". Null for any other cell."""

    def part(group: str) -> pl.Expr:
        return pl.col(group).cast(pl.Float64, strict=False)

    hours = part("days").fill_null(0) * 24 + hour_of_day(part("hour"), pl.col("half"))
    seconds = (hours * 60 + part("minute")) * 60 + part("second").fill_null(0)
    return text.str.extract_groups(CLOCK).struct.unnest().select(seconds).to_series().alias("")


def version_clash(values: list[str]) -> tuple[str, str] | None:
    """Among a few distinct cells that look like versions, two that numbers would merge (1.1 and 1.10) or would
    put in the wrong order (3.9 and 3.10)."""
    if len(values) > MAX_VERSIONS or not all(map(VERSION.fullmatch, values)):
        return None
    if any(int(value.partition(".")[2] or 0) > _LAST_MINOR for value in values):
        return None
    merged = [(value, f"{value}0") for value in values if "." in value]
    misordered = [(value, f"{value[:-1]}10") for value in values if value.endswith(".9")]
    return next((pair for pair in merged + misordered if pair[1] in values), None)
