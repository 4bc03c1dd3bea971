"""Code the columns of a sparse matrix that are mostly 0, in time and memory that follow their stored values."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.encode.levels import SURVEY
from whytree.kernels.encode.stored import StoredColumns, group_by_column, rank_stored
from whytree.kernels.layout import SPARSE_CODING, SparseCodes
from whytree.table.schema import Schema
from whytree.threads import in_threads

DENSE_SHARE = 0.25  # of its rows. A column that stores so many is smaller, and quicker to search, as a dense one.
_BLOCK_VALUES = 1 << 15  # that are sorted together, which stay in the cache
_NO_LEVELS = np.empty(0, np.int32)
_NO_CODINGS = np.empty(0, SPARSE_CODING)


class CodedColumns(NamedTuple):
    """The sparse columns of a matrix, once they are coded."""

    codes: SparseCodes
    surveys: Array  # SURVEY
    distinct: Array  # their distinct values, end to end


def dense_columns(by_column: Any, schema: Schema) -> Array:
    """By column, whether it is coded as a dense one. The fullest always is, since the grower needs one."""
    counts = np.diff(by_column.indptr)
    is_dense = counts >= DENSE_SHARE * by_column.shape[0]
    is_dense[counts.argmax()] = True
    blanks = np.flatnonzero(np.isnan(by_column.data))
    is_dense[np.searchsorted(by_column.indptr, blanks, side="right") - 1] = True
    if not schema.all_numbers:
        is_dense |= [column.has_categories for column in schema.columns]
    is_dense[schema.unasked_columns] = True
    return is_dense


def word_codes(by_row: Any) -> SparseCodes:
    """The codes of words, from a matrix of the rows that have each."""
    return _both_ways(by_row.tocsc())._replace(levels_by_row=_NO_LEVELS, levels_by_feature=_NO_LEVELS)


def _both_ways(by_feature: Any) -> SparseCodes:
    """The codes whose levels are this matrix's values."""
    by_row = by_feature.tocsr()  # which sorts each row's features, so that draws do not depend on how they were found
    return SparseCodes(
        row_starts=by_row.indptr.astype(np.int64),
        features=by_row.indices.astype(np.int32, copy=False),
        feature_starts=by_feature.indptr.astype(np.int64),
        rows=by_feature.indices.astype(np.int32, copy=False),
        levels_by_row=by_row.data,
        levels_by_feature=by_feature.data,
        columns=_NO_CODINGS,
    )


def coded_columns(by_column: Any, is_dense: Array, threads: int) -> CodedColumns:
    """The codes of the columns that are not dense, of a matrix that `compressed_columns` gave."""
    stored = by_column[:, np.flatnonzero(~is_dense)]
    n_rows, n_columns = stored.shape
    starts = stored.indptr.astype(np.int64)
    levels = np.empty(stored.nnz, np.int32)
    surveys = np.empty(n_columns, SURVEY)
    codings = np.zeros(n_columns, SPARSE_CODING)
    codings["dense_before"] = np.cumsum(is_dense)[~is_dense]

    def code(bounds: tuple[int, int]) -> Array:
        first, stop = bounds
        span = slice(starts[first], starts[stop])
        block = _ranked(starts[first : stop + 1] - starts[first], stored.data[span], n_rows)
        distinct = np.empty(len(block.values) + stop - first)
        n_distinct = rank_stored(block, levels[span], distinct, surveys[first:stop], codings[first:stop])
        return distinct[:n_distinct].copy()

    firsts = np.searchsorted(starts, np.arange(0, stored.nnz, _BLOCK_VALUES))
    distinct = in_threads(code, list(pairwise(np.union1d(firsts, [0, n_columns]).tolist())), threads)
    codes = _both_ways(type(stored)((levels, stored.indices, stored.indptr), stored.shape))
    return CodedColumns(codes._replace(columns=codings), surveys, np.concatenate(distinct))


def _ranked(starts: Array, values: Array, n_rows: int) -> StoredColumns:
    """A few columns with their values in order. One sort of them all is far quicker than a call for each."""
    ranked = np.arange(len(values))
    if len(values) and values.min() < values.max():
        column_of = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        group_by_column(np.argsort(values), column_of, starts.copy(), ranked)
    return StoredColumns(starts, values, ranked, n_rows)
