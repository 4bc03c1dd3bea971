"""Small jobs whose only purpose is to compile the kernels that they use. `workflow.compiling` runs them by name."""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import whytree
from whytree.arrays import Array
from whytree.kernels.encode.thresholds import DECIMAL, thresholds_between
from whytree.kernels.grow.grower import compile_pool
from whytree.learn.buffers import buffers_for
from whytree.learn.fitting import training_context
from whytree.learn.growing import task_for
from whytree.learn.tree import BINNED_FROM
from whytree.model.settings import Settings
from whytree.table.frames import frame_of
from whytree.table.sparse import SMALL_CELLS
from whytree.table.target import read_target

_ROWS = 300  # enough for tuning, pruning and the check for drift
_WORDS = np.array("the parcel came late and was broken but help was quick and kind so we will order again".split())


def _table(rows: int = _ROWS, columns: int = 4) -> tuple[Array, Array]:
    """Some columns, and a count that depends on them."""
    X = np.random.default_rng(0).random((rows, columns))
    return X, np.round(5 * X[:, 0] + X[:, 1])


def _small_nodes() -> None:
    X, counts = _table()
    with training_context(frame_of(X), read_target(counts > 2, True, _ROWS), Settings(forest=True), 1) as (context, _):
        task = task_for(context)
        compile_pool(task, buffers_for(task))


def _answers() -> None:
    """All that follows growing. It borrows scikit-learn's trees, so as not to wait for the grower."""
    from sklearn.ensemble import RandomForestClassifier

    thresholds_between(np.arange(2.0), np.empty(0), DECIMAL)
    X, counts = _table()
    _use(whytree.from_sklearn(RandomForestClassifier(2).fit(X, counts > 2)), X, counts > 2)


def _use(model: Any, X: Any, y: Array) -> None:
    model.predict(X)
    model.predict(X[:1])
    model.explain(X[:2])
    model.importance(X, y)


def _regressor(forest: bool, **settings: Any) -> Any:
    return (whytree.RandomForestRegressor if forest else whytree.DecisionTreeRegressor)(**settings)


def _dense(forest: bool, **settings: Any) -> None:
    X, counts = _table()
    _use(_regressor(forest, **settings).fit(X, counts), X, counts)
    _regressor(forest, max_depth=2, **settings).fit(X, counts)
    if forest or settings:  # a single tree's constraints need the kernel for other losses
        _regressor(forest, monotonic_cst=[1, 0, 0, 0], **settings).fit(X, counts)


def _sparse(forest: bool, **settings: Any) -> None:
    """A sparse matrix, and prose."""
    import polars as pl
    from scipy.sparse import csr_matrix

    X, counts = _table(columns=2 * SMALL_CELLS // _ROWS)
    matrix = csr_matrix(X * (X > 0.98))
    _use(_regressor(forest, **settings).fit(matrix, counts), matrix, counts)
    texts = pl.DataFrame({"text": [" ".join(_WORDS[row[: len(_WORDS)] > 0.5]) for row in X]})
    _use(_regressor(forest, **settings).fit(texts, counts), texts, counts)


def _large_tree() -> None:
    X, counts = _table(rows=BINNED_FROM // 64, columns=64)
    whytree.DecisionTreeRegressor().fit(X, counts)


REHEARSALS: dict[str, Callable[[], None]] = {
    "small nodes": _small_nodes,
    "answers": _answers,
    "large tree": _large_tree,
    "tree": partial(_dense, forest=False),
    "forest": partial(_dense, forest=True),
    "sparse tree": partial(_sparse, forest=False),
    "sparse forest": partial(_sparse, forest=True),
    "tree with another loss": partial(_dense, forest=False, criterion="poisson"),
    "forest with another loss": partial(_dense, forest=True, criterion="poisson"),
    "sparse tree with another loss": partial(_sparse, forest=False, criterion="poisson"),
    "sparse forest with another loss": partial(_sparse, forest=True, criterion="poisson"),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", whytree.WhytreeWarning)
    for name in sys.argv[1:]:
        REHEARSALS[name]()
