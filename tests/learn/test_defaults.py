"""What "auto" and "calibrated" do for someone who never tunes."""

import numpy as np
import pytest
from samples import arrays, full_tree, mixed

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor


def chances(rows, seed=0, columns=6, offset=0.0):
    """A table, each row's true probability, and a class drawn with it."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    p = 1 / (1 + np.exp(offset - X[:, 0]))
    return X, p, random.random(rows) < p


def test_a_noisy_target_gets_larger_leaves_and_a_sparse_signal_more_columns():
    X, _, _ = chances(3000, columns=3)
    noisy = X[:, 0] + 2 * np.random.default_rng(1).normal(size=len(X))
    assert RandomForestRegressor().fit(X, noisy).min_samples_leaf_ > 1
    X, _, _ = chances(1500, columns=30)
    model = RandomForestRegressor().fit(X, X[:, 0] * (X[:, 1] > 0))
    assert model.max_features_ > 10
    assert model.min_samples_leaf_ == 1


@pytest.mark.parametrize(("name", "value"), [("max_features", 1), ("min_samples_leaf", 2), ("splitter", "random")])
def test_what_the_user_sets_is_respected(name, value):
    X, _, y = chances(1000)
    assert getattr(RandomForestClassifier(**{name: value}).fit(X, y), f"{name}_") == value


@pytest.mark.parametrize("rows", [600, 10_000])
def test_each_tree_is_the_one_that_its_place_in_the_mixture_gives(rows):
    X, y, _ = mixed(rows)
    tuned = RandomForestClassifier(30).fit(X, y)
    assert len(tuned.mixture_) > 1
    first = 0
    for component in tuned.mixture_:
        stop = first + component["n_estimators"]
        again = RandomForestClassifier(**component | {"n_estimators": stop}).fit(X, y)
        for number in range(first, stop):
            assert arrays(again[number]) == arrays(tuned[number])
            assert tuned[number].min_samples_leaf == component["min_samples_leaf"]
        first = stop
    assert first == len(tuned) == 30


def test_calibration_is_monotone_and_brings_probabilities_nearer_the_truth():
    X, _, y = chances(3000)
    new, truth, _ = chances(3000, seed=1)
    model = RandomForestClassifier(min_samples_leaf=1).fit(X, y)
    votes = model.uncalibrated_proba(new)
    shares = model.predict_proba(new)
    np.testing.assert_allclose(votes, np.mean([tree.predict_proba(new) for tree in model], axis=0))
    assert np.mean((shares[:, 1] - truth) ** 2) < 0.95 * np.mean((votes[:, 1] - truth) ** 2)
    assert (np.diff(shares[np.argsort(votes[:, 1]), 1]) >= -1e-12).all()
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (model.predict(new) == model.classes_[shares.argmax(axis=1)]).all()


@pytest.mark.parametrize(
    ("rows", "settings"), [(30, {}), (500, {"n_estimators": 5}), (500, {"bootstrap": False})], ids=str
)
def test_calibration_does_nothing_without_enough_votes(rows, settings):
    X, _, y = chances(rows)
    model = RandomForestClassifier(**settings).fit(X, y)
    assert (model.predict_proba(X) == model.uncalibrated_proba(X)).all()


@pytest.mark.parametrize("kind", [RandomForestClassifier, DecisionTreeClassifier])
def test_class_weights_are_not_undone(kind):
    X, _, y = chances(6000, offset=3)
    new, _, truth = chances(6000, seed=1, offset=3)
    plain, balanced = (kind(class_weight=weight).fit(X, y).predict(new[truth]).mean() for weight in (None, "balanced"))
    assert plain < 0.1
    assert balanced > 0.5


@pytest.mark.parametrize(
    "kind", [RandomForestClassifier, RandomForestRegressor, DecisionTreeClassifier, DecisionTreeRegressor]
)
def test_on_pure_noise_the_score_does_not_beat_the_baseline(kind):
    gaps = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        model = kind(oob_score=True) if "Forest" in kind.__name__ else kind()
        score = model.fit(random.normal(size=(400, 8)), random.random(400) < 0.4).model_.score
        gaps.append(score.value - score.baseline)
    assert np.mean(gaps) < 0.005


def test_tuning_leaves_the_out_of_bag_score_honest():
    gaps = []
    for seed in range(12):
        X, _, y = chances(800, seed)
        new, _, truth = chances(4000, seed + 100)
        model = RandomForestClassifier(oob_score=True).fit(X, y)
        gaps.append(model.oob_score_ - model.score(new, truth))
    assert abs(np.mean(gaps)) < 0.012


def test_a_small_leaf_does_not_claim_certainty_but_its_counts_are_true():
    X = np.repeat([[0], [1], [2]], [40, 40, 6], axis=0)
    y = np.repeat(["a", "b", "c"], [40, 40, 6])
    model = DecisionTreeClassifier().fit(X, y)
    assert 0.5 < model.predict_proba([[2]])[0, 2] < 0.99
    assert "[6 rows: a=0, b=0, c=6]" in model.to_text()
    assert full_tree(X, y).predict_proba([[2]])[0, 2] == 1
    assert DecisionTreeRegressor().fit(X, X[:, 0] * 10).predict([[0], [2]]).tolist() == [0, 20]


def test_a_rare_class_is_kept_where_it_can_be_told_apart():
    X, _, y = chances(10_000)
    labels = np.where(X[:, 3] > 2.8, 2, y)
    assert (labels == 2).mean() < 0.004
    assert DecisionTreeClassifier().fit(X, labels).predict([[0, 0, 0, 3.2, 0, 0]]) == [2]


def test_a_weak_signal_of_a_rare_class_does_not_collapse_the_tree():
    random = np.random.default_rng(0)
    X = random.random((30_000, 4))
    model = DecisionTreeClassifier().fit(X, random.random(len(X)) < np.where(X[:, 2] > 0.8, 0.04, 0.004))
    assert (model.get_n_leaves(), model.feature_importances_[2]) == (2, 1)


def leaf_cost(model):
    tree = model.model_.trees[0]
    return (tree.sizes * tree.impurities("gini"))[tree.is_leaf].sum()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("leaves", [2, 5, 8])
def test_a_limit_on_leaves_gives_a_textbook_table_the_best_part_of_a_larger_tree(seed, leaves):
    X, y, _ = mixed(39, seed)
    X = X.drop("town")
    tree = full_tree(X, y, max_leaf_nodes=4 * leaves).model_.trees[0]
    costs = tree.sizes * tree.impurities("gini")

    def least(node, most):
        """The least cost of any part of this node's subtree that has at most so many leaves, by brute force."""
        if tree.is_leaf[node]:
            return costs[node]
        first, second = tree.children(node)
        splits = [least(first, k) + least(second, most - k) for k in range(1, most)]
        return min([costs[node], *splits])

    model = DecisionTreeClassifier(max_leaf_nodes=leaves).fit(X, y)
    assert model.get_n_leaves() <= leaves
    assert leaf_cost(model) == pytest.approx(least(0, leaves))
    assert leaf_cost(model) <= leaf_cost(full_tree(X, y, max_leaf_nodes=leaves)) + 1e-9
