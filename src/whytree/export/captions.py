"""The words in a picture of a tree, wrapped and shortened to fit its boxes."""

import re
import textwrap
from typing import NamedTuple

from whytree.errors import counted, printable
from whytree.export.text import answer_text, centre_word, counts_text, printable_classes, printed_walk, rounded
from whytree.export.tree_summary import BranchWords
from whytree.model.conditions import Condition, Threshold
from whytree.model.model import Model
from whytree.model.tree import Tree

# How much text a box holds. The heading is bold, and the notes under it are smaller.
_HEADING_LETTERS = 18
_MAX_HEADING_LINES = 5
_NOTE_LETTERS = 23
_SPREAD_LETTERS = 21  # in a line on the answers below a summary's end, whose percent signs are wide
_MAX_SPREAD_LINES = 3
_JOINED_NOTE_LETTERS = 19  # of the rows and their details, if they are to share a line with a colon and a space
_MAX_CATEGORIES = 2  # named in a question
_MAX_CLASSES = 4  # whose counts are listed

_CAPITAL_EXTRA_WIDTH = 0.3  # as a share of a usual letter's
_MIN_LINE_LETTERS = 6  # however wide they are
_SPARE_TEXT = 4  # times what the lines hold; the rest of a very long text is cut off before it is wrapped
_JOINT_IN_LONG_NAME = re.compile(rf"(?=\w{{{_HEADING_LETTERS + 1}}})(\w{{1,{_HEADING_LETTERS - 2}}}_)")


class Caption(NamedTuple):
    """All the text for one node."""

    heading: list[str]  # the lines of the question, or of the answer
    notes: list[str]  # the lines under the bar
    edge_label: str  # on the edge into it
    label_is_beside_edge: bool  # as a short one can be; others are centred on it
    tooltip: str  # the condition that leads to it and its counts, in full


class _Branch(NamedTuple):
    """The way into a node."""

    condition: Condition | None  # None for the root
    words: str


def captions(
    model: Model, tree: Tree, children: dict[int, list[int]], summarised: dict[int, BranchWords]
) -> dict[int, Caption]:
    """The caption of each node that is shown, given the `children` that are shown under each.

    `summarised` has the words for those ends of a summary that stand for several leaves.
    """
    names = printable_classes(model)
    walk = printed_walk(model, tree, lambda node: bool(children.get(node)), model.list_limit(_MAX_CATEGORIES))
    branches = {node: _Branch(condition, words) for node, condition, words in walk}
    found = {}
    for node, shown in children.items():
        heading = _question(model, tree, node, branches[shown[0]]) if shown else answer_text(model, tree, node, names)
        notes = _notes(model, tree, node, len(shown))
        tooltip = f"{branches[node].words}: {counts_text(model, tree, node, names)}"
        if node in summarised:
            heading = summarised[node].answer
            spread = summarised[node].spread
            if tree.is_regression:  # the range of its leaves, since the model never gives their mean
                heading, spread = spread, ""
            notes += textwrap.wrap(spread, _SPREAD_LETTERS, max_lines=_MAX_SPREAD_LINES, placeholder="…")
            tooltip += f"; {summarised[node]}"
        found[node] = Caption(
            heading=_wrapped(heading, _MAX_HEADING_LINES),
            notes=notes,
            edge_label=_wrapped(_edge_label(model, tree, node, branches[node]), 1)[0],
            label_is_beside_edge=not tree.is_multiway[tree.parents[node]],
            tooltip=tooltip,
        )
    return found


def shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"{text[: letters - 1].rstrip()}…"


def _wrapped(text: str, max_lines: int) -> list[str]:
    """The text as lines that fit a box. A long name may break after an underscore."""
    from rich.cells import cell_len

    text = text[: _SPARE_TEXT * _HEADING_LETTERS * max_lines]
    text = _JOINT_IN_LONG_NAME.sub(r"\1 ", text)
    drawn_width = cell_len(text) + _CAPITAL_EXTRA_WIDTH * sum(map(str.isupper, text))
    letters = max(_MIN_LINE_LETTERS, round(_HEADING_LETTERS * len(text) / (drawn_width or 1)))
    lines = textwrap.wrap(text, letters) or [""]
    if len(lines) < max_lines:
        return lines
    # Not textwrap's max_lines, which leaves nothing of a word that fills the last line.
    rest = " ".join(lines[max_lines - 1 :])
    return [*lines[: max_lines - 1], shortened(rest, letters)]


def _question(model: Model, tree: Tree, node: int, first_branch: _Branch) -> str:
    """The question that a node asks, to which its first branch is the answer yes."""
    name = printable(model.features[tree.features[node]].name)
    if tree.is_multiway[node]:
        return f"{name} is"
    words = first_branch.words
    if isinstance(first_branch.condition, Threshold):
        words = words.replace(f"{name} <= ", f"{name} ≤\u00a0", 1)  # the sign stays on its number's line
    return f"{words}?"


def _edge_label(model: Model, tree: Tree, node: int, branch: _Branch) -> str:
    """The answer that leads to a node. Where blanks go with "yes", the question says so."""
    condition = branch.condition
    if condition is None:
        return ""
    parent = int(tree.parents[node])
    if tree.is_multiway[parent]:
        return branch.words.removeprefix(f"{printable(model.features[condition.feature].name)} is ")
    if node == tree.children(parent).start:
        return "yes"
    return "no, or blank" if condition.blank and model.had_blanks[condition.feature] else "no"


def _notes(model: Model, tree: Tree, node: int, n_shown: int) -> list[str]:
    """Lines on a node's rows, and on what is hidden below it when only so many of its children are shown."""
    rows = counted(int(tree.sizes[node]), "row")
    details = ""
    if model.knows_moments and tree.is_regression and n_shown:  # an end's heading has its answer
        details = f"{centre_word(model)} {rounded(tree.centres[node, 0], model.spread)}"
    elif model.knows_moments and not tree.is_regression and tree.width <= _MAX_CLASSES:
        details = " / ".join(f"{count:,}" for count in tree.counts[node])

    if not details or len(details) > _NOTE_LETTERS:
        notes = [rows]
    elif len(rows + details) <= _JOINED_NOTE_LETTERS:
        notes = [f"{rows}: {details}"]
    else:
        notes = [rows, details]

    n_hidden = int(tree.branches[node]) - n_shown
    if n_hidden and n_shown:
        notes.append(f"and {counted(n_hidden, 'more branch', 'more branches')}")
    elif n_hidden:
        notes.append(f"{tree.leaves_below[node]:,} leaves below")
    return notes
