"""A threshold or costs hold wherever a class is given, and class weights never pass for a risk."""

import copy
import pickle
import re

import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_rgb
from samples import fitted, full_tree
from sklearn import tree as sklearn_tree
from sklearn.base import clone

import whytree as library
from whytree import RandomForestClassifier, WhytreeError
from whytree.export.colours import PALETTE
from whytree.model.decision import LIKELIEST

pytestmark = pytest.mark.filterwarnings("ignore::whytree.WhytreeWarning")

X = np.repeat([[1.0], [2.0], [3.0]], 100, axis=0)
Y = np.array([label for bad in (2, 20, 23) for label in ["bad"] * bad + ["good"] * (100 - bad)])


@pytest.fixture(scope="module")
def loans():
    """Its leaves are 2%, 20% and 23% bad."""
    return full_tree(X, Y)


def test_a_threshold_holds_in_one_row_the_score_and_every_picture(loans):
    model = loans.with_threshold("bad", 0.2)
    assert [model.predict(X[row : row + 1])[0] for row in (0, 100, 200)] == ["good", "bad", "bad"]
    assert model.score(X, Y) == (98 + 20 + 23) / 300
    for text in (model.to_text(), model.to_dot(), model.to_svg(), model.to_python()):
        assert all(answer in text for answer in ("good (98%)", "bad (20%)", "bad (23%)"))
        assert "from a chance of 20% up" in text
    assert model.to_dot().count(PALETTE[0]) == 2 and model.to_svg().count(f'{PALETTE[0]}" fill-opacity') == 2
    assert "from a chance of 20% up" in model._repr_mimebundle_()["text/html"]
    assert [(rule.prediction, rule.rows) for rule in model.rules()] == [("bad", 200), ("good", 100)]


def test_regions_take_the_colour_of_the_class_that_is_given():
    both = np.column_stack([X[:, 0], np.arange(300) % 2])
    figure = full_tree(both, Y, max_depth=1).with_threshold("bad", 0.2).plot_regions(both, Y, [0, 1])
    pixels = figure.axes[1].images[0].get_array()[0, [0, -1]]
    distances = np.abs(pixels[:, None] - np.array([to_rgb(colour) for colour in PALETTE[:2]])).sum(axis=2)
    assert distances.argmin(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("rule", "value", "sentence"),
    [
        (0.2, 3, "bad, because its chance of 23% is at least the threshold of 20%."),
        (0.2, 1, "good, because the chance of bad, 2%, is under the threshold of 20%."),
        (5, 3, "bad, because its chance times the cost of missing it, 23% × 5, is more than that of good, 77% × 1."),
        (4, 2, "bad, because its chance times the cost of missing it, 20.0% × 4, is as much as that of good"),
    ],
)
def test_reasons_say_the_rule(loans, rule, value, sentence):
    model = loans.with_threshold("bad", rule) if rule < 1 else loans.with_costs({"bad": rule})
    why = model.explain([value])[0]
    assert f"The answer is {sentence}" in why.evidence
    assert why.agreeing == np.count_nonzero(Y[X[:, 0] == value] == why.prediction)


def test_a_chance_just_under_the_threshold_is_not_rounded_up_to_it():
    model = full_tree(np.zeros((1000, 1)), ["bad"] * 198 + ["good"] * 802).with_threshold("bad", 0.2)
    assert "19.8%, is under the threshold of 20%" in model.explain([0])[0].evidence


def test_a_forests_votes_and_pushes_are_for_the_class_that_is_given():
    plain, rows, _ = fitted(RandomForestClassifier, min_samples_leaf=8)
    model = plain.with_threshold("a", 0.1)
    given = model.predict(rows)
    assert (given != plain.predict(rows)).any()
    votes = sum(tree.predict(rows) == given for tree in model.estimators_)
    pushes = model.shap_values(rows)[np.arange(len(rows)), :, np.searchsorted(model.classes_, given)]
    found = model.explain(rows)
    assert [why.agreeing for why in found] == votes.tolist()
    assert all(why.reasons[0].push in row for why, row in zip(found, pushes, strict=True))


def test_a_mimic_copies_the_classes_that_the_rule_gives():
    plain, rows, _ = fitted(RandomForestClassifier)
    model = plain.with_costs({"a": 9})
    new = rows[:250]
    mimic = model.mimic(new)
    tree = mimic.model_.trees[0]
    assert (mimic.predict(new) == mimic.classes_[tree.counts[mimic.apply(new)].argmax(axis=1)]).all()
    assert mimic.score(new, model.predict(new)) > max(0.8, mimic.score(new, plain.predict(new)))


def test_the_rule_outlasts_a_pickle_a_clone_and_a_new_fit(loans):
    model = loans.with_threshold("bad", 0.2)
    expected = model.predict(X).tolist()
    for again in (pickle.loads(pickle.dumps(model)), clone(model).fit(X, Y), copy.deepcopy(model).fit(X, Y)):
        assert again.predict(X).tolist() == expected
    with_another_class = np.where((X[:, 0] == 1) & (Y == "good"), "abroad", Y)
    assert clone(model).fit(X, with_another_class).predict([[1], [3]]).tolist() == ["abroad", "bad"]
    with pytest.raises(WhytreeError, match=r'threshold or costs do not fit these rows.*no class "bad"'):
        clone(model).fit(X, Y == "bad")
    assert set(clone(model.with_costs({})).fit(X, Y).predict(X)) == set(loans.predict(X)) == {"good"}
    assert pickle.loads(pickle.dumps(loans)).model_.decision is LIKELIEST


def test_a_report_applies_costs_to_rows_with_a_class_that_the_model_never_saw(loans, tmp_path):
    loans.with_costs({"bad": 5}).report(tmp_path / "page.html", X, np.where(np.arange(300) % 10, Y, "late"), rows=3)
    assert "gets most wrong" in (tmp_path / "page.html").read_text("utf-8")


def test_a_class_in_a_python_exports_comment_is_not_taken_for_its_encoding():
    model = full_tree(X, np.where(Y == "bad", "coding: red", Y)).with_threshold("coding: red", 0.2)
    module = {}
    exec(model.to_python().encode(), module)
    assert module["predict"]([3]) == "coding: red"


def test_a_weighted_share_is_never_shown_as_a_risk(tmp_path):
    model = full_tree(X, Y, class_weight={"bad": 10})
    assert model.predict_proba([[3]])[0, 0] == pytest.approx(230 / 307)
    assert "bad (23% of rows, weighted 75%)" in model.to_text()
    model.report(tmp_path / "page.html", X, Y)
    imported = library.from_sklearn(sklearn_tree.DecisionTreeClassifier(class_weight={"bad": 10}).fit(X, Y))
    texts = [model.to_text(), model.to_python(), model.explain([3]), model.rules(), imported.rules()]
    for text in map(str, texts):
        shares = re.findall(r"(weighted |weighted accuracy )?7[1-5]%", text)
        assert shares and all(shares)
    assert "bad (23% of rows, weighted 75%)" in (tmp_path / "page.html").read_text("utf-8")
    rule = next(rule for rule in model.rules() if rule.prediction == "bad")
    assert rule.probability == np.mean(Y[rule.matches(X)] == "bad") and rule.weighted_probability > 0.7
    evidence = model.with_threshold("bad", 0.72).explain([3])[0].evidence
    assert "its weighted probability of 75% is at least the threshold of 72%" in evidence


def test_the_mimic_of_a_weighted_forest_says_so_even_once_saved(tmp_path):
    RandomForestClassifier(10, class_weight="balanced").fit(X, Y).mimic(X).save(tmp_path / "m")
    text = library.load(tmp_path / "m").to_text()
    assert "bad (weighted " in text and "of rows" not in text


@pytest.mark.parametrize("forest", ["", "--forest --trees 10"])
def test_the_command_states_the_rule_and_explains_the_second_class(whytree, forest):
    table = pl.DataFrame({"x": X[:, 0] + 0.5, "y": Y})
    table.write_csv("t.csv")
    stated = 'Missing "bad" costs 9 and missing "good" costs 1, so it gives "bad" above a chance of 10%.'
    assert whytree(f"fit t.csv -t y --max-depth 2 --cost bad=9 -o m {forest}").out.count(stated) == 1
    assert whytree("show m").out.count(stated) == 1
    assert 'The SHAP values are for "good" in every row' in whytree("predict m t.csv --shap -o out.csv").err
    out = pl.read_csv("out.csv")
    assert set(out["prediction"]) == {"bad", "good"}
    np.testing.assert_allclose(out["shap_x"], library.load("m").shap_values(table)[:, 0, 1])
    assert whytree("export m -o m.sql --check t.csv").status == 0
