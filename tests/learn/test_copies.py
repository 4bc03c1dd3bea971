import numpy as np
import polars as pl
import pytest
from samples import orders

from whytree import DecisionTreeClassifier, RandomForestClassifier, WhytreeWarning
from whytree.features.coding import encode
from whytree.features.copies import copies_in
from whytree.learn.fitting import table_to_learn
from whytree.table.frames import frame_of


def customers(rows, seed, rate=0.0):
    random = np.random.default_rng(seed)
    X = pl.DataFrame(random.normal(size=(rows, 4))).with_columns(town=random.integers(0, 80, rows).astype(str))
    return X, X[:, 0].to_numpy() + random.logistic(size=rows) > rate


def brier(model, X, y):
    return np.mean((model.predict_proba(X)[:, 1] - y) ** 2)


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), RandomForestClassifier(50, oob_score=True)])
@pytest.mark.parametrize("times", [2, 6, "uneven"])
def test_copies_spoil_neither_the_model_nor_its_score(model, times):
    X, y = customers(1500, seed=0)
    new = customers(4000, seed=1)
    once = brier(model.fit(X, y), *new)
    random = np.random.default_rng(0)
    rows = random.permutation(np.repeat(np.arange(1500), random.integers(1, 5, 1500) if times == "uneven" else times))
    with pytest.warns(WhytreeWarning, match="repeat earlier ones"):
        model.fit(X[rows], y[rows])
    assert brier(model, *new) < 1.05 * once
    assert getattr(model, "oob_score_", model.model_.score.value) == pytest.approx(model.score(*new), abs=0.04)


def test_an_oversampled_class_is_found_though_it_is_a_small_part_of_the_table():
    X, y = customers(3000, seed=0, rate=4.5)
    rows = np.concatenate([np.arange(3000), *[np.flatnonzero(y)] * 3])
    assert y[rows].mean() < 0.08
    with pytest.warns(WhytreeWarning, match=f"{3 * y.sum()} rows repeat"):
        model = RandomForestClassifier(30, oob_score=True).fit(X[rows], y[rows])
    assert model.oob_decision_function_[y[rows], 1].mean() < 0.3


def test_rows_that_differ_only_in_their_text_are_no_copies_and_equal_texts_are():
    texts = [f"{remark} {remark} {remark} number {row}" for row, remark in enumerate(orders(500)[0]["remark"])]
    y = np.random.default_rng(0).integers(0, 2, 500)
    assert RandomForestClassifier(30, oob_score=True).fit({"text": texts}, y).oob_score_ < 0.6
    with pytest.warns(WhytreeWarning, match="200 rows repeat"):
        model = RandomForestClassifier(30, oob_score=True).fit({"text": texts + texts[:200]}, np.append(y, y[:200]))
    assert model.oob_score_ < 0.6


def test_groups_are_kept_apart_when_tuning_takes_a_sample():
    X, y = customers(1500, seed=0)
    rows = np.repeat(np.arange(1500), 12)
    X = X[rows].with_columns(visit=np.random.default_rng(0).random(len(rows)))
    assert RandomForestClassifier(12).fit(X, y[rows], groups=rows).min_samples_leaf_ > 1


@pytest.mark.parametrize("times", [[6], [10], range(1, 11), [1, 1, 2]])
def test_copies_are_found_in_a_table_of_only_categories(times):
    random = np.random.default_rng(0)
    X = random.integers(0, 4, (1000, 12))
    y = X[:, 0] + 2 * random.logistic(size=1000) > 1.5
    rows = np.repeat(np.arange(1000), random.choice(times, 1000))
    with pytest.warns(WhytreeWarning, match="repeat earlier ones"):
        tree = DecisionTreeClassifier().fit(X[rows].astype(float), y[rows])
    assert tree.model_.score.value < 0.7


@pytest.mark.parametrize("seed", range(10))
def test_rows_that_were_drawn_one_by_one_are_no_copies_however_often_they_repeat(seed):
    random = np.random.default_rng(seed)
    kinds = random.integers(0, 4, (600, 12))
    X = kinds[random.choice(600, 6000, p=random.dirichlet(np.full(600, 3.0**seed / 3)))]
    coded = encode(table_to_learn(frame_of(X), None, 1), 1)
    assert copies_in(coded, X.sum(axis=1) % 2, None) is None
