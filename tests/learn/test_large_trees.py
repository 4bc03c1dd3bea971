"""A large table's default tree, which bins guide, against the tree that sorts every column at every node."""

import numpy as np
import polars as pl
import pytest

from whytree import DecisionTreeClassifier, DecisionTreeRegressor
from whytree.features import coding
from whytree.learn import tree as learning

pytestmark = pytest.mark.filterwarnings("ignore::whytree.WhytreeWarning")


@pytest.fixture
def guided(monkeypatch):
    """Makes every table count as large."""
    return lambda: monkeypatch.setattr(learning, "BINNED_FROM", 1)


def paths_in(model):
    """The conditions on the way to each node."""
    tree = model.model_.trees[0]
    paths = {0: ()}
    for node, condition in tree.walk():
        if node:
            paths[node] = (*paths[tree.parents[node]], condition)
    return set(paths.values())


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_it_has_the_exact_searchs_splits_and_nearly_its_score(seed, classes, guided):
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(9000, 12))
    codes = random.integers(6, size=9000)
    signal = (
        numbers[:, 0] + np.sin(2 * numbers[:, 1]) + 0.5 * numbers[:, 2] + codes % 3 + 0.3 * random.normal(size=9000)
    )
    numbers[random.random(numbers.shape) < 0.05] = np.nan
    X = pl.DataFrame(numbers).with_columns(kind=pl.Series(codes).cast(pl.String))
    y = np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes)) if classes else signal
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor

    exact = kind(random_state=0).fit(X[:6000], y[:6000])
    guided()
    quick = kind(random_state=0).fit(X[:6000], y[:6000])
    full = kind(prune=False).fit(X[:6000], y[:6000])
    assert len(paths_in(quick) - paths_in(full)) <= 0.02 * len(paths_in(quick))
    assert quick.score(X[6000:], y[6000:]) == pytest.approx(exact.score(X[6000:], y[6000:]), abs=0.02)
    assert quick.model_.score.value == pytest.approx(exact.model_.score.value, abs=0.02)


@pytest.mark.parametrize("limit", [{"max_depth": 3}, {"max_leaf_nodes": 7}], ids=str)
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_a_tree_with_a_limit_is_the_exact_searchs(kind, limit, guided):
    random = np.random.default_rng(0)
    X = random.normal(size=(8000, 12))
    signal = X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 2] + 0.3 * random.normal(size=8000)
    y = signal > 0 if kind is DecisionTreeClassifier else signal
    exact = kind(**limit).fit(X, y)
    guided()
    assert paths_in(kind(**limit).fit(X, y)) == paths_in(exact)


@pytest.mark.parametrize(("low", "high"), [(0.9995, 1), (0, 0.0005), (0.5, 0.5005)])
def test_it_finds_a_rare_tail_or_a_narrow_band(low, high, guided):
    X = np.random.default_rng(0).random((60_000, 10))
    y = (low <= X[:, 7]) & (X[:, 7] < high)
    guided()
    model = DecisionTreeClassifier(random_state=0).fit(X, y)
    assert (model.predict(X) == y).all()
    assert np.flatnonzero(model.feature_importances_).tolist() == [7]


@pytest.mark.parametrize("depth", [1, 3, None])
def test_thresholds_are_the_same_when_the_values_must_be_sorted_again(depth, monkeypatch):
    X = np.random.default_rng(0).normal(size=(500, 30))
    y = X[:, 4] + X[:, 17] * X[:, 29] > 0
    held = DecisionTreeClassifier(max_depth=depth, prune=False).fit(X, y)
    monkeypatch.setattr(coding, "_MIN_HELD", 1)
    monkeypatch.setattr(coding, "_BLOCK_CELLS", 1000)
    assert not coding.encode(held.model_.table_for(X, 1, every_column=True), 1).holds_values
    assert DecisionTreeClassifier(max_depth=depth, prune=False).fit(X, y).to_text() == held.to_text()
