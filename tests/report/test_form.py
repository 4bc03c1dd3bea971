"""The report's form gives what the library gives, in a real browser."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from pages import answer, field, fill, in_both_browsers, texts
from samples import ESTIMATORS, fitted, full_tree, mixed, orders

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor
from whytree.report import page as report_page

pytestmark = pytest.mark.filterwarnings("ignore::whytree.WhytreeWarning")


def new_rows(count):
    return list(mixed(count, seed=1)[0].iter_rows(named=True))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (DecisionTreeClassifier, {}),
        (DecisionTreeRegressor, {}),
        (DecisionTreeClassifier, {"prune": False}),
        (DecisionTreeRegressor, {"multiway": True, "max_depth": 4}),
    ],
)
def test_a_trees_answer_evidence_and_rule_are_those_of_explain(opened, kind, settings):
    model, X, y = fitted(kind, **settings)
    page = opened(model, X, y)
    page.evaluate("document.getElementById('all-rules').click()")
    assert page.locator("#rule-rows tr").count() == model.get_n_leaves()
    for row in X.head(8).iter_rows(named=True):
        assert fill(page, row) == answer(model, row)
        (explanation,) = model.explain(row)
        assert page.inner_text("#evidence") == f"{explanation.evidence} {explanation.interval_text}".strip()
        assert page.locator("#nodes .lit").count() == 1 + model.model_.trees[0].depths[model.apply(row)[0]]
        clauses = texts(page, "#reasons li")
        assert len(clauses) == len(explanation.reasons)
        assert [line.removeprefix("and ") for line in texts(page, "#rule-rows .lit div")] == clauses
        assert texts(page, "#rule-rows .lit b") == [answer(model, row)]
        for clause, reason in zip(clauses, explanation.reasons, strict=True):
            assert clause.removesuffix(" (or blank)").partition(" is ")[2] in reason.text


@in_both_browsers
@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_a_forests_answer_and_reasons_are_its_own(opened, kind):
    model, X, y = fitted(kind, rows=600)
    page = opened(model, X, y)
    for row in new_rows(40):
        assert fill(page, row) == answer(model, row)
    for row in X.head(4).iter_rows(named=True):
        fill(page, row)
        page.locator("#reasons li").first.wait_for()
        (explanation,) = model.explain(row)
        pushes = [re.fullmatch(r"(\w+) is .*\(([^ ,)]+).*", line).groups() for line in texts(page, "#reasons li")]
        scale = 100 if kind is RandomForestClassifier else 1
        assert [name for name, _ in pushes] == [reason.column for reason in explanation.reasons]
        expected = [scale * reason.push for reason in explanation.reasons]
        assert [float(push) for _, push in pushes] == pytest.approx(expected, rel=0.005, abs=0.0005 * scale)
        evidence = page.inner_text("#evidence")
        assert explanation.evidence.partition(". ")[0] in evidence and explanation.interval_text in evidence


@pytest.mark.parametrize(
    "ruled",
    [
        lambda model: model.with_threshold("a", 0.2),
        lambda model: model.with_costs({"b": 3}),
        lambda model: model.set_params(**({"voting": "hard"} if hasattr(model, "voting") else {})).fit(*mixed()[:2]),
    ],
    ids=["threshold", "costs", "hard votes"],
)
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
def test_the_form_follows_the_decision_rule(opened, kind, ruled):
    plain, X, y = fitted(kind)
    model = ruled(plain)
    page = opened(model, X, y)
    assert [fill(page, row) for row in new_rows(30)] == [answer(model, row) for row in new_rows(30)]


def test_a_forest_too_large_for_the_page_says_so_in_the_answer(opened, monkeypatch):
    monkeypatch.setattr(report_page, "_MAX_FOREST_BYTES", 1000)
    model, X, y = fitted(RandomForestRegressor)
    page = opened(model, X, y)
    mimic = model.mimic(X)
    assert [fill(page, row) for row in new_rows(5)] == [answer(mimic, row) for row in new_rows(5)]
    assert re.search("not the forest.*too large for this page", page.inner_text(".answer"), re.DOTALL)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_cautions_are_those_of_explain(opened, kind):
    random = np.random.default_rng(0)
    days = random.integers(0, 100, 800)
    X = pl.DataFrame(
        {
            "tenure": random.integers(0, 73, 800),
            "day": [dt.date(2020, 1, 1) + dt.timedelta(int(day)) for day in days],
            "plan": random.choice(["a", "b", "c"], 800),
        }
    )
    y = 4 * (X["tenure"] > 30).to_numpy() + 2 * (days > 50) + (X["plan"] == "a").to_numpy()
    model = kind(time=None).fit(X, y)
    page = opened(model, X, y)
    usual = X.row(0, named=True)
    changes = [("tenure", 9999), ("tenure", -1), ("tenure", None), ("plan", "z"), ("plan", None), ("day", None)]
    for name, value in [*changes, ("day", dt.date(2031, 1, 1)), ("day", dt.date(1999, 1, 1))]:
        row = usual | {name: value}
        fill(page, row)
        cautions = [caution.text for caution in model.explain(row)[0].cautions]
        assert texts(page, "#cautions li") == cautions and name in cautions[-1]
    fill(page, usual)
    assert texts(page, "#cautions li") == []


@pytest.mark.parametrize("zone", [None, "Australia/Sydney"])
@pytest.mark.parametrize("model", [DecisionTreeRegressor(prune=False), RandomForestRegressor(5)], ids=str)
def test_the_form_finds_the_parts_and_words_that_predict_does(opened, zone, model):
    X, _, y = orders(900, zone=zone, in_order=False)
    model.set_params(min_samples_leaf=5, time=None).fit(X.select("when", "remark"), y)
    assert len(model.model_.schema[0].parts) >= 4
    page = opened(model, X, y)
    new = orders(80, seed=1, zone=zone)[0].select("when", "remark")
    awkward = ["N/A", " null ", "stale🙂", "x\nSTALE", "stale_", "stalé", "constructor", "TRÈS"]
    awkward.append("\u00a0".join(["stale", "свежий"]))
    new = new.with_columns(remark=pl.Series(awkward + new["remark"][len(awkward) :].to_list()))
    rows = list(new.iter_rows(named=True))
    assert [fill(page, row) for row in rows] == [answer(model, new[place]) for place in range(len(rows))]


def test_a_forests_reasons_name_the_words_and_the_parts_that_explain_does(opened):
    X, y, _ = orders(900, in_order=False)
    model = RandomForestClassifier(20, time=None, voting="soft").fit(X, y)
    page = opened(model, X, y)
    shown = []
    expected = []
    for row in X.drop_nulls().head(5).iter_rows(named=True):
        fill(page, row)
        page.locator("#reasons li").first.wait_for()
        shown += texts(page, "#reasons li")
        expected += [re.sub(r"is \w+day ", "is ", reason.text) for reason in model.explain(row)[0].reasons]
    assert shown == expected and "contains" in "".join(shown) and "mainly from its" in "".join(shown)


def test_a_value_equal_to_a_threshold_goes_left(opened):
    X = {"x": [0.12341, 0.12344] * 3}
    y = list("ababab")
    page = opened(full_tree(X, y), X, y)
    threshold = float(re.search(r"x <= (\S+)", page.inner_text("#nodes"))[1])
    assert [fill(page, {"x": value})[0] for value in (threshold, float(np.nextafter(threshold, 1)))] == ["a", "b"]


@in_both_browsers
def test_a_number_is_read_as_people_type_it_or_asked_for_again(opened):
    X = {"x": [-3, 0.125, 5.5, 55, 1234.5, 1234567] * 3}
    page = opened(full_tree(X, X["x"], criterion="squared_error"), X, X["x"])
    box = field(page, "x")
    understood = {"5,5": 5.5, "0,125": 0.125, " 55 ": 55, "−3": -3, "1,234.5": 1234.5, "1.234,5": 1234.5}
    for typed, value in (understood | {"1 234,5": 1234.5, "1,234,567": 1234567, "5.5e1": 55}).items():
        box.fill("")
        box.press_sequentially(typed)
        assert float(page.inner_text("#answer")) == pytest.approx(value, abs=0.5 if value > 99 else 0), typed
    for typed, prompt in {"1,234": "1234 or 1.234?", "five": "Type a number", "5 5": "Type", "1e": "Type"}.items():
        box.fill(typed)
        assert page.inner_text("#answer") == "–" and prompt in page.inner_text("#evidence")
        assert page.locator(".lit").count() == 0 and box.get_attribute("aria-invalid") == "true"


@in_both_browsers
def test_a_date_that_is_cleared_by_keyboard_is_a_blank(opened):
    X = {"day": [dt.date(2020, 1, 1), dt.date(2020, 1, 3), None] * 4}
    y = ["early", "late", "blank"] * 4
    page = opened(full_tree(X, y, time=None), X, y)
    box = field(page, "day")
    for typed, expected in [("2020-01-01", "early"), ("2020-02-30", "–"), ("3/1/2020", "–"), ("2020/1/3", "late")]:
        box.fill(typed)
        assert page.inner_text("#answer").split()[0] == expected
    box.press("End")
    for _ in "2020/1/3":
        box.press("Backspace")
    assert page.inner_text("#answer") == "blank (100%)"


def test_a_huge_tree_is_cut_to_fit_and_never_answers_wrongly(opened, monkeypatch):
    monkeypatch.setattr(report_page, "_MAX_BYTES", 200_000)
    random = np.random.default_rng(0)
    X = pl.DataFrame({"a": random.random(3000), "b": random.random(3000)})
    y = random.random(3000)
    y[X["a"] < 0.4] = -1
    model = DecisionTreeRegressor(prune=False).fit(X, y)
    page = opened(model, X, y)
    answers = {{"–": "cut", answer(model, row): "right"}[fill(page, row)] for row in X.head(12).iter_rows(named=True)}
    assert answers == {"cut", "right"}


def test_a_rare_value_that_is_withheld_gets_no_answer(opened):
    X = {"email": [f"person{number}@example.org" for number in [0] * 20 + [1] * 20 + [2] * 3]}
    y = [0] * 20 + [1] * 23
    page = opened(full_tree(X, y), X, y)
    field(page, "email").select_option(label="(a rare value, not listed)")
    assert page.inner_text("#answer") == "–" and "leaves out rare values" in page.inner_text("#evidence")
