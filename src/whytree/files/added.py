"""A user's rows as they were given, beside the columns that are added to them."""

from collections.abc import Iterable
from typing import TypeAlias

import polars as pl

from whytree.table.sheet import Sheet

Batches: TypeAlias = Iterable[tuple[Sheet, pl.DataFrame]]  # the user's rows, and the columns to add to them


def output_headings(sheet: Sheet, added: pl.DataFrame) -> list[str | None]:
    """The user's headings as they were typed, and then those of the added columns. An empty one is None."""
    headings = [*(sheet.headings or sheet.cells.columns), *added.columns]
    return [heading or None for heading in headings]


def as_given(sheet: Sheet) -> pl.DataFrame:
    """The sheet's cells, with the original values in any column that had to be changed to have one type."""
    if not sheet.given.width:
        return sheet.cells
    return pl.DataFrame([sheet.given.get_column(column.name, default=column) for column in sheet.cells])
