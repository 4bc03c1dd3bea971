"""Permutation importance, and the rows that it is measured on."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import ESTIMATORS, fitted, mixed
from sklearn.inspection import permutation_importance

from whytree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    WhytreeError,
)
from whytree.learn.held_out import evaluator_for


def noisy(rows, seed):
    random = np.random.default_rng(seed)
    X = {
        "row": np.arange(rows),
        "id": random.permutation(rows),
        "strong": random.normal(size=rows),
        "weak": random.random(rows) < 0.5,
    }
    return np.column_stack(list(X.values())), X["strong"] + X["weak"] + random.normal(size=rows) > 0.5


MODELS = [
    DecisionTreeClassifier(),
    DecisionTreeClassifier(prune=False),
    RandomForestClassifier(40, min_samples_leaf=1),
    RandomForestRegressor(20, bootstrap=False),
]


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("rows", ["training", "reversed", "half", "all", "new"])
def test_an_id_is_near_zero_and_below_every_real_signal(model, rows):
    X, y = noisy(6000, 0)
    X, y = (each[np.random.default_rng(1).permutation(6000)] for each in (X, y))
    given = {
        "training": slice(4000),
        "reversed": slice(3999, None, -1),
        "half": slice(2000),
        "all": slice(None),
        "new": slice(4000, None),
    }[rows]
    found = model.fit(X[:4000], y[:4000]).importance(X[given], y[given])
    assert list(found)[:2] == ["x2", "x3"]
    assert all(abs(found[name]) <= 3.5 * found.spread[name] < 0.2 for name in ("x0", "x1"))
    assert found.source == (
        "held-out" if rows == "new" else "out-of-bag" if "Forest" in str(model) else "cross-validation"
    )


@pytest.mark.parametrize("model", [DecisionTreeRegressor(), RandomForestRegressor(20)], ids=str)
def test_it_agrees_with_scikit_learn_on_held_out_rows(model):
    X = np.random.default_rng(0).normal(size=(5000, 4))
    y = X[:, 0] * X[:, 1] + X[:, 2]
    found = model.fit(X[:3000], y[:3000]).importance(X[3000:], y[3000:])
    expected = permutation_importance(model, X[3000:], y[3000:], n_repeats=20, random_state=0).importances_mean
    np.testing.assert_allclose([found[f"x{i}"] for i in range(4)], expected, rtol=0.04, atol=0.002)
    copy = pickle.loads(pickle.dumps(found))
    assert (copy, copy.spread) == (found, found.spread)


def test_the_spread_is_how_much_it_varies_between_samples():
    model = RandomForestClassifier(20).fit(*noisy(1000, 0))
    found = [model.importance(*noisy(400, seed)) for seed in range(1, 25)]
    assert np.std([each["x2"] for each in found]) == pytest.approx(found[0].spread["x2"], rel=0.4)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_on_its_training_table_a_jury_gives_the_models_own_held_out_score(kind):
    model, X, y = fitted(kind, **{"oob_score": True} if "Forest" in kind.__name__ else {})
    evaluator = evaluator_for(model.model_, *model._table_with_answers(X, y), 2)
    answers = model.model_.answers(evaluator.model.calibrated(evaluator.mean_votes(2)))
    score = (answers == y).mean() if "Classifier" in kind.__name__ else 1 - ((answers - y) ** 2).mean() / y.var()
    assert score == pytest.approx(model.model_.score.value)


def test_new_rows_that_are_alike_by_chance_are_still_new():
    X, y, _ = mixed(3000)
    X = X.select("colour", "grade", "member")
    assert DecisionTreeClassifier().fit(X[:2000], y[:2000]).importance(X[2000:], y[2000:]).source == "held-out"


@pytest.mark.parametrize("given", [lambda X: X.astype(np.float32), lambda X: X[:300], lambda X: X[::-7]])
def test_training_rows_are_known_again_in_part_or_as_float32(given):
    X, y = noisy(20_000, 0)
    assert DecisionTreeClassifier(max_depth=3).fit(X, y).importance(given(X), given(y)).source == "cross-validation"


@pytest.mark.parametrize("argument", ["sample_weight", "groups"])
def test_training_rows_must_come_with_the_weights_or_groups_that_they_had(argument):
    (X, y), own = noisy(500, 0), {argument: 1 + np.arange(500) % 50}
    model = RandomForestClassifier(20).fit(X, y, **own)
    with pytest.raises(WhytreeError, match=argument):
        model.importance(X, y)
    assert evaluator_for(model.model_, *model._table_with_answers(X, y, **own), 1).model is model.model_


def test_columns_are_named_as_in_the_users_frame():
    X, y = noisy(500, 0)
    model = DecisionTreeClassifier(max_depth=1).fit(pd.DataFrame(X), y)
    assert next(iter(model.importance(pd.DataFrame(X), y))) == 2
    assert list(model.what_if(pd.DataFrame(X).iloc[0], keep=np.int64(1))[0].changes) == [2]


def test_a_mimics_agreement_holds_for_new_rows():
    (X, y), (new, _) = noisy(1000, 0), noisy(5000, 1)
    forest = RandomForestClassifier(min_samples_leaf=1).fit(X[:, 2:], y)
    tree = forest.mimic(X[:, 2:])
    assert tree.agreement_ == pytest.approx(tree.score(new[:, 2:], forest.predict(new[:, 2:])), abs=0.06)


def test_a_lazy_table_is_computed_once_and_keeps_its_own_names():
    X, y, runs = pl.DataFrame({"a": np.arange(60), "b": np.zeros(60)}), np.arange(60) > 29, []
    model = DecisionTreeClassifier().fit(X, y)
    lazy = X.rename({"a": "A"}).lazy().map_batches(lambda table: runs.append(table.height) or table)
    assert list(model.importance(lazy, y)) == ["A", "b"]
    assert model.what_if(lazy.head(1))[0].changes == {"A": 30}
    assert len(runs) == 2


def test_a_mimics_leaves_give_the_forests_probabilities_and_not_its_share_of_answers():
    random = np.random.default_rng(0)
    X, new = random.integers(2, size=(2, 4000, 1))
    forest = RandomForestClassifier().fit(X, random.random(len(X)) < np.where(X[:, 0], 0.7, 0.3))
    np.testing.assert_allclose(forest.mimic(new).predict_proba(new), forest.predict_proba(new))


@pytest.mark.parametrize("levels", [4, 70, 300])
def test_a_mimic_names_the_right_categories_when_its_rows_lack_some(levels):
    codes = np.arange(3000) % levels
    X, y = pl.DataFrame({"code": [f"c{code:03}" for code in codes]}), codes == levels - 2
    rows = X.filter(codes >= levels - 3)[:200]
    forest = RandomForestClassifier(20, min_samples_leaf=1).fit(X, y)
    assert forest.predict(rows).any() and (forest.mimic(rows).predict(rows) == forest.predict(rows)).all()
