"""The way in to a cluster, for the estimators and the command alike."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import numpy as np

from whytree.arrays import Array
from whytree.cluster.aligning import delayed_partitions, is_dask_array
from whytree.cluster.connecting import (
    Workers,
    current_client,
    explaining_deaths,
    sending_large_objects,
    threads_here,
    workers_of,
)
from whytree.cluster.partitions import PartitionedTable, partitioned_table
from whytree.cluster.parts import Part, joined, with_date_parts
from whytree.cluster.sampling import TREES_PER_BATCH, sampled_model
from whytree.cluster.sharing import Prepare, shared_forest
from whytree.errors import noted
from whytree.learn.fitting import Fit, fit
from whytree.model.model import Model
from whytree.model.settings import Settings
from whytree.table.schema import DatePart

# Part of a worker's memory goes to Python and its libraries, though a small worker is taken to keep a quarter. Only a
# share of the rest is planned for, since Dask starts to spill at 60% and copies whatever it sends.
_LIBRARY_BYTES = 350e6
_MIN_FREE_SHARE = 0.25
_USABLE_SHARE = 0.4

# Estimates of the bytes for each cell: its code, and its float64 value twice, by partition and by column.
_CODE_BYTES = 4
_VALUE_BYTES = 16
# And for each row: of one thread's scratch arrays, and of one tree at its largest, with a leaf for every row.
_SCRATCH_BYTES = 150
_TREE_BYTES = 50


def fit_on_cluster(examples: Sequence[Any], classify: bool, settings: Settings, scored: bool, prepare: Prepare) -> Fit:
    """`learn.fitting.fit` on the current cluster, from a delayed (X, y, weights) for each partition."""
    settings.check(classify)
    client = current_client()
    with sending_large_objects(), explaining_deaths():
        workers = workers_of(client)
        table = partitioned_table(client, examples, classify, _usable_memory(workers))
        if settings.forest and _can_be_shared(table, workers):
            return shared_forest(client, workers, table, settings, prepare)
        rows = _largest_sample(table, workers, settings)
        if rows < table.rows:
            return sampled_model(client, workers, table, settings, rows, prepare)
        learn = dask.delayed(partial(noted, _fit_on_worker, settings, scored, prepare))
        fitted: Fit = client.compute(learn(dask.delayed(joined)(table.parts))).result().told()
        return fitted


def _fit_on_worker(settings: Settings, scored: bool, prepare: Prepare, whole: Part) -> Fit:
    fitted = fit(with_date_parts(whole.table), whole.target, settings, threads_here(), scored, prepare)
    return fitted._replace(held_out=None)


def _usable_memory(workers: Workers) -> float:
    """The bytes that a fit may plan to use on any one worker."""
    return _USABLE_SHARE * max(workers.memory - _LIBRARY_BYTES, workers.memory * _MIN_FREE_SHARE)


def _row_bytes(table: PartitionedTable, workers: Workers, cell_bytes: float) -> float:
    """What a row takes on a worker, with its texts, and with every part that its dates could have."""
    n_dates = sum(column.is_date for column in table.schema.columns)
    n_cells = len(table.schema) + n_dates * len(DatePart)
    return n_cells * cell_bytes + table.text_bytes / table.rows + _SCRATCH_BYTES * workers.most_threads


def _can_be_shared(table: PartitionedTable, workers: Workers) -> bool:
    """Whether every worker has room for all of the codes and for its share of the values."""
    cell_bytes = _CODE_BYTES + _VALUE_BYTES / workers.size
    return table.rows * _row_bytes(table, workers, cell_bytes) <= _usable_memory(workers)


def _largest_sample(table: PartitionedTable, workers: Workers, settings: Settings) -> int:
    """The most rows that one worker can learn from alone."""
    row_bytes = _row_bytes(table, workers, _CODE_BYTES + _VALUE_BYTES)
    if settings.forest:
        row_bytes += _TREE_BYTES * TREES_PER_BATCH
    return int(_usable_memory(workers) / row_bytes)


def predict_lazily(model: Model, X: Any, result: Callable[[Model, Array], Array]) -> Any:
    """A Dask array, with a block for each partition of X, of the `result` of the model's values for it."""
    import dask.array

    delayed_model = dask.delayed(model, traverse=False, pure=False)  # sent once, and not with every task
    example = result(model, np.zeros((1, model.outcome.width)))  # shows the result's shape and type
    partitions = delayed_partitions(X)
    sizes = X.chunks[0] if is_dask_array(X) else [np.nan] * len(partitions)
    blocks = []
    for partition, size in zip(partitions, sizes, strict=True):
        block = dask.delayed(partial(_predicted, result))(delayed_model, partition)
        blocks.append(dask.array.from_delayed(block, (size, *example.shape[1:]), example.dtype))
    return dask.array.concatenate(blocks)


def _predicted(result: Callable[[Model, Array], Array], model: Model, partition: Any) -> Array:
    return result(model, model.values(model.table_for(partition, 1), 1))
