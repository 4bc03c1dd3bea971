"""Warm starts, for rest.py to time beside scikit-learn's."""

from collections.abc import Iterator
from functools import partial

import tables
from sklearn import ensemble

import whytree

SHARED = {"criterion": "entropy", "max_features": "sqrt", "min_samples_leaf": 1, "n_jobs": -1, "warm_start": True}
STEPS = 5


def grow_in_steps(make, X, y, trees: int) -> None:
    forest = make()
    for step in range(1, STEPS + 1):
        forest.set_params(n_estimators=step * trees // STEPS).fit(X, y)


def races(rows: int, trees: int) -> Iterator[tuple]:
    """What is timed, with our function and scikit-learn's."""
    data = tables.synthetic(rows, 20, 2)
    makers = (
        partial(whytree.RandomForestClassifier, splitter="best", voting="soft", **SHARED),
        partial(ensemble.RandomForestClassifier, **SHARED),
    )
    calls = [partial(grow_in_steps, make, data.as_numbers(), data.y, trees) for make in makers]
    yield f"warm start, {rows:,} rows, forest", *calls
