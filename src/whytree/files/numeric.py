"""Have Polars parse a CSV file's plain numbers as it reads, which takes half the time and memory of going through text.

The result must be what typing the text would give, so a column goes back to text at the first cell that could differ.
"""

import re
from collections.abc import Sequence
from typing import cast

import numpy as np
import polars as pl

from whytree.table.notations import MOST_VERSIONS, VERSION
from whytree.table.parsing import booleans_in
from whytree.table.text import ONLY_A_POINT, has_codes

_WHOLE, _DECIMAL = re.compile(r"-?[0-9]{1,18}"), re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_CACHED = 1 << 17


def plain_type(cells: Sequence[str]) -> pl.DataType:
    """From a column's first cells."""
    filled = [cell for cell in cells if cell]
    if filled and all(map(_WHOLE.fullmatch, filled)):
        return pl.Int64()
    if filled and {cell.lower() for cell in filled} <= {"true", "false"}:
        return pl.Boolean()
    if len(set(filled)) <= MOST_VERSIONS and all(map(VERSION.fullmatch, filled)):  # 1.1 and 1.10 may have to stay apart
        return pl.String()
    sure = all(map(_DECIMAL.fullmatch, filled)) and any(re.search(ONLY_A_POINT, cell) for cell in filled)
    return pl.Float64() if sure else pl.String()


def may_have_codes(piece: bytes, separator: str) -> bool:
    """Whether any cell starts with a zero and another digit. Once parsed, that could not be told."""
    whole = np.frombuffer(piece, np.uint8)
    for start in range(0, len(whole), _CACHED):
        block = whole[start : start + _CACHED + 2]
        opens = block[:-2] <= ord(",")  # line ends, tabs, spaces and quotes too
        opens = opens | (block[:-2] == ord(separator)) if separator > "," else opens
        if (opens & (block[1:-1] == ord("0")) & (block[2:] - ord("0") < 10)).any():
            return True
    return piece[:1] == b"0" and piece[1:2].isdigit()


def are_short(cells: pl.DataFrame) -> bool:
    """Whether no whole number has the 19 digits that mark a code."""
    return all(column.dtype != pl.Int64 or cast(int, column.max() or 0) < 10**18 for column in cells)


def parsed(cells: pl.DataFrame, types: list[pl.DataType]) -> pl.DataFrame:
    """Text as these types. A column that is not of its type stays text, and `types` is changed to say so."""
    columns = []
    for place, text in enumerate(cells):
        flags = text.dtype == pl.String and types[place] == pl.Boolean
        numbers = booleans_in(text, loosely=False) if flags else text.cast(types[place], strict=False)
        if text.dtype != numbers.dtype and (
            numbers.null_count() > text.null_count() or (numbers.dtype == pl.Int64 and has_codes(text))
        ):
            numbers, types[place] = text, pl.String()
        columns.append(numbers)
    return pl.DataFrame(columns)
