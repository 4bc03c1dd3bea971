"""How each database spells names and values, and reads a user's column as the model would."""

import math
import string
from collections.abc import Sequence
from fractions import Fraction

from whytree.errors import WhytreeError, quoted
from whytree.export.inputs import Input
from whytree.table.cells import moment_text
from whytree.table.schema import BOOLEAN_WORDS, Column, Kind, Label, spelled
from whytree.table.zones import OffsetSteps

_TRUTHS = {word: int(truth) for word, truth in BOOLEAN_WORDS.items()} | {
    "0.00": 0,
    "1.00": 1,
}  # as a NUMERIC is written
_FIRST_DAY = "0001-01-03"  # a zone's offset must not take either of these out of range
_LAST_DAY = "9999-12-29"


def identifier(name: str) -> str:
    if not name or "\0" in name:
        raise WhytreeError(f"SQL cannot have the name {quoted(name)}; rename it")
    return '"' + name.replace('"', '""') + '"'


class Dialect:
    """What is written here is PostgreSQL's."""

    name, most_columns, most_letters = "PostgreSQL", 1600, 500_000_000
    row = "x"
    real, spaces = "DOUBLE PRECISION", "E' \\t\\r\\n'"

    def text(self, value: str) -> str:
        """With E, a backslash means the same whatever the server's settings."""
        if "\0" in value:
            raise WhytreeError(f"SQL cannot have the value {quoted(value)}")
        escaped = "\\" in value and self.name == "PostgreSQL"
        return "E" * escaped + "'" + (value.replace("\\", "\\\\") if escaped else value).replace("'", "''") + "'"

    def number(self, value: float) -> str:
        """DuckDB reads plain digits as a decimal, and may turn a long one into the wrong double."""
        words = spelled(float(value))
        return words if len(words) <= 15 and math.isfinite(value) else f"CAST('{words}' AS {self.real})"

    def result(self, value: float) -> str:
        """With an exponent, DuckDB takes it for a double."""
        return repr(value) + "e0" * (self.name == "DuckDB" and "e" not in repr(value))

    def label(self, value: Label) -> str:
        return self.text(value) if isinstance(value, str) else str(value).upper()

    def moment(self, microseconds: float, column: Column) -> str:
        return f"{'DATE' if column.kind == Kind.DATE else 'TIMESTAMP'} '{moment_text(microseconds)}'"

    def microseconds(self, moment: str) -> str:
        return f"CAST(extract(epoch FROM {moment}) * 1000000 AS {self.real})"

    def read(self, given: Input, coded: bool) -> str:
        """NULL for every kind of blank. `coded` gives a number for any column, and not labels or dates."""
        column = given.column
        cell = f"t.{identifier(column.name)}"
        if column.is_clock:
            text = f"CAST({cell} AS TEXT)"
            # SQLite's text has only 15 digits of a number, and DuckDB would refuse to cast a TIME to one.
            number = self._number_in(cell if self.name == "SQLite" else text, is_single=False)
            return f"CASE WHEN {text} LIKE '%:%' THEN {self._seconds_in(text)} ELSE {number} END"
        if column.kind == Kind.NUMBER:
            return self._number_in(cell, given.is_single)
        if column.kind in (Kind.DATE, Kind.DATETIME):
            moment = self._moment_in(cell, column.kind == Kind.DATE, given.offsets)
            return self.microseconds(moment) if coded else moment
        results = [str(code) if coded else self.text(spelled(label)) for code, label in enumerate(column.labels)]
        if column.has_numbered_categories:
            number = self._number_in(cell, given.is_single)
            return self._lookup(number, [self.number(float(label)) for label in column.labels], results)
        text, keys = f"CAST({cell} AS TEXT)", _TRUTHS if column.kind == Kind.BOOLEAN else column.finder.folded
        places = {self.text(key): place for key, place in keys.items() if place >= 0}
        ascii_only = all(map(str.isascii, keys))
        loosely = self._lookup(
            self._lower(f"trim({text}, {self.spaces})", ascii_only), list(places), [results[p] for p in places.values()]
        )
        exact = sorted(set(range(len(results))) - set(places.values()))
        if not exact:
            return loosely
        exactly = self._lookup(text, [self.text(spelled(column.labels[p])) for p in exact], [results[p] for p in exact])
        return f"coalesce({exactly}, {loosely})" if places else exactly

    def _number_in(self, cell: str, is_single: bool) -> str:
        """Words are blanks, but other text with digits must fail.

        A `real` is the decimal that it shows, so that 0.6 stays 0.6, unless training too had the column as float32.
        """
        text = f"CAST({cell} AS TEXT)"
        cases = [f"WHEN pg_typeof({cell}) = 'money'::regtype THEN {text}::money::numeric::float8"]
        if is_single:
            cases.append(f"WHEN pg_typeof({cell}) = 'real'::regtype THEN nullif({text}, 'NaN')::real::float8")
        cases.append(f"WHEN {text} ~ '[0-9]|^-?Infinity$' THEN CAST({text} AS {self.real})")
        cases.append(f"WHEN {text} IN ('true', 'false') THEN CAST({text} = 'true' AS INT)")
        return f"CASE {' '.join(cases)} END"

    def _seconds_in(self, text: str) -> str:
        """Of a time of day."""
        return f"CAST(extract(epoch FROM CAST({text} AS TIME)) AS {self.real})"

    def _moment_in(self, cell: str, day: bool, offsets: OffsetSteps | None) -> str:
        """In UTC, whatever the session's zone. An infinite date is the last or the first that there can be."""
        moment = self._in_utc(cell)
        if offsets is not None:
            seconds = self._offset_at(f"CAST({cell} AS TIMESTAMP)", offsets)
            moment = f"{moment} - CASE WHEN {self._has_zone(cell)} THEN 0 ELSE {seconds} END * INTERVAL '1 second'"
        last = f"WHEN {cell} = 'infinity' THEN TIMESTAMP '{_LAST_DAY}'"
        first = f"WHEN {cell} = '-infinity' THEN TIMESTAMP '{_FIRST_DAY}'"
        moment = f"CASE {last} {first} ELSE {moment} END"
        return f"CAST({moment} AS DATE)" if day else moment

    def _in_utc(self, cell: str) -> str:
        """A time with no zone stays as it is."""
        return f"(TIMESTAMP 'epoch' + CAST(extract(epoch FROM {cell}) || ' seconds' AS INTERVAL))"

    def _has_zone(self, cell: str) -> str:
        return f"pg_typeof({cell}) = 'timestamptz'::regtype"

    def _offset_at(self, clock_time: str, steps: OffsetSteps) -> str:
        """In seconds."""
        seconds = [round(offset / 1e6) for offset in steps.offsets.tolist()]
        changes = [self.moment(change, Column("", Kind.DATETIME)) for change in steps.changes.tolist()]
        cases = "".join(
            f"WHEN {clock_time} < {change} THEN {offset} " for change, offset in zip(changes, seconds, strict=False)
        )
        return f"CASE {cases}ELSE {seconds[-1]} END" if cases else f"({seconds[0]})"

    def _lower(self, text: str, ascii_only: bool) -> str:
        return f'lower({text} COLLATE "C")'

    def _lookup(self, key: str, keys: Sequence[str], results: Sequence[str]) -> str:
        if len(keys) > 50 and self.name != "SQLite":  # so long a CASE is slow to plan
            kind = "TEXT" if keys[0].endswith("'") else self.real
            return f"(ARRAY[{', '.join(results)}])[array_position(CAST(ARRAY[{', '.join(keys)}] AS {kind}[]), {key})]"
        return f"CASE {key}" + "".join(f" WHEN {a} THEN {b}" for a, b in zip(keys, results, strict=True)) + " END"


class _DuckDB(Dialect):
    name, most_columns, real, spaces = "DuckDB", 1_000_000, "DOUBLE", "e' \\t\\r\\n'"
    row = "whytree_x"  # here it is a column, so it must not be one of the user's

    def microseconds(self, moment: str) -> str:
        return f"CAST(epoch_us({moment}) AS DOUBLE)"

    def _number_in(self, cell: str, is_single: bool) -> str:
        return f"CASE WHEN CAST({cell} AS TEXT) ~ '.*[0-9].*|-?inf|true|false' THEN CAST({cell} AS DOUBLE) END"

    def _in_utc(self, cell: str) -> str:
        return f"make_timestamp(epoch_us({cell}))"

    def _has_zone(self, cell: str) -> str:
        return f"typeof({cell}) = 'TIMESTAMP WITH TIME ZONE'"

    def _lower(self, text: str, ascii_only: bool) -> str:
        """Its lower() folds É too, which the model does not."""
        return (
            f"lower({text})"
            if ascii_only
            else f"translate({text}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')"
        )


class _SQLite(Dialect):
    """Dates are ISO text, and any column may hold text, as all do after `.import`."""

    name, most_columns, most_letters = "SQLite", 2000, 1_000_000_000
    real, spaces = "REAL", "char(32, 9, 13, 10)"

    def number(self, value: float) -> str:
        """Its parser can be a bit out for a decimal nearly midway between doubles, or one very large or small."""
        if math.isinf(value):
            return f"{math.copysign(9, value):g}e999"
        words = spelled(float(value))
        if value == 0 or (
            1e-20 < abs(value) < 1e20
            and abs(Fraction(words) - Fraction(value)) < 0.49 * math.ulp(math.nextafter(value, 0))
        ):
            return words
        return "({} * pow(2, {}))".format(*binary_parts(value))

    def label(self, value: Label) -> str:
        return str(int(value)) if isinstance(value, bool) else super().label(value)

    def moment(self, microseconds: float, column: Column) -> str:
        words = moment_text(microseconds)
        return f"'{words}{'' if column.kind == Kind.DATE else '0000-00-00 00:00:00.000000'[len(words) :]}'"

    def microseconds(self, moment: str) -> str:
        since = "strftime('%s', substr(m, 1, 19)) * 1000000 + substr(m, 21)"
        return f"(SELECT CAST({since} AS REAL) FROM (SELECT {moment} AS m))"

    def _number_in(self, cell: str, is_single: bool) -> str:
        """A query has no way to raise an error here, but a bad JSON path does, and shows its text."""
        failure = f"WHEN {cell} GLOB '*[0-9]*' THEN json_extract('0', 'not a number: ' || {cell})"
        return f"CASE WHEN {cell} = CAST({cell} AS NUMERIC) THEN CAST({cell} AS REAL) {failure} END"

    def _seconds_in(self, text: str) -> str:
        padded = f"CASE WHEN substr({text}, 2, 1) = ':' THEN '0' || {text} ELSE {text} END"
        seconds = "substr(c, 1, 2) * 3600 + substr(c, 4, 2) * 60 + CAST(substr(c, 7) AS REAL)"
        failure = "json_extract('0', 'not a time of day: ' || c)"
        return f"(SELECT CASE WHEN c GLOB '*[^0-9:.]*' THEN {failure} ELSE {seconds} END FROM (SELECT {padded} AS c))"

    def _moment_in(self, cell: str, day: bool, offsets: OffsetSteps | None) -> str:
        """Its own functions round to the millisecond, so the fraction of a second is kept from them."""
        whole = f"substr({cell}, 1, 19) || ltrim(substr({cell}, 20), '.0123456789')"
        zone = f"{cell} GLOB '*:*[+-][0-9][0-9]"  # they take only +02:00, and not +02 or +0200
        parted = f"substr({whole}, 1, 22) || ':' || substr({cell}, -2)"
        whole = f"CASE WHEN {zone}' THEN {whole} || ':00' WHEN {zone}[0-9][0-9]' THEN {parted} ELSE {whole} END"
        endless = f"WHEN 'infinity' THEN '{_LAST_DAY}' WHEN '-infinity' THEN '{_FIRST_DAY}'"
        whole = f"CASE {cell} {endless} ELSE {whole} END"
        if day:
            return f"date({whole})"
        time = f"datetime({whole})"
        if offsets is not None:
            has_zone = f"{cell} GLOB '*:*[Zz+-]*'"
            seconds = self._offset_at("c || '.000000'", offsets)
            moved = f"CASE WHEN {has_zone} THEN c ELSE datetime(c, (0 - {seconds}) || ' seconds') END"
            time = f"(SELECT {moved} FROM (SELECT {time} AS c))"
        return f"{time} || substr(printf('%.6f', '0' || substr({cell}, 20)), 2)"

    def _lower(self, text: str, ascii_only: bool) -> str:
        return f"lower({text})"


def binary_parts(value: float) -> tuple[int, int]:
    """A whole number and the power of two that it is multiplied by."""
    if math.isinf(value):
        return int(math.copysign(2, value)), 1023
    top, bottom = value.as_integer_ratio()
    zeros = max(0, (top & -top).bit_length() - 1)
    return top >> zeros, zeros + 1 - bottom.bit_length()


DIALECTS = {"sqlite": _SQLite(), "duckdb": _DuckDB(), "postgresql": Dialect()}
