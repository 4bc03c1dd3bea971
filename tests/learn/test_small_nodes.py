"""Nodes that are split in batches. The oracle's tests in test_binned_search.py pass through them too."""

import numpy as np
import polars as pl
import pytest
from forest_oracle import CRITERIA, assert_every_split_is_best, one_tree

from whytree import RandomForestClassifier, RandomForestRegressor
from whytree.kernels.grow.small.state import POOL_ROWS
from whytree.learn import forest, growing
from whytree.learn.pruning import penalties_of

PLAIN = {"max_features": 2, "min_samples_leaf": 1, "splitter": "best", "random_state": 0}


def mixed_table(rows, categories, seed=0):
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(rows, 3))
    codes = random.integers(categories, size=rows)
    signal = numbers[:, 0] + np.sin(codes) + random.normal(size=rows)
    numbers[random.random(numbers.shape) < 0.1] = np.nan
    return pl.DataFrame(numbers).with_columns(kind=pl.Series(codes).cast(pl.String)), signal


def arrays_of(model):
    return [
        [array.tobytes() for array in (tree.nodes, tree.leaf_stats, tree.moments, tree.members)]
        for tree in model.model_.trees
    ]


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("classes", [0, 2, 5])
@pytest.mark.parametrize("categories", [6, 90])
def test_a_tree_is_the_same_whichever_others_share_its_batches(categories, classes, splitter, monkeypatch):
    X, signal = mixed_table(500, categories)
    y = np.digitize(signal, np.linspace(-1, 1, classes - 1)) if classes else signal
    model = (RandomForestClassifier if classes else RandomForestRegressor)(
        24, n_jobs=1, **PLAIN | {"splitter": splitter}
    )
    together = arrays_of(model.fit(X, y))
    monkeypatch.setattr(forest, "_MAX_BATCH_ROWS", len(y))  # one tree at a time
    assert arrays_of(model.fit(X, y)) == together


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_tree_that_fills_the_pool_many_times_counts_each_row_in_its_own_leaf(criterion, splitter):
    X, signal = mixed_table(5 * POOL_ROWS, categories=8)
    X = X.with_columns(tells_apart=np.random.default_rng(1).random(len(signal)))
    y = signal if criterion == "squared_error" else (signal > 0).astype(int)
    model = one_tree(X, y, criterion=criterion, splitter=splitter, max_features=2)
    tree = model.model_.trees[0]
    assert (model.predict(X) == y).all()
    assert (np.bincount(model.apply(X)[:, 0], minlength=len(tree)) == tree.sizes * tree.is_leaf).all()


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_column_of_many_categories_pays_the_same_penalty_in_a_batch(criterion, monkeypatch):
    random = np.random.default_rng(0)
    codes = random.integers(12, size=400)
    number = random.normal(size=400)
    signal = random.normal(size=12)[codes] + number
    y = signal if criterion == "squared_error" else signal > 0
    X = pl.DataFrame({"kind": codes.astype(str), "number": number})
    kind = RandomForestRegressor if criterion == "squared_error" else RandomForestClassifier
    stumps = kind(39, criterion=criterion, max_depth=1, max_samples=30, **PLAIN)

    def columns_chosen():
        return np.array([tree.features[0] for tree in stumps.fit(X, y).model_.trees])

    batched = columns_chosen()
    assert set(batched) == {0, 1}
    monkeypatch.setattr(growing, "max_pooled_rows", lambda *_: 0)
    assert (columns_chosen() == batched).all()


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
@pytest.mark.parametrize("seed", range(4))
def test_every_split_among_many_classes_is_the_best(seed, criterion):
    """So many classes, with so many cuts, have their terms summed by pairs of rows."""
    random = np.random.default_rng(seed)
    values = random.integers(250, size=(130, 2)).astype(float)
    y = (values[:, 0] + random.normal(0, 40, 130)).clip(0, 250).astype(int) // 12
    values[random.random(values.shape) < 0.1 * (seed % 2)] = np.nan
    X = pl.DataFrame(values).fill_nan(None)
    weights = random.uniform(0.1, 3, 130) if seed > 1 else np.ones(130)
    min_leaf = [1, 4][seed == 1]
    model = one_tree(X, y, weights, criterion=criterion, min_samples_leaf=min_leaf)
    assert_every_split_is_best(model, X, y, weights, criterion, min_leaf)


@pytest.mark.parametrize("rows", [2, 33, 40, 300])
def test_waiting_trees_with_a_leaf_for_every_row_stay_within_their_room(rows):
    """`make bounds` would also catch a write past the end."""
    X, y = np.random.default_rng(0).normal(size=(rows, 3)), np.arange(float(rows))
    model = RandomForestRegressor(64, bootstrap=False, n_jobs=1, **PLAIN).fit(X, y)
    assert {tree.leaf_count for tree in model.model_.trees} == {rows}
    assert model.predict(X) == pytest.approx(y)


@pytest.mark.parametrize("rows", [600, 3 * POOL_ROWS])
def test_trees_that_run_out_of_room_for_categories_are_grown_again_the_same(rows, monkeypatch):
    X, y = mixed_table(rows, categories=90)
    model = RandomForestRegressor(3, n_jobs=1, **PLAIN)
    with_room = arrays_of(model.fit(X, y))
    room_for = growing._room_for
    for n_members in (1, 37, 150):  # which run out at the top of a tree, and in the pool
        monkeypatch.setattr(growing, "_room_for", lambda leaves, _, task, n=n_members: room_for(leaves, n, task))
        assert arrays_of(model.fit(X, y)) == with_room


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_pruning_a_forest_uses_its_splits_true_gains(criterion, classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3))
    signal = 100 * (X[:, 0] + random.normal(size=300))
    is_number = criterion == "squared_error"
    y = signal if is_number else np.digitize(signal, np.linspace(-100, 100, classes - 1))
    model = (RandomForestRegressor if is_number else RandomForestClassifier)(5, criterion=criterion, n_jobs=1, **PLAIN)
    full = model.fit(X, y).model_.trees
    alpha = 0.0153 * full[0].impurities(criterion)[0]
    pruned = model.set_params(ccp_alpha=alpha).fit(X, y).model_.trees
    for whole, part in zip(full, pruned, strict=True):
        costs = whole.total_weights / whole.total_weights[0] * whole.impurities(criterion)
        expected = whole.pruned(penalties_of(whole, whole.cost_decreases(costs)) > alpha)
        assert 3 < part.leaf_count == expected.leaf_count < whole.leaf_count
