"""Numbers are compared at full precision, and the printed threshold is the real one."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from samples import column, full_tree, splits

from whytree import DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor


def printed_thresholds(model):
    return [float(text) for text in re.findall(r"<= (\S+)", model.to_text())]


@pytest.mark.parametrize("x", [1_700_000_000 + np.arange(40), 1 + np.arange(40) * 1e-9, 1 + np.arange(40) * 2.0**-52])
def test_values_that_float32_would_merge_are_kept_apart(x):
    y = np.arange(40) // 5 % 2
    assert (full_tree(column(x), y).predict(column(x)) == y).all()


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (48_300, 52_100, "50000"),
        (12, 13, "12"),
        (12, 14, "13"),
        (-13, -12, "-13"),
        (0.12341, 0.12344, "0.12342"),
        (12.0, 13.5, "13"),
        (1.9, 3.0, "2.5"),
        (-0.7, 0.5, "0"),
        (0.1, 0.2, "0.15"),
        (1e-12, 3e-12, "2e-12"),
    ],
)
def test_a_threshold_is_the_roundest_number_near_the_middle(low, high, text):
    assert f"x0 <= {text} " in full_tree(column([low, high]), [0, 1]).to_text()


def test_any_two_numbers_are_parted_by_the_printed_threshold_and_a_tie_takes_the_yes_branch():
    random = np.random.default_rng(0)
    x = random.normal(size=600) * 10.0 ** random.integers(-300, 300, 600)
    x = np.unique(
        [*x, *np.nextafter(x[:100], np.inf), *random.normal(size=200).round(3), 0.0, 5e-324, 1.7e308, -1.7e308]
    )
    y = np.arange(len(x)) % 2
    model = full_tree(column(x), y)
    cuts = np.sort(printed_thresholds(model))
    assert ((x[:-1] <= cuts) & (cuts < x[1:])).all()
    assert (model.predict(column(cuts)) == y[:-1]).all()
    assert (model.predict(column(np.nextafter(cuts, np.inf))) == y[1:]).all()


@pytest.mark.parametrize("x", [[-np.inf, -1e300, 0, 5, 1e300, np.inf], [-np.inf, np.inf], [3, np.inf], [-np.inf, 0.5]])
def test_infinities_are_the_largest_and_smallest_values(x):
    y = np.arange(len(x)) % 2
    model = full_tree(column(x), y)
    assert (model.predict(column(x)) == y).all()
    assert "inf" not in model.to_text()


def test_minus_infinity_is_parted_from_the_lowest_number():
    x = column([-np.inf, np.finfo(float).min])
    assert full_tree(x, [0, 1]).predict(x).tolist() == [0, 1]


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
@pytest.mark.parametrize(("low", "high"), [(0.9995, 1.0), (0.4321, 0.4331), (0.6, 0.6005)])
def test_a_forest_finds_a_rare_tail_or_a_narrow_band(low, high, criterion):
    random = np.random.default_rng(0)
    X = random.random((100_000, 3))
    new = random.random((2000, 3))
    new[:, 1] = random.uniform(low, high, len(new))
    model = RandomForestClassifier(criterion=criterion).fit(X, (X[:, 1] > low) & (X[:, 1] < high))
    assert model.predict(new).mean() >= 0.9


@pytest.mark.parametrize("change", [lambda y: y + 1e8, lambda y: y * 1e-9, lambda y: y * 1e200, lambda y: y * 1e-200])
@pytest.mark.parametrize("decimals", [1, 4])
@pytest.mark.parametrize("prune", [False, "auto"])
def test_the_offset_and_scale_of_a_target_change_no_split(change, decimals, prune):
    random = np.random.default_rng(decimals)
    X = random.normal(size=(400, 4))
    y = (X[:, 0] + random.normal(size=400)).round(decimals)
    plain, changed = (DecisionTreeRegressor(prune=prune).fit(X, target) for target in (y, change(y)))
    assert splits(plain) == splits(changed)
    np.testing.assert_allclose(changed.feature_importances_, plain.feature_importances_, atol=1e-6)


def test_one_huge_target_does_not_hide_the_differences_among_the_others():
    y = np.append(np.arange(50) * 1e-3, 1e15)
    assert (full_tree(column(range(51)), y, criterion="squared_error").predict(column(range(51))) == y).all()


def test_a_constant_target_gives_one_leaf():
    X = np.random.default_rng(0).normal(size=(100, 3))
    y = np.full(100, 0.1)
    for model in (DecisionTreeRegressor().fit(X, y), DecisionTreeRegressor(prune=False).fit(X, y)):
        assert model.get_n_leaves() == 1
    assert (model.predict(X) == 0.1).all()
    assert {tree.leaf_count for tree in RandomForestRegressor(5).fit(X, y).model_.trees} == {1}


def test_dates_and_times_are_split_and_printed_as_such():
    days = pl.DataFrame({"day": [dt.date(2024, 3, 1), dt.date(2024, 3, 5)]})
    model = full_tree(days, [0, 1])
    assert "day <= 2024-03-03 " in model.to_text()
    late = pl.DataFrame({"day": [dt.datetime(2024, 3, 3, 23, 59), dt.datetime(2024, 3, 4)]})
    assert model.predict(late).tolist() == [0, 1]
    times = pl.DataFrame({"at": [dt.datetime(2024, 3, 1, 9, 12), dt.datetime(2024, 3, 1, 10, 40)]})
    assert "at <= 2024-03-01 10:00 " in full_tree(times, [0, 1]).to_text()


def test_huge_targets_with_huge_weights_are_scored():
    X = np.random.default_rng(0).normal(size=(200, 1))
    plain = RandomForestRegressor(20, oob_score=True).fit(X, X[:, 0], np.ones(200))
    huge = RandomForestRegressor(20, oob_score=True).fit(X, X[:, 0] * 2.0**1000, np.full(200, 2.0**50))
    assert huge.oob_score_ == pytest.approx(plain.oob_score_)
