"""Blanks and categories are split as they are, and matched by value."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import ESTIMATORS, column, full_tree

from whytree import DecisionTreeClassifier, RandomForestClassifier, WhytreeError, WhytreeWarning


@pytest.mark.parametrize("present", [1.0, "one", True, -np.inf])
def test_being_blank_is_a_condition(present):
    X = {"x": [present, None] * 30}
    y = [0, 1] * 30
    model = DecisionTreeClassifier().fit(X, y)
    assert model.get_n_leaves() == 2
    assert "├─ x is blank → 1" in model.to_text()
    assert model.predict(X).tolist() == y


def test_a_condition_says_where_blanks_go():
    assert "├─ x0 <= 2 or blank → 0" in full_tree(column([1, 2, np.nan, 3, 4]), [0, 0, 0, 1, 1]).to_text()
    assert "└─ x0 > 2 or blank → 1" in full_tree(column([1, 2, np.nan, 3, 4]), [0, 0, 1, 1, 1]).to_text()
    assert "x is a or blank → 0" in full_tree({"x": ["a", None, "b", "b", "b"]}, [0, 0, 1, 1, 1]).to_text()


@pytest.mark.parametrize("y", [[0, 0, 0, 1], [1, 0, 0, 0]])
@pytest.mark.parametrize("x", [[1, 2, 3, 4], ["a", "b", "c", "d"]])
def test_a_blank_that_training_never_saw_goes_with_the_larger_branch(x, y):
    model = full_tree({"x": x}, y)
    assert model.predict({"x": [None]}) == [0]
    assert "a blank goes with the larger branch" in model.to_text()


def test_a_condition_names_only_what_can_reach_it():
    x = [None] * 9 + list("aabbbcccc")
    y = [0] * 9 + [1, 1, 2, 2, 2, 3, 3, 3, 3]
    conditions = re.findall(r"─ (.*?)(?: →|  \[)", full_tree({"x": x}, y).to_text())
    assert conditions == ["x is blank", "x is not blank", "x is c", "x is a or b", "x is a", "x is b"]


def test_an_unseen_category_is_a_blank_with_one_warning():
    model = full_tree({"pet": ["cat", "cat", "dog", "dog", "dog", None]}, [0, 0, 1, 1, 1, 2])
    with pytest.warns(WhytreeWarning) as caught:
        assert model.predict({"pet": ["emu", "yak", "emu", None, "cat"]}).tolist() == [2, 2, 2, 2, 0]
    assert len(caught) == 1
    assert all(part in str(caught[0].message) for part in ('"pet"', '"emu" and "yak"', "3 rows"))


@pytest.mark.parametrize("labels", [["x", "y", "z"], [30, 10, 20]])
def test_pandas_categories_are_matched_by_value(labels):
    values = labels * 5
    y = [0, 0, 1] * 5
    model = full_tree(pd.DataFrame({"c": pd.Categorical(values, labels)}), y)
    assert model.get_n_leaves() == 2  # the middle number is split off at once, so they were not taken as ordered
    for again in (pd.Categorical(values, labels[::-1]), values, [str(value) for value in values]):
        assert model.predict(pd.DataFrame({"c": again})).tolist() == y


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_ordered_categories_are_split_in_order_and_printed_by_name(library):
    levels = ["low", "medium", "high"]
    values = ["high", "low", "medium"] * 4
    if library == "pandas":
        X = pd.DataFrame({"size": pd.Categorical(values, levels, ordered=True)})
    else:
        X = pl.DataFrame({"size": pl.Series(values, dtype=pl.Enum(levels))})
    assert "├─ size <= medium → 0" in full_tree(X, [1, 0, 0] * 4).to_text()
    assert full_tree(X, [0, 0, 1] * 4).get_n_leaves() == 3
    assert full_tree(X, [1, 0, 0] * 4).predict({"size": ["medium", "high"]}).tolist() == [0, 1]


def test_case_and_spaces_are_forgiven_where_that_is_not_ambiguous():
    model = full_tree({"x": ["No", "Yes", "AA", "aa", None]}, [0, 1, 2, 3, 4])
    assert model.predict({"x": ["NO", " yes ", "AA", "aa"]}).tolist() == [0, 1, 2, 3]
    with pytest.warns(WhytreeWarning, match='"Aa"'):
        assert model.predict({"x": ["Aa"]}) == [4]


@pytest.mark.filterwarnings("ignore:column .noise.")
@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("levels", [500, None])
@pytest.mark.parametrize("limit", [{}, {"max_depth": 4}], ids=str)
def test_many_categories_of_noise_do_no_harm(kind, levels, limit):
    random = np.random.default_rng(1)
    x = random.normal(size=12_000)
    y = x + random.normal(size=len(x))
    y = y > 0 if "Classifier" in kind.__name__ else y
    noise = np.arange(len(x)) if levels is None else random.integers(levels, size=len(x))
    X = pl.DataFrame({"noise": [f"n{value}" for value in noise], "x": x})
    with_noise, without = (
        kind(**limit).fit(table[:2000], y[:2000]).score(table[2000:], y[2000:]) for table in (X, X.drop("noise"))
    )
    assert with_noise > without - 0.01


@pytest.mark.parametrize("seed", range(5))
def test_a_forest_hardly_uses_noise_that_has_a_row_or_two_in_each_category(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=800)
    X = {"noise": [f"n{value}" for value in random.integers(500, size=len(x))], "x": x}
    assert RandomForestClassifier().fit(X, x + random.normal(size=len(x)) > 0).feature_importances_[0] < 0.1


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("levels", [40, 64, 65, 700])
def test_many_categories_that_matter_are_used(kind, levels):
    random = np.random.default_rng(0)
    codes = random.integers(levels, size=8000)
    meaning = random.integers(2, size=levels)
    X = pl.DataFrame({"code": [f"c{code}" for code in codes], "noise": random.normal(size=len(codes))})
    assert kind().fit(X, meaning[codes]).score(X.with_columns(noise=pl.col("noise").reverse()), meaning[codes]) > 0.98


@pytest.mark.parametrize("names", [["a", "b", "c"], [2, 0, 1]])
def test_columns_are_matched_by_name(names):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=names)
    y = X[names[0]] > X[names[2]]
    shuffled = X[names[::-1]].assign(unused="anything")
    assert (full_tree(X, y).predict(shuffled) == y).all()
    assert (full_tree(X, y).predict(X[names[::-1]]) == y).all()


def test_a_missing_column_is_named():
    model = full_tree({"age": [1, 2], "pay": [3, 4]}, [0, 1])
    with pytest.raises(WhytreeError, match=r'column "age" is missing .* did you mean "Age \(years\)"'):
        model.predict({"Age (years)": [1], "pay": [3]})


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("y", [[1, None, 0, None], np.array([1, np.nan, 0, np.nan]), pl.Series(["1", None, "0", ""])])
def test_a_blank_target_is_an_error_with_the_count(kind, y):
    with pytest.raises(WhytreeError, match=r"blank .* in 2 rows"):
        kind().fit(column(range(4)), y)
