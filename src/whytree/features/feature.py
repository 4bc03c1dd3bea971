"""The features of a schema, by number, and their values in a table's rows.

The first features are the columns themselves. The parts of each date come next, and the words of each text last. A
split names a feature by that number. Words are *sparse*: they are held only where they occur. The rest are *dense*.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from whytree.arrays import Array
from whytree.features.dates import MONTHS, WEEKDAYS, part_values
from whytree.features.words import WordIndex
from whytree.kernels.layout import FLAGS_PER_CELL, FLAGS_SHIFT, PRESENT
from whytree.table.schema import Column, DatePart, Kind, Schema, Texts
from whytree.table.table import Table

_FLAGS = 2.0 ** np.arange(FLAGS_PER_CELL)
_word_indexes: WeakKeyDictionary[Texts, WordIndex] = WeakKeyDictionary()


@dataclass(frozen=True)
class Feature(Column):
    """What a split asks about: one of the user's columns, or something derived from one.

    As a Column it describes the feature's own values. A part has a name such as "weekday of date". A word has its
    column's name, and its value is PRESENT or 0.
    """

    source: int = 0  # the place of the user's column
    part: DatePart | None = None
    word: str | None = None

    @property
    def is_derived(self) -> bool:
        return self.part is not None or self.word is not None


class Features:
    """A schema's features, as a sequence."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        columns = () if schema.all_numbers else schema.columns
        self.dated = [place for place, column in enumerate(columns) if column.parts]
        self.worded = [place for place, column in enumerate(columns) if column.words]
        self._parts = [(place, part) for place in self.dated for part in schema[place].parts]
        self.n_dense = len(schema) + len(self._parts)
        self.n_sparse = sum(len(schema[place].words) for place in self.worded)
        self._made: dict[int, Feature] = {}

    def __len__(self) -> int:
        return self.n_dense + self.n_sparse

    def __iter__(self) -> Iterator[Feature]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> Feature:
        if number not in self._made:
            self._made[number] = self._feature(int(number))
        return self._made[number]

    def _feature(self, number: int) -> Feature:
        source = int(self.sources[number])
        column = self.schema[source]
        if number < len(self.schema):
            return Feature(**{field.name: getattr(column, field.name) for field in fields(Column)}, source=source)
        if number < self.n_dense:
            _, part = self._parts[number - len(self.schema)]
            return _part_feature(column, source, part)
        return Feature(column.name, source=source, word=column.words[number - self._first_words[source]])

    @property
    def has_derived(self) -> bool:
        return len(self) > len(self.schema)

    @cached_property
    def sources(self) -> Array:
        """By feature, the place of the column that it comes from."""
        of_words = np.repeat(self.worded, [len(self.schema[place].words) for place in self.worded])
        of_parts = [place for place, _ in self._parts]
        return np.concatenate([np.arange(len(self.schema)), of_parts, of_words]).astype(np.int64)

    @cached_property
    def _first_words(self) -> dict[int, int]:
        """By column that has words, the number of the first."""
        counts = [len(self.schema[place].words) for place in self.worded]
        return dict(zip(self.worded, np.cumsum([self.n_dense, *counts]).tolist(), strict=False))

    def by_column(self, by_feature: Array) -> Array:
        """The sum of these numbers over each column's features."""
        return np.bincount(self.sources, by_feature, len(self.schema))

    def as_schema(self) -> Schema:
        """A schema with a column for each feature."""
        if not self.has_derived:
            return self.schema
        return Schema((*self.schema.columns, *(self[number] for number in range(len(self.schema), len(self)))))

    def schema_keeping(self, kept: Array) -> Schema:
        """The schema with only the parts and words that are flagged. Their order does not change."""
        columns = list(self.schema.columns)
        for place in (*self.dated, *self.worded):
            column = columns[place]
            flags = kept[self.sources == place][1:].tolist()  # the first is the column itself
            parts = tuple(part for part, is_kept in zip(column.parts, flags, strict=False) if is_kept)
            words = tuple(word for word, is_kept in zip(column.words, flags, strict=False) if is_kept)
            columns[place] = replace(column, parts=parts, words=words)
        return replace(self.schema, columns=tuple(columns))

    def by_row(self, table: Table, rows: range | Array) -> Array:
        """Every feature's value in a few of a table's rows, in an array like that of `Table.by_row`."""
        if not self.has_derived:
            return table.by_row(rows)
        values = self._with_parts(table.by_row(rows), len(self))
        holders, words = self._words_of(table, values)
        values[holders, self.n_dense + words] = PRESENT
        values.flags.writeable = False
        return values

    @property
    def packed_width(self) -> int:
        """The number of cells in a `packed` row."""
        return self.n_dense + math.ceil(self.n_sparse / FLAGS_PER_CELL)

    def packed(self, table: Table, rows: range | Array) -> tuple[Array, int | None]:
        """`by_row` with the words as bits, so that many rows fit in the cache; and the first word's number, if any."""
        if not self.n_sparse:
            return self.by_row(table, rows), None
        values = self._with_parts(table.by_row(rows), self.packed_width)
        holders, words = self._words_of(table, values)
        cells = holders * self.packed_width + self.n_dense + (words >> FLAGS_SHIFT)
        np.add.at(values.reshape(-1), cells, _FLAGS[words & (FLAGS_PER_CELL - 1)])
        values.flags.writeable = False
        return values, self.n_dense

    def _with_parts(self, cells: Array, width: int) -> Array:
        """Rows of this width that have these cells of the user's columns, then their parts, and then zeros."""
        values = np.zeros((len(cells), width))
        values[:, : len(self.schema)] = cells
        for number, part in enumerate(self._part_values([cells[:, place] for place in self.dated]), len(self.schema)):
            values[:, number] = part
        return values

    def _words_of(self, table: Table, values: Array) -> tuple[Array, Array]:
        """For each word in some of a table's rows: the row's place among them, and the word's among sparse features."""
        holders = [np.empty(0, np.int64)]
        words = [np.empty(0, np.int32)]
        for place in self.worded:
            matrix = self._words_in(table, place, values[:, place])
            holders.append(np.repeat(np.arange(len(values)), np.diff(matrix.indptr)))
            words.append(matrix.indices + (self._first_words[place] - self.n_dense))
        return np.concatenate(holders), np.concatenate(words)

    def dense_table(self, table: Table) -> Table:
        """The dense features as a table of their own. A text is 0 there unless it is blank."""
        if not self.dated and not self.schema.text_columns:
            return table
        is_list = isinstance(table.values, list)
        values = list(table.values) if is_list else [table.column(place) for place in range(len(self.schema))]
        columns = [*self.schema.columns, *(self[number] for number in range(len(self.schema), self.n_dense))]
        for place in self.schema.text_columns:
            values[place] = values[place] * 0
        values += self._part_values([values[place] for place in self.dated])
        return Table(Schema(tuple(columns)), table.rows, values)

    def sparse_matrix(self, table: Table) -> Any:
        """By row and sparse feature, whether the row has it, as SciPy's compressed rows."""
        from scipy.sparse import hstack

        by_column = [self._words_in(table, place, table.column(place)) for place in self.worded]
        return by_column[0] if len(by_column) == 1 else hstack(by_column, format="csr")

    def _part_values(self, dates: Sequence[Array]) -> list[Array]:
        """Each part's values, from those of each column that has parts."""
        columns = [self.schema[place] for place in self.dated]
        return [
            values
            for moments, column in zip(dates, columns, strict=True)
            for values in part_values(moments, column, column.parts)
        ]

    def _words_in(self, table: Table, place: int, codes: Array) -> Any:
        """A sparse matrix of this column's words, for the rows that have these of the table's texts."""
        matrix = word_index(table.schema[place]).matrix(self.schema[place].words)
        return matrix[np.nan_to_num(codes, nan=matrix.shape[0] - 1).astype(np.int64)]


def word_index(column: Column) -> WordIndex:
    """The words of the texts in a table's column. They are found once, and kept for as long as the texts are."""
    if column.texts is None:
        raise TypeError(f"column {column.name!r} is a model's, and holds no texts")
    if column.texts not in _word_indexes:
        _word_indexes[column.texts] = WordIndex(column.texts.values)
    return _word_indexes[column.texts]


def _part_feature(column: Column, source: int, part: DatePart) -> Feature:
    feature = Feature(f"{part} of {column.name}", is_clock=part == DatePart.TIME, source=source, part=part)
    if part == DatePart.WEEKDAY:
        return replace(feature, kind=Kind.CATEGORY, categories=WEEKDAYS)
    if part == DatePart.MONTH:
        return replace(feature, kind=Kind.ORDERED, categories=MONTHS)
    return feature
