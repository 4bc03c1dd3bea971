"""One model for several targets: held to brute force, to scikit-learn, and to its own view of each target."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.tree
from sklearn import metrics

import whytree
from whytree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    WhytreeError,
)
from whytree.learn import staging

CRITERIA = ("gini", "entropy", "squared_error", "poisson", "absolute_error")


def table(n_rows, n_targets, classify, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5)).astype(np.float32)
    X[:, 1] = np.round(X[:, 1] * 2)
    y = np.exp((X @ random.normal(size=(5, n_targets)) + random.normal(size=(n_rows, n_targets))) / 3)
    return X, np.minimum(y.astype(int), 1 + np.arange(n_targets) % 3) if classify else y


def kinds_for(criterion):
    if criterion in ("gini", "entropy"):
        return DecisionTreeClassifier, RandomForestClassifier, sklearn.tree.DecisionTreeClassifier
    return DecisionTreeRegressor, RandomForestRegressor, sklearn.tree.DecisionTreeRegressor


@pytest.mark.parametrize("n_targets", [2, 19])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_weighted_tree_is_scikit_learns(criterion, n_targets, monkeypatch):
    monkeypatch.setattr(staging, "STAGED_FROM", 100 if n_targets == 2 else 10_000)
    kind, _, their_kind = kinds_for(criterion)
    X, y = table(1500, n_targets, kind is DecisionTreeClassifier)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(X))
    settings = {"criterion": criterion, "max_depth": 4, "min_samples_leaf": 20}
    ours = kind(**settings, prune=False).fit(X, y, weights)
    theirs = their_kind(**settings).fit(X, y, weights)
    assert ours.predict(X) == pytest.approx(theirs.predict(X))
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_)
    assert np.sort(ours.tree_.impurity) == pytest.approx(np.sort(theirs.tree_.impurity))
    assert ours.tree_.value[ours.apply(X)] == pytest.approx(theirs.tree_.value[theirs.apply(X)])
    assert np.array_equal(ours.to_sklearn().predict(X), ours.predict(X))


@pytest.mark.parametrize(("criterion", "n_targets"), [("poisson", 1), *((name, 3) for name in CRITERIA[:4])])
def test_a_forests_binned_split_gains_as_much_as_the_exact_one(criterion, n_targets):
    tree, forest, _ = kinds_for(criterion)
    for seed, n_rows in enumerate([6, 15, 60, 200, 2000] * 2):
        X, y = table(n_rows, n_targets, tree is DecisionTreeClassifier, seed)
        X = np.round(X * 8)
        y = (np.floor(y + (np.arange(n_rows) < 2)[:, None]) if criterion == "poisson" else y).squeeze()
        weights = np.random.default_rng(seed).uniform(0.2, 3, n_rows) if seed > 4 else None
        exact = tree(criterion=criterion, max_depth=1, prune=False)
        binned = forest(1, criterion=criterion, max_depth=1, bootstrap=False, max_features=None)
        costs = []
        for model in (exact, binned):
            stump = model.fit(X, y, weights).model_.trees[0]
            costs.append((stump.total_weights * stump.impurities(criterion))[stump.is_leaf].sum())
        assert costs[1] == pytest.approx(costs[0], rel=1e-3, abs=1e-9)


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, RandomForestRegressor])
def test_categories_that_bear_on_only_the_last_target_are_found(kind):
    random = np.random.default_rng(0)
    codes = random.integers(0, 8, 600)
    X = pd.DataFrame({"size": random.normal(size=600), "kind": np.array(list("abcdefgh"))[codes]})
    y = np.column_stack([X["size"] > 0, np.isin(codes, [0, 3, 4, 6])]) + random.normal(0, 0.05, (600, 2))
    model = kind().fit(X, y)
    assert model.score(X, y) > 0.98
    assert kind is RandomForestRegressor or model.get_n_leaves() == 4


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("is_forest", [False, True])
def test_each_target_is_a_model_of_its_own_and_all_are_saved(criterion, is_forest, tmp_path):
    tree, forest, _ = kinds_for(criterion)
    classify = tree is DecisionTreeClassifier
    X, y = table(400, 3, classify)
    y = pd.DataFrame(y, columns=["a", "b", "c"])
    if classify:
        y["b"] = np.array(["low", "middle", "top"])[y["b"]]
    model = (forest(25, criterion=criterion, oob_score=True) if is_forest else tree(criterion=criterion)).fit(X, y)
    model.save(tmp_path / "m.whytree")
    for copy in (whytree.load(tmp_path / "m.whytree"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict(X), model.predict(X))
        assert copy.to_text() == model.to_text()
        assert copy.model_.score == model.model_.score

    assert model.n_outputs_ == 3
    assert np.array_equal(model.predict(X[:1].astype(float)), model.predict(X)[:1])
    for place, name in enumerate(y):
        one = model.for_target(name)
        assert np.array_equal(one.predict(X), model.predict(X)[:, place])
        assert one.model_.score == model.model_.score.parts[place]
        assert one.explain(X[:1])
        if classify:
            assert one.predict_proba(X) == pytest.approx(model.predict_proba(X)[place])
            assert np.array_equal(one.classes_, model.classes_[place])


def test_scores_and_out_of_bag_predictions_are_as_in_scikit_learn():
    X, y = table(500, 3, classify=False)
    weights = np.random.default_rng(0).uniform(0.5, 2, 500)
    forest = RandomForestRegressor(40, oob_score=True).fit(X, y)
    assert forest.score(X, y, weights) == pytest.approx(metrics.r2_score(y, forest.predict(X), sample_weight=weights))
    assert forest.oob_score_ == pytest.approx(metrics.r2_score(y, forest.oob_prediction_))

    flags = y > 1
    forest = RandomForestClassifier(40, oob_score=True).fit(X, flags)
    assert forest.score(X, flags) == pytest.approx(metrics.accuracy_score(flags, forest.predict(X)))
    assert forest.oob_decision_function_.shape == (500, 2, 3)
    assert forest.oob_score_ == pytest.approx(metrics.accuracy_score(flags, forest.oob_decision_function_.argmax(1)))


def test_each_target_is_calibrated_by_itself():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 4))
    y = np.column_stack([X[:, 0] > 0, random.random(3000) < 0.5])
    clean, noisy = RandomForestClassifier(min_samples_leaf=1).fit(X[:1500], y[:1500]).predict_proba(X[1500:])
    assert metrics.brier_score_loss(y[1500:, 0], clean[:, 1]) < 0.005
    assert metrics.brier_score_loss(y[1500:, 1], noisy[:, 1]) < 0.253


def test_named_targets_are_matched_by_name_in_a_score():
    X, y = table(200, 2, classify=False)
    y = pl.DataFrame(y, schema=["a", "b"])
    model = DecisionTreeRegressor().fit(X, y)
    assert model.score(X, y.select("b", "a")) == model.score(X, y)
    with pytest.raises(WhytreeError, match="predicts 2 targets, but y has 1"):
        model.score(X, y["a"])


def test_class_weights_multiply_across_targets():
    X, y = table(300, 2, classify=True)
    weighted = DecisionTreeClassifier(max_depth=3, class_weight=[{0: 3, 1: 1}, {1: 2}]).fit(X, y)
    by_row = DecisionTreeClassifier(max_depth=3).fit(X, y, np.where(y[:, 0] == 0, 3, 1) * np.where(y[:, 1] == 1, 2, 1))
    assert np.hstack(weighted.predict_proba(X)) == pytest.approx(np.hstack(by_row.predict_proba(X)))


def test_a_tree_prints_every_answer():
    y = pd.DataFrame({"late": ["no", "no", "yes", "yes"], "size": ["S", "S", "L", "S"]})
    text = DecisionTreeClassifier(max_depth=1).fit(pd.DataFrame({"km": [1, 2, 3, 4]}), y).to_text()
    assert "km <= 2 → late = no (100%); size = S (100%)  [2 rows]" in text


def test_a_mistyped_number_in_one_target_does_not_spoil_the_model():
    X, y = table(600, 2, classify=False)
    mistyped = y.copy()
    mistyped[7, 1] = 1e7
    with pytest.warns(whytree.WhytreeWarning, match="may be a mistake"):
        model = DecisionTreeRegressor().fit(X, mistyped)
    assert model.score(X, y) > DecisionTreeRegressor().fit(X, y).score(X, y) - 0.1


def test_the_rest_is_refused_by_name():
    X, y = table(60, 2, classify=True)
    model = RandomForestClassifier(3).fit(X, y)
    calls = {"explain": (X,), "to_sql": (), "evaluate": (X, y), "with_costs": ({},), "mimic": (X,), "to_svg": ()}
    for name, arguments in calls.items():
        with pytest.raises(WhytreeError, match=f"^{name} needs one target.*for_target"):
            getattr(model, name)(*arguments)
    for settings, message in (
        ({"voting": "hard"}, "hard"),
        ({"monotonic_cst": [1, 0, 0, 0, 0]}, "for one target"),
        ({"class_weight": {0: 2}}, "a dict for each"),
    ):
        with pytest.raises(WhytreeError, match=message):
            RandomForestClassifier(3, **settings).fit(X, y)
