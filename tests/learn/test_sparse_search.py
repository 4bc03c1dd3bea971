"""The search among a matrix's sparse columns finds the splits that the dense search does."""

import numpy as np
import pytest
from scipy import sparse

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier
from whytree.features import sparse_coding
from whytree.table import sparse as sparse_tables


@pytest.fixture(autouse=True)
def small_matrices_stay_sparse(monkeypatch):
    monkeypatch.setattr(sparse_tables, "SMALL_CELLS", 0)
    monkeypatch.setattr(sparse_tables, "FULL_SHARE", 1)
    monkeypatch.setattr(sparse_coding, "DENSE_SHARE", 0.8)


def random_matrix(random, n_rows=150):
    """Flags, counts, signed numbers and negative ones, from rare to nearly always there."""
    makers = (
        lambda: np.ones(n_rows),
        lambda: random.integers(1, 4, n_rows),
        lambda: random.normal(size=n_rows),
        lambda: -random.random(n_rows).round(1),
    )
    columns = [make() * (random.random(n_rows) < share) for share in (0.02, 0.9, 0.2, 0.7, 0.06) for make in makers]
    return np.column_stack(columns)[:, random.permutation(len(columns))]


def splits_of(model):
    tree = model.model_.trees[0]
    return [(condition, tree.sizes[node]) for node, condition in tree.walk()]


@pytest.mark.parametrize(
    ("criterion", "n_classes", "n_targets"),
    [
        ("entropy", 2, 1),
        ("gini", 5, 1),
        ("squared_error", 0, 1),
        ("poisson", 0, 1),
        ("absolute_error", 0, 1),
        ("entropy", 3, 2),
        ("squared_error", 0, 3),
    ],
)
def test_a_tree_is_that_of_the_dense_twin(criterion, n_classes, n_targets):
    for seed in range(12):
        random = np.random.default_rng(seed)
        X = random_matrix(random)
        y = np.abs(X @ random.normal(size=(X.shape[1], n_targets)) + random.normal(size=(len(X), n_targets)))
        y = (y.astype(int) % n_classes if n_classes else y).squeeze()
        weights = random.integers(1, 4, len(X)) if seed % 2 else None
        limits = [{}, {"min_samples_leaf": 4}, {"max_leaf_nodes": 9}][seed % 3]
        model = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(
            criterion=criterion, prune=False, **limits
        )
        dense = splits_of(model.fit(X, y, weights))
        assert splits_of(model.fit(sparse.csr_array(X), y, weights)) == dense


def test_cuts_against_a_direction_are_refused_as_in_the_dense_twin():
    random = np.random.default_rng(0)
    X = random_matrix(random)
    y = X @ random.normal(size=X.shape[1])
    model = DecisionTreeRegressor(max_depth=5, monotonic_cst=random.integers(-1, 2, X.shape[1]))
    dense = splits_of(model.fit(X, y))
    assert splits_of(model.fit(sparse.csr_array(X), y)) == dense


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_a_forest_is_as_good_as_that_of_the_dense_twin(splitter):
    random = np.random.default_rng(0)
    X = random_matrix(random, 3000)
    y = X @ random.normal(size=X.shape[1]) > 0
    model = RandomForestClassifier(30, splitter=splitter, max_features=4, min_samples_leaf=1)
    dense = model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    matrix = sparse.csr_array(X)
    assert model.fit(matrix[:1000], y[:1000]).score(matrix[1000:], y[1000:]) == pytest.approx(dense, abs=0.015)
