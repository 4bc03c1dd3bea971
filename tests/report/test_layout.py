"""The report can be read on any screen, by keyboard, and on paper."""

import re
import subprocess

import numpy as np
import polars as pl
import pytest
from pages import fill, in_both_browsers, texts
from samples import HOSTILE, fitted, full_tree, hostile

from whytree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier

_IS_IN_SIGHT = """element => {
    const box = element.getBoundingClientRect();
    const x = box.left + box.width / 2;
    return [box.top + 3, box.bottom - 3].every(y => element.contains(document.elementFromPoint(x, y)));
}"""


def deep_tree():
    """A tree whose one long path has 40 levels, and which has 20 columns; and its table."""
    X = pl.DataFrame({"step": np.arange(41).repeat(3)} | {f"idle_{number}": [0] * 123 for number in range(19)})
    y = 8.0 ** X["step"].to_numpy()
    return full_tree(X, y, criterion="squared_error"), X, y


@in_both_browsers
@pytest.mark.parametrize("width", [390, 800, 1280])
def test_a_large_trees_picture_is_never_shrunk_and_leads_to_the_rest(opened, width):
    model, X, y = fitted(DecisionTreeRegressor, prune=False)
    page = opened(model, X, y)
    page.set_viewport_size({"width": width, "height": 700})
    picture = page.locator(".picture:visible")
    assert picture.locator("svg").bounding_box()["width"] == float(picture.locator("svg").get_attribute("width"))
    scrolls = picture.evaluate("region => region.scrollWidth > region.clientWidth")
    assert scrolls == (width == 390) and page.evaluate("document.documentElement.scrollWidth") <= width
    page.locator("#tree figure:visible .hint").wait_for(state="visible" if scrolls else "hidden")

    tree = model.model_.trees[0]
    box = picture.locator("[role=link]").last
    node = int(box.get_attribute("data-node"))
    below = [tree.values[leaf, 0] for leaf in np.flatnonzero(tree.is_leaf) if node in tree.path_to(leaf)]
    low, high = " ".join(box.locator("text[font-weight]").all_text_contents()).split(" to ")
    assert [float(low), float(high)] == pytest.approx([min(below), max(below)], rel=1e-3)
    box.press("Enter")
    branch = page.locator("#nodes :focus")
    assert branch.get_attribute("aria-expanded") == "true" and f"{tree.sizes[node]} rows" in branch.inner_text()
    assert branch.evaluate(_IS_IN_SIGHT)


@in_both_browsers
@pytest.mark.parametrize("width", [390, 1280])
def test_the_focus_stays_in_sight_going_back_up_and_nothing_covers_the_leaf(opened, width):
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.normal(size=(100, 14)))
    y = random.integers(2, size=100)
    page = opened(full_tree(X, y), X, y)
    page.set_viewport_size({"width": width, "height": 500})
    leaf = page.locator("#nodes .lit .node").last
    leaf.evaluate("leaf => leaf.scrollIntoView({block: 'start'})")
    assert leaf.evaluate(_IS_IN_SIGHT)
    page.locator("#nodes button").last.focus()
    n_fields = 0
    while n_fields < page.locator("#fields input").count():
        page.keyboard.press("Shift+Tab")
        assert page.locator(":focus").evaluate(_IS_IN_SIGHT)
        n_fields += page.locator("#fields :focus").count()


@in_both_browsers
def test_the_outline_folds_from_the_keyboard(opened):
    page = opened(*fitted(DecisionTreeClassifier, max_depth=2))
    page.locator("#fold").focus()
    page.keyboard.press("Tab")
    for key, count, state in (("Enter", 1, "false"), ("Space", 7, "true")):
        page.keyboard.press(key)
        assert page.locator("#nodes li").count() == count
        assert page.locator(":focus").get_attribute("aria-expanded") == state


@in_both_browsers
def test_a_deep_path_fits_a_phone_and_printing_opens_what_is_folded(opened):
    model, X, y = deep_tree()
    page = opened(model, X, y)
    page.set_viewport_size({"width": 390, "height": 700})
    fill(page, {"step": 0})
    leaf = page.locator("#nodes .lit .node").last.bounding_box()
    assert page.locator("#nodes .lit").count() == 41 and leaf["width"] > 150 and leaf["x"] + leaf["width"] < 390
    for event, n_rules in (("beforeprint", 41), ("afterprint", 20)):
        page.evaluate("name => dispatchEvent(new Event(name))", event)
        assert page.locator("#rule-rows tr").count() == n_rules
        assert page.locator("#data table").is_visible() == (event == "beforeprint")


def test_everything_is_printed_and_the_first_page_is_full(opened, program, tmp_path):
    model, X, y = deep_tree()
    page = opened(model, X, y)
    fill(page, {"step": 0})
    page.keyboard.press("End")
    page.pdf(path=tmp_path / "r.pdf", format="A4", prefer_css_page_size=True)
    command = [program("pdftotext"), "-layout", tmp_path / "r.pdf", "-"]
    sheets = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout.split("\f")
    assert "is highest where" in sheets[0] or "How good is it?" in sheets[0]
    text = "".join(sheets)
    assert "idle_18" in text and "step <= 0 → 1" in text
    assert len(re.findall(r"All 3 training|The 3 training", text)) == 1 + 41


@in_both_browsers
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
def test_hostile_names_stay_text_and_fit_a_phone(opened, kind):
    X, y = hostile()
    X = X.with_columns(pl.Series("long" * 500, y == y[0]) & (pl.int_range(len(y)) % 2 == 0))
    model = kind(max_depth=8, prune=False) if kind is DecisionTreeClassifier else kind(max_depth=8)
    page = opened(model.fit(X, pl.Series("<i>", y)), X, y, rows=3)
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert all(name in "".join(texts(page, "#importance")) for name in HOSTILE)
    assert (page.locator("script").count(), page.locator("img").count(), page.title()) == (2, 0, "What predicts <i>")
