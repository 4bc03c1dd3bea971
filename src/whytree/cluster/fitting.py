"""The way in to a cluster, for the estimators and the command alike."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.cluster.aligning import is_array, pieces_of
from whytree.cluster.connecting import current_client, explaining_deaths, sending_large_objects, workers_of
from whytree.cluster.partitions import agreed
from whytree.cluster.sampling import BATCH, sampled_model
from whytree.cluster.sharing import shared_forest
from whytree.learn.fitting import Fit
from whytree.model.model import Model
from whytree.model.settings import Settings

_USABLE, _RESERVED = 0.4, 350e6  # of a worker's memory, after the bytes that its libraries take
# Bytes for each row: of a thread's scratch arrays, and of one tree at its largest.
_SCRATCH, _TREE = 150, 50


def fit_on_cluster(examples: Sequence[Any], classify: bool, settings: Settings) -> Fit:
    """From a delayed (X, y, weights) for each partition."""
    settings.check(classify)
    client = current_client()
    with sending_large_objects(), explaining_deaths():
        workers, table = workers_of(client), agreed(client, examples, classify)
        room, width = _USABLE * max(workers.memory - _RESERVED, workers.memory / 4), len(table.schema)
        scratch = _SCRATCH * workers.most_threads
        # A worker has all of the codes, and its own share of the values twice: by partition and by column.
        if settings.forest and table.rows * (width * (4 + 16 / workers.size) + scratch) <= room:
            return shared_forest(client, workers, table, settings)
        sampled_row = 20 * width + scratch + (_TREE * BATCH if settings.forest else 0)
        return sampled_model(client, workers, table, settings, int(room / sampled_row))


def lazily(model: Model, X: Any, result: Callable[[Model, Array], Array]) -> Any:
    """A Dask array, with a block for each partition of X, of the `result` of the model's values for it."""
    import dask.array

    shared, like = dask.delayed(model, traverse=False, pure=False), result(model, np.zeros((1, model.outcome.width)))
    pieces = pieces_of(X)
    sizes = X.chunks[0] if is_array(X) else [np.nan] * len(pieces)
    blocks = [
        dask.array.from_delayed(
            dask.delayed(partial(_predicted, result))(shared, piece), (size, *like.shape[1:]), like.dtype
        )
        for piece, size in zip(pieces, sizes, strict=True)
    ]
    return dask.array.concatenate(blocks)


def _predicted(result: Callable[[Model, Array], Array], model: Model, piece: Any) -> Array:
    return result(model, model.values(model.table_for(piece, 1), 1))
