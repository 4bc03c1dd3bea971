"""Read Weka's ARFF files."""

import datetime as dt
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from whytree.errors import WhytreeError, collecting_notes, quoted
from whytree.files.header import LINE_BREAK, check_width
from whytree.files.values import BYTES_PER_CELL
from whytree.memory import need_memory
from whytree.table.cells import cells_of
from whytree.table.inference import read_as
from whytree.table.parsing import in_a_zone
from whytree.table.rereadings import record_rereading
from whytree.table.schema import Column, Kind, unused_name
from whytree.table.sheet import Sheet, distinct_names

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BEFORE_COMMENT = re.compile(rf"""(?:(?<![^\s,{{])(?:{_QUOTED})|[^%])*+""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)\s*(.*)", re.IGNORECASE)
_VALUE = re.compile(rf" *({_QUOTED}|[^,\t]*?) *(?:\t[ \t]*,?|,|$)\t*")
_TOKEN = re.compile(rf"{_QUOTED}|[^\s,]+")
_SPARSE_VALUE = re.compile(rf"\s*(\d+)\s+({_QUOTED}|[^,]*?)\s*(?:,|$)")
_WEIGHT = re.compile(r"(?<=\S)\s*[,\t ]\s*\{\s*([-+.\deE]+)\s*\}$")
_QUOTE_OR_TAB = re.compile(r"""['"\t]""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-7]{1,3}|.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
_MAX_INDEX_DIGITS = 9  # more than any attribute's index has; `int` refuses very long text
_NUMERIC_TYPES = ("numeric", "real", "integer")

# Java's SimpleDateFormat, as strptime. A letter's entry is by how often it is repeated: once, twice, three times, more.
_DATE_LETTERS = {
    "y": ("%Y", "%y", "%Y", "%Y"),
    "M": ("%m", "%m", "%b", "%B"),
    "E": ("%a", "%a", "%a", "%A"),
    **{letter: (f"%{code}",) * 4 for letter, code in zip("dDHhmsSaZX", "djHIMSfpzz", strict=True)},
    "z": ("%Z",) * 4,
}
_DATE_PART = re.compile(r"'((?:[^']|'')*)'|([A-Za-z])\2*|.")


class _Attribute(NamedTuple):
    """A column, as an @attribute line declares it."""

    name: str
    kind: str  # "numeric", "nominal", "string" or "date"
    labels: tuple[str | None, ...] = ()
    date_format: str = ""

    @property
    def sparse_default(self) -> str | None:
        """The value of a cell that a sparse row leaves out: the first label, or 0."""
        if self.labels:
            return self.labels[0]
        return "0" if self.kind == "numeric" else None


def read_arff(text: str, source: str) -> Sheet:
    """The table in an ARFF file, with a column of weights added if its rows have any.

    Nominal attributes become text, since the order in which they are declared means nothing.
    """
    lines = _lines(text)
    attributes = _attributes(lines, source)
    check_width(len(attributes), source)
    need_memory(
        BYTES_PER_CELL * len(attributes) * text.count("\n"), f"reading {source}", "use fewer rows or attributes"
    )
    defaults = [attribute.sparse_default for attribute in attributes]
    line_numbers = []
    rows = []
    weights = []
    for line_number, line in lines:
        weight = _WEIGHT.search(line) if line.endswith("}") else None
        row = _row(line[: weight.start()] if weight else line, defaults)
        if row is None or len(row) != len(attributes):
            problem = f"it does not have one value for each of the {len(attributes):,} attributes"
            raise _error_at(source, line_number, problem)
        line_numbers.append(line_number)
        rows.append(row)
        weights.append(weight[1] if weight else "1")

    names = distinct_names([attribute.name for attribute in attributes])
    cells_by_column = zip(*rows, strict=True) if rows else [()] * len(names)
    texts = [pl.Series(cells, dtype=pl.String) for cells in cells_by_column]
    weight_name = None
    if set(weights) - {"1"}:
        weight_name = unused_name("weight", set(names))
        names.append(weight_name)
        texts.append(pl.Series(weights))
        attributes.append(_Attribute(weight_name, "numeric"))
    columns = {
        name: _typed(cells, attribute, line_numbers, source)
        for name, cells, attribute in zip(names, texts, attributes, strict=True)
    }
    places = pl.Series(line_numbers, dtype=pl.Int64)
    return Sheet(source, pl.DataFrame(columns), places=places, unit="line", weight=weight_name)


def _error_at(source: str, line: int, problem: str) -> WhytreeError:
    return WhytreeError(f"{source} cannot be read as ARFF at line {line:,}: {problem}")


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is not empty, with its number and without its comment."""
    for line_number, line in enumerate(LINE_BREAK.split(text), 1):
        if "%" in line and (kept := _BEFORE_COMMENT.match(line)):
            line = kept[0]
        if line := line.strip():
            yield line_number, line


def _attributes(lines: Iterator[tuple[int, str]], source: str) -> list[_Attribute]:
    """The attributes that the lines declare. The lines are used up as far as @data."""
    attributes: list[_Attribute] = []
    line_number = 1
    for line_number, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes
        if line.lower().startswith("@relation"):
            continue
        found = _ATTRIBUTE.fullmatch(line)
        if not found:
            raise _error_at(source, line_number, f"expected an @attribute, but found {quoted(line)}")
        name = _unquoted(found[1]) or found[1]
        kind = found[2].lower()
        if kind.startswith("{"):
            attributes.append(_Attribute(name, "nominal", tuple(_values(found[2][1:-1].strip()))))
        elif kind in (*_NUMERIC_TYPES, "string", "date"):
            date_format = _unquoted(found[3]) or ""
            attributes.append(_Attribute(name, "numeric" if kind in _NUMERIC_TYPES else kind, (), date_format))
        else:
            raise _error_at(source, line_number, f"attributes of the type {quoted(found[2])} are not supported")
    raise _error_at(source, line_number, "there is no @data")


def _unquoted(value: str) -> str | None:
    """A value without its quotes and escapes, or None if it is missing."""
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return None if value in ("?", "") else value

    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if len(code) == len("u0000"):
            return chr(int(code[1:], 16))
        return chr(int(code, 8)) if code[0] in "01234567" else _ESCAPED.get(code, code)

    # Java writes a rare character as two escapes, which only UTF-16 can join.
    return _ESCAPE.sub(character, value[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _row(line: str, defaults: list[str | None]) -> list[str | None] | None:
    """The values of a dense or a sparse row, or None if a sparse one is malformed."""
    row = _sparse_row(line, defaults) if line.startswith("{") else _values(line)
    if row is not None and len(row) != len(defaults):  # Weka parts values at any run of spaces and commas
        return [*map(_unquoted, _TOKEN.findall(line))]
    return row


def _values(line: str) -> list[str | None]:
    """The values in a line, which are parted by commas or tabs."""
    if not _QUOTE_OR_TAB.search(line):
        return [None if value in ("?", "") else value for value in map(str.strip, line.split(","))]
    return [_unquoted(found[1]) for found in _VALUE.finditer(line) if found.start() < len(line)]


def _sparse_row(line: str, defaults: list[str | None]) -> list[str | None] | None:
    """The values of a row like {0 a, 3 b}, with the defaults for what it leaves out; or None if it is malformed."""
    row = list(defaults)
    inside = line[1:-1].strip()
    position = 0
    while position < len(inside):
        found = _SPARSE_VALUE.match(inside, position)
        if not found or len(found[1]) > _MAX_INDEX_DIGITS or int(found[1]) >= len(row):
            return None
        row[int(found[1])] = _unquoted(found[2])
        position = found.end()
    return row if line.endswith("}") else None


def _typed(text: pl.Series, attribute: _Attribute, line_numbers: list[int], source: str) -> pl.Series:
    """A column's text as its attribute's type. A cell that is not of that type is an error."""
    if attribute.kind == "numeric":
        cells = text.cast(pl.Float64, strict=False)
        wanted = "a number"
    elif attribute.kind == "nominal":
        is_declared = text.is_in([*filter(None, attribute.labels), ""]).fill_null(True)
        cells = text.set(~is_declared, None)
        wanted = "one of its labels"
    elif attribute.kind == "date" and attribute.date_format:
        cells = _dates(text, attribute, source)
        wanted = f"a date like {quoted(attribute.date_format)}"
    elif attribute.kind == "date":
        return read_as(text, Column(attribute.name, Kind.DATETIME))
    else:
        return text
    if cells.null_count() > text.null_count():
        row = (cells.is_null() & text.is_not_null()).arg_true()[0]
        raise _error_at(
            source, line_numbers[row], f"{quoted(attribute.name)} is {quoted(text[row])}, which is not {wanted}"
        )
    return cells


def _dates(text: pl.Series, attribute: _Attribute, source: str) -> pl.Series:
    """A column's text as dates or datetimes, with null for a cell that is not in the attribute's format."""
    pattern = _strptime_format(attribute, source)
    times = {cell: _time_in(cell, pattern) for cell in text.drop_nulls().unique()}
    found = [times.get(cell) for cell in text]
    dates = pl.Series([time and time.replace(tzinfo=None) for time in found], dtype=pl.Datetime("us"))
    if "%z" in pattern:
        offsets = [time and (time.utcoffset() or dt.timedelta()).total_seconds() * 1e6 for time in found]
        dates = in_a_zone(dates, pl.Series(offsets, dtype=pl.Float64), attribute.name, None)
    elif not re.search("%[HIMS]", pattern):
        dates = dates.dt.date()
    _record_old_reading(text, dates, attribute.name)
    return dates


def _time_in(cell: str, pattern: str) -> dt.datetime | None:
    """The time in a cell, or None if it does not match the pattern.

    As in Java, a year may have four digits where the format has two, and text after the date is ignored.
    """
    start = " ".join(cell.split()[: len(pattern.split())])
    for text, form in product((cell, start), (pattern, pattern.replace("%y", "%Y"))):
        with suppress(ValueError, re.error):
            return dt.datetime.strptime(text, form)
    return None


def _strptime_format(attribute: _Attribute, source: str) -> str:
    """The attribute's Java date format, as a pattern for strptime."""

    def translated(part: re.Match[str]) -> str:
        quoted_text, letter = part.groups()
        if letter is None:
            literal = part[0]
            if quoted_text is not None:  # two apostrophes stand for one, within quotes or alone
                literal = quoted_text.replace("''", "'") or "'"
            return literal.replace("%", "%%")
        if letter not in _DATE_LETTERS:
            raise WhytreeError(
                f"{source} has the date format {quoted(attribute.date_format)}, whose {letter} is not supported"
            )
        return _DATE_LETTERS[letter][min(len(part[0]), 4) - 1]

    return _DATE_PART.sub(translated, attribute.date_format)


def _record_old_reading(text: pl.Series, dates: pl.Series, name: str) -> None:
    """Record the dates as a model from release 0.1.0 knows them: read like any others, ignoring their format."""
    with suppress(WhytreeError), collecting_notes():
        before = cells_of(read_as(text, Column(name, Kind.DATETIME)), name).values
        now = cells_of(dates, name).values
        if not np.array_equal(now, before, equal_nan=True):
            record_rereading(name, "dates in a format of their own", now, before, whole_column=True)
