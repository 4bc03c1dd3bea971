"""A tree as the data from which the page folds it and answers its form."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.errors import printable
from whytree.export.colours import tree_colours
from whytree.export.text import answer_text, counts_text, printed_walk
from whytree.model.conditions import Blank, Condition, Threshold, clock_time, plain_value, value_text
from whytree.model.model import Model
from whytree.model.tree import Tree
from whytree.table.schema import Column, Kind, spelled
from whytree.table.table import Table
from whytree.table.zones import UTC

_MOST_NODES, _MOST_CATEGORIES, _MOST_PARTS = 24_000, 6, 8


def explorers(model: Model, table: Table) -> Iterator[dict[str, Any]]:
    """The whole tree, if a page could hold it, and then ever less of it. The splits of the fewest rows go first."""
    tree = model.trees[0]
    order = np.lexsort((np.arange(len(tree)), -tree.sizes))  # parents before their children
    totals, room = np.cumsum(tree.branches[order]), min(len(tree), _MOST_NODES)
    while True:
        opened = np.zeros(len(tree), bool)
        opened[order[totals <= room]] = True
        yield _explorer(model, tree, table, opened & ~tree.is_leaf)
        room = room * 2 // 3


def _explorer(model: Model, tree: Tree, table: Table, opened: Array) -> dict[str, Any]:
    """A node is [words, counts, bar, answer, column, test, children]. One cut short has no answer or children."""
    names = [printable(name) for name in model.outcome.class_names]
    used = np.unique(tree.columns[opened]).tolist()
    nodes: dict[int, list[Any]] = {}
    offered = {column: _offered(model.schema[column]) for column in used}
    for node, condition, words in printed_walk(model, tree, opened.__getitem__, _MOST_CATEGORIES):
        parent, answer = int(tree.parents[node]), answer_text(tree, node, names) if tree.is_leaf[node] else None
        test = (
            None
            if condition is None or node == tree.children(parent)[-1]
            else _test(condition, model.schema[condition.column], offered[condition.column])
        )
        if node:
            nodes[parent][6].append(len(nodes))
        column = used.index(tree.columns[node]) if opened[node] else None
        nodes[node] = [words, counts_text(tree, node, names), _bar(tree, node), answer, column, test, []]
    colours = tree_colours(tree)
    return {
        "nodes": list(nodes.values()),
        "colours": colours,
        "columns": [_field(model, table, c, offered[c]) for c in used],
    }


def _offered(column: Column) -> set[int]:
    """The categories that the form lists."""
    return set(range(len(column.labels))) - column.withheld


def _test(condition: Condition, column: Column, offered: set[int]) -> list[Any]:
    """Whether a blank passes, and what else does. A row that passes no sibling's takes the last branch."""
    if isinstance(condition, Blank):
        return [condition.blank, "in", []]
    if isinstance(condition, Threshold):
        return [condition.blank, "upto", max(clock_time(condition.value, column), -np.finfo(float).max)]
    return [condition.blank, "out" if condition.negated else "in", sorted(offered.intersection(condition.codes))]


def _bar(tree: Tree, node: int) -> list[int]:
    """Pairs of a colour's place and a percentage."""
    if tree.is_regression:
        return [0, round(100 * tree.relative_means[node])]
    shares = np.rint(100 * tree.counts[node] / tree.sizes[node]).astype(int)
    labels = np.sort(np.argsort(-shares, kind="stable")[: min(_MOST_PARTS, np.count_nonzero(shares))])
    return np.column_stack([labels, shares[labels]]).ravel().tolist()


def _field(model: Model, table: Table, place: int, offered: set[int]) -> dict[str, Any]:
    """It starts at the column's typical value, rounded so as to be nobody's own."""
    column, typical = model.schema[place], table.typical(place)
    labels = column.labels
    choices = [[code, printable(spelled(labels[code]))] for code in sorted(offered)] if labels else None
    if not math.isfinite(typical):
        start = ""
    elif column.kind in (Kind.DATE, Kind.DATETIME):
        start = str(plain_value(typical, column))[:10] + "T12:00" * (column.kind == Kind.DATETIME)
    elif column.is_clock:
        start = value_text(typical // 900 * 900, column)
    else:
        start = spelled(typical if labels else roughly(typical, model.training.ranges[place]))
    name = column.name if column.zone in (None, UTC) else f"{column.name} ({column.zone})"
    return {
        "name": printable(name),
        "kind": "time" if column.is_clock else column.kind,
        "choices": choices,
        "start": start,
    }


def roughly(value: float, extent: Any) -> float:
    """To about a hundredth of its column's range, and to at least two digits."""
    span = min(float(extent["high"]) / 2 - float(extent["low"]) / 2, 5 * abs(value))
    return round(value, 1 - math.floor(math.log10(span))) if 0 < span < math.inf else value
