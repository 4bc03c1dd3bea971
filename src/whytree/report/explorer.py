"""A tree as the data from which the page folds it, lists its rules and answers its form. scripts/tree.js reads it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted
from whytree.explain.paths import takes_blank_unsaid
from whytree.explain.reasons import LeafExplainer
from whytree.explain.words import MAX_CATEGORIES
from whytree.export.colours import tree_colours
from whytree.export.text import answer_text, counts_text, printable_classes, printed_walk
from whytree.model.conditions import Condition
from whytree.model.model import Model
from whytree.report.form import PageTest, page_test
from whytree.report.ranges import leaf_ranges

_MAX_NODES = 40_000  # about as many as could fit in a page, so larger tries would be wasted
_MAX_BAR_PARTS = 8  # classes in a node's bar, which is only 70 pixels wide


class _Clause(NamedTuple):
    """What a path requires of the feature that it last asked about. A rule is the latest clause for each subject."""

    subject: int
    text: str
    takes_blank_unsaid: bool  # whether a blank meets it, though the text does not say so


class _Leaf(NamedTuple):
    """What the page says of the rows that reach a leaf."""

    answer: str
    evidence: str
    cautions: list[str]


class _Node(NamedTuple):
    """A node as the page holds it, in JSON as a list. One that is cut short is no leaf, and has no children."""

    number: int  # in the tree, and in its picture
    words: str  # the condition that leads to it
    rows: int
    counts: str
    bar: list[int]
    test: PageTest | None  # a last branch has none, since it takes the rows that pass no sibling's
    clause: _Clause | None  # the root has none
    leaf: _Leaf | None
    children: list[int]


def ever_smaller_trees(model: Model) -> Iterator[dict[str, Any]]:
    """The data for the whole tree, if a page could hold it, and then for a third less each time, down to its root.

    The splits of the fewest rows are left out first.
    """
    tree = model.trees[0]
    describer = _Describer(model)
    largest_first = np.lexsort((np.arange(len(tree)), -tree.sizes))  # parents come before their children
    nodes_needed = np.cumsum(tree.branches[largest_first])
    room = min(len(tree), _MAX_NODES)
    while room:
        opened = np.zeros(len(tree), bool)
        opened[largest_first[nodes_needed < room]] = True
        nodes = describer.nodes(opened & ~tree.is_leaf)
        yield {"nodes": nodes, "colours": tree_colours(tree), "leafCount": tree.leaf_count}
        room = room * 2 // 3


class _Describer:
    """Puts the nodes of a single tree into words."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._tree = model.trees[0]
        self._names = printable_classes(model)
        self._explainer = LeafExplainer(model)
        self._ranges = leaf_ranges(model)

    def nodes(self, opened: Array) -> list[_Node]:
        """The nodes that the `opened` splits lead to, parents first."""
        tree = self._tree
        nodes: dict[int, _Node] = {}
        limit = self._model.list_limit(MAX_CATEGORIES)
        for node, condition, words in printed_walk(self._model, tree, opened.__getitem__, limit):
            test = None
            clause = None
            if condition is not None:
                parent = int(tree.parents[node])
                nodes[parent].children.append(len(nodes))
                clause = self._clause(node, condition)
                if node != tree.children(parent)[-1]:
                    test = page_test(self._model, condition)
            leaf = self._leaf(node) if tree.is_leaf[node] else None
            rows = int(tree.sizes[node])
            counts = counted(rows, "row") if tree.is_regression else counts_text(self._model, tree, node, self._names)
            nodes[node] = _Node(node, words, rows, counts, self._bar(node), test, clause, leaf, [])
        return list(nodes.values())

    def _clause(self, node: int, condition: Condition) -> _Clause:
        feature = self._model.features[condition.feature]
        subject = condition.feature if feature.word is None else feature.source
        clause = self._explainer.paths[node][subject]
        had_blanks = bool(self._model.had_blanks[subject])
        return _Clause(subject, clause.text(mention_blanks=had_blanks), takes_blank_unsaid(clause, had_blanks))

    def _leaf(self, node: int) -> _Leaf:
        answer = answer_text(self._model, self._tree, node, self._names)
        if self._model.training.is_mimic:  # its counts are of a forest's answers, and are evidence of nothing
            return _Leaf(answer, "", [])
        explanation = self._explainer.explanation(node, statuses=b"")
        evidence = f"{explanation.evidence} {self._ranges.get(node, '')}".rstrip()
        return _Leaf(answer, evidence, [caution.text for caution in explanation.cautions])

    def _bar(self, node: int) -> list[int]:
        """A node's bar, as a flat list of pairs: a colour's place, and a percentage."""
        tree = self._tree
        if tree.is_regression:
            return [0, round(100 * tree.relative_means[node])]
        percentages = np.rint(100 * tree.counts[node] / tree.sizes[node]).astype(int)
        n_parts = min(_MAX_BAR_PARTS, np.count_nonzero(percentages))
        labels = np.sort(np.argsort(-percentages, kind="stable")[:n_parts])
        return np.column_stack([labels, percentages[labels]]).ravel().tolist()
