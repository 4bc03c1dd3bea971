"""The picture of a tree."""

import itertools
import re
from xml.etree import ElementTree

import pytest
from samples import ESTIMATORS, HOSTILE, fitted, full_tree, hostile

from whytree import DecisionTreeClassifier

SVG = "{http://www.w3.org/2000/svg}"


def boxes(text):
    """By node: its middle, its top, and its element."""
    groups = ElementTree.fromstring(text).iter(f"{SVG}g")
    return {int(g.get("data-node")): (*map(float, re.findall(r"[\d.]+", g.get("transform"))), g) for g in groups}


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("depth", [None, 0, 6])
def test_boxes_keep_apart_and_yes_is_on_the_left(kind, depth):
    model, _, _ = fitted(kind)
    found = boxes(model.to_svg(depth))
    tree = model.model_.trees[0]
    assert all(a[1] != b[1] or abs(a[0] - b[0]) >= 148 for a, b in itertools.combinations(found.values(), 2))
    assert depth is None or len(found) == (tree.depths <= depth).sum()
    for node in found.keys() - {0}:
        parent = tree.parents[node]
        assert (found[node][0] < found[parent][0]) == (node == tree.children(parent)[0])


def test_edges_are_as_wide_as_their_rows():
    picture = ElementTree.fromstring(full_tree({"x": [1] * 30 + [2] * 10}, [0] * 30 + [1] * 10).to_svg())
    yes, no = (float(edge.get("stroke-width")) for edge in picture.iter(f"{SVG}path"))
    assert yes == 3 * no


@pytest.mark.parametrize("multiway", [False, True])
def test_a_rows_path_is_highlighted_to_its_end(multiway):
    model, X, _ = fitted(DecisionTreeClassifier, prune=False, multiway=multiway)
    found = boxes(model.to_svg(1, row=X[3]))
    lit = {node for node, (*_, group) in found.items() if group.find(f"{SVG}rect").get("stroke-width") != "1"}
    assert lit == {0, *model.model_.trees[0].path_to(model.apply(X[3])[0])}


def test_names_stay_text():
    picture = ElementTree.fromstring(full_tree(*hostile()).to_svg(20))
    assert {element.tag.removeprefix(SVG) for element in picture.iter()} == {
        "svg",
        "title",
        "rect",
        "text",
        "g",
        "path",
    }
    assert all(name in "".join(picture.itertext()) for name in [*HOSTILE, "=1+1"])


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_fitted_model_shows_itself_in_a_notebook(kind):
    assert "learned from" not in kind()._repr_html_()
    model, _, _ = fitted(kind)
    page = model._repr_mimebundle_()["text/html"]
    assert page == model._repr_html_() and ("<th>town</th>" if "Forest" in kind.__name__ else "image/svg+xml") in page


def texts(model):
    """Those of the legend and the edges."""
    return [text.text for text in ElementTree.fromstring(model.to_svg()).findall(f"{SVG}text")]


@pytest.mark.parametrize(
    ("cells", "label"),
    [
        (["a", "a", "form is blank", "form is blank"], "no"),
        ([1, 1, 2, 2], "no"),
        ([1, 1, 2, None], "no, or blank"),
        ([1, None, 2, 2], "no"),
        (["a", "a", "b", None], "no, or blank"),
    ],
)
def test_the_no_edge_mentions_blanks_only_if_they_take_it(cells, label):
    assert [text for text in texts(full_tree({"x": cells}, [0, 0, 1, 1])) if text.startswith("no")] == [label]


def test_only_a_threshold_gets_the_sign_for_at_most():
    assert "x ≤\u00a01?" in full_tree({"x": [1, 2]}, [0, 1]).to_svg()
    assert "≤" not in full_tree({"x": ["a <= 5", "b <= 9"]}, [0, 1]).to_svg()


def test_a_long_word_is_cut_and_not_dropped():
    model = DecisionTreeClassifier(multiway=True).fit({"x": ["a" * 30, "b", "c"]}, ["y" * 50, "z", "z"])
    assert {"a" * 17 + "…", "y" * 39 + "…"} <= set(texts(model))
