"""The other losses, and several targets, for rest.py to time beside scikit-learn's at equal settings."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import tables
from sklearn import ensemble, tree

import whytree

CASES = (
    ("poisson", 1),
    ("absolute_error", 1),
    ("squared_error", 3),
    ("squared_error", 30),
    ("entropy", 3),
    ("gini", 3),
    ("gini", 30),
)


def table(rows: int, criterion: str, n_targets: int) -> tuple[np.ndarray, np.ndarray]:
    """Twelve columns, and counts, skewed amounts or labels that depend on them."""
    X = tables.synthetic(rows, 12, 0).as_numbers()
    random = np.random.default_rng(0)
    means = np.exp((X / X.std(axis=0)) @ random.normal(size=(12, n_targets)) / 4)
    if criterion in ("entropy", "gini"):
        return X, means * random.lognormal(0, 0.3, means.shape) > 1
    y = random.poisson(3 * means) if criterion == "poisson" else means * random.lognormal(0, 0.3, means.shape)
    return X, y.squeeze()


def races(rows: int, trees: int) -> Iterator[tuple]:
    """What is timed, with our function and scikit-learn's."""
    for criterion, n_targets in CASES:
        X, y = table(rows, criterion, n_targets)
        task = "Classifier" if y.dtype == bool else "Regressor"
        shared = {"criterion": criterion, "max_features": "sqrt" if y.dtype == bool else 1.0, "n_jobs": -1}
        pairs = {
            "tree": (
                getattr(whytree, f"DecisionTree{task}")(criterion=criterion, prune=False),
                getattr(tree, f"DecisionTree{task}")(criterion=criterion),
            ),
            "forest": (
                getattr(whytree, f"RandomForest{task}")(trees, min_samples_leaf=1, splitter="best", **shared),
                getattr(ensemble, f"RandomForest{task}")(trees, **shared),
            ),
        }
        what = criterion if n_targets == 1 else f"{criterion}, {n_targets} targets"
        for name, models in pairs.items():
            yield f"{what}, {rows:,} rows, {name}", *(partial(model.fit, X, y) for model in models)
