"""The grower against a naive tree and against scikit-learn, on seeded random tables."""

import naive
import numpy as np
import polars as pl
import pytest
import sklearn.ensemble
import sklearn.tree
from samples import ESTIMATORS, fitted, full_tree, mixed, rows_by_node

import whytree
from whytree import DecisionTreeClassifier

CRITERIA = ["entropy", "gini", "squared_error"]


def random_table(seed, criterion, text):
    """A small table with blanks, its target and weights, and all three again as rows for the naive tree."""
    random = np.random.default_rng(seed)
    rows = int(random.integers(5, 110))
    columns = {}
    for place in range(random.integers(1, 5)):
        style = random.integers(3 if text else 2)
        styles = [random.normal(size=rows), random.integers(0, 5, rows) * 1.0, random.choice(list("abcde"), rows)]
        values = styles[style].tolist()
        blanks = random.random(rows) < random.choice([0, 0.25])
        columns[f"c{place}"] = [None if blank else value for value, blank in zip(values, blanks, strict=True)]
    if criterion == "squared_error":
        y = random.normal(size=rows).round(1)
    else:
        y = random.integers(0, random.integers(2, 6), rows)
    weights = [np.ones(rows), random.integers(1, 4, rows) * 1.0, random.uniform(0.1, 3, rows)][seed % 3]
    X = pl.DataFrame(columns)
    return X, y, weights, list(zip(X.rows(), y.tolist(), weights.tolist(), strict=True))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(24))
def test_a_tree_on_numbers_and_blanks_has_the_naive_trees_leaves(seed, criterion):
    X, y, weights, rows = random_table(seed, criterion, text=False)
    min_leaf = 1 + seed % 4
    depth = 3 if seed % 5 == 0 else None
    model = full_tree(X, y, criterion=criterion, sample_weight=weights, min_samples_leaf=min_leaf, max_depth=depth)
    places = {id(row): place for place, row in enumerate(rows)}
    reached = model.apply(X)
    expected = [
        sorted(places[id(row)] for row in leaf) for leaf in naive.leaves(rows, criterion, min_leaf, depth or 999)
    ]
    assert sorted(np.flatnonzero(reached == leaf).tolist() for leaf in set(reached)) == sorted(expected)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(24))
def test_every_split_with_categories_gains_as_much_as_the_best_possible(seed, criterion):
    X, y, weights, rows = random_table(seed, criterion, text=True)
    model = full_tree(X, y, criterion=criterion, sample_weight=weights)
    tree = model.model_.trees[0]
    at = {node: [rows[i] for i in np.flatnonzero(mask)] for node, mask in rows_by_node(model, X).items()}
    for node, here in at.items():
        best = naive.best_split(here, criterion) if len({y for _, y, _ in here}) > 1 else None
        assert tree.is_leaf[node] == (best is None)
        if best:
            after = sum(naive.cost(at[child], criterion) for child in tree.children(node))
            assert naive.cost(here, criterion) - after == pytest.approx(best[0], abs=1e-7)


def continuous(seed, criterion, rows=1500):
    """A table, target and weights that scikit-learn takes as they are: float32, with no blanks or categories."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 5)).astype(np.float32)
    signal = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=rows)
    y = signal if criterion == "squared_error" else np.digitize(signal, [[0], [-1, 0, 1]][seed % 2])
    return X, y, random.uniform(0.5, 2, rows)


def their_tree(criterion, **settings):
    kind = sklearn.tree.DecisionTreeRegressor if criterion == "squared_error" else sklearn.tree.DecisionTreeClassifier
    return kind(criterion=criterion, random_state=0, **settings)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 4},
        {"max_leaf_nodes": 17},
        {"min_samples_leaf": 40},
        {"min_samples_leaf": 0.03},
        {"min_samples_split": 300},
        {"min_weight_fraction_leaf": 0.04},
        {"min_impurity_decrease": 0.007},
        {"ccp_alpha": 0.006, "min_samples_leaf": 8},
    ],
    ids=str,
)
def test_limits_mean_what_they_do_in_scikit_learn(limit, seed, criterion):
    X, y, weights = continuous(seed, criterion)
    ours = full_tree(X, y, criterion=criterion, sample_weight=weights, **limit)
    theirs = their_tree(criterion, **limit).fit(X, y, sample_weight=weights)
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    assert len(set(zip(ours.apply(X), theirs.apply(X), strict=True))) == theirs.get_n_leaves()
    method = "predict" if criterion == "squared_error" else "predict_proba"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-8)
    if "min_samples_leaf" in limit:  # in a tiny node, several columns tie
        np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-7)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_pruning_path_is_scikit_learns(criterion):
    X, y, weights = continuous(1, criterion)
    ours = full_tree(X, y, criterion=criterion, min_samples_leaf=20).cost_complexity_pruning_path(X, y, weights)
    theirs = their_tree(criterion, min_samples_leaf=20).cost_complexity_pruning_path(X, y, weights)
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-8)
    np.testing.assert_allclose(ours.impurities, theirs.impurities, atol=1e-8)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_column_of_many_distinct_values_is_cut_where_scikit_learn_cuts_it(criterion):
    X, y, _ = continuous(0, criterion, rows=70_000)  # its levels need three bytes
    ours = full_tree(X, y, criterion=criterion, max_depth=2)
    theirs = their_tree(criterion, max_depth=2).fit(X, y)
    assert len(set(zip(ours.apply(X), theirs.apply(X), strict=True))) == 4


@pytest.mark.parametrize("criterion", ["entropy", "squared_error"])
def test_a_forest_scores_as_well_as_scikit_learns(criterion):
    X, y, _ = continuous(0, criterion, rows=5000)
    name = "RandomForestRegressor" if criterion == "squared_error" else "RandomForestClassifier"
    settings = {"max_features": 2, "min_samples_leaf": 1, "n_estimators": 200, "oob_score": True, "random_state": 0}
    ours = getattr(whytree, name)(splitter="best", **settings).fit(X[:2000], y[:2000])
    theirs = getattr(sklearn.ensemble, name)(**settings).fit(X[:2000], y[:2000])
    assert ours.score(X[2000:], y[2000:]) == pytest.approx(theirs.score(X[2000:], y[2000:]), abs=0.02)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.025)


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_training_rows_reach_the_nodes_that_counted_them(kind, splitter):
    """So thresholds, sets and sides for blanks all say what the grower did, and the compiled walk agrees."""
    whole = {"bootstrap": False} if "Forest" in kind.__name__ else {"prune": False}
    model, X, _ = fitted(kind, rows=3000, splitter=splitter, min_samples_leaf=2, **whole)
    tree = model.model_.trees[0]
    leaves = model.apply(X).reshape(len(X), -1)[:, 0]
    for node, mask in rows_by_node(model, X).items():
        assert mask.sum() == tree.counts[node].sum()
        assert not tree.is_leaf[node] or (leaves[mask] == node).all()


def test_many_classes_are_parted_evenly_by_a_column_that_names_them():
    names = np.repeat(np.arange(32), 30)
    model = DecisionTreeClassifier(prune=False).fit({"name": [f"n{name}" for name in names]}, names)
    assert model.get_n_leaves() == 32
    assert model.get_depth() <= 8  # peeling off one class at a time would take 31 levels


def test_a_pruned_tree_counts_the_rows_that_reach_it():
    X, y, _ = mixed(1500)
    model = DecisionTreeClassifier().fit(X, y)
    for node, mask in rows_by_node(model, X).items():
        assert model.model_.trees[0].counts[node].tolist() == [np.sum(y[mask] == label) for label in "abc"]
