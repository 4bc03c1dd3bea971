"""A forest of one tree that sees every row, and a check of its splits by the naive search."""

import naive
import numpy as np
import pytest
from samples import rows_by_node

from whytree import RandomForestClassifier, RandomForestRegressor

CRITERIA = ["entropy", "gini", "squared_error"]


def one_tree(X, y, weights=None, **settings):
    kind = RandomForestRegressor if settings.get("criterion") == "squared_error" else RandomForestClassifier
    settings = {"max_features": None, "min_samples_leaf": 1, "splitter": "best"} | settings
    return kind(1, bootstrap=False, **settings).fit(X, y, weights)


def assert_every_split_is_best(model, X, y, weights, criterion, min_leaf=1):
    rows, tree = list(zip(X.rows(), y.tolist(), weights.tolist(), strict=True)), model.model_.trees[0]
    at = {node: [rows[i] for i in np.flatnonzero(mask)] for node, mask in rows_by_node(model, X).items()}
    for node, here in at.items():
        best = naive.best_split(here, criterion, min_leaf) if len({y for _, y, _ in here}) > 1 else None
        assert (tree.is_leaf[node], tree.sizes[node]) == (best is None, len(here))
        if best:
            cost, after = naive.cost(here, criterion), sum(naive.cost(at[c], criterion) for c in tree.children(node))
            assert cost - after == pytest.approx(best[0], abs=2e-4 * cost)
