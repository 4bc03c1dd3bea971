"""In a real kernel, every result shows itself readably and briefly, while programs still get all of it."""

import json
import os
import pickle
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from whytree import DecisionTreeRegressor
from whytree.display import Text

SETUP = """
import numpy as np, whytree
from sklearn.pipeline import make_pipeline
random = np.random.default_rng(0)
X = {"age": random.integers(18, 80, 3000), "debt": random.random(3000), "<b>$x$": random.random(3000)}
y = np.where(X["age"] / 80 + X["debt"] + X["<b>$x$"] + random.random(3000) > 2, "bad", "good")
row = {"age": 30, "debt": 0.5, "<b>$x$": 0.5}
small = whytree.DecisionTreeClassifier(max_depth=2, prune=False).fit(X, y)
large = whytree.DecisionTreeClassifier(prune=False).fit(X, y)
forest = whytree.RandomForestClassifier().fit(X, y)
wide = random.random((200, 300))
totals = wide[:, :3].sum(axis=1)
on_wide = whytree.DecisionTreeRegressor(max_depth=2).fit(wide, totals)
several = whytree.DecisionTreeRegressor(max_depth=2).fit(wide, np.column_stack([totals, -totals]))
"""

TEXT = "text/plain"
HTML = "text/html"

# For each cell: the richest form that it shows, something in that form, and the most characters in all of its forms.
CELLS = {
    "small": (HTML, "image/svg+xml", 15_000),
    "large": (HTML, "This is a summary", 40_000),
    "forest": (HTML, "&lt;b&gt;", 3000),
    "small.to_text()": (TEXT, "]\n├─ ", 1000),
    "large.to_text()": (TEXT, "print() shows all of it", 5000),
    "large.to_sql()": (TEXT, "\nSELECT", 5000),
    "forest.to_sql()": (TEXT, "write it to a file", 6000),
    "large.to_python()": (TEXT, "write it to a file", 5000),
    "large.to_dot()": (TEXT, "write it to a file", 6000),
    "small.to_svg()": ("image/svg+xml", "<svg", 10_000),
    "large.to_svg()": (HTML, "overflow-x:auto", 60_000),
    "large.to_svg(max_depth=30)": (TEXT, "too large to show", 200),
    "small.explain(row)": (TEXT, "[0] The tree predicts", 500),
    "large.explain(X)": (TEXT, "of 3,000 items", 2500),
    "large.explain(X)[:1000]": (TEXT, "of 1,000 items", 2500),
    "small.what_if(row)": (TEXT, ":\n  - change", 500),
    "large.similar(row, X, 1000)": (TEXT, "print() shows all of it", 4000),
    "large.rules()": (TEXT, "A summary in 12 leaves", 4000),
    "large.rules(of='bad')[:2]": (TEXT, "\n[1] if ", 1500),
    "large.rules().to_text()": (TEXT, "print() shows all of it", 3000),
    "large.summary(200)": (TEXT, "print() shows all of it", 5000),
    "small.evaluate(X, y)": (TEXT, "Accuracy", 3000),
    "on_wide.importance(wide, totals)": (TEXT, "and 275 more", 1500),
    "several": (HTML, "for_target", 1000),
    "make_pipeline(several)": (HTML, "DecisionTreeRegressor", 100_000),
    "forest.model_": (TEXT, "100 trees", 100),
    "forest.estimators_": (TEXT, "of 100 items", 1500),
    "forest.estimators_samples_": (TEXT, "of 100 items", 1000),
    "whytree.steps(X, y, thresholds='debt')": (HTML, "node_text(number)", 100_000),
    "small.plot_regions(X, y, ['age', 'debt'])": ("image/png", "iVBOR", 400_000),
    "small.report('report.html', X, y)": (HTML, '<iframe title="The report" sandbox="allow-scripts"', 150_000),
}


def outputs_by_cell(folder):
    """Run the cells in a fresh kernel, which reads none of the user's own settings."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in (SETUP, *CELLS)])
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute(env=os.environ | {"IPYTHONDIR": folder})
    return {cell.source: cell.outputs for cell in notebook.cells}


def test_every_result_shows_itself_briefly(tmp_path):
    shown = outputs_by_cell(str(tmp_path))
    for cell, (form, fragment, most_characters) in CELLS.items():
        assert [output.output_type for output in shown[cell]] == ["execute_result"], cell
        forms = shown[cell][0].data
        richest = next(each for each in (HTML, "image/svg+xml", "image/png", TEXT) if each in forms)
        assert richest == form, cell
        assert fragment in forms[form], cell
        assert sum(map(len, forms.values())) <= most_characters, cell
        assert "<b>$x$" not in forms.get(HTML, ""), cell
        if "$x$" in forms.get(HTML, ""):
            assert "mathjax_ignore" in forms[HTML], cell


@pytest.fixture(scope="module")
def fitted():
    X = np.random.default_rng(0).random((200, 2))
    y = X.sum(axis=1)
    return DecisionTreeRegressor(prune=False).fit(X, y), X, y


def test_a_shortened_text_is_still_the_whole_str(fitted):
    model, _, _ = fitted
    text = model.to_text()
    assert text.count("→") == str(text).count("→") == f"{text}".count("→") == 200 > repr(text).count("→")
    assert json.loads(json.dumps(text)) == text
    assert pickle.loads(pickle.dumps(text)) == text
    assert b"whytree" not in pickle.dumps(text)


def test_a_shortened_list_is_still_the_whole_list(fitted):
    model, X, _ = fitted
    explanations = model.explain(X)
    assert explanations == list(explanations) == pickle.loads(pickle.dumps(explanations))
    assert str(explanations) == str(list(explanations))
    rules = model.rules()
    assert rules[:1] == (rules[0],)
    assert [str(rules[:stop]) for stop in (0, 1, 90)] == [str(tuple(rules)[:stop]) for stop in (0, 1, 90)]


def test_a_text_cannot_steer_the_terminal_that_shows_it():
    assert repr(Text("a\x1b[2J\n\tb\n")) == "a\\x1b[2J\n\tb"


def test_a_report_acts_as_its_path_and_shows_only_a_page_that_is_small(fitted, tmp_path, monkeypatch):
    model, X, y = fitted
    monkeypatch.chdir(tmp_path)
    page = model.report("a&b.html", X, y)
    assert Path(page) == Path(str(page)) == page.path == tmp_path / "a&b.html"
    assert pickle.loads(pickle.dumps(page)) == page
    assert str(page) in repr(page)
    assert "a&amp;b.html" in page._repr_html_()
    page.write_text(" " * 3_000_000)
    assert "At 3.0 MB it is too large" in page._repr_html_()
    page.unlink()
    assert page._repr_html_() is None
