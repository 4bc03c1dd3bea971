"""The client's stand-ins for a table that the workers hold, and for its codes.

A value's code is its rank, so each column is coded by one worker, which then keeps it to turn cuts into thresholds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.cluster.parts import Part, column_of_texts, columns_of, joined_table, texts_by_row, with_date_parts
from whytree.features.coding import Coded, encode, with_bins_by_row
from whytree.features.feature import Features
from whytree.features.one_hot import flag_bits
from whytree.kernels import layout
from whytree.kernels.layout import Codes, SparseCodes
from whytree.model.splits import PendingThresholds, thresholds_for
from whytree.table.schema import Column, Kind, Schema
from whytree.table.table import Table
from whytree.threads import spans

_BLOCKS_PER_THREAD = 4  # of columns to code: more would even out the workers' loads further, but each costs tasks


class RemoteParts(NamedTuple):
    """The partitions that the workers hold."""

    client: Any
    futures: list[Any]  # each of a Part
    starts: list[int]  # the row at which each part starts, and then the number of rows

    def columns(self, places: Sequence[int]) -> Any:
        """The future of a Table of these columns, whole."""
        pieces = self.client.map(partial(_columns_of_part, places), self.futures, pure=False)
        return self.client.submit(joined_table, pieces)


class _ColumnBlock(NamedTuple):
    """A few dense features, which one worker has coded and keeps."""

    columns: range
    coded: Any  # the future of their Coded


@dataclass(frozen=True)
class _RemoteTable(Table):
    """A table whose values and texts are on the workers."""

    values: RemoteParts

    def excerpt(self, rows: range | Array) -> Table:
        """Fetch a few rows, with their texts."""
        client, parts, starts = self.values
        ascending, places = np.unique(np.asarray(rows), return_inverse=True)
        rows_by_part = np.split(ascending, np.searchsorted(ascending, starts[1:-1]))
        futures = [
            client.submit(_rows_of_part, part, part_rows - start)
            for part, part_rows, start in zip(parts, rows_by_part, starts, strict=False)
        ]
        blocks, texts_by_part = zip(*client.gather(futures), strict=True)
        values = np.concatenate(blocks)
        columns = list(self.schema.columns)
        for place in self.schema.text_columns:
            pieces = [texts[place] for texts in texts_by_part]
            columns[place], values[:, place] = column_of_texts(columns[place], pieces)
        return Table(replace(self.schema, columns=tuple(columns)), len(places), values[places])

    def by_row(self, rows: range | Array) -> Array:
        """Fetch a few rows. A text's value is its place among the texts of just these rows."""
        return self.excerpt(rows).by_row(range(len(rows)))

    def column(self, index: int) -> Array:
        whole: Table = self.values.columns([index]).result()
        return whole.column(0)


@dataclass(frozen=True, eq=False)
class RemoteCoded(Coded):
    """A coded table of which the client has only the features' codings and surveys."""

    column_blocks: Sequence[_ColumnBlock] = ()
    whole_codes: Any = None  # the future of the table's Codes
    prose: Any = None  # the future of the Coded of its columns of text, if it has any
    whole_sparse: Any = None  # and of that one's SparseCodes

    @property
    def holds_values(self) -> bool:
        return False

    def flag_bits(self, columns: Array, has_blanks: bool) -> Array:
        client = self.table.values.client
        return np.asarray(client.submit(partial(flag_bits, columns, has_blanks), self.whole_codes, pure=False).result())

    def place_thresholds(self, node_arrays: Sequence[Array], threads: int) -> None:
        """Send each block the cuts on its columns, and write its thresholds into the trees."""
        if not node_arrays:
            return
        client = self.table.values.client
        pending = PendingThresholds(node_arrays)
        futures = [
            client.submit(partial(thresholds_for, pending.cuts_on(block.columns)), block.coded, pure=False)
            for block in self.column_blocks
        ]
        for block, thresholds in zip(self.column_blocks, client.gather(futures), strict=True):
            pending.set_thresholds(block.columns, thresholds)
        pending.write_back()


def remote_coded(parts: RemoteParts, schema: Schema, threads: int) -> RemoteCoded:
    """Have the workers, who have so many threads in all, code the table as `encode` would."""
    client = parts.client
    features = Features(_with_date_parts(parts, schema))
    prose = None
    sparse = None
    if schema.text_columns:
        prose = client.submit(encode, parts.columns(schema.text_columns), 1)
        sparse = client.submit(attrgetter("sparse"), prose)
    blocks = _coded_blocks(parts, features, threads)
    whole_codes = client.submit(_joined_codes, client.map(attrgetter("codes"), [block.coded for block in blocks]))

    def gathered(attribute: str) -> Array:
        return np.concatenate(client.gather(client.map(attrgetter(attribute), [block.coded for block in blocks])))

    surveys = gathered("surveys")
    if prose is not None:
        surveys[schema.text_columns] = client.submit(attrgetter("surveys"), prose).result()
    codings = gathered("codes.columns").astype(layout.CODING)  # made to describe the planes of `_joined_codes`
    codings["plane"] = np.arange(len(codings))
    codings["stride"] = len(codings)
    codes = Codes(np.empty((0, 0), np.uint8), codings, np.empty(0, np.uint8))
    no_words = SparseCodes(*np.empty((len(SparseCodes._fields), 0))) if features.n_sparse else None
    table = _RemoteTable(features.schema, parts.starts[-1], parts)
    return RemoteCoded(table, features, table, codes, surveys, (), no_words, None, blocks, whole_codes, prose, sparse)


def _with_date_parts(parts: RemoteParts, schema: Schema) -> Schema:
    """The schema, with the parts that each whole column of dates can support."""
    columns = list(schema.columns)
    dated = [place for place, column in enumerate(columns) if column.is_date]
    futures = [parts.client.submit(_schema_with_parts, parts.columns([place])) for place in dated]
    for place, found in zip(dated, parts.client.gather(futures), strict=True):
        columns[place] = found[0]
    return replace(schema, columns=tuple(columns))


def _coded_blocks(parts: RemoteParts, features: Features, threads: int) -> list[_ColumnBlock]:
    """Start the workers coding the dense features, a block of them each."""
    client = parts.client
    dense = features.schema.columns
    tables = parts.futures
    if features.has_derived:
        dense = tuple(replace(features[number], parts=(), words=()) for number in range(features.n_dense))
        with_parts = Schema(tuple(replace(column, words=()) for column in features.schema.columns))
        tables = client.map(partial(_dense_part, with_parts), parts.futures)
    blocks = []
    for columns in spans(len(dense), math.ceil(len(dense) / (_BLOCKS_PER_THREAD * threads))):
        block_schema = Schema(dense[columns.start : columns.stop])
        values = client.map(partial(_values, columns), tables)
        blocks.append(_ColumnBlock(columns, client.submit(partial(_encode, block_schema), values, pure=False)))
    return blocks


# The rest runs on the workers.


def _rows_of_part(part: Part, rows: Array) -> tuple[Array, dict[int, Array]]:
    """These rows' values; and by column of prose, their texts."""
    few = part.table.excerpt(rows)
    return np.array(few.values), {place: texts_by_row(few, place) for place in few.schema.text_columns}


def _columns_of_part(places: Sequence[int], part: Part) -> Table:
    return columns_of(part.table, places)


def _schema_with_parts(dates: Table) -> Schema:
    return with_date_parts(dates).schema


def _dense_part(schema: Schema, part: Part) -> Part:
    return part._replace(table=Features(schema).dense_table(part.table))


def _values(columns: range, part: Part) -> Array:
    return part.table.by_column(columns)


def _encode(schema: Schema, values_by_part: list[Array]) -> Coded:
    """The codes of some dense features. Those of a text say only whether it is blank, so it counts as a number."""
    values = np.concatenate(values_by_part, axis=1)
    columns = tuple(Column(column.name) if column.kind == Kind.TEXT else column for column in schema.columns)
    return encode(Table(Schema(columns), values.shape[1], list(values)), 1)


def _joined_codes(blocks: list[Codes]) -> Codes:
    """The whole table's codes. Like each block's, they have every column's first plane, then its second, and so on."""
    depth = 1 + max(int(block.columns["digits"].max()) for block in blocks)
    plane_length = blocks[0].planes.shape[1]
    layers = [block.planes.reshape(-1, len(block.columns), plane_length)[:depth] for block in blocks]
    planes = np.concatenate(layers, axis=1).reshape(-1, plane_length)
    codings = np.concatenate([block.columns for block in blocks])
    return with_bins_by_row(Codes(planes, codings, blocks[0].by_row), 1)
