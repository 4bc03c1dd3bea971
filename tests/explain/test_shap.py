"""SHAP values, against their definition and against the shap package."""

import itertools
import math

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
import shap
from samples import ESTIMATORS, column, fitted, full_tree, holds, mixed, orders, outputs

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor


def by_definition(tree, sources, row):
    """Each column's mean contribution over all orders, where an unknown column follows the training weight."""

    def expected(node, known):
        if tree.is_leaf[node]:
            return tree.values[node]
        branches, weights = zip(tree.children(node), tree.conditions(node), strict=True), tree.weights.sum(axis=1)
        if sources[tree.features[node]] in known:
            return next(expected(child, known) for child, condition in branches if holds(condition, row[None])[0])
        return sum(weights[child] / weights[node] * expected(child, known) for child, _ in branches)

    width = sources.max() + 1
    values = np.zeros((width, tree.width))
    worth = {
        frozenset(known): expected(0, known)
        for size in range(width + 1)
        for known in itertools.combinations(range(width), size)
    }
    for known, own in itertools.product(worth, range(width)):
        if own not in known:
            values[own] += (worth[known | {own}] - worth[known]) / (width * math.comb(width - 1, len(known)))
    return values


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("weighted", [False, True])
def test_values_equal_brute_force(kind, weighted):
    X, classes, numbers = mixed(150)
    settings = (
        {"n_estimators": 2, "max_depth": 5} if "Forest" in kind.__name__ else {"multiway": weighted, "prune": False}
    )
    weights = np.random.default_rng(0).uniform(0.2, 3, 150) if weighted else None
    model = kind(**settings).fit(X, classes if "Classifier" in kind.__name__ else numbers, weights)
    new = mixed(3, seed=5)[0].with_columns(town=X["town"][:3], size=None)
    assert_as_defined(model, new)


@pytest.mark.parametrize(
    "model", [DecisionTreeRegressor(max_leaf_nodes=40), RandomForestRegressor(2, max_depth=8)], ids=str
)
def test_a_dates_parts_and_a_texts_words_count_as_one_column(model):
    X, _, y = orders(in_order=False)
    model.fit(X, y)
    assert model.model_.features.dated and model.model_.features.worded
    assert_as_defined(model, pl.concat([X[:1], *(X.filter(X[name].is_null())[:1] for name in ("when", "remark"))]))


def assert_as_defined(model, X):
    features = model.model_.features
    for row, values in zip(features.by_row(model._table(X), range(len(X))), model.shap_values(X), strict=True):
        expected = np.mean([by_definition(tree, features.sources, row) for tree in model.model_.trees], axis=0)
        np.testing.assert_allclose(values.reshape(expected.shape), expected, atol=1e-12)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_they_add_up_on_any_number_of_threads(kind):
    model, X, _ = fitted(kind, rows=700)
    values, total = model.shap_values(X), getattr(model, "uncalibrated_proba", lambda X: outputs(model, X))(X)
    np.testing.assert_allclose(values.sum(axis=1) + model.expected_value_, total, atol=1e-9)
    assert model.set_params(n_jobs=7).shap_values(X).tobytes() == values.tobytes()
    assert model.shap_values(X[5]).tobytes() == values[5].tobytes()
    assert model.shap_values(X[:0]).shape == (0, *values.shape[1:])


@pytest.mark.parametrize("classes", [1, 2, 70])
@pytest.mark.parametrize("voting", ["hard", "soft"])
def test_any_number_of_classes_and_either_vote(classes, voting):
    X = np.random.default_rng(0).random((500, 3))
    model = RandomForestClassifier(5, voting=voting, min_samples_leaf=4).fit(X, (X[:, 0] * classes).astype(int))
    np.testing.assert_allclose(
        model.shap_values(X).sum(axis=1) + model.expected_value_, model.predict_proba(X), atol=1e-12
    )


def test_a_forest_100_levels_deep_over_as_many_columns():
    X = np.eye(260)
    model = RandomForestRegressor(3, max_features=None, min_samples_leaf=1, splitter="best").fit(
        X, 1.01 ** np.arange(260)
    )
    new = np.vstack([X, np.zeros(260), np.random.default_rng(0).random((20, 260)) < 0.05])
    assert min(tree.depths.max() for tree in model.model_.trees) > 100
    np.testing.assert_allclose(
        model.shap_values(new).sum(axis=1) + model.expected_value_, model.predict(new), atol=1e-9
    )


def test_a_tree_thousands_of_levels_deep():
    X = column(range(3000))
    model = full_tree(X, np.arange(3000) % 2)
    np.testing.assert_allclose(model.shap_values(X)[:, 0] + model.expected_value_, model.predict_proba(X), atol=1e-9)


def test_they_go_into_the_shap_packages_plots():
    plt.switch_backend("agg")
    X = np.random.default_rng(0).random((60, 4))
    model = DecisionTreeClassifier().fit(X, X[:, 2] > 0.5)
    values = model.shap_values(X)
    explanation = shap.Explanation(values, np.tile(model.expected_value_, (60, 1)), X, feature_names=list("abcd"))
    for draw in (
        lambda: shap.summary_plot(values[:, :, 1], X, feature_names=list("abcd"), show=False),
        lambda: shap.plots.beeswarm(explanation[:, :, 1], show=False),
        lambda: shap.plots.bar(explanation[:, :, 1], show=False),
    ):
        draw()
        labels = plt.gcf().axes[0].get_yticklabels()
        assert max(labels, key=lambda label: label.get_position()[1]).get_text() == "c"
        plt.close("all")
