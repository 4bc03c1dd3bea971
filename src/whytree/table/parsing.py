"""Read text as numbers, booleans and dates, in the ways that people write them. What cannot be read becomes null."""

import polars as pl

from whytree.errors import WhytreeError, quoted

# In lower case. Among numbers and dates all of these mean a blank; among categories, only the first few.
TEXT_BLANKS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
BLANKS = (*TEXT_BLANKS, "-", "--", "–", "—", ".", "none", "nat", "nil", "n.a.", "missing")

_CURRENCY = "[$€£¥₹]"
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%d%B%Y")
_DAY_AND_MONTH = r"^(\d{1,2})(?:/(\d{1,2})/(\d{4}|\d\d)|[-.](\d{1,2})[-.](\d{4}))$"
_CLOCK = (
    r"(?i)[T ]+(?<hour>\d{1,2}):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?$"
)


def tidied(text: pl.Series) -> pl.Series:
    """Without the differences that nobody can see."""
    return text.str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ").str.strip_chars(" \t\r\n\0\u200b\ufeff")


def without_blanks(text: pl.Series, blanks: tuple[str, ...] = BLANKS) -> pl.Series:
    return text.set(text.str.to_lowercase().is_in(blanks).fill_null(False), None)


def numbers_in(text: pl.Series, decimal: str) -> pl.Series:
    """Such as 1,234.5, $1,200, 12% (which is 12) and (300) (which is -300)."""
    point, group = (r"\.", "[, '’]") if decimal == "." else (",", "[. '’]")
    bare = text.str.normalize("NFKC").str.replace("−", "-").str.replace(f"{_CURRENCY} ?| ?({_CURRENCY}|%)$", "")
    bare = bare.str.replace(r"^\((.*)\)$", "-$1")
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}"  # the last is the Indian grouping
    valid = bare.str.contains(rf"(?i)^[+-]?((({whole})({point}\d*)?|{point}\d+)(e[+-]?\d+)?|inf|infinity)$")
    plain = bare.str.replace_all(group, "").str.replace(point, ".")
    return plain.set(~valid.fill_null(False), None).cast(pl.Float64, strict=False)


def booleans_in(text: pl.Series, loosely: bool) -> pl.Series:
    meanings = {"true": True, "false": False}
    if loosely:
        meanings |= {"yes": True, "no": False, "1": True, "0": False, "1.0": True, "0.0": False}
    return text.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def moments_in(text: pl.Series, name: str, day_first: bool | None) -> pl.Series:
    """Dates, or if any has a time of day, times in UTC."""
    days = text.str.replace(_CLOCK, "")
    short_year = days.str.contains(r"^\d{1,2}[- ]?[A-Za-z]{3}[- ]?\d\d$")
    long_year = days.set(~days.str.contains(r"^\d{4}\D|\D\d{4}$").fill_null(False), None)
    dates = pl.select(
        pl.coalesce(
            _day_and_month(days, name, day_first),
            pl.when(short_year).then(days.str.replace_all("[- ]", "").str.to_date("%d%b%y", strict=False)),
            pl.when(~days.str.contains(_DAY_AND_MONTH)).then(
                pl.coalesce(long_year.str.to_date(form, strict=False) for form in _DATE_FORMATS)
            ),
        )
    ).to_series()
    clock = text.str.extract_groups(_CLOCK).struct.unnest()
    if not clock["hour"].is_not_null().any():
        return dates
    hour, minute, second, zone_hour, zone_minute = (
        pl.col(part).cast(pl.Float64, strict=False).fill_null(0)
        for part in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone = (zone_hour * 60 + zone_minute) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    microseconds = (((hour * 60 + minute - zone) * 60 + second) * 1e6).round().cast(pl.Int64)
    return clock.select(pl.lit(dates).cast(pl.Datetime("us")) + pl.duration(microseconds=microseconds)).to_series()


def _day_and_month(days: pl.Series, name: str, day_first: bool | None) -> pl.Series:
    """Dates such as 01/03/2024. A number over 12 settles the order for the whole column."""
    one, two, year, other_two, other_year = days.str.extract_groups(_DAY_AND_MONTH).struct.unnest()
    two, year = two.fill_null(other_two), year.fill_null(other_year)
    year = pl.select(
        pl.when(year.str.len_bytes() == 4).then(pl.lit("")).when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19"))
        + year
    ).to_series()
    as_day, as_month = (
        (year + "-" + b + "-" + a).str.to_date("%Y-%m-%d", strict=False) for a, b in ((one, two), (two, one))
    )
    if day_first is None:
        only_day, only_month = (
            days.filter(as_day.is_not_null() & as_month.is_null()),
            days.filter(as_month.is_not_null() & as_day.is_null()),
        )
        either = days.filter(as_day != as_month)
        if len(only_day) and len(only_month):
            both = f"{quoted(only_day[0])} and {quoted(only_month[0])}"
            raise WhytreeError(f"column {quoted(name)} has both {both}; write its dates in one order")
        if len(either) and not len(only_day) and not len(only_month):
            raise WhytreeError(
                f"in column {quoted(name)}, {quoted(either[0])} could have its day or its month first; "
                "say which with --day-first or --month-first (in Python, read_table's day_first)"
            )
        day_first = not len(only_month)
    return as_day if day_first else as_month
