"""The way in to a cluster, for the estimators and the command alike."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.cluster.aligning import delayed_partitions, is_dask_array
from whytree.cluster.connecting import Workers, current_client, explaining_deaths, sending_large_objects, workers_of
from whytree.cluster.partitions import PartitionedTable, partitioned_table
from whytree.cluster.sampling import TREES_PER_BATCH, sampled_model
from whytree.cluster.sharing import shared_forest
from whytree.learn.fitting import Fit
from whytree.model.model import Model
from whytree.model.settings import Settings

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


def fit_on_cluster(examples: Sequence[Any], classify: bool, settings: Settings) -> Fit:
    """Learn a model on the current cluster, from a delayed (X, y, weights) for each partition."""
    settings.check(classify)
    client = current_client()
    with sending_large_objects(), explaining_deaths():
        workers = workers_of(client)
        table = partitioned_table(client, examples, classify)
        if settings.forest and _can_be_shared(table, workers):
            return shared_forest(client, workers, table, settings)
        return sampled_model(client, workers, table, settings, _largest_sample(table, workers, settings))


def _usable_memory(workers: Workers) -> float:
    """The bytes that a fit may plan to use on any one worker."""
    return _USABLE_SHARE * max(workers.memory - _LIBRARY_BYTES, workers.memory * _MIN_FREE_SHARE)


def _can_be_shared(table: PartitionedTable, workers: Workers) -> bool:
    """Whether every worker has room for all of the codes and for its share of the values."""
    cell_bytes = _CODE_BYTES + _VALUE_BYTES / workers.size
    row_bytes = len(table.schema) * cell_bytes + _SCRATCH_BYTES * workers.most_threads
    return table.rows * row_bytes <= _usable_memory(workers)


def _largest_sample(table: PartitionedTable, workers: Workers, settings: Settings) -> int:
    """The most rows that one worker can learn from alone."""
    row_bytes = len(table.schema) * (_CODE_BYTES + _VALUE_BYTES) + _SCRATCH_BYTES * workers.most_threads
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
