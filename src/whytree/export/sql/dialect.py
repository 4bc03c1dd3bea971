"""How a database spells names and values, and reads a user's column as the model would."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from whytree.errors import WhytreeError, quoted
from whytree.export.inputs import SPACES, Input, separator_class
from whytree.table.booleans import BOOLEAN_WORDS
from whytree.table.cells import moment_text
from whytree.table.schema import SECOND, TEXT_BLANKS, Column, Kind, Label, folded, spelled
from whytree.table.zones import OffsetSteps

# These stand for infinite dates. A zone's offset must not take either out of range.
FIRST_DAY = "0001-01-03"
LAST_DAY = "9999-12-29"

_BOOLEAN_CODES = {word: int(truth) for word, truth in BOOLEAN_WORDS.items()}
_EXACT_DIGITS = 15  # the decimal digits that survive in a float64
_MAX_CASE_KEYS = 50  # a longer CASE is slow to plan


def identifier(name: str) -> str:
    """A name in double quotes."""
    if not name or "\0" in name:
        raise WhytreeError(f"SQL cannot have the name {quoted(name)}; rename it")
    return '"' + name.replace('"', '""') + '"'


def cell_of(column: Column) -> str:
    """A column of the user's table, which every query calls `t`."""
    return f"t.{identifier(column.name)}"


def step_at(value: str, changes: Sequence[object], results: Sequence[int]) -> str:
    """The result for the first of the ascending changes that a value is under, or else the last result."""
    cases = "".join(f"WHEN {value} < {change} THEN {result} " for change, result in zip(changes, results, strict=False))
    return f"CASE {cases}ELSE {results[-1]} END" if cases else f"({results[0]})"


class Dialect(ABC):
    """What the databases have in common. Its methods take and return pieces of SQL."""

    name: str
    max_columns: int
    max_query_length = 500_000_000  # letters; PostgreSQL takes 1 GB, and a letter may be more than one byte
    float_type: str
    whitespace: str  # an expression for the characters that the model trims
    row_alias = "x"  # what a query of CASEs calls the row, once its values are read
    clock_alias = "clock"  # what a query calls the row's dates, as their zones' clocks show them
    reserved_columns: tuple[str, ...] = ()  # that a query puts beside the user's
    greatest = "greatest"  # the function that gives the largest of its arguments
    whole_division = "/"  # the operator that divides whole numbers and drops the remainder
    fence = ""  # ends a subquery whose values the planner would otherwise work out again at each use
    escape: str  # the format of a code point in a regular expression

    def name_key(self, name: str) -> object:
        """A value that is equal for names which the database cannot tell apart."""
        return folded(name, "")

    def text(self, value: str) -> str:
        """A literal for a string."""
        if "\0" in value:
            raise WhytreeError(f"SQL cannot have the value {quoted(value)}")
        return self._quote(value)

    def _quote(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def number(self, value: float) -> str:
        """An expression for exactly this float64.

        DuckDB reads plain digits as a decimal, and may turn a long one into the wrong double.
        """
        digits = spelled(float(value))
        if len(digits) <= _EXACT_DIGITS and math.isfinite(value):
            return digits
        return f"CAST('{digits}' AS {self.float_type})"

    def result(self, value: float) -> str:
        """A literal for a number that the query returns."""
        return repr(value)

    def label(self, value: Label) -> str:
        """A literal for a class."""
        return self.text(value) if isinstance(value, str) else str(value).upper()

    def moment(self, microseconds: float, kind: Kind) -> str:
        """A literal for a date or a time."""
        return f"{'DATE' if kind == Kind.DATE else 'TIMESTAMP'} '{moment_text(microseconds)}'"

    def read(self, given: Input, coded: bool) -> str:
        """A column of the table `t` as the model reads it, with NULL for every kind of blank.

        If `coded`, it is a number for any column, and not a label or a date.
        """
        column = given.column
        cell = cell_of(column)
        if column.kind == Kind.TEXT:  # a split asks only whether it is blank
            return f"CASE WHEN trim({self.text_in(cell)}, {self._characters(SPACES)}) <> '' THEN 0 END"
        if column.is_clock:
            text = f"CAST({cell} AS TEXT)"
            return f"CASE WHEN {text} LIKE '%:%' THEN {self._seconds_in(text)} ELSE {self._number_in_clock(cell)} END"
        if column.kind == Kind.NUMBER:
            return self._number_in(cell, given.is_single)
        if column.kind in (Kind.DATE, Kind.DATETIME):
            moment = self._moment_in(cell, column.kind == Kind.DATE, given.offsets)
            return self._microseconds(moment) if coded else moment
        results = [str(code) if coded else self.text(spelled(label)) for code, label in enumerate(column.labels)]
        if column.has_numbered_categories:
            keys = [self.number(float(label)) for label in column.labels]
            return self.lookup(self._number_in(cell, given.is_single), keys, results)
        return self._label_in(cell, column, results)

    def text_in(self, cell: str) -> str:
        """A cell of prose, or NULL if it is a blank such as "n/a"."""
        text = f"CAST({cell} AS TEXT)"
        folded_text = self._lower(f"trim({text}, {self.whitespace})", ascii_only=True)
        return f"CASE WHEN {folded_text} NOT IN ({', '.join(map(self.text, TEXT_BLANKS))}) THEN {text} END"

    def _characters(self, text: str) -> str:
        """An expression for a text whose characters could not be seen in a literal."""
        return " || ".join(f"chr({ord(character)})" for character in text)

    def words_in(self, text: str, capitals: Mapping[str, str]) -> str:
        """A text with spaces for its separators, and with these capitals as their letters."""
        spaced = f"""regexp_replace({text} COLLATE "C", {self.text(separator_class(self.escape))}, ' ', 'g')"""
        return f"translate({spaced}, {self.text(''.join(capitals))}, {self.text(''.join(capitals.values()))})"

    def let(self, name: str, value: str, expression: str) -> str:
        """An expression in which a name stands for a value, which is worked out once."""
        return f"(SELECT {expression} FROM (SELECT {value} AS {name}{self.fence}) AS named)"

    def field_of(self, time: str, field: str) -> str:
        """A time's month, day, hour or minute, or its "dow", which is its weekday from 0 for Sunday."""
        return f"CAST(extract({field} FROM {time}) AS INT)"

    def date_of(self, time: str) -> str:
        """The midnight that starts a time's day."""
        return f"date_trunc('day', {time})"

    def time_of(self, time: str) -> str:
        """A time's time of day, which can be compared with text such as '07:30'."""
        return f"CAST({time} AS TIME)"

    def seconds_of(self, time: str) -> str:
        """A time as whole seconds since 1970."""
        return f"CAST(extract(epoch FROM date_trunc('second', {time})) AS BIGINT)"

    def time_at(self, seconds: str) -> str:
        """The time that is so many seconds after the start of 1970."""
        return f"TIMESTAMP 'epoch' + {seconds} * INTERVAL '1 second'"

    def _label_in(self, cell: str, column: Column, results: Sequence[str]) -> str:
        """The result for the label that a cell matches once it is trimmed and its case is folded.

        Labels that differ only in case or spaces must be matched exactly.
        """
        text = f"CAST({cell} AS TEXT)"
        spellings: Mapping[str, int] = _BOOLEAN_CODES if column.kind == Kind.BOOLEAN else column.finder.folded
        codes = {self.text(spelling): code for spelling, code in spellings.items() if code >= 0}
        folded_text = self._lower(f"trim({text}, {self.whitespace})", ascii_only=all(map(str.isascii, spellings)))
        loosely = self.lookup(folded_text, list(codes), [results[code] for code in codes.values()])
        exact_codes = sorted(set(range(len(results))) - set(codes.values()))
        if not exact_codes:
            return loosely
        exact_keys = [self.text(spelled(column.labels[code])) for code in exact_codes]
        exactly = self.lookup(text, exact_keys, [results[code] for code in exact_codes])
        return f"coalesce({exactly}, {loosely})" if codes else exactly

    def lookup(self, value: str, keys: Sequence[str], results: Sequence[str]) -> str:
        """The result for the key that equals a value, or NULL."""
        if len(keys) <= _MAX_CASE_KEYS:
            return self._lookup_by_case(value, keys, results)
        key_type = "TEXT" if keys[0].endswith("'") else self.float_type
        position = f"array_position(CAST(ARRAY[{', '.join(keys)}] AS {key_type}[]), {value})"
        return f"(ARRAY[{', '.join(results)}])[{position}]"

    def _lookup_by_case(self, value: str, keys: Sequence[str], results: Sequence[str]) -> str:
        branches = "".join(f" WHEN {key} THEN {result}" for key, result in zip(keys, results, strict=True))
        return f"CASE {value}{branches} END"

    def _number_in_clock(self, cell: str) -> str:
        """A number of seconds, in a column that may hold times of day. DuckDB refuses to cast a TIME to a number."""
        return self._number_in(f"CAST({cell} AS TEXT)", is_single=False)

    def _seconds_in(self, text: str) -> str:
        """The seconds since midnight of a time of day."""
        return f"CAST(extract(epoch FROM CAST({text} AS TIME)) AS {self.float_type})"

    def _moment_in(self, cell: str, as_date: bool, offsets: OffsetSteps | None) -> str:
        """A cell's time in UTC, whatever the session's zone. One with no zone is ahead of UTC by the `offsets`."""
        moment = self.in_utc(cell)
        if offsets is not None:
            seconds = self._offset_at(f"CAST({cell} AS TIMESTAMP)", offsets)
            moment = f"{moment} - CASE WHEN {self.has_zone(cell)} THEN 0 ELSE {seconds} END * INTERVAL '1 second'"
        last = f"WHEN {cell} = 'infinity' THEN TIMESTAMP '{LAST_DAY}'"
        first = f"WHEN {cell} = '-infinity' THEN TIMESTAMP '{FIRST_DAY}'"
        moment = f"CASE {last} {first} ELSE {moment} END"
        return f"CAST({moment} AS DATE)" if as_date else moment

    def _offset_at(self, clock_time: str, steps: OffsetSteps) -> str:
        """A zone's offset at a clock time, in seconds."""
        seconds = [round(offset / SECOND) for offset in steps.offsets.tolist()]
        changes = [self.moment(change, Kind.DATETIME) for change in steps.changes.tolist()]
        return step_at(clock_time, changes, seconds)

    @abstractmethod
    def _number_in(self, cell: str, is_single: bool) -> str:
        """A cell as a float64. Words are blanks, but other text with digits must fail."""

    @abstractmethod
    def in_utc(self, cell: str) -> str:
        """A cell's time in UTC if it has a zone, and else as it is."""

    @abstractmethod
    def has_zone(self, cell: str) -> str:
        """Whether a cell's time has a zone."""

    @abstractmethod
    def _microseconds(self, moment: str) -> str:
        """A date or time as microseconds since 1970."""

    @abstractmethod
    def _lower(self, text: str, ascii_only: bool) -> str:
        """Text with its ASCII letters in lower case. `ascii_only` says that it will be compared with ASCII alone."""
