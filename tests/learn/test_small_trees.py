"""Trees with a limit on depth or leaves, which look ahead: held to exhaustive search, and to their own rows."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest
import sklearn.tree
from samples import arrays, full_tree, mixed, orders, rows_by_node
from scipy.sparse import random_array
from sklearn.datasets import make_hastie_10_2
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import roc_auc_score

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, WhytreeWarning
from whytree.learn import folds
from whytree.model.conditions import Categories


def squared_error(y):
    return y.var() * len(y) if len(y) else 0.0


def least_error(X, y, depth, leaves):
    """The least squared error of any tree on columns of 0 and 1, by trying them all."""

    @cache
    def least(path, depth, leaves):
        rows = np.all([np.ones(len(y)), *(X[:, column] == value for column, value in path)], axis=0)
        options = [squared_error(y[rows])]
        for column in range(X.shape[1] if depth else 0):
            sides = [path | {(column, value)} for value in (0, 1)]
            for first in range(1, leaves):
                options.append(least(sides[0], depth - 1, first) + least(sides[1], depth - 1, leaves - first))
        return min(options)

    return least(frozenset(), depth, leaves)


def error_of_leaves(model, X, y):
    leaves = model.apply(X)
    return sum(squared_error(y[leaves == leaf]) for leaf in np.unique(leaves))


@pytest.mark.parametrize(
    ("limit", "depth", "leaves"), [({"max_depth": 2}, 2, 4), ({"max_depth": 3}, 3, 8), ({"max_leaf_nodes": 5}, 4, 5)]
)
def test_it_is_nearly_the_best_of_all_trees_where_the_greedy_one_is_not(limit, depth, leaves):
    ours = []
    greedy = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = random.integers(0, 2, (1500, 5))
        signs = 2 * X - 1
        y = signs @ random.normal(0, 0.3, 5) + sum(random.normal() * signs[:, i] * signs[:, i + 1] for i in range(4))
        best = least_error(X, y, depth, leaves)
        ours.append(error_of_leaves(DecisionTreeRegressor(**limit).fit(X, y), X, y) / best)
        greedy.append(error_of_leaves(DecisionTreeRegressor(**limit, prune=False).fit(X, y), X, y) / best)
    assert min(ours) > 1 - 1e-9
    assert np.median(ours) < 1.02
    assert np.mean(ours) < np.mean(greedy) - 0.1


@pytest.mark.parametrize("rows", [300, 30_000])
def test_two_columns_that_matter_only_together_are_found_and_scored(rows, whytree):
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.normal(size=(rows, 8)))
    y = (X[:, 2] > 0) ^ (X[:, 5] > 0)
    assert DecisionTreeClassifier(max_depth=2).fit(X, y).score(X, y) > 0.95
    assert full_tree(X, y, max_depth=2).score(X, y) < 0.7

    X.with_columns(y=y).write_parquet("both.parquet")
    _, out, _ = whytree("fit both.parquet --target y --max-depth 2 --json")
    assert json.loads(out)["score"] > 0.9


def test_a_split_that_fits_only_noise_is_seldom_made():
    extra = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        X = random.normal(size=(1000, 6))
        noise = random.normal(size=1000)
        extra.append(DecisionTreeClassifier(max_depth=3).fit(X, noise > 0).get_n_leaves() - 1)
        extra.append(DecisionTreeRegressor(max_leaf_nodes=8).fit(X, noise + 2 * (X[:, 0] > 0)).get_n_leaves() - 2)
    assert min(extra) == 0
    assert np.count_nonzero(extra) <= 3


def test_a_pure_leaf_does_not_claim_certainty():
    X = np.arange(100.0)[:, None]
    assert 0.9 < DecisionTreeClassifier(max_depth=2).fit(X, X[:, 0] > 60).predict_proba(X).max() < 1


def sparse_table(rows, seed):
    X = random_array((rows, 900), density=0.05, rng=seed, format="csr")
    amounts = X[:, :6].toarray() @ [3, -3, 2, -2, 1, 1] + 5 * X[:, [0]].multiply(X[:, [1]]).toarray()[:, 0]
    return X, amounts > 0.2, amounts


@pytest.mark.parametrize("table", [mixed, orders, sparse_table])
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_it_keeps_its_limits_and_counts_its_own_rows_on_any_number_of_threads(table, kind):
    limits = [
        {"max_depth": 3},
        {"max_leaf_nodes": 7, "min_samples_leaf": 30},
        {"max_depth": 4, "max_leaf_nodes": 10, "min_samples_split": 90, "min_weight_fraction_leaf": 0.03},
    ]
    for seed, limit in enumerate(limits):
        X, classes, amounts = table(700, seed)
        y = np.asarray(classes if kind is DecisionTreeClassifier else amounts)
        weights = np.random.default_rng(seed).uniform(0.2, 3, 700) if seed else np.ones(700)
        model = kind(**limit, n_jobs=1).fit(X, y, weights)
        assert arrays(model) == arrays(kind(**limit, n_jobs=2).fit(X, y, weights))

        tree = model.model_.trees[0]
        assert model.get_depth() <= limit.get("max_depth", 99)
        assert model.get_n_leaves() <= limit.get("max_leaf_nodes", 99)
        assert tree.sizes.min() >= limit.get("min_samples_leaf", 1)
        assert tree.sizes[~tree.is_leaf].min(initial=700) >= limit.get("min_samples_split", 2)
        assert tree.total_weights.min() >= limit.get("min_weight_fraction_leaf", 0) * weights.sum()
        truth = y[:, None] == model.classes_ if kind is DecisionTreeClassifier else y[:, None]
        for node, rows in rows_by_node(model, X.toarray() if table is sparse_table else X).items():
            assert tree.sizes[node] == rows.sum()
            assert tree.means[node] == pytest.approx(np.average(truth[rows], axis=0, weights=weights[rows]), abs=1e-4)


def test_a_question_from_another_node_names_the_smaller_branch_and_only_its_categories():
    for seed in range(4):
        random = np.random.default_rng(seed)
        kinds = random.integers(0, 6, 2000)
        sizes = random.normal(size=2000) + kinds / 3
        X = pl.DataFrame({"kind": np.array(list("abcdef"))[kinds], "size": sizes, "other": random.normal(size=2000)})
        y = ((kinds % 3 == 0) ^ (sizes > 1)) + 0.3 * (X["other"] > 0) + random.normal(0, 0.1, 2000)
        model = DecisionTreeRegressor(max_depth=3).fit(X, y)
        assert model.score(X, y) > 0.9
        tree = model.model_.trees[0]
        reached = rows_by_node(model, X)
        for node in np.flatnonzero(~tree.is_leaf):
            first, second = tree.children(node)
            condition = tree.conditions(node)[0]
            assert tree.sizes[first if condition.blank else second] >= tree.sizes[node] / 2
            if isinstance(condition, Categories):
                assert set(condition.codes) == set(kinds[reached[first]])


def test_a_mistyped_number_does_not_make_every_split_look_like_noise():
    X, _, y = mixed(600)
    mistyped = np.where(np.arange(600) == 7, 1e7, y)
    with pytest.warns(WhytreeWarning, match="may be a mistake"):
        model = DecisionTreeRegressor(max_depth=3).fit(X, mistyped)
    assert model.score(X, y) > DecisionTreeRegressor(max_depth=3).fit(X, y).score(X, y) - 0.05


def test_the_default_tree_keeps_splits_that_only_rank():
    random = np.random.default_rng(0)
    X = random.random((20_000, 3))
    chances = np.where(X[:, 0] > 0.95, 0.9, 0.15 * X[:, 1])
    model = DecisionTreeClassifier().fit(X, random.random(20_000) < chances)
    tree = model.model_.trees[0]
    assert set(tree.features[~tree.is_leaf]) == {0, 1}
    assert model.get_n_leaves() < 10


@pytest.mark.parametrize("depth", [1, 2])
def test_boosting_does_as_well_as_with_scikit_learns_trees(depth):
    X, y = make_hastie_10_2(2000, random_state=1)
    ours, theirs = (
        AdaBoostClassifier(kind(criterion="gini", max_depth=depth), n_estimators=60, random_state=0).fit(
            X[:600], y[:600]
        )
        for kind in (DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier)
    )
    assert ours.score(X[600:], y[600:]) > theirs.score(X[600:], y[600:]) - 0.02


@pytest.mark.parametrize("limit", [{"min_samples_leaf": 410}, {"min_samples_split": 900}])
@pytest.mark.parametrize("prune", ["auto", True])
def test_a_limit_on_rows_that_the_table_meets_does_not_stop_its_folds(limit, prune):
    X = np.arange(1000.0)[:, None]
    y = X[:, 0] >= 500
    assert DecisionTreeClassifier(max_depth=2, class_weight="balanced", prune=prune, **limit).fit(X, y).score(X, y) == 1


def test_a_folds_aucs_are_those_of_its_pruned_trees(monkeypatch):
    seen = []
    evaluated = folds.evaluated_fold
    monkeypatch.setattr("whytree.learn.tree.evaluated_fold", lambda *given: seen.append(evaluated(*given)) or seen[-1])
    X, _, amounts = mixed(600)
    y = amounts + np.random.default_rng(0).normal(size=600) > 3
    DecisionTreeClassifier(n_jobs=1).fit(X, y)
    fold = seen[0]
    penalties = np.append(np.unique(fold.prunable.penalties)[5::4], np.inf)
    expected = [roc_auc_score(y[fold.rows], fold.predict(penalty, 16.0)[:, 1]) for penalty in penalties]
    assert fold.aucs_at(penalties) == pytest.approx(expected)
