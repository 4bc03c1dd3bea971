"""A sheet from cells that each have a type, as Excel's and JSON's do. One column may mix them."""

import datetime as dt
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from whytree.table.schema import spelled

EXCEL_DIGITS = 15  # the significant digits that Excel keeps
_DECIMAL_COMMA = re.compile(r"[^.]*\d,(\d{1,2}|\d{4,})\D*|.*\d\.\d{3},\d.*")  # one that cannot be marking thousands
BYTES_PER_CELL = 16  # while rows are Python lists: a pointer in its row, and one in its column


class Percentage(float):
    """A workbook's number as it is shown: 70 for a cell that holds 0.7 and shows 70%."""

    stored: float
    number_format: str

    def __new__(cls, stored: float, number_format: str) -> "Percentage":
        shown = super().__new__(cls, f"{100 * stored:.{EXCEL_DIGITS}g}")  # 100 * 0.07 is not quite 7
        shown.stored = stored
        shown.number_format = number_format
        return shown


def text_of(cell: Any) -> str:
    """A cell of any type as text. A duration becomes its seconds, and a list or an object its JSON."""
    if isinstance(cell, Percentage):
        return f"{spelled(float(cell))}%"
    if isinstance(cell, dict | list):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return spelled(cell.total_seconds() if isinstance(cell, dt.timedelta) else cell)


def plain_number(number: float) -> int | float:
    """The number as an integer if it is whole, since Excel has only one kind of number."""
    return int(number) if number.is_integer() and abs(number) < 10**EXCEL_DIGITS else number


def with_text(cells: pl.DataFrame, also: tuple[type, ...] = ()) -> pl.DataFrame:
    """The cells, with text in place of the types that neither CSV nor Excel can hold, and of the types `also`."""
    texts = [
        pl.Series(column.name, [None if cell is None else text_of(cell) for cell in column.to_list()], pl.String)
        for column in cells
        if column.dtype.is_nested() or column.dtype in (pl.Binary, *also)
    ]
    return cells.with_columns(texts) if texts else cells


def frames_of(columns: Mapping[str, Sequence[Any]]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The cells to learn from; and, as objects, those columns that are not then exactly as they were given."""
    cells = {}
    given = {}
    for name, values in columns.items():
        types = _types_in(values)
        if Percentage in types:
            given[name] = pl.Series(values, dtype=pl.Object)
            values = [plain_number(float(value)) if isinstance(value, Percentage) else value for value in values]
            types = _types_in(values)
        is_exact = _fits_one_dtype(values, types)
        cells[name] = pl.Series(values) if is_exact and types else _with_one_dtype(values, types)
        if not is_exact:
            given.setdefault(name, pl.Series(values, dtype=pl.Object))
    return pl.DataFrame(cells), pl.DataFrame(given)


def _types_in(values: Sequence[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def _fits_one_dtype(values: Sequence[Any], types: set[type]) -> bool:
    """Whether a Polars column can hold the values unchanged."""
    if len(types) > 1 or types & {dict, list}:
        return False
    return int not in types or all(abs(value or 0) < 1 << 63 for value in values)


def _with_one_dtype(values: Sequence[Any], types: set[type]) -> pl.Series:
    """Values of several types as floats, as datetimes, or else as text."""
    if types == {int, float}:
        return pl.Series(values, dtype=pl.Float64, strict=False)
    if types == {dt.date, dt.datetime}:  # midnight comes as a date
        midnight = dt.time()
        return pl.Series(
            [dt.datetime.combine(value, midnight) if type(value) is dt.date else value for value in values]
        )
    texts = (value for value in values if isinstance(value, str))
    decimal_mark = "," if float in types and any(map(_DECIMAL_COMMA.fullmatch, texts)) else "."

    def as_text(value: Any) -> str:
        if type(value) is not float:
            return text_of(value)
        # A true number is spelled like the text around it. A fourth decimal keeps three from looking like thousands.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", spelled(value)).replace(".", decimal_mark)

    return pl.Series([None if value is None else as_text(value) for value in values], dtype=pl.String)
