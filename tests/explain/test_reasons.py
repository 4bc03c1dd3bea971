"""Reasons in plain English, and rules."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import ESTIMATORS, PLAY, WEATHER, column, fitted, full_tree, mixed, rows_by_node

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, WhytreeWarning


@pytest.fixture(scope="module")
def loans():
    """A tree whose path to the written-off loans is age > 30, age > 40, age <= 50."""
    ages = [25] * 200 + [35] * 100 + [45] * 47 + [55] * 20
    y = ["repaid"] * 200 + ["late"] * 100 + ["written off"] * 41 + ["repaid"] * 26
    return full_tree({"age": ages}, y)


def test_conditions_on_one_column_are_merged_and_the_evidence_is_counted(loans):
    assert str(loans.explain({"age": 45})[0]) == (
        "The tree predicts written off (87%), because:\n"
        "  - age is over 40 and at most 50 (it is 45)\n"
        "41 of the 47 training rows like this were written off."
    )


@pytest.mark.parametrize(
    "row", [[45], np.array([45]), pd.Series({"age": 45}), [{"age": 45}], pl.DataFrame({"age": [45]})]
)
def test_one_row_may_be_given_in_any_form(loans, row):
    assert loans.explain(row) == loans.explain({"age": 45})


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_explanation_agrees_with_predict_and_is_fit_for_json(kind):
    model, X, _ = fitted(kind)
    found = model.explain(X)
    assert [each.prediction for each in found] == model.predict(X).tolist()
    for each, row in zip(found, X.iter_rows(named=True), strict=True):
        data = each.to_dict()
        assert json.loads(json.dumps(data, allow_nan=False)) == data
        assert each.reasons and all(str(reason.value) == str(row[reason.column]) for reason in each.reasons)


def test_a_trees_evidence_is_the_rows_of_its_leaf():
    model, X, y = fitted(DecisionTreeClassifier)
    reached = rows_by_node(model, X)
    for each, leaf in zip(model.explain(X), model.apply(X), strict=True):
        assert (each.out_of, each.agreeing) == (reached[leaf].sum(), (y[reached[leaf]] == each.prediction).sum())


def test_a_forest_gives_whole_votes_and_its_largest_pushes_each_way():
    model, X, _ = fitted(RandomForestClassifier, min_samples_leaf=8)
    leaves = model.apply(X[:30])
    pushes = model.shap_values(X[:30])
    for row, each in enumerate(model.explain(X[:30])):
        label = model.classes_.tolist().index(each.prediction)
        votes = sum(
            tree.values[leaf].argmax() == label for tree, leaf in zip(model.model_.trees, leaves[row], strict=True)
        )
        assert f"{votes} of the 20 trees vote" in str(each)
        ascending = np.sort(pushes[row, :, label])
        raising = ascending[ascending > 0][::-1]
        lowering = ascending[ascending < 0]
        assert [reason.push for reason in each.reasons] == [*raising[:3], *lowering[:3]]


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
def test_it_says_what_is_shaky(kind):
    X = {"size": np.arange(400) % 100, "colour": ["red", "blue"] * 200, "unused": [1] * 400}
    model = kind().fit(X, (X["size"] > 30) & (np.array(X["colour"]) == "red"))

    def cautions(**changes):
        found = model.explain({"size": 50, "colour": "red", "unused": 1} | changes)[0]
        assert all(caution.text in str(found) for caution in found.cautions)
        return [(caution.kind, *caution.columns) for caution in found.cautions]

    assert cautions() == cautions(unused=None) == cautions(unused=7) == []
    assert cautions(size=None) == [("blank", "size")]
    assert cautions(size=float("inf")) == cautions(size=100) == [("out of range", "size")]
    with pytest.warns(WhytreeWarning):
        assert cautions(colour="teal") == [("unseen", "colour")]
        assert 'colour is "teal"' in str(model.explain({"size": 50, "colour": "teal", "unused": 1})[0])
    assert kind().fit(WEATHER, PLAY).explain(WEATHER)[0].cautions[0].kind == "few rows"


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize(
    "settings", [{}, {"prune": False}, {"multiway": True, "min_samples_leaf": 3}, {"max_depth": 5}]
)
@pytest.mark.filterwarnings("ignore:.*never saw")
def test_any_row_meets_one_rule_which_predicts_what_the_tree_does(kind, settings):
    model, X, y = fitted(kind, **settings)
    rules = model.rules()
    new = mixed(2000, seed=1)[0]
    assert (np.sum([rule.matches(new) for rule in rules], axis=0) == 1).all()
    assert (rules.predict(new) == model.predict(new)).all()
    for rule in rules[:25]:
        answers = y[rule.matches(X)]
        assert (rule.rows, rule.coverage) == (len(answers), len(answers) / len(y))
        if kind is DecisionTreeClassifier:
            assert rule.accuracy == (answers == rule.prediction).mean()
        else:
            assert rule.error == pytest.approx(np.sqrt(((answers - rule.prediction) ** 2).mean()), abs=1e-9)
    assert rules.to_frame()["rows"].to_list() == sorted((rule.rows for rule in rules), reverse=True)


@pytest.mark.parametrize(("second", "count"), [(94, 2), (60, 3)])
def test_sibling_leaves_of_one_class_are_one_rule_unless_they_differ_enough(second, count):
    y = [0] * 100 + [1] * 99 + [0] + [1] * second + [0] * (100 - second)
    model = full_tree({"x": np.repeat([1, 2, 3], 100)}, y)
    assert (model.get_n_leaves(), len(model.rules())) == (3, count)


def test_multiway_branches_that_agree_are_one_rule():
    model = full_tree({"town": list("aaabbbccd")}, list("xxxyyyxxy"), multiway=True)
    assert [rule.conditions for rule in model.rules()] == [("town is a or c (or blank)",), ("town is b or d",)]
    assert "if   town is a or c*\nthen x (100%)  [5 rows: coverage 55.6%, accuracy 100%]" in str(model.rules())


def test_a_tree_thousands_of_levels_deep():
    X = column(range(3000))
    y = np.arange(3000) % 2
    model = full_tree(X, y)
    assert (model.rules().predict(X) == y).all()
    assert model.explain(X)[1500].reasons[0].text == "x0 is over 1499 and at most 1500 (it is 1500)"
    assert model.what_if(X[1500])[0].changes == {"x0": 1499} or model.what_if(X[1500])[0].changes == {"x0": 1501}
    assert "leaves below" in model.to_svg()


def test_one_tree_votes_and_several_vote():
    X = {"x": range(100)}
    y = ["low"] * 50 + ["high"] * 50
    for trees, words in ((1, "1 of the 1 tree votes for"), (3, "3 of the 3 trees vote for")):
        assert RandomForestClassifier(trees).fit(X, y).explain({"x": 0})[0].evidence.startswith(words)
