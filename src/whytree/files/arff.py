"""Read Weka's ARFF files."""

import datetime as dt
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from whytree.errors import WhytreeError, quoted
from whytree.files.heading import check_width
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
_NEEDS_CARE = re.compile(r"""['"\t]""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-7]{1,3}|.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
_NUMERIC = ("numeric", "real", "integer")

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
    name: str
    kind: str  # "numeric", "nominal", "string" or "date"
    labels: tuple[str | None, ...] = ()
    date_format: str = ""


def read_arff(text: str, source: str) -> Sheet:
    """Nominal attributes become text, since the order in which they are declared means nothing."""
    lines = _lines(text)
    attributes = _attributes(lines, source)
    check_width(len(attributes), source)
    need_memory(16 * len(attributes) * text.count("\n"), f"reading {source}", "use fewer rows or attributes")
    zeros = [
        attribute.labels[0] if attribute.labels else "0" if attribute.kind == "numeric" else None
        for attribute in attributes
    ]
    places, rows, weights = [], [], []
    for place, line in lines:
        weight = _WEIGHT.search(line) if line.endswith("}") else None
        values = line[: weight.start()] if weight else line
        row = _sparse_row(values, zeros) if values.startswith("{") else _values(values)
        if row is not None and len(row) != len(attributes):  # Weka parts values at any run of spaces and commas
            row = [*map(_unquoted, _TOKEN.findall(values))]
        if row is None or len(row) != len(attributes):
            raise _fault(source, place, f"it does not have one value for each of the {len(attributes):,} attributes")
        places.append(place)
        rows.append(row)
        weights.append(weight[1] if weight else "1")
    names = distinct_names([attribute.name for attribute in attributes])
    texts = [pl.Series(cells, dtype=pl.String) for cells in zip(*rows, strict=True)] or [
        pl.Series(dtype=pl.String)
    ] * len(names)
    weight_name = None
    if set(weights) - {"1"}:
        weight_name = unused_name("weight", set(names))
        names.append(weight_name)
        texts.append(pl.Series(weights))
        attributes.append(_Attribute(weight_name, "numeric"))
    columns = [_typed(cells, attribute, places, source) for cells, attribute in zip(texts, attributes, strict=True)]
    cells = pl.DataFrame(dict(zip(names, columns, strict=True)))
    return Sheet(source, cells, places=pl.Series(places, dtype=pl.Int64), unit="line", weight=weight_name)


def _fault(source: str, line: int, problem: str) -> WhytreeError:
    return WhytreeError(f"{source} cannot be read as ARFF at line {line:,}: {problem}")


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is not empty, with its number and without its comment."""
    for place, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if "%" in line and (kept := _BEFORE_COMMENT.match(line)):
            line = kept[0]
        if line := line.strip():
            yield place, line


def _attributes(lines: Iterator[tuple[int, str]], source: str) -> list[_Attribute]:
    """From the lines up to @data."""
    attributes: list[_Attribute] = []
    place = 1
    for place, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes
        if line.lower().startswith("@relation"):
            continue
        found = _ATTRIBUTE.fullmatch(line)
        if not found:
            raise _fault(source, place, f"expected an @attribute, but found {quoted(line)}")
        name, kind = _unquoted(found[1]) or found[1], found[2].lower()
        if kind.startswith("{"):
            attributes.append(_Attribute(name, "nominal", tuple(_values(found[2][1:-1].strip()))))
        elif kind in (*_NUMERIC, "string", "date"):
            date_format = _unquoted(found[3]) or ""
            attributes.append(_Attribute(name, "numeric" if kind in _NUMERIC else kind, (), date_format))
        else:
            raise _fault(source, place, f"attributes of the type {quoted(found[2])} are not supported")
    raise _fault(source, place, "there is no @data")


def _unquoted(value: str) -> str | None:
    """None for a missing value."""
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return None if value in ("?", "") else value

    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if len(code) == 5:
            return chr(int(code[1:], 16))
        return chr(int(code, 8)) if code[0] in "01234567" else _ESCAPED.get(code, code)

    # Java writes a rare character as two escapes, which only UTF-16 can join.
    return _ESCAPE.sub(character, value[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _values(line: str) -> list[str | None]:
    """They are parted by commas or tabs."""
    if not _NEEDS_CARE.search(line):
        return [None if value in ("?", "") else value for value in map(str.strip, line.split(","))]
    return [_unquoted(found[1]) for found in _VALUE.finditer(line) if found.start() < len(line)]


def _sparse_row(line: str, zeros: list[str | None]) -> list[str | None] | None:
    """What it leaves out is 0, or the first of the labels. None if it is malformed."""
    row = list(zeros)
    inside = line[1:-1].strip()
    position = 0
    while position < len(inside):
        found = _SPARSE_VALUE.match(inside, position)
        if not found or len(found[1]) > 9 or int(found[1]) >= len(row):
            return None
        row[int(found[1])] = _unquoted(found[2])
        position = found.end()
    return row if line.endswith("}") else None


def _typed(text: pl.Series, attribute: _Attribute, places: list[int], source: str) -> pl.Series:
    if attribute.kind == "numeric":
        cells, wanted = text.cast(pl.Float64, strict=False), "a number"
    elif attribute.kind == "nominal":
        cells, wanted = (
            text.set(~text.is_in([*filter(None, attribute.labels), ""]).fill_null(True), None),
            "one of its labels",
        )
    elif attribute.kind == "date" and attribute.date_format:
        cells, wanted = _dates(text, attribute, source), f"a date like {quoted(attribute.date_format)}"
    elif attribute.kind == "date":
        return read_as(text, Column(attribute.name, Kind.DATETIME))
    else:
        return text
    if cells.null_count() > text.null_count():
        row = (cells.is_null() & text.is_not_null()).arg_true()[0]
        raise _fault(source, places[row], f"{quoted(attribute.name)} is {quoted(text[row])}, which is not {wanted}")
    return cells


def _dates(text: pl.Series, attribute: _Attribute, source: str) -> pl.Series:
    """Null for a cell that is not in the attribute's format."""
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
    """As in Java, a year may have four digits where the format has two, and text after the date is ignored."""
    start = " ".join(cell.split()[: len(pattern.split())])
    for text, form in product((cell, start), (pattern, pattern.replace("%y", "%Y"))):
        with suppress(ValueError, re.error):
            return dt.datetime.strptime(text, form)
    return None


def _strptime_format(attribute: _Attribute, source: str) -> str:
    def translated(part: re.Match[str]) -> str:
        if part[2] is None:
            literal = part[0] if part[1] is None else part[1].replace("''", "'") or "'"
            return literal.replace("%", "%%")
        if part[2] not in _DATE_LETTERS:
            raise WhytreeError(
                f"{source} has the date format {quoted(attribute.date_format)}, whose {part[2]} is not supported"
            )
        return _DATE_LETTERS[part[2]][min(len(part[0]), 4) - 1]

    return _DATE_PART.sub(translated, attribute.date_format)


def _record_old_reading(text: pl.Series, dates: pl.Series, name: str) -> None:
    """Release 0.1.0 ignored the format, and read the dates as it would any others."""
    with suppress(WhytreeError), warnings.catch_warnings(action="ignore"):
        before = cells_of(read_as(text, Column(name, Kind.DATETIME)), name).values
        now = cells_of(dates, name).values
        if not np.array_equal(now, before, equal_nan=True):
            record_rereading(name, "dates in a format of their own", now, before, whole_column=True)
