"""Sampling, voting and out-of-bag scores."""

import numpy as np
import pytest
from samples import column, fitted, mixed

from whytree import RandomForestClassifier, RandomForestRegressor, WhytreeWarning


@pytest.mark.parametrize("voting", ["hard", "soft"])
def test_probabilities_are_the_share_of_votes_or_the_mean_of_shares(voting):
    model, X, _ = fitted(RandomForestClassifier, voting=voting, min_samples_leaf=5)
    shares = np.array([tree.means[leaves] for tree, leaves in zip(model.model_.trees, model.apply(X).T, strict=True)])
    expected = shares if voting == "soft" else np.eye(3)[shares.argmax(axis=2)]
    np.testing.assert_allclose(model.predict_proba(X), expected.mean(axis=0), atol=1e-12)
    assert (model.predict(X) == model.classes_[model.predict_proba(X).argmax(axis=1)]).all()


def drawn_rows(model, rows):
    """By tree, how many times it drew each row, for a forest that was fitted to tell row numbers apart."""
    return np.array(
        [
            np.bincount(tree.leaf_stats["value"].astype(int), tree.leaf_stats["weight"], rows)
            for tree in model.model_.trees
        ]
    )


def row_number_forest(rows, trees, weights=None, **settings):
    """A forest that predicts a row's number, so that each leaf shows one row that its tree drew."""
    forest = RandomForestRegressor(trees, min_samples_leaf=1, splitter="best", **settings)
    return forest.fit(column(range(rows)), np.arange(rows), weights)


def test_out_of_bag_counts_only_rows_that_some_tree_left_out():
    with pytest.warns(WhytreeWarning, match="no tree left out"):
        model = row_number_forest(203, 3, oob_score=True)
    y = np.arange(203)
    left_out = drawn_rows(model, 203) == 0
    answers = np.array(
        [tree.values[leaves, 0] for tree, leaves in zip(model.model_.trees, model.apply(column(y)).T, strict=True)]
    )
    some = left_out.any(axis=0)
    expected = (answers * left_out).sum(axis=0)[some] / left_out.sum(axis=0)[some]
    assert 0 < some.sum() < 203
    assert np.isnan(model.oob_prediction_[~some]).all()
    np.testing.assert_allclose(model.oob_prediction_[some], expected)
    assert model.oob_score_ == pytest.approx(1 - np.mean((expected - y[some]) ** 2) / np.var(y[some]))


def test_rows_of_no_weight_have_no_effect_on_the_forest_or_its_score():
    X, y, _ = mixed(400)
    weights = np.arange(400) % 4 > 0
    wrong = np.roll(y, 1)
    model = RandomForestClassifier(20, oob_score=True).fit(X, np.where(weights, y, wrong), weights)
    without = RandomForestClassifier(20, oob_score=True).fit(X.filter(weights), y[weights])
    assert model.oob_score_ == without.oob_score_
    np.testing.assert_array_equal(model.oob_decision_function_[weights], without.oob_decision_function_)


def test_a_bootstrap_draws_evenly_and_each_draw_carries_its_rows_weight():
    weights = np.random.default_rng(0).uniform(0.1, 1, 40) ** 3
    counts = drawn_rows(row_number_forest(40, 2000, weights), 40) / weights
    np.testing.assert_allclose(counts, counts.round(), atol=1e-6)
    np.testing.assert_allclose(counts.sum(axis=1), 40)
    assert np.sum((counts.sum(axis=0) - 2000) ** 2 / 2000) < 80  # chi-squared, 39 degrees of freedom


@pytest.mark.parametrize(("asked", "drawn"), [(None, 100), (30, 30), (0.25, 25), (250, 250)])
def test_max_samples_sets_the_number_of_draws(asked, drawn):
    assert (drawn_rows(row_number_forest(100, 4, max_samples=asked), 100).sum(axis=1) == drawn).all()


def test_a_tree_depends_only_on_the_seed_and_its_number():
    few, many, other = (
        drawn_rows(row_number_forest(50, trees, random_state=seed), 50) for trees, seed in ((3, 1), (40, 1), (3, 2))
    )
    assert (few == many[:3]).all()
    assert not (few == other).all()


def test_each_split_tries_random_columns():
    X = np.random.default_rng(0).normal(size=(200, 4))
    model = RandomForestClassifier(400, max_features=1).fit(X, X[:, 0] > 0)
    roots = np.bincount([tree.features[0] for tree in model.model_.trees])
    assert roots.min() > 70


def test_a_forest_can_be_pruned_and_limited():
    sizes = [
        max(tree.leaf_count for tree in fitted(RandomForestClassifier, min_samples_leaf=1, **limit)[0].model_.trees)
        for limit in ({"max_leaf_nodes": 6}, {"ccp_alpha": 0.02}, {})
    ]
    assert sizes[0] == 6 < sizes[1] < sizes[2]
