"""The work that rest.py times for warm starts, in whytree and in scikit-learn."""

from collections.abc import Callable
from typing import NamedTuple

import tables
from sklearn import ensemble

import whytree

SHARED = {"criterion": "entropy", "max_features": "sqrt", "min_samples_leaf": 1, "n_jobs": -1, "random_state": 0}
OURS = {"splitter": "best", "voting": "soft"}


class Race(NamedTuple):
    """The same work for each library."""

    what: str
    ours: Callable[[], object]
    theirs: Callable[[], object]


def forests(**settings):
    return (
        whytree.RandomForestClassifier(**SHARED, **OURS, **settings),
        ensemble.RandomForestClassifier(**SHARED, **settings),
    )


def warm_start(rows: int, oob_score: bool = False) -> Race:
    """Grow a forest to 100 trees, twenty at a time."""
    data = tables.synthetic(rows, 20, 2)
    X = data.as_numbers()

    def growing(side: int) -> Callable[[], None]:
        def grow() -> None:
            forest = forests(warm_start=True, oob_score=oob_score)[side]
            for n_trees in range(20, 101, 20):
                forest.set_params(n_estimators=n_trees).fit(X, data.y)

        return grow

    return Race(f"warm start{', scored' if oob_score else ''}, {rows:,} rows", growing(0), growing(1))
