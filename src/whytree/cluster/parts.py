"""Some rows of a table, and the joining of such parts. Each part has its own texts, and they share all else."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.features.dates import supported_parts
from whytree.table.schema import Column, Kind, Schema, Texts
from whytree.table.table import Table
from whytree.table.target import Target, read_target


class Part(NamedTuple):
    """Some rows, converted to the schema of the whole table."""

    table: Table
    target: Target


def joined(parts: Sequence[Part]) -> Part:
    """The parts' rows, end to end."""
    return Part(joined_table([part.table for part in parts]), joined_target([part.target for part in parts]))


def joined_target(targets: Sequence[Target]) -> Target:
    """The parts' targets end to end, with their weights scaled together as a local fit would scale them."""
    values = np.concatenate([target.values for target in targets])
    places = None if targets[0].places is None else np.concatenate([target.places for target in targets])
    whole = replace(targets[0], values=values, places=places)
    if whole.weights is None:
        return whole
    weights = np.concatenate([target.weights for target in targets])
    return replace(whole, weights=read_target(values, False, len(values), weights).weights)


def joined_table(tables: Sequence[Table]) -> Table:
    """The tables' rows, end to end."""
    schema = tables[0].schema
    columns = list(schema.columns)
    values = []
    for place, column in enumerate(schema.columns):
        if column.kind == Kind.TEXT:
            columns[place], cells = column_of_texts(column, [texts_by_row(table, place) for table in tables])
        else:
            cells = np.concatenate([table.column(place) for table in tables])
        values.append(cells)
    return Table(replace(schema, columns=tuple(columns)), sum(table.rows for table in tables), values)


def column_of_texts(column: Column, pieces: Sequence[Array]) -> tuple[Column, Array]:
    """The column with the texts in these pieces of it, sorted as a local fit has them, and its values."""
    cells = np.concatenate(pieces).tolist()
    texts = sorted(set(cells) - {None})
    codes = {text: float(code) for code, text in enumerate(texts)}
    values = np.array([codes.get(cell, np.nan) for cell in cells], np.float64)
    return replace(column, texts=Texts(tuple(texts))), values


def texts_by_row(table: Table, place: int) -> Array:
    """Each row's text in a column of prose, or None."""
    texts = table.schema[place].texts
    assert texts is not None
    return np.array([*texts.values, None], object)[np.nan_to_num(table.column(place), nan=-1).astype(np.int64)]


def rows_of(table: Table, rows: Array) -> Table:
    """These rows, fit to be sent: they carry no other row's texts."""
    taken = replace(table, unseen={}).take(rows)
    return joined_table([taken]) if table.schema.text_columns else taken


def columns_of(table: Table, places: Sequence[int]) -> Table:
    """These columns as a table of their own."""
    return Table(Schema(tuple(table.schema[place] for place in places)), table.rows, [*map(table.column, places)])


def with_date_parts(table: Table) -> Table:
    """The table, with the parts that its dates can support."""
    columns = [
        replace(column, parts=supported_parts(table.column(place), column)) if column.is_date else column
        for place, column in enumerate(table.schema.columns)
    ]
    return replace(table, schema=replace(table.schema, columns=tuple(columns)))


def without_texts(schema: Schema) -> Schema:
    """The schema as the client may have it."""
    if not schema.text_columns:
        return schema
    return replace(schema, columns=tuple(replace(column, texts=None) for column in schema.columns))
