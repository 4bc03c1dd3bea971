"""Choose the columns of a CSV file that are parsed as they are read, which saves the time and memory of their text.

The result must be what typing the text would give, so a column goes back to text at the first cell that could differ.
"""

import re
from collections.abc import Sequence

import polars as pl

from whytree.table.booleans import TRUE_AND_FALSE
from whytree.table.notations import MAX_VERSIONS, VERSION
from whytree.table.parsing import booleans_in
from whytree.table.text import ONLY_A_POINT, has_codes

_INTEGER = re.compile(r"-?[0-9]{1,18}")  # a longer one is an identifier
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def plain_type(first_cells: Sequence[str]) -> pl.DataType:
    """The type that a column's first cells plainly have, or String if there is any doubt."""
    filled = [cell for cell in first_cells if cell]
    if not filled:
        return pl.String()
    if all(map(_INTEGER.fullmatch, filled)):
        return pl.Int64()
    if {cell.lower() for cell in filled} <= set(TRUE_AND_FALSE):
        return pl.Boolean()
    if len(set(filled)) <= MAX_VERSIONS and all(map(VERSION.fullmatch, filled)):  # 1.1 and 1.10 may have to stay apart
        return pl.String()
    if all(map(_DECIMAL.fullmatch, filled)) and any(re.search(ONLY_A_POINT, cell) for cell in filled):
        return pl.Float64()
    return pl.String()


def parsed_as(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A column of text as this type, or unchanged if any cell is not plainly of it."""
    values = booleans_in(text, loosely=False) if dtype == pl.Boolean else text.cast(dtype, strict=False)
    if values.null_count() > text.null_count() or (dtype == pl.Int64 and has_codes(text)):
        return text
    return values
