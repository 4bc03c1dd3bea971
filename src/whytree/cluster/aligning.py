"""Cut a Dask table into its partitions, and its target and weights at the same rows."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np

from whytree.errors import WhytreeError
from whytree.table.cells import is_from
from whytree.table.frames import as_array, is_dask


def is_dask_array(table: Any) -> bool:
    return is_from("dask.array", "Array", table)


def delayed_partitions(table: Any) -> list[Any]:
    """A Dask frame, series or array as a delayed value for each block of rows.

    Optimised one by one, X and y would no longer have the same rows in each block: Dask joins the partitions of a
    narrow read from Parquet, and would run a random step that they share once for each.
    """
    if is_dask_array(table):
        whole_rows = table.rechunk(dict.fromkeys(range(1, table.ndim), -1))
        return list(whole_rows.to_delayed(optimize_graph=False).ravel())
    return list(table.to_delayed(optimize_graph=False))


def aligned(X: Any, y: Any, weights: Any) -> list[Any]:
    """For each partition of X, a delayed (X, y, weights) of its rows."""
    partitions = delayed_partitions(X)
    sizes = None  # counted only if needed, since it takes a pass over the table
    columns = []
    for name, column in {"y": y, "sample_weight": weights}.items():
        if column is None or isinstance(column, int | float):
            columns.append([column] * len(partitions))
        elif _has_same_partitions(column, X):
            columns.append(delayed_partitions(column))
        else:
            if sizes is None:
                sizes = dask.compute(*map(dask.delayed(len), partitions))
            cut = _cut_lazily if is_dask(column) else _cut
            columns.append(cut(column, name, sizes))
    return [dask.delayed(examples) for examples in zip(partitions, *columns, strict=True)]


def _has_same_partitions(column: Any, X: Any) -> bool:
    return is_dask(column) and not is_dask_array(column) and not is_dask_array(X) and column.divisions == X.divisions


def computed_together(*columns: Any) -> list[Any]:
    """Each as one array, from one run of their graphs, so that their rows match. What is not lazy is left as it is."""
    lazy = {place: delayed_partitions(column) for place, column in enumerate(columns) if is_dask(column)}
    (computed,) = dask.compute(lazy)
    return [np.concatenate(computed[place]) if place in lazy else column for place, column in enumerate(columns)]


def _cut(column: Any, name: str, sizes: Sequence[int]) -> list[Any]:
    """A local column in pieces of these sizes. A pandas or Polars series stays one, since the model keeps its name."""
    _check_length(column, name, sizes)
    if is_from("pandas", "Series", column):
        rows = column.iloc
    elif is_from("polars", "Series", column):
        rows = column
    else:
        rows = as_array(column)
    return [rows[start:stop] for start, stop in pairwise(accumulate(sizes, initial=0))]


def _cut_lazily(column: Any, name: str, sizes: Sequence[int]) -> list[Any]:
    """A Dask series or array in delayed pieces of these sizes. A series keeps its name."""
    array = column.compute_chunk_sizes() if is_dask_array(column) else column.to_dask_array(lengths=True)
    _check_length(array, name, sizes)
    pieces = delayed_partitions(array.rechunk({0: sizes}))
    if not is_from("dask.dataframe", "Series", column):
        return pieces
    import pandas

    return [dask.delayed(pandas.Series)(piece, name=column.name) for piece in pieces]


def _check_length(column: Any, name: str, sizes: Sequence[int]) -> None:
    if len(column) != sum(sizes):
        raise WhytreeError(f"X has {sum(sizes):,} rows but {name} has {len(column):,}")
