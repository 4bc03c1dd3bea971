"""Read Weka's ARFF files."""

import re

import arff
import polars as pl

from whytree.errors import WhytreeError, printable
from whytree.table.inference import read_as
from whytree.table.schema import Column, Kind
from whytree.table.sheet import Sheet, distinct_names

_RETYPED = re.compile(r"""(?i)(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)(?:(date)\b.*|integer\s*)""")


def read_arff(text: str, source: str) -> Sheet:
    """Nominal attributes become text, since the order in which they are declared means nothing."""
    lines, dated, count = re.split(r"\r\n?|\n", text), [], 0
    for place, line in enumerate(lines):  # the library has no dates, and cuts the decimals off an "integer"
        if found := _RETYPED.fullmatch(line):
            lines[place] = found[1] + ("string" if found[2] else "numeric")
            dated += [count] * bool(found[2])
        count += line.lstrip().lower().startswith("@attribute")
    try:
        document = arff.load(lines)
    except (arff.ArffException, ValueError, LookupError) as error:
        raise WhytreeError(f"{source} cannot be read as ARFF: {printable(_reason(error))}") from None
    names, kinds = zip(*document["attributes"], strict=True)
    types = [pl.Float64 if kind in ("NUMERIC", "REAL", "INTEGER") else pl.String for kind in kinds]
    cells = pl.DataFrame(document["data"], dict(zip(distinct_names(names), types, strict=True)), orient="row")
    for own in map(cells.to_series, dated):
        cells = cells.with_columns(read_as(own, Column(own.name, Kind.DATETIME)))
    return Sheet(source, cells)


def _reason(error: Exception) -> str:
    try:
        return str(error)
    except (TypeError, ValueError):  # the library formats its message with %, which the user's text may hold
        return f"see line {getattr(error, 'line', 1)}"
