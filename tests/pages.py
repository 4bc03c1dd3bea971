"""Ways to use a report's page, and what it should say."""

import pytest

from whytree.export.text import percent, rounded

in_both_browsers = pytest.mark.parametrize("browser_name", ["chromium", "firefox"])

_FILL = """row => {
    const form = document.getElementById("fields");
    for (const label of form.querySelectorAll("label")) {
        const text = row[label.firstChild.data.replace(/ \\(\\w+\\/\\w+\\)$/, "")];
        const options = [...label.control.options ?? []];
        const option = options.find(each => each.text === text) ?? options.at(-1);
        label.control.value = text && option ? option.value : text;
    }
    form.dispatchEvent(new Event("input"));
    return document.getElementById("answer").textContent;
}"""


def fill(page, row):
    """Put a row's values into the page's form, and return its answer."""
    return page.evaluate(_FILL, {name: _form_text(value) for name, value in row.items()})


def _form_text(value):
    if value is None:
        return ""
    if hasattr(value, "hour") and hasattr(value, "year"):
        return value.strftime("%Y-%m-%d %H:%M")
    return str(value).lower() if isinstance(value, bool) else str(value)


def field(page, name):
    """The control for a column."""
    return page.locator("#fields label", has_text=name).locator("input, select, textarea")


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def answer(model, row):
    """What the page should say for a row."""
    if not hasattr(model, "classes_"):
        return rounded(model.predict(row)[0], model.model_.spread)
    label = model.predict(row)[0]
    return f"{label} ({percent(model.predict_proba(row)[0, model.classes_.tolist().index(label)])})"
