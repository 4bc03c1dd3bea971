"""SQLite's dialect."""

import math
import string
from collections.abc import Mapping, Sequence
from fractions import Fraction

from whytree.export.sql.dialect import FIRST_DAY, LAST_DAY, Dialect
from whytree.features.words import SEPARATORS
from whytree.table.cells import moment_text
from whytree.table.schema import Kind, Label, spelled
from whytree.table.zones import OffsetSteps

_FULL_TIME = "0000-00-00 00:00:00.000000"  # times are compared as text, so all are padded to this length
_FIELDS = {"dow": "%w", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"}
_PLAIN = f" {string.ascii_lowercase}{string.digits}"  # the characters that stay as they are among words


class SQLite(Dialect):
    """Dates are ISO text here, and any column may hold text, as all do after `.import`.

    In such a time, the first 19 characters are the date and the whole seconds, and any fraction or zone follows.
    """

    name = "SQLite"
    max_columns = 2000
    max_query_length = 1_000_000_000
    float_type = "REAL"
    whitespace = "char(32, 9, 13, 10)"
    greatest = "max"

    def number(self, value: float) -> str:
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        digits = spelled(float(value))
        if value == 0 or _is_parsed_exactly(digits, value):
            return digits
        mantissa, exponent = binary_parts(value)
        return f"({mantissa} * pow(2, {exponent}))"

    def label(self, value: Label) -> str:
        return str(int(value)) if isinstance(value, bool) else super().label(value)

    def moment(self, microseconds: float, kind: Kind) -> str:
        text = moment_text(microseconds)
        if kind != Kind.DATE:
            text += _FULL_TIME[len(text) :]
        return f"'{text}'"

    def _characters(self, text: str) -> str:
        return f"char({', '.join(str(ord(character)) for character in text)})"

    def words_in(self, text: str, capitals: Mapping[str, str]) -> str:
        """With no regular expressions, each round replaces all of the next character that is not plain."""
        # Its functions stop at a NUL, but for the one that writes JSON. A backslash is a separator too.
        without_nuls = rf"json_extract(replace(replace(json_quote({text}), '\\', ' '), '\u0000', ' '), '$')"
        character = "substr(rest, 1, 1)"
        # unicode() gives U+FFFD for some other characters too, so a separator that stands alone is sought as text.
        alone = self._characters("".join(chr(first) for first, last in SEPARATORS if first == last))
        in_runs = [f"unicode(rest) BETWEEN {first} AND {last}" for first, last in SEPARATORS if first < last]
        is_separator = " OR ".join([*in_runs, f"instr({alone}, {character})"])
        others = {capital: letter for capital, letter in capitals.items() if not capital.isascii()}
        letter = character
        if others:
            place = f"instr({self.text(''.join(others))}, {character})"
            letter = f"substr({character} || {self.text(''.join(others.values()))}, {place} + 1, 1)"
        return f"""(WITH RECURSIVE whytree_text(words) AS (SELECT lower({without_nuls})),
      whytree_rounds(words, rest) AS (
        SELECT words, ltrim(words, '{_PLAIN}') FROM whytree_text
        UNION ALL
        SELECT replace(words, {character}, CASE WHEN {is_separator} THEN ' ' ELSE {letter} END),
          ltrim(replace(rest, {character}, ''), '{_PLAIN}')
        FROM whytree_rounds WHERE rest <> ''
      ) SELECT words FROM whytree_rounds WHERE rest = '')"""

    def field_of(self, time: str, field: str) -> str:
        return f"CAST(strftime('{_FIELDS[field]}', {time}) AS INTEGER)"

    def date_of(self, time: str) -> str:
        return f"date({time})"

    def time_of(self, time: str) -> str:
        return f"time({time})"

    def seconds_of(self, time: str) -> str:
        return f"strftime('%s', {time}) + 0"

    def time_at(self, seconds: str) -> str:
        return f"datetime({seconds}, 'unixepoch')"

    def lookup(self, value: str, keys: Sequence[str], results: Sequence[str]) -> str:
        return self._lookup_by_case(value, keys, results)  # it has no arrays

    def _number_in(self, cell: str, is_single: bool) -> str:
        failure = f"WHEN {cell} GLOB '*[0-9]*' THEN {_failure('not a number', cell)}"
        return f"CASE WHEN {cell} = CAST({cell} AS NUMERIC) THEN CAST({cell} AS REAL) {failure} END"

    def _number_in_clock(self, cell: str) -> str:
        return self._number_in(cell, is_single=False)  # not through text, which has only 15 digits of a number

    def _seconds_in(self, text: str) -> str:
        padded = f"CASE WHEN substr({text}, 2, 1) = ':' THEN '0' || {text} ELSE {text} END"
        seconds = "substr(c, 1, 2) * 3600 + substr(c, 4, 2) * 60 + CAST(substr(c, 7) AS REAL)"
        failure = _failure("not a time of day", "c")
        return f"(SELECT CASE WHEN c GLOB '*[^0-9:.]*' THEN {failure} ELSE {seconds} END FROM (SELECT {padded} AS c))"

    def _moment_in(self, cell: str, as_date: bool, offsets: OffsetSteps | None) -> str:
        if as_date:
            return f"date({_in_whole_seconds(cell)})"
        time = self.in_utc(cell)
        if offsets is not None:
            seconds = self._offset_at("c || '.000000'", offsets)
            moved = f"CASE WHEN {self.has_zone(cell)} THEN c ELSE datetime(c, (0 - {seconds}) || ' seconds') END"
            time = f"(SELECT {moved} FROM (SELECT {time} AS c))"
        fraction = f"substr(printf('%.6f', '0' || substr({cell}, 20)), 2)"
        return f"{time} || {fraction}"

    def in_utc(self, cell: str) -> str:
        return f"datetime({_in_whole_seconds(cell)})"

    def has_zone(self, cell: str) -> str:
        return f"{cell} GLOB '*:*[Zz+-]*'"

    def _microseconds(self, moment: str) -> str:
        since_1970 = "strftime('%s', substr(m, 1, 19)) * 1000000 + substr(m, 21)"
        return f"(SELECT CAST({since_1970} AS REAL) FROM (SELECT {moment} AS m))"

    def _lower(self, text: str, ascii_only: bool) -> str:
        return f"lower({text})"


def _is_parsed_exactly(digits: str, value: float) -> bool:
    """Whether SQLite surely reads these digits as this value.

    Its parser can be a bit out for a decimal that is very large or small, or nearly midway between two doubles.
    """
    if not 1e-20 < abs(value) < 1e20:
        return False
    gap_between_doubles = math.ulp(math.nextafter(value, 0))
    return abs(Fraction(digits) - Fraction(value)) < 0.49 * gap_between_doubles


def _failure(message: str, value: str) -> str:
    """An expression that fails. A query has no way to raise an error, but a bad JSON path does, and shows its text."""
    return f"json_extract('0', '{message}: ' || {value})"


def _in_whole_seconds(cell: str) -> str:
    """A time as SQLite's date functions need it.

    They would round a fraction of a second to the millisecond, and they take +02:00 but not +02 or +0200.
    """
    time = f"substr({cell}, 1, 19) || ltrim(substr({cell}, 20), '.0123456789')"
    add_minutes = f"WHEN {cell} GLOB '*:*[+-][0-9][0-9]' THEN {time} || ':00'"
    add_colon = (
        f"WHEN {cell} GLOB '*:*[+-][0-9][0-9][0-9][0-9]' THEN substr({time}, 1, 22) || ':' || substr({cell}, -2)"
    )
    endless = f"WHEN 'infinity' THEN '{LAST_DAY}' WHEN '-infinity' THEN '{FIRST_DAY}'"
    return f"CASE {cell} {endless} ELSE CASE {add_minutes} {add_colon} ELSE {time} END END"


def binary_parts(value: float) -> tuple[int, int]:
    """A value as a whole number and the power of two that it is multiplied by."""
    if math.isinf(value):
        return int(math.copysign(2, value)), 1023  # whose product overflows
    numerator, denominator = value.as_integer_ratio()
    lowest_bit = numerator & -numerator
    trailing_zeros = max(0, lowest_bit.bit_length() - 1)
    return numerator >> trailing_zeros, trailing_zeros - (denominator.bit_length() - 1)
