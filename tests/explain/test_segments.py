"""Segments, against counts of the rows that meet their conditions."""

import json

import numpy as np
import polars as pl
import pytest
from samples import fitted, full_tree, mixed
from sklearn import tree as sklearn_tree

import whytree as library
from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, WhytreeError

pytestmark = pytest.mark.filterwarnings("ignore::whytree.WhytreeWarning")

X = pl.DataFrame({"grade": np.repeat([1.5, 2.5, 3.5], 1000)})
Y = np.array([label for bad in (10, 40, 200) for label in ["bad"] * bad + ["good"] * (1000 - bad)])


def assert_counted_on(segments, rows, is_of_class):
    masks = np.array([segment.matches(rows) for segment in segments])
    assert (masks.sum(axis=0) == 1).all()
    chances = [segment.probability for segment in segments]
    assert chances == sorted(chances, reverse=True)
    for segment, mask, so_far in zip(segments, masks, masks.cumsum(axis=0) > 0, strict=True):
        assert segment.rows == mask.sum()
        assert segment.running_coverage == pytest.approx(so_far.mean())
        assert segment.running_share == pytest.approx(so_far[is_of_class].mean())
        assert segment.rate == (pytest.approx(is_of_class[mask].mean()) if mask.any() else None)
        assert segment.lift == (pytest.approx(segment.rate / is_of_class.mean()) if mask.any() else None)


def test_one_in_a_hundred_is_not_merged_with_four():
    model = full_tree(X, Y)
    assert [segment.probability for segment in model.rules(of="bad")] == [0.2, 0.04, 0.01]
    assert len(model.rules()) == 3
    assert str(model.rules(of="bad")[0]) == (
        "if   grade is over 3\n"
        "then bad has a chance of 20.0%  [1,000 rows: rate 20.0%, lift 2.40; so far 80% of the class in 33% of rows]"
    )


def test_a_trees_segments_are_counted_on_its_training_rows_or_on_others():
    plain, rows, y = fitted(DecisionTreeClassifier)
    model = plain.with_threshold("b", 0.2)
    segments = model.rules(of="b")
    assert_counted_on(segments, rows, y == "b")
    assert (segments.predict(rows) == model.predict(rows)).all()
    for segment in segments:
        np.testing.assert_allclose(model.predict_proba(rows)[segment.matches(rows), 1], segment.probability)
    few, truth, _ = mixed(8, seed=1)
    segments = model.rules(of="b", X=few, y=truth)
    assert_counted_on(segments, few, truth == "b")
    assert 0 in segments.to_frame()["rows"] and "[0 rows; so far" in str(segments)


def test_a_forests_segments_come_from_a_mimic_with_the_rates_of_real_rows():
    model, rows, y = fitted(RandomForestClassifier)
    segments = model.rules(of="c", X=rows, y=y)
    assert_counted_on(segments, rows, y == "c")
    assert len(segments) == 12 and "mimics the forest" in str(segments)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_rates_are_real_for_a_class_that_is_rare_or_weighted(class_weight):
    forest = RandomForestClassifier(10, class_weight=class_weight).fit(X, Y)
    for segments in (forest.rules(of="bad", X=X, y=Y), full_tree(X, Y, class_weight=class_weight).rules(of="bad")):
        assert [segment.probability for segment in segments] == [0.2, 0.04, 0.01]
    without_rows = forest.rules(of="bad")
    assert [segment.probability for segment in without_rows] == pytest.approx([0.2, 0.04, 0.01], abs=0.02)
    assert "not of the whole forest" in str(without_rows) and "that the tree drew" in str(without_rows)
    assert sum(segment.rows for segment in forest.rules(3, of="bad")) == forest.model_.trees[3].sizes[0]


def test_a_mimics_segments_do_not_pass_off_the_forests_answers_as_outcomes():
    forest = RandomForestClassifier(10).fit(X, Y).with_threshold("bad", 0.1)
    top = forest.mimic(X).rules(of="bad")[0]
    assert top.rate == pytest.approx(0.2, abs=0.03) and top.prediction == "bad"


def test_mistakes():
    model = full_tree(X, Y)
    imported = library.from_sklearn(sklearn_tree.DecisionTreeClassifier(class_weight="balanced").fit(X.to_numpy(), Y))
    for call, message in (
        (lambda: model.rules(of="awful"), 'no class "awful"'),
        (lambda: model.rules(1, of="bad"), "no tree 1"),
        (lambda: model.rules(of="bad", X=X), "give both"),
        (lambda: model.rules(X=X, y=Y), "the class as of="),
        (lambda: model.rules(of="bad", X=X[-5:], y=Y[-5:]), "none of the rows is of the class bad"),
        (lambda: DecisionTreeRegressor().fit(X, Y == "bad").rules(of=1), "predicts a number"),
        (lambda: imported.rules(of="bad"), "does not know their true counts"),
    ):
        with pytest.raises(WhytreeError, match=message):
            call()
    assert imported.rules(of="bad", X=X.to_numpy(), y=Y)[0].probability == 0.2


def test_the_command_gives_what_the_library_does(whytree):
    X.with_columns(y=pl.Series(Y == "bad").cast(int)).write_csv("t.csv")
    whytree("fit t.csv -t y --forest --trees 10 -o m")
    model = library.load("m")
    assert whytree("rules m --of 0").out == f"{model.rules(of=0)}\n"
    expected = model.rules(of=1, X=X, y=(Y == "bad").astype(int)).to_dicts()
    assert json.loads(whytree("rules m t.csv --of 1 --json").out) == expected
    assert "name the class with --of" in whytree("rules m t.csv").err
