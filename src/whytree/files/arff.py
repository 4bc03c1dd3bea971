"""Read Weka's ARFF files."""

import arff
import polars as pl

from whytree.errors import WhytreeError, printable
from whytree.table.sheet import Sheet, distinct_names


def read_arff(text: str, source: str) -> Sheet:
    """Nominal attributes become text, since the order in which they are declared means nothing."""
    try:
        document = arff.load(text.splitlines())
    except (arff.ArffException, ValueError, LookupError) as error:
        raise WhytreeError(f"{source} cannot be read as ARFF: {printable(_reason(error))}") from None
    names, kinds = zip(*document["attributes"], strict=True)
    types = [pl.Float64 if kind in ("NUMERIC", "REAL", "INTEGER") else pl.String for kind in kinds]
    return Sheet(
        source, pl.DataFrame(document["data"], dict(zip(distinct_names(names), types, strict=True)), orient="row")
    )


def _reason(error: Exception) -> str:
    try:
        return str(error)
    except (TypeError, ValueError):  # the library formats its message with %, which the user's text may hold
        return f"see line {getattr(error, 'line', 1)}"
