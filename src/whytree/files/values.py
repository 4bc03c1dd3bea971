"""A sheet from cells that have types of their own, as Excel's and JSON's do. One column may mix them."""

import datetime as dt
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from whytree.table.schema import spelled

_ONLY_A_COMMA = re.compile(r"[^.]*\d,(\d{1,2}|\d{4,})\D*|.*\d\.\d{3},\d.*")


class Percentage(float):
    """A workbook's number as it is shown: 70 for a cell that holds 0.7 and shows 70%."""

    stored: float
    number_format: str

    def __new__(cls, stored: float, number_format: str) -> "Percentage":
        shown = super().__new__(cls, f"{100 * stored:.15g}")  # Excel keeps 15 digits, and 100 * 0.07 is not quite 7
        shown.stored = stored
        shown.number_format = number_format
        return shown


def text_of(cell: Any) -> str:
    if isinstance(cell, Percentage):
        return f"{spelled(float(cell))}%"
    if isinstance(cell, dict | list):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return spelled(cell.total_seconds() if isinstance(cell, dt.timedelta) else cell)


def plain_number(number: float) -> int | float:
    """Excel has only one kind of number, so one that is whole is taken for an integer."""
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def with_text(cells: pl.DataFrame, also: tuple[type, ...] = ()) -> pl.DataFrame:
    """With text in place of what neither CSV nor Excel can hold, and of the types `also`."""
    odd = [own for own in cells if own.dtype.is_nested() or own.dtype in (pl.Binary, *also)]
    texts = [pl.Series(c.name, [None if v is None else text_of(v) for v in c.to_list()], pl.String) for c in odd]
    return cells.with_columns(texts) if odd else cells


def frames_of(columns: Mapping[str, Sequence[Any]]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The cells to learn from; and, as objects, those columns that are not then exactly as they were given."""
    cells, given = {}, {}
    for name, values in columns.items():
        kinds = set(map(type, values)) - {type(None)}
        if Percentage in kinds:
            given[name] = pl.Series(values, dtype=pl.Object)
            values = [plain_number(float(value)) if isinstance(value, Percentage) else value for value in values]
            kinds = set(map(type, values)) - {type(None)}
        exact = (
            len(kinds) < 2
            and not kinds & {dict, list}
            and (int not in kinds or all(abs(v or 0) < 1 << 63 for v in values))
        )
        cells[name] = pl.Series(values) if exact and kinds else _mixed(values, kinds)
        if not exact:
            given.setdefault(name, pl.Series(values, dtype=pl.Object))
    return pl.DataFrame(cells), pl.DataFrame(given)


def _mixed(values: Sequence[Any], kinds: set[type]) -> pl.Series:
    if kinds == {int, float}:
        return pl.Series(values, dtype=pl.Float64, strict=False)
    if kinds == {dt.date, dt.datetime}:  # midnight comes as a date
        return pl.Series([dt.datetime.combine(v, dt.time()) if type(v) is dt.date else v for v in values])
    mark = "," if float in kinds and any(isinstance(v, str) and _ONLY_A_COMMA.fullmatch(v) for v in values) else "."

    def text(value: Any) -> str:
        """A true number is spelled like the text around it, and so that its decimals cannot be taken for thousands."""
        return (
            re.sub(r"(\.\d{3})$", r"\g<1>0", spelled(value)).replace(".", mark)
            if type(value) is float
            else text_of(value)
        )

    return pl.Series([None if value is None else text(value) for value in values], dtype=pl.String)
