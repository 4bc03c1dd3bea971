"""A forest's search against the naive one. Each tree here sees every row and every column."""

import numpy as np
import polars as pl
import pytest
from forest_oracle import CRITERIA, assert_every_split_is_best, one_tree
from samples import arrays

from whytree.learn import buffers


def random_table(seed, criterion, classes, text):
    """Sizes and ranges that take each way of summing, with weights that are and are not scaled down."""
    random = np.random.default_rng(seed)
    rows, columns = int(random.integers(*[(5, 70), (70, 160)][seed % 2])), {}
    for place in range(random.choice([1, 3, 19])):
        levels = random.choice([2, 5, 12, 200] if place < 3 else [1, 2, 3])
        values = random.choice(list("abcde"), rows) if text and place < 2 else random.integers(levels, size=rows) * 1.0
        blanks = random.random(rows) < random.choice([0, 0.25])
        columns[f"c{place}"] = [None if blank else value for value, blank in zip(values.tolist(), blanks, strict=True)]
    y = random.normal(size=rows).round(1) if criterion == "squared_error" else random.integers(classes, size=rows)
    weights = [np.ones(rows), random.integers(1, 900, rows) * 1.0, random.uniform(0.1, 3, rows)][seed % 3]
    return pl.DataFrame(columns), y, weights


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(18))
def test_every_split_on_numbers_and_blanks_is_the_best(seed, criterion):
    X, y, weights = random_table(seed, criterion, classes=[2, 2, 4, 30][seed // 2 % 4], text=False)
    min_leaf = [1, 1, 1, 3, 7][seed % 5]
    model = one_tree(X, y, weights, criterion=criterion, min_samples_leaf=min_leaf)
    assert_every_split_is_best(model, X, y, weights, criterion, min_leaf)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(9))
def test_every_subset_of_categories_is_the_best_for_two_classes_or_a_number(seed, criterion):
    X, y, weights = random_table(seed, criterion, classes=2, text=True)
    assert_every_split_is_best(one_tree(X, y, weights, criterion=criterion), X, y, weights, criterion)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("blanks", [0, 0.1])
def test_a_full_tree_tells_apart_rows_that_share_a_bin(criterion, blanks):
    random = np.random.default_rng(0)
    x, y = random.normal(size=70_000), random.integers(2, size=70_000)  # its levels need three bytes
    x[(gone := random.random(len(x)) < blanks)], y[gone] = np.nan, 1
    model = one_tree(x[:, None], y, criterion=criterion)
    assert (model.predict(x[:, None]) == y).all()


@pytest.mark.parametrize("seed", range(6))
def test_reading_columns_one_by_one_changes_nothing(seed, monkeypatch):
    X, y, weights = random_table(seed, "entropy", classes=3, text=True)
    tiled = one_tree(X, y, weights)
    monkeypatch.setattr(buffers, "_MAX_TILE_BYTES", 0)
    assert arrays(one_tree(X, y, weights)) == arrays(tiled)


def test_a_leaf_keeps_its_share_of_the_weight():
    X, y, weights = random_table(5, "entropy", classes=2, text=False)
    tree = one_tree(X, y, weights, min_weight_fraction_leaf=0.1).model_.trees[0]
    assert tree.leaf_count > 3 and tree.total_weights.min() >= 0.1 * weights.sum()


def test_weights_and_targets_of_wildly_different_sizes_still_give_pure_leaves():
    random = np.random.default_rng(0)
    X, weights, y = random.normal(size=(300, 3)), 10.0 ** random.uniform(-9, 0, 300), random.integers(3, size=300)
    assert (one_tree(X, y, weights).predict(X) == y).all()
    numbers = 10.0 ** random.uniform(-40, 40, 300)
    assert (one_tree(X, numbers, criterion="squared_error").predict(X) == numbers).all()


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_rare_classs_small_gains_are_not_rounded_away(criterion, classes):
    X = np.random.default_rng(0).random((100_000, 5))
    y = ((X[:, 4] > 0.6) & (X[:, 4] < 0.6005)) * (1 + (X[:, 4] > 0.6002) * (classes - 2))
    assert set(one_tree(X, y, criterion=criterion).model_.trees[0].features) == {-1, 4}


@pytest.mark.parametrize("seed", range(12))
def test_many_categories_are_penalised_wherever_their_column_stands(seed):
    random = np.random.default_rng(seed)
    numbers = {f"x{place}": random.normal(size=400) for place in range(21)}
    codes, y = random.integers(100, size=400), random.normal(size=400)
    y, town = y + random.normal(size=100)[codes] * 0.9 + numbers["x0"] * 0.6 > 0, {"town": [f"t{c}" for c in codes]}
    first, last = (one_tree(X, y, max_depth=1).to_text() for X in (town | numbers, numbers | town))
    assert first == last


@pytest.mark.parametrize("criterion", ["entropy", "gain_ratio"])
def test_the_first_of_two_identical_columns_of_categories_wins(criterion):
    random = np.random.default_rng(0)
    pets, y = random.choice(list("abcdefgh"), 600), random.integers(4, size=600)
    assert one_tree({"a": pets, "b": pets}, y, criterion=criterion).feature_importances_.tolist() == [1, 0]
