"""Ties, threads, weights, stopping and pruning."""

import pickle

import numpy as np
import polars as pl
import pytest
from samples import ESTIMATORS, arrays, column, fitted, full_tree, mixed, outputs, splits

import whytree
from whytree import DecisionTreeClassifier, DecisionTreeRegressor, WhytreeError
from whytree.learn import staging


@pytest.mark.parametrize("prune", ["auto", False])
def test_xor_is_learned_although_the_first_split_gains_nothing(prune):
    X = np.array([[a, b] for a in (False, True) for b in (False, True)] * 100)
    model = DecisionTreeClassifier(prune=prune).fit(X, X[:, 0] ^ X[:, 1])
    assert (model.get_n_leaves(), model.score(X, X[:, 0] ^ X[:, 1])) == (4, 1.0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_first_of_two_identical_columns_wins(kind, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=300)
    y = x + random.normal(size=300) > 0
    model = kind(random_state=seed, max_features=None, splitter="best").fit(np.column_stack([x, x]), y)
    assert model.feature_importances_.tolist() == [1, 0]


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_threads_change_nothing(kind):
    (first, X, _), *others = (fitted(kind, rows=6000, n_jobs=jobs) for jobs in (1, 2, 7))
    for model, _, _ in others:
        assert arrays(model) == arrays(first)
        assert outputs(model, X).tobytes() == outputs(first, X).tobytes()


@pytest.mark.parametrize("criterion", ["entropy", "gini", "squared_error"])
@pytest.mark.parametrize("seed", range(5))
def test_weights_are_like_repeats_at_any_scale(criterion, seed):
    X, classes, numbers = mixed(150, seed)
    X = X.drop("town")
    y = numbers.round(1) if criterion == "squared_error" else classes
    weights = np.random.default_rng(seed).choice([[0, 1, 2], [0, 2, 3, 7]][seed % 2], len(y))
    repeats = np.repeat(np.arange(len(y)), weights)
    expected = full_tree(X[repeats], y[repeats], criterion=criterion)
    for scaled in (weights, weights / weights.sum(), weights * 1e12, weights * 1e307):
        model = full_tree(X, y, criterion=criterion, sample_weight=scaled)
        assert splits(model) == splits(expected)
        np.testing.assert_allclose(outputs(model, X), outputs(expected, X), atol=1e-12)


def test_class_weights_are_row_weights():
    X, y, _ = mixed()
    by_row = full_tree(X, y, max_depth=3, sample_weight=np.where(y == "b", 2.5, 1))
    assert arrays(full_tree(X, y, max_depth=3, class_weight={"b": 2.5})) == arrays(by_row)
    balanced = full_tree(np.zeros((len(y), 1)), y, class_weight="balanced")
    np.testing.assert_allclose(balanced.predict_proba([[0]]), 1 / 3)
    with pytest.raises(WhytreeError, match='class_weight names "B2", but the classes are "a", "b" and "c"'):
        full_tree(X, y, class_weight={"B2": 2})


def test_a_tree_thousands_of_levels_deep_works(tmp_path):
    X = column(range(3000))
    y = np.arange(3000) % 2
    model = full_tree(X, y)
    assert model.get_depth() > 1000
    model.save(tmp_path / "deep")
    for copy in (whytree.load(tmp_path / "deep"), pickle.loads(pickle.dumps(model))):
        assert (copy.predict(X) == y).all()
    assert model.to_text().count("→") == 3000


def test_a_nearly_pure_node_is_a_leaf():
    X = column(range(200))
    y = np.arange(200) >= 100
    y[[20, 150]] ^= True  # each half has an entropy of 0.081
    assert full_tree(X, y, min_impurity=0.09).get_n_leaves() == 2
    assert full_tree(X, y, min_impurity=0.07).get_n_leaves() > 2


def noisy_steps(rows, seed=0):
    """A table whose true tree has three leaves, with 15% of its classes flipped."""
    random = np.random.default_rng(seed)
    X = random.random((rows, 4))
    return X, ((X[:, 0] > 0.5) & (X[:, 1] > 0.3)) ^ (random.random(rows) < 0.15)


def test_pruning_finds_the_true_tree_under_noise():
    X, y = noisy_steps(3000)
    assert DecisionTreeClassifier().fit(X, y).get_n_leaves() == 3
    assert DecisionTreeRegressor().fit(X, y * 1.0).get_n_leaves() == 3
    assert full_tree(X, y).get_n_leaves() > 300


def test_pruning_leaves_nothing_of_pure_noise():
    random = np.random.default_rng(0)
    assert DecisionTreeClassifier().fit(random.random((1000, 5)), random.random(1000) < 0.5).get_n_leaves() == 1


def test_a_textbook_table_or_a_limit_on_a_nodes_size_turns_pruning_off():
    X, y = noisy_steps(39, seed=3)
    assert arrays(DecisionTreeClassifier().fit(X, y)) == arrays(full_tree(X, y))
    assert DecisionTreeClassifier(prune=True).fit(X, y).get_n_leaves() < full_tree(X, y).get_n_leaves()
    X, y = noisy_steps(1000)
    assert arrays(DecisionTreeClassifier(min_samples_leaf=6).fit(X, y)) == arrays(full_tree(X, y, min_samples_leaf=6))


def test_the_chosen_penalty_gives_the_same_tree_again():
    X, y, _ = mixed(800)
    pruned = DecisionTreeClassifier().fit(X.drop("town"), y)
    assert splits(DecisionTreeClassifier(ccp_alpha=pruned.ccp_alpha_).fit(X.drop("town"), y)) == splits(pruned)


def test_a_trees_score_is_close_to_its_score_on_new_rows():
    X, y = noisy_steps(24_000)
    model = DecisionTreeClassifier().fit(X[:4000], y[:4000])
    assert model.model_.score.value == pytest.approx(model.score(X[4000:], y[4000:]), abs=0.015)
    assert model.model_.score.baseline == max(y[:4000].mean(), 1 - y[:4000].mean())


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("X", [[[1.0]], [[1.0], [1.0]], [[None], [None]], [["a"], ["b"]]])
def test_the_smallest_tables_work(kind, X):
    assert kind().fit(X, [1] * len(X)).predict(X).tolist() == [1] * len(X)
    assert kind().fit(pl.DataFrame({"x": [1, 2]}), [0, 1]).predict(pl.DataFrame({"x": []})).shape == (0,)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"multiway": True},
        {"criterion": "gain_ratio"},
        {"criterion": "squared_error", "min_samples_leaf": 3},
        {"max_depth": 4, "sample_weight": np.random.default_rng(0).uniform(0.1, 3, 6000)},
        {"min_weight_fraction_leaf": 0.01, "min_impurity_decrease": 0.001, "ccp_alpha": 0.002},
    ],
)
def test_a_tree_grown_in_stages_is_the_same_tree(monkeypatch, settings):
    X, classes, numbers = mixed(6000)
    y = numbers if settings.get("criterion") == "squared_error" else classes
    whole = full_tree(X, y, **settings)
    monkeypatch.setattr(staging, "STAGED_FROM", 0)
    monkeypatch.setattr(staging, "_LAST_STAGE_ROWS", 100)
    one, many = (full_tree(X, y, **settings, n_jobs=threads) for threads in (1, 5))
    assert arrays(one) == arrays(many)
    assert splits(one) == splits(whole)
    assert one.to_text() == whole.to_text()
    assert outputs(one, X).tobytes() == outputs(whole, X).tobytes()
