"""What the report says of a model, in a real browser."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from pages import answer, fill, in_both_browsers, texts
from samples import fitted, mixed, orders

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier
from whytree.export.text import percent, rounded


@pytest.mark.filterwarnings("ignore:the rows are in order")
def test_a_report_in_time_shows_parts_and_words_but_no_text(opened):
    X, y, _ = orders(900)
    model = RandomForestClassifier(10, time="when").fit(X, y)
    page = opened(model, X, y)
    assert "from earlier rows alone" in page.inner_text("#source")
    assert "what to expect of the rows that come next" in model._repr_html_()
    plots = {plot.locator("h4").inner_text(): plot for plot in page.locator(".multiples figure").all()}
    assert {"weekday of when", "time of when"} <= plots.keys()
    words = plots["remark, with a word added"].locator(".label").all_inner_texts()
    assert {words[0], words[-1]} == {"stale", "свежий"}
    content = page.content()
    assert not any(text in content for text in X["remark"].drop_nulls())


@pytest.mark.filterwarnings("ignore:expect")
def test_both_scores_are_shown_where_later_rows_do_worse(opened):
    days = np.random.default_rng(0).integers(0, 150, 1500)
    X = {"day": [dt.date(2020, 1, 1) + dt.timedelta(int(day)) for day in days]}
    y = days / 10 + np.random.default_rng(1).normal(size=1500)
    model = DecisionTreeRegressor().fit(X, y)
    assert "For later ones expect" in opened(model, X, y).inner_text("#later")
    assert "For later ones expect" in model._repr_html_()


@pytest.mark.parametrize("model", [DecisionTreeClassifier(prune=False), RandomForestClassifier(20)], ids=str)
@pytest.mark.parametrize(
    ("rows", "words"),
    [(slice(400), "training rows would flatter"), (slice(None), "some of"), (slice(400, None), "taken to be new")],
)
def test_a_score_on_training_rows_is_never_passed_off(opened, model, rows, words):
    X = np.random.default_rng(0).random((600, 3))
    y = np.random.default_rng(1).integers(0, 2, 600)
    page = opened(model.fit(X[:400], y[:400]), X[rows], y[rows])
    assert words in page.inner_text("#source")
    assert float(page.inner_text(".big b").rstrip("%")) < 60


def test_rare_categories_of_a_column_like_an_address_are_not_listed(tmp_path):
    people = np.random.default_rng(0).integers(0, 1500, 3000)
    X = {"email": [f"person{number}@example.org" for number in people]}
    DecisionTreeClassifier(max_depth=1).fit(X, people % 2).report(tmp_path / "r.html", X, people % 2)
    assert 0 < len(set(re.findall(r"person\d+@", (tmp_path / "r.html").read_text("utf-8")))) < 60


@pytest.mark.parametrize(("heading", "is_shown"), [("remark", True), ("customer name", False)])
def test_the_worst_rows_show_their_text_unless_it_could_name_people(tmp_path, heading, is_shown):
    X, y, _ = orders()
    X = X.select(pl.col("remark").alias(heading))
    DecisionTreeClassifier(max_depth=2).fit(X, y).report(tmp_path / "r.html", X, y, rows=5)
    text = (tmp_path / "r.html").read_text("utf-8")
    assert (f"{heading} is &#34;" in text, f"{heading} is a rare value" in text) == (is_shown, not is_shown)


def test_the_worst_rows_are_shown_as_they_were_judged_and_as_the_model_answers(opened):
    model, X, y = fitted(DecisionTreeClassifier, prune=False)
    page = opened(model, X, y, rows=5)
    rows = [row.locator("td").all_inner_texts() for row in page.locator("#mistakes tbody tr").all()]
    assert len(rows) == 5 and all(not predicted.startswith(truth) for _, truth, predicted, *_ in rows)
    for number, _, _, own_answer, _ in rows:  # and as the form judges them
        row = X.row(int(number) - 1, named=True)
        assert own_answer == fill(page, row) == answer(model, row)


def test_it_holds_no_rows_unless_asked(tmp_path):
    X, y, _ = mixed()
    X = X.with_columns(name=pl.format("person-{}", pl.int_range(300)))
    model = RandomForestClassifier(20).fit(X.drop("name"), y)
    for rows in (0, 20):
        model.report(tmp_path / "r.html", X, y, rows=rows)
        text = (tmp_path / "r.html").read_text("utf-8")
        assert any(f"{value:.7f}"[:-1] in text for value in X["size"].drop_nulls()) == bool(rows)
        assert "person-" not in text


@pytest.mark.parametrize("weightless", ["rows", "class", "new rows"])
def test_a_mistake_keeps_its_row_number_when_earlier_rows_have_no_weight(tmp_path, weightless):
    X = {"x": np.arange(100)}
    y = np.repeat(["none", "low", "high"], [10, 45, 45])
    y[29] = "high"
    weights = None if weightless == "class" else 1.0 * (y != "none")
    model = DecisionTreeClassifier(max_depth=1, class_weight={"none": 0} if weightless == "class" else None)
    model.fit({"x": X["x"] + 0.25 * (weightless == "new rows")}, y, weights)
    model.report(tmp_path / "r.html", X, y, weights, rows=1)
    assert re.findall(r"<tr><td>(\d+)</td><td>high</td><td>low", (tmp_path / "r.html").read_text("utf-8")) == ["30"]


def leavers(rows, seed):
    """Customers, of whom the new ones on a monthly plan leave most."""
    random = np.random.default_rng(seed)
    X = pl.DataFrame(
        {
            "plan": random.choice(["monthly", "yearly"], rows),
            "tenure": random.integers(0, 60, rows),
            "region": random.choice(["north", "south", "isle"], rows, p=[0.5, 0.498, 0.002]),
        }
    )
    is_at_risk = ((X["plan"] == "monthly") & (X["tenure"] <= 20)).to_numpy()
    chances = np.where(is_at_risk, 0.7, np.where(X["plan"] == "monthly", 0.3, 0.1))
    return X, pl.Series("left", np.where(random.random(rows) < chances, "yes", "no")), is_at_risk


@in_both_browsers
def test_the_finding_comes_first_with_who_leaves_most_and_how_many_are_missed(opened):
    model = DecisionTreeClassifier(max_leaf_nodes=3).fit(*leavers(6000, 0)[:2])
    X, y, is_at_risk = leavers(1500, 1)
    left = (y == "yes").to_numpy()
    missed = left & (model.predict(X) == "no")
    page = opened(model, X, y)
    who, misses, _ = page.locator("header #findings p").all_inner_texts()
    assert "plan is monthly" in who and "tenure is at most 20" in who
    assert f"in {left[is_at_risk].mean():.0%} of those {is_at_risk.sum()} rows, against {left.mean():.0%} of all" in who
    assert (
        f"Of the {left.sum()} rows" in misses and f"misses {missed.sum()} ({missed.sum() / left.sum():.0%})" in misses
    )
    assert sum(int(rows) for rows in texts(page, "#segments td:nth-child(2)")) == 1500


def test_a_numbers_page_has_no_bare_jargon_and_its_longer_bar_is_the_better(opened):
    X, _, y = mixed(900)
    model = DecisionTreeRegressor().fit(X[:600], y[:600])
    page = opened(model, X[600:], y[600:])
    miss = np.abs(model.predict(X[600:]) - y[600:]).mean()
    guess = np.abs(np.median(y[600:]) - y[600:]).mean()
    assert f"miss by {rounded(miss)} on average" in page.inner_text("#findings")
    assert texts(page, "#score .bars .figure") == [percent(1 - miss / guess, 1), "0.0%"]
    text = page.inner_text("body")
    assert not re.search(r"\bsd\b|standard error|residual|out-of-bag|cross-valid|Brier", text)
    assert re.findall(r"(?:R²|RMSE)(?! is )", text) == []


@in_both_browsers
def test_the_threshold_moves_and_shows_what_is_caught_and_what_it_costs(opened):
    model = RandomForestClassifier(20).fit(*leavers(2000, 0)[:2]).with_costs({"yes": 4})
    X, y, _ = leavers(900, 1)
    left = (y == "yes").to_numpy()
    chances = model.predict_proba(X)[:, 1]
    page = opened(model, X, y)
    assert page.inner_text("#threshold-text") == "20%, as the model does now"
    for key, threshold in (("ArrowRight", 0.21), ("Home", 0.01), ("End", 0.99)):
        page.press("#threshold", key)
        flagged = chances >= threshold
        counts = [flagged, flagged & ~left, flagged & left, ~flagged & left]
        assert texts(page, ".tiles b") == [str(each.sum()) for each in counts]
        assert f"cost {counts[1].sum() + 4 * counts[3].sum():,} in all" in page.inner_text("#cost")
    page.fill("#miss-cost", "2")
    page.click("#cheapest")
    scores = model.evaluate(X, y, costs={"yes": 2}).to_dict()
    (cheapest,) = (each for each in scores["thresholds"] if each["cheapest"])
    assert page.inner_text("#threshold-text") == f"{cheapest['threshold']:.0%}"
    assert page.inner_text("#caught-in-tenth") == percent(scores["gains"][0]["caught"])


@pytest.mark.filterwarnings("ignore:.*training never saw")
def test_of_many_classes_the_reader_chooses_one_to_look_for(opened):
    X, y, _ = mixed(600)
    model = DecisionTreeClassifier().fit(X[:300], y[:300])
    page = opened(model, X[300:], y[300:])
    page.select_option("#caught-class", label="c")
    flagged = model.predict_proba(X[300:])[:, 2] >= 0.5
    assert page.inner_text("#found b") == str((flagged & (y[300:] == "c")).sum())


@pytest.mark.parametrize(("by", "shown"), [(None, "plan"), ("region", "region")])
def test_scores_by_group_are_those_of_evaluate_without_the_tiny_groups(opened, by, shown):
    model = DecisionTreeClassifier(max_depth=1).fit(*leavers(2000, 0)[:2])
    X, y, _ = leavers(1000, 1)
    page = opened(model, X, y, by=by)
    groups = [group for group in model.evaluate(X, y, by=shown).to_dict()["groups"] if group["rows"] >= 6]
    assert texts(page, "#by-group td:first-child") == [group["group"] for group in groups] and len(groups) == 2
    accuracies = texts(page, "#by-group td:last-child span")
    assert accuracies == [f"{group['accuracy']:.1%}" for group in groups]
    assert ("leaves out 1 very small group" in page.inner_text("#by-group")) == (by == "region")


def test_the_chart_over_time_has_the_truth_throughout_and_predictions_for_later_rows(opened):
    hours = np.arange(24 * 100)
    X = {"when": np.datetime64("2021-03-01", "us") + hours * np.timedelta64(1, "h")}
    y = 100.0 * (hours // 24 % 7 == 5) + hours % 24
    page = opened(DecisionTreeRegressor().fit(X, y), X, y)
    lines = page.locator("#over-time polyline").evaluate_all("lines => lines.map(line => line.getAttribute('points'))")
    truth, predicted = (np.array([point.split(",") for point in line.split()], float) for line in lines)
    assert "Each point is a day" in page.inner_text("#over-time") and len(truth) == 100 > len(predicted) > 10
    assert np.flatnonzero(truth[:, 1] < 80).tolist() == list(range(5, 100, 7))
    assert predicted[1:] == pytest.approx(truth[1 - len(predicted) :], abs=3)


@pytest.mark.filterwarnings("ignore::whytree.WhytreeWarning")
@pytest.mark.parametrize("shift", [0, 30])
def test_new_rows_show_how_often_the_ranges_held_and_whether_a_guess_does_better(opened, shift):
    X, _, y = mixed(900)
    model = DecisionTreeRegressor().fit(X[:600], y[:600])
    truth = y[600:] + shift
    low, high = model.predict_interval(X[600:]).T
    page = opened(model, X[600:], truth)
    assert page.inner_text("#coverage b") == percent(np.mean((low <= truth) & (truth <= high)))
    assert (
        ("do not rely" in page.inner_text("#coverage")) == ("no better" in page.inner_text("#findings")) == bool(shift)
    )
    assert texts(page, "#score .bars .figure")[0].startswith("-") == bool(shift)


@pytest.mark.filterwarnings("ignore::whytree.WhytreeWarning")
def test_one_mistyped_number_makes_no_finding_but_is_listed_as_it_was_typed(opened):
    random = np.random.default_rng(0)
    X = {"x": np.arange(600) % 10}
    y = 3.0 * (X["x"] > 4) + random.normal(size=600)
    y[0] = 98765
    page = opened(DecisionTreeRegressor().fit(X, y), X, y, rows=1)
    assert "x is over" in page.inner_text("#findings") and "1 value far beyond" in page.inner_text("#source")
    assert texts(page, "#mistakes td")[:2] == ["1", "98765"]


def test_the_finding_is_a_small_group_that_holds_a_rare_class_and_there_is_none_without_the_class(opened):
    X = {"x": np.arange(600)}
    y = np.where(X["x"] >= 588, "yes", "no")
    model = DecisionTreeClassifier().fit(X, y)
    assert "in 100% of those 12 rows" in opened(model, X, y).inner_text("#findings")
    assert " where " not in opened(model, {"x": X["x"] + 0.25}, ["no"] * 600).inner_text("#findings")


def test_no_figure_is_that_of_one_row(tmp_path):
    born = [dt.date(1931, 4, 17)] + [dt.date(1960, 1, 1) + dt.timedelta(70 * (day * 7 % 99)) for day in range(99)]
    X = {"x": [9] * 8 + [0, 1] * 46, "born": born, "bonus": [123456.78] + [None] * 99}
    y = np.array([987.654] * 8 + [0, 1] * 46)
    model = DecisionTreeRegressor(max_depth=2, prune=False, time=None).fit(
        X | {"x": np.add(X["x"], 0.1)}, np.minimum(y, 5)
    )
    model.report(tmp_path / "r.html", X, y, [1] + [0] * 7 + [1] * 92)
    text = (tmp_path / "r.html").read_text("utf-8")
    assert not re.search(r"1931-04-17|123456\.|>987\.", text) and "from about 193" in text
