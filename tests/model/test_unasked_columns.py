"""A walk of many rows skips the columns that no split asks about. A walk of a few reads them all, and is the oracle."""

import numpy as np
import polars as pl
import pytest

import whytree
from whytree.model import prediction

ROWS = 3000
MODELS = {
    "tree": lambda: whytree.DecisionTreeRegressor(max_leaf_nodes=16),
    "forest": lambda: whytree.RandomForestRegressor(
        n_estimators=4, max_depth=4, max_features=None, splitter="best", min_samples_leaf=1
    ),
}


def mixed_table(seed):
    """Idle numbers, dates and texts, with one of each kind that matters shuffled among them."""
    random = np.random.default_rng(seed)
    vocabulary = [first + second for first in ("lo", "mi", "ra", "tu", "ve") for second in ("ba", "dor", "fen", "gil")]

    def dates():
        return pl.Series(random.integers(15_000, 19_000, ROWS)).cast(pl.Date)

    def texts():
        return pl.Series([" ".join(random.choice(vocabulary, 8)) for _ in range(ROWS)])

    columns = {f"number {place}": random.normal(size=ROWS) for place in range(100)}
    columns |= {"idle day": dates(), "day": dates(), "idle note": texts(), "note": texts()}
    columns["colour"] = random.choice(["red", "green", "blue"], ROWS)
    columns["size"] = np.where(random.random(ROWS) < 0.1, np.nan, random.normal(size=ROWS))
    X = pl.DataFrame(columns).select(random.permutation(list(columns)))
    causes = [X["day"].dt.weekday() > 5, X["note"].str.contains("rafen"), X["colour"] == "red", X["size"] > 0]
    return X, sum(cause.to_numpy() * (1 + place / 10) for place, cause in enumerate(causes))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", MODELS)
def test_skipping_columns_changes_neither_the_model_nor_its_answers(kind, seed, monkeypatch):
    X, y = mixed_table(seed)
    reading_all = MODELS[kind]().fit(X, y)
    model = reading_all.model_
    table = model.table_for(X, 1)
    assert model.walker.narrowed(table)[1] is table
    expected = reading_all.predict(X), reading_all.apply(X)

    monkeypatch.setattr(prediction, "_BLOCK_CELLS", 1 << 12)
    names = set(model.walker.narrowed(table)[1].schema.names)
    assert {"day", "note", "colour", "size"} <= names
    assert len(names) < X.width / 2
    for fitted in (reading_all, MODELS[kind]().fit(X, y)):
        np.testing.assert_array_equal(fitted.predict(X), expected[0])
        np.testing.assert_array_equal(fitted.apply(X), expected[1])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_folds_judge_a_wide_matrix_alike(order, dtype, monkeypatch):
    random = np.random.default_rng(0)
    X = np.asarray(random.normal(size=(1000, 200)), dtype, order=order)
    y = (X[:, 70] > 0) ^ (X[:, 150] > 0.5) ^ (random.random(len(X)) < 0.1)
    expected = whytree.DecisionTreeClassifier(max_depth=3).fit(X, y).to_text()
    monkeypatch.setattr(prediction, "_BLOCK_CELLS", 1 << 12)
    assert whytree.DecisionTreeClassifier(max_depth=3).fit(X, y).to_text() == expected
