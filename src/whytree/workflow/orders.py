"""Put the categories of a file's column in order, which a file of text cannot say for itself."""

from collections.abc import Sequence

import polars as pl

from whytree.errors import WhytreeError, did_you_mean, listed, quoted
from whytree.table.booleans import CATEGORY_PAIRS
from whytree.table.schema import LabelIndex, folded


def with_order(cells: pl.Series, order: Sequence[str]) -> pl.Series:
    """A column of text as ordered categories. Each of its values must be among these, which run from the lowest."""
    texts = cells.alias("").cast(pl.String)
    found = texts.drop_nulls().unique().sort().to_list()
    index = LabelIndex(order)
    places = [index.find(label) for label in found]
    missing = [label for label, place in zip(found, places, strict=True) if place < 0]
    if missing:
        hint = did_you_mean(missing[0], order) if len(missing) == 1 else ""
        labels = listed([quoted(label) for label in missing])
        raise WhytreeError(f"column {quoted(cells.name)} has {labels}, which its --order leaves out{hint}")
    as_given = texts.replace_strict(found, [order[place] for place in places], default=None, return_dtype=pl.String)
    return as_given.cast(pl.Enum(order)).alias(cells.name)


def evident_order(cells: pl.Series) -> tuple[str, ...] | None:
    """The order that a column's categories plainly have: their type's, or no before yes."""
    if isinstance(cells.dtype, pl.Enum):
        return tuple(cells.dtype.categories)
    if cells.dtype not in (pl.String, pl.Categorical):
        return None
    labels = cells.alias("").cast(pl.String).drop_nulls().unique()
    spellings = {folded(label): label for label in labels} if len(labels) == 2 else {}
    for yes, no in CATEGORY_PAIRS:
        if spellings.keys() == {yes, no}:
            return spellings[no], spellings[yes]
    return None
