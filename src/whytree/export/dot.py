"""A tree for Graphviz."""

import textwrap

from whytree.export.colours import GREY, LIGHT_GREY, tree_colours
from whytree.export.text import answer_text, counts_text, footnotes, label_at, printable_classes, printed_walk
from whytree.model.model import Model

_MAX_CATEGORIES = 12  # named in one node, so that its box stays small
_MAX_LETTERS = 1000  # of one text, since Graphviz refuses very long strings
_NODE_WIDTH = 36  # letters in a line
_CAPTION_WIDTH = 120
_FULL_EDGE_WIDTH = 14  # in points, of an edge that all the rows take
_FILL_ALPHA = "30"  # in hexadecimal: pale enough to read black text on


def tree_dot(model: Model, number: int = 0, max_depth: int | None = None) -> str:
    """One of a model's trees in Graphviz's DOT language."""
    tree = model.tree(number)
    names = printable_classes(model)
    colours = tree_colours(tree)
    deepest = len(tree) if max_depth is None else max_depth
    notes = footnotes(model, number, tree.features[~tree.is_leaf])
    if model.settings.forest:
        notes.insert(0, f"Tree {number} of the forest.")
    lines = [
        f'graph [ordering=out, fontname="Helvetica", fontsize=10, label={_label(notes, _CAPTION_WIDTH)}]',
        f'node [shape=box, style="rounded,filled", fillcolor=white, color="{GREY}", fontname="Helvetica", fontsize=11]',
        f'edge [arrowhead=none, color="{LIGHT_GREY}"]',
    ]
    for node, _, words in printed_walk(
        model, tree, lambda node: tree.depths[node] < deepest, model.list_limit(_MAX_CATEGORIES)
    ):
        texts = [words, *counts_text(model, tree, node, names).split(": ", 1)]
        fill = ""
        if tree.is_leaf[node] or tree.depths[node] == deepest:
            ellipsis = "" if tree.is_leaf[node] else " …"
            texts.insert(1, f"→ {answer_text(model, tree, node, names)}{ellipsis}")
            fill = f', fillcolor="{colours[label_at(model, tree, node)]}{_FILL_ALPHA}"'
        lines.append(f"{node} [label={_label(texts, _NODE_WIDTH)}{fill}]")
        if node:
            width = max(1, _FULL_EDGE_WIDTH * tree.sizes[node] / tree.sizes[0])
            lines.append(f"{tree.parents[node]} -> {node} [penwidth={width:.1f}]")
    return "digraph tree {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _label(texts: list[str], width: int) -> str:
    """The texts as one quoted, wrapped label. Graphviz reads backslashes and HTML entities even inside quotes."""
    lines = (line for text in texts for line in textwrap.wrap(text[:_MAX_LETTERS], width, break_long_words=False))
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'
