"""Give a training table its features: the parts that each date can support, and the common words of each text."""

from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.features.dates import supported_parts
from whytree.features.feature import word_index
from whytree.features.prose import may_be_prose, words_serve_better
from whytree.table.schema import Column, Kind
from whytree.table.sparse import need_room_for_dense
from whytree.table.table import Table
from whytree.table.texts import text_column


def with_features(table: Table) -> Table:
    """The table, with parts for its dates, and with its prose as text and not as categories."""
    if table.schema.all_numbers:
        return table
    if table.is_sparse:
        return with_features(_as_columns(table)) if _has_derived_features(table) else table
    columns = list(table.schema.columns)
    values = list(table.values)
    for place, column in enumerate(columns):
        if column.is_date:
            columns[place] = replace(column, parts=supported_parts(values[place], column))
        elif column.kind == Kind.CATEGORY and not column.is_declared:
            columns[place], values[place] = as_prose(column, values[place]) or (column, values[place])
    return Table(replace(table.schema, columns=tuple(columns)), table.rows, values)


def _has_derived_features(table: Table) -> bool:
    return any(
        column.is_date
        or (column.kind == Kind.CATEGORY and not column.is_declared and as_prose(column, table.column(place)))
        for place, column in enumerate(table.schema.columns)
    )


def _as_columns(table: Table) -> Table:
    """A sparse table as dense columns, from which parts and words can be derived."""
    cure = "a table that has dates or prose cannot stay sparse, so leave those out or give them as numbers"
    need_room_for_dense(table.rows, len(table.schema), cure)
    return replace(table, values=list(table.values.toarray(order="F").T))


def as_prose(column: Column, codes: Array, n_filled: int | None = None) -> tuple[Column, Array] | None:
    """A column of categories as one of text with its words, and its values. None if it is better left as it is.

    If the `codes` are only one of each, `n_filled` says how many rows have any.
    """
    texts = column.categories
    if n_filled is None:
        n_filled = len(codes) - int(np.count_nonzero(np.isnan(codes)))
    if not may_be_prose(texts, n_filled):
        return None
    text, values = text_column(Column(column.name, Kind.TEXT), texts, np.nan_to_num(codes, nan=-1).astype(np.int64))
    text = _with_vocabulary(text, values)
    return (text, values) if words_serve_better(word_index(text), text.words, n_filled) else None


def with_all_words(table: Table) -> Table:
    """A table that was matched to a model, with every common word of its own texts, as a new fit would see it.

    A model keeps only the words that it uses. The answers picked those, so a fair refit needs the others too.
    """
    if not table.schema.text_columns:
        return table
    columns = list(table.schema.columns)
    for place in table.schema.text_columns:
        columns[place] = _with_vocabulary(columns[place], table.column(place))
    return replace(table, schema=replace(table.schema, columns=tuple(columns)))


def _with_vocabulary(column: Column, codes: Array) -> Column:
    assert column.texts is not None
    occurs = np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=len(column.texts.values)) > 0
    return replace(column, words=word_index(column).vocabulary(occurs))
