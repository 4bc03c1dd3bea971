"""A table as the learner and the model see it: every value a number, and every blank NaN."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.table import sparse
from whytree.table.cells import Cells
from whytree.table.schema import Kind, Schema

_TILE_CELLS = 1 << 15  # copied at a time, so that a transpose stays in cache
_MIN_TILE_ROWS = 64  # so that each column of a very wide tile still fills whole cache lines


@dataclass(frozen=True)
class Table:
    """Rows with a schema. It holds the user's arrays without a copy wherever it can, and gives float64 blocks."""

    schema: Schema
    rows: int
    values: Any  # a matrix, dense or as `compressed_rows` gives it, or a list with an array for each column
    unseen: Mapping[int, Cells] = field(default_factory=dict)  # as given, the columns with categories that became NaN

    @property
    def is_sparse(self) -> bool:
        return sparse.is_sparse(self.values)

    @property
    def is_thin(self) -> bool:
        """Whether it is a sparse matrix of which only the stored values should be visited."""
        return sparse.is_sparse(self.values) and sparse.is_thin(self.values.nnz, self.rows, len(self.schema))

    @property
    def row_size(self) -> int:
        """How many values a row has in a `block`, on average."""
        return 1 + self.values.nnz // self.rows if self.is_thin else len(self.schema)

    @cached_property
    def stored_by_column(self) -> Any:
        """A sparse table's values as compressed columns, from which one column is quick to read."""
        return self.values.tocsc()

    def column(self, index: int) -> Array:
        return self.by_column(range(index, index + 1))[0]

    def typical(self, index: int) -> float:
        """A column's commonest category, or its median."""
        if self.is_sparse and 2 * np.ptp(self.stored_by_column.indptr[index : index + 2]) < self.rows:
            return 0.0
        values = self.column(index)
        values = np.sort(values[~np.isnan(values)])
        if len(values) and self.schema[index].kind == Kind.CATEGORY:
            return float(np.bincount(values.astype(int)).argmax())
        return float(values[len(values) // 2]) if len(values) else np.nan

    def take(self, rows: Array) -> "Table":
        values = [column[rows] for column in self.values] if isinstance(self.values, list) else self.values[rows]
        return Table(self.schema, len(rows), values, {index: cells.take(rows) for index, cells in self.unseen.items()})

    def excerpt(self, rows: range | Array) -> "Table":
        """A few rows as a table in one block, which is quick to read by row. Those of a thin table stay sparse."""
        return Table(self.schema, len(rows), self.block(rows))

    def block(self, rows: range | Array) -> Any:
        """These rows as `by_row` gives them or, from a thin table, as a sparse matrix of their own."""
        return self.values[_index_for(rows)] if self.is_thin else self.by_row(rows)

    def narrowed(self, columns: Array) -> "Table":
        """Just these columns of a table that is one matrix."""
        return Table(self.schema.narrowed(columns), self.rows, self.values[:, columns])

    def view_of(self, columns: Array) -> "Table":
        """Just these columns of a table that is not sparse, without a copy of their values."""
        by_column = self.values if isinstance(self.values, list) else self.values.T
        return Table(self.schema.narrowed(columns), self.rows, [by_column[place] for place in columns.tolist()])

    def without_empty_columns(self) -> "Table":
        """The table, or if it is sparse, only its columns that store a value. One column is always left."""
        return self.narrowed(np.union1d(self.values.indices, [0])) if self.is_sparse else self

    def by_column(self, columns: range, rows: range | None = None) -> Array:
        """A new array with a row for each of these columns."""
        rows = range(self.rows) if rows is None else rows
        block = np.empty((len(columns), len(rows)))
        if isinstance(self.values, list):
            for row, column in zip(block, columns, strict=True):
                row[:] = self.values[column][rows.start : rows.stop]
        else:
            matrix = self.stored_by_column if self.is_sparse else self.values
            part = _dense(matrix[rows.start : rows.stop, columns.start : columns.stop])
            step = max(_MIN_TILE_ROWS, _TILE_CELLS // len(columns))
            for start in range(0, len(rows), step):
                block[:, start : start + step] = part[start : start + step].T
        return block

    def by_row(self, rows: range | Array) -> Array:
        """These rows, in an array that may be the user's own and must not be changed."""
        wanted = _index_for(rows)
        if isinstance(self.values, list):
            block = np.empty((len(self.values), len(rows)))
            for row, values in zip(block, self.values, strict=True):
                row[:] = values[wanted]
            block = block.T
        else:
            block = _dense(self.values[wanted])
        if not block.flags.aligned:
            block = block.copy()
        block = np.ascontiguousarray(block, np.float64).view()  # a view, so that the user's array keeps its flags
        block.flags.writeable = False  # a kernel is compiled anew for each mix of flags
        return block


def _index_for(rows: range | Array) -> slice | Array:
    return slice(rows.start, rows.stop) if isinstance(rows, range) else rows


def _dense(matrix: Any) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())
