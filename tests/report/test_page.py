"""The report, in a real browser."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from samples import ESTIMATORS, HOSTILE, fitted, full_tree, hostile, mixed, orders

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier
from whytree.export.text import percent, rounded


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def opened(browser, tmp_path):
    """Writes a report and opens it. It must log nothing, and ask for nothing but itself."""
    page = browser.new_page()
    events = []
    path = tmp_path / "report.html"
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda request: request.url == path.as_uri() or events.append(request))

    def open_report(model, X, y, **options):
        model.report(path, X, y, **options)
        assert path.stat().st_size < 2_000_000
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert events == []


def fill(page, row):
    """Put a row's values into the page's form."""
    for label in page.locator("#fields label").all():
        text = form_text(row[label.evaluate("label => label.firstChild.data")])
        field = label.locator("input, select")
        if not label.locator("select").count():
            field.fill(text)
        elif text:
            field.select_option(label=text)
        else:
            field.select_option(index=0)


def form_text(value):
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def answer(model, row):
    """What the page should say for a row."""
    if hasattr(model, "classes_"):
        return f"{model.predict(row)[0]} ({percent(model.predict_proba(row).max())})"
    return rounded(model.predict(row)[0], model.model_.spread)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        *((kind, {}) for kind in ESTIMATORS),
        (DecisionTreeClassifier, {"prune": False}),
        (DecisionTreeRegressor, {"multiway": True, "max_depth": 4}),
    ],
)
def test_the_pages_answer_is_that_of_predict(opened, kind, settings):
    model, X, y = fitted(kind, **settings)
    page = opened(model, X, y)
    tree = model.mimic(X) if "Forest" in kind.__name__ else model
    for row in X.head(5).iter_rows(named=True):
        fill(page, row)
        assert page.inner_text("#answer") == answer(tree, row)
        assert page.locator("#nodes .lit").count() == 1 + tree.model_.trees[0].depths[tree.apply(row)[0]]
    if tree is not model:
        figure = percent(tree.agreement_, 1) if hasattr(tree, "classes_") else f"{tree.agreement_:.3f}"
        assert "not the forest" in page.inner_text("#mimic") and figure in page.inner_text("#mimic")


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
def test_the_form_and_the_rules_follow_a_threshold(opened, kind):
    plain, X, y = fitted(kind)
    model = plain.with_threshold("a", 0.0001)
    page = opened(model, X, y)
    tree = model.mimic(X) if kind is RandomForestClassifier else model
    row = X.row(int(np.argmax(tree.predict(X) != tree.with_costs({}).predict(X))), named=True)
    fill(page, row)
    assert page.inner_text("#answer") == f"a ({percent(tree.predict_proba(row)[0, 0])})"
    assert page.locator(".rules td b").all_inner_texts() == [rule.answer for rule in tree.rules()[:20]]
    assert 'It gives "a" from a chance of 0.01% up' in page.inner_text("header")


@pytest.mark.parametrize("zone", [None, "Australia/Sydney"])
def test_the_form_finds_the_parts_and_words_that_predict_does(opened, zone):
    X, _, y = orders(900, zone=zone, in_order=False)
    model = DecisionTreeRegressor(prune=False, min_samples_leaf=5, time=None).fit(X.select("when", "remark"), y)
    assert len(model.model_.schema[0].parts) >= 4
    page = opened(model, X, y)
    new = orders(150, seed=1, zone=zone)[0].select("when", "remark")
    awkward = [
        "N/A",
        " null ",
        "\u00a0".join(["stale", "свежий"]),
        "stale🙂",
        "x\nSTALE",
        "stale_",
        "stalé",
        "constructor",
        "TRÈS",
    ]
    new = new.with_columns(remark=pl.Series(awkward + new["remark"][len(awkward) :].to_list()))
    answers = page.evaluate(
        """rows => rows.map(row => {
            const form = document.getElementById("fields");
            row.forEach((text, place) => form.elements[place].value = text);
            form.dispatchEvent(new Event("input"));
            return document.getElementById("answer").textContent;
        })""",
        new.select(pl.col("when").dt.strftime("%Y-%m-%dT%H:%M"), "remark").fill_null("").rows(),
    )
    assert answers == [rounded(value, model.model_.spread) for value in model.predict(new)]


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


def test_a_value_equal_to_a_threshold_goes_left_and_half_a_number_gets_no_answer(opened):
    X = {"x": [0.12341, 0.12344] * 3}
    y = list("ababab")
    page = opened(full_tree(X, y), X, y)
    threshold = float(re.search(r"x <= (\S+)", page.inner_text("#nodes"))[1])
    for value, expected in ((threshold, "a"), (float(np.nextafter(threshold, 1)), "b")):
        fill(page, {"x": value})
        assert page.inner_text("#answer")[0] == expected
    page.locator("#fields input").press_sequentially("e")
    assert page.inner_text("#answer") == "–"


def test_it_works_from_the_keyboard(opened):
    page = opened(*fitted(DecisionTreeClassifier, max_depth=2))
    nodes = page.locator("#nodes li")
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.matches('#nodes button')"):
            break
    for key, count, state in (("Enter", 1, "false"), ("Space", 7, "true")):
        page.keyboard.press(key)
        assert (nodes.count(), page.locator(":focus").get_attribute("aria-expanded")) == (count, state)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
def test_hostile_names_stay_text_and_fit_a_phone(opened, kind):
    X, y = hostile()
    X = X.with_columns(pl.Series("long" * 500, y == y[0]) & (pl.int_range(len(y)) % 2 == 0))
    model = kind(max_depth=8, prune=False) if kind is DecisionTreeClassifier else kind(max_depth=8)
    page = opened(model.fit(X, pl.Series("<i>", y)), X, y, rows=3)
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert all(name in page.inner_text("#importance") for name in HOSTILE)
    assert (page.locator("script").count(), page.locator("img").count(), page.title()) == (2, 0, "What predicts <i>")


def test_a_huge_tree_is_cut_to_fit_and_never_answers_wrongly(opened):
    random = np.random.default_rng(0)
    X = pl.DataFrame({"a": random.random(30_000), "b": random.random(30_000)})
    y = random.random(30_000)
    y[X["a"] < 0.4] = -1
    model = DecisionTreeRegressor(prune=False).fit(X, y)
    page = opened(model, X, y)
    answers = set()
    for row in X.head(12).iter_rows(named=True):
        fill(page, row)
        answers.add({"–": "cut", answer(model, row): "right"}[page.inner_text("#answer")])
    assert answers == {"cut", "right"}


@pytest.mark.parametrize("model", [DecisionTreeClassifier(prune=False), RandomForestClassifier(20)], ids=str)
@pytest.mark.parametrize(
    ("rows", "words"),
    [(slice(400), "training rows would flatter"), (slice(None), "some of"), (slice(400, None), "taken to be held out")],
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


def test_the_worst_rows_are_shown_as_they_were_judged(opened):
    page = opened(*fitted(DecisionTreeClassifier, prune=False), rows=5)
    rows = [row.locator("td").all_inner_texts() for row in page.locator("#mistakes tbody tr").all()]
    assert len(rows) == 5 and all(not predicted.startswith(truth) for _, truth, predicted, _ in rows)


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
