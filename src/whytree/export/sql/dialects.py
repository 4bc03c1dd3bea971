"""How each database spells names and values, and reads a user's column as the model would."""

import math
import string
from collections.abc import Sequence
from fractions import Fraction

from whytree.errors import WhytreeError, quoted
from whytree.table.cells import moment_text
from whytree.table.schema import Column, Kind, Label, spelled

_TRUTHS = {"false": 0, "no": 0, "0": 0, "0.0": 0, "0.00": 0, "true": 1, "yes": 1, "1": 1, "1.0": 1, "1.00": 1}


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

    def read(self, column: Column, coded: bool) -> str:
        """NULL for every kind of blank. `coded` gives a number for any column, and not labels or dates."""
        cell = f"t.{identifier(column.name)}"
        if column.kind == Kind.NUMBER:
            return self._number_in(cell)
        if column.kind in (Kind.DATE, Kind.DATETIME):
            moment = self._moment_in(cell, column.kind == Kind.DATE)
            return self.microseconds(moment) if coded else moment
        results = [str(code) if coded else self.text(spelled(label)) for code, label in enumerate(column.labels)]
        if column.has_numbered_categories:
            return self._lookup(self._number_in(cell), [self.number(float(label)) for label in column.labels], results)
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

    def _number_in(self, cell: str) -> str:
        """Words are blanks, but other text with digits must fail. Through text, a `real` 0.6 stays 0.6."""
        text = f"CAST({cell} AS TEXT)"
        truth = f"WHEN {text} IN ('true', 'false') THEN CAST({text} = 'true' AS INT)"
        return f"CASE WHEN {text} ~ '[0-9]|^-?Infinity$' THEN CAST({text} AS {self.real}) {truth} END"

    def _moment_in(self, cell: str, day: bool) -> str:
        """In UTC, whatever the session's zone."""
        moment = f"(TIMESTAMP 'epoch' + CAST(extract(epoch FROM {cell}) || ' seconds' AS INTERVAL))"
        return f"CAST({moment} AS DATE)" if day else moment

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

    def _number_in(self, cell: str) -> str:
        return f"CASE WHEN CAST({cell} AS TEXT) ~ '.*[0-9].*|-?inf|true|false' THEN CAST({cell} AS DOUBLE) END"

    def _moment_in(self, cell: str, day: bool) -> str:
        return f"CAST(make_timestamp(epoch_us({cell})) AS DATE)" if day else f"make_timestamp(epoch_us({cell}))"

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

    def _number_in(self, cell: str) -> str:
        """A query has no way to raise an error here, but a bad JSON path does, and shows its text."""
        failure = f"WHEN {cell} GLOB '*[0-9]*' THEN json_extract('0', 'not a number: ' || {cell})"
        return f"CASE WHEN {cell} = CAST({cell} AS NUMERIC) THEN CAST({cell} AS REAL) {failure} END"

    def _moment_in(self, cell: str, day: bool) -> str:
        """Its own functions round to the millisecond, so the fraction of a second is kept from them."""
        whole = f"substr({cell}, 1, 19) || ltrim(substr({cell}, 20), '.0123456789')"
        zone = f"{cell} GLOB '*:*[+-][0-9][0-9]"  # they take only +02:00, and not +02 or +0200
        parted = f"substr({whole}, 1, 22) || ':' || substr({cell}, -2)"
        whole = f"CASE WHEN {zone}' THEN {whole} || ':00' WHEN {zone}[0-9][0-9]' THEN {parted} ELSE {whole} END"
        return f"date({whole})" if day else f"datetime({whole}) || substr(printf('%.6f', '0' || substr({cell}, 20)), 2)"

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
