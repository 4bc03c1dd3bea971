"""A tree as the data from which the page folds it and answers its form. templates/explorer.js reads it."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import printable
from whytree.explain.words import MAX_CATEGORIES
from whytree.export.colours import tree_colours
from whytree.export.text import answer_text, counts_text, printed_walk
from whytree.features.feature import Feature
from whytree.features.words import SEPARATORS, lower_cases
from whytree.model.conditions import Blank, Condition, Threshold, clock_time, plain_value, value_text
from whytree.model.model import Model
from whytree.model.tree import Tree
from whytree.report.privacy import roughly
from whytree.report.ranges import leaf_ranges
from whytree.table.schema import TEXT_BLANKS, Column, Kind, spelled
from whytree.table.table import Table
from whytree.table.zones import UTC

_MAX_NODES = 24_000  # about as many as could fit in a page, so larger tries would be wasted
_MAX_BAR_PARTS = 8  # classes in a node's bar, which is only 70 pixels wide
_QUARTER_HOUR = 900  # seconds


class _Test(NamedTuple):
    """What a row must satisfy to take a branch. In JSON it is a list."""

    blank: bool  # whether a blank passes
    kind: Literal["upto", "in", "out"]
    limit: float | list[int]  # a threshold, or categories


class _PageFeature(NamedTuple):
    """What a split asks of the form. In JSON it is a list."""

    field: int
    part: str | None
    word: str | None


class _Node(NamedTuple):
    """A node as the page holds it, in JSON as a list. One that is cut short has no answer and no children."""

    words: str  # the condition that leads to it
    counts: str
    bar: list[int]
    answer: str | None
    feature: int | None  # the place of its split's feature among the page's
    test: _Test | None  # a last branch has none, since it takes the rows that pass no sibling's
    children: list[int]


def ever_smaller_explorers(model: Model, table: Table) -> Iterator[dict[str, Any]]:
    """The data for the whole tree, if a page could hold it, and then for a third less each time, without end.

    The splits of the fewest rows are left out first.
    """
    tree = model.trees[0]
    largest_first = np.lexsort((np.arange(len(tree)), -tree.sizes))  # parents come before their children
    nodes_needed = np.cumsum(tree.branches[largest_first])
    room = min(len(tree), _MAX_NODES)
    while True:
        opened = np.zeros(len(tree), bool)
        opened[largest_first[nodes_needed <= room]] = True
        yield _explorer(model, tree, table, opened & ~tree.is_leaf)
        room = room * 2 // 3


def _explorer(model: Model, tree: Tree, table: Table, opened: Array) -> dict[str, Any]:
    """The data for the part of a tree that its `opened` splits lead to."""
    names = [printable(name) for name in model.outcome.class_names]
    used = np.unique(tree.features[opened]).tolist()
    places = {feature: place for place, feature in enumerate(used)}
    offered = {feature: _offered_categories(model.features[feature]) for feature in used}
    ranges = leaf_ranges(model)
    nodes: dict[int, _Node] = {}
    for node, condition, words in printed_walk(model, tree, opened.__getitem__, model.list_limit(MAX_CATEGORIES)):
        test = None
        if condition is not None:
            parent = int(tree.parents[node])
            nodes[parent].children.append(len(nodes))
            if node != tree.children(parent)[-1]:
                test = _test(condition, model.features[condition.feature], offered[condition.feature])
        answer = answer_text(model, tree, node, names) if tree.is_leaf[node] else None
        place = places[tree.features[node]] if opened[node] else None
        counts = counts_text(model, tree, node, names)
        if node in ranges:
            counts += f"; {ranges[node]}"
        nodes[node] = _Node(words, counts, _bar(tree, node), answer, place, test, [])
    columns = np.unique(model.features.sources[used]).tolist()
    has_text = any(model.schema[column].kind == Kind.TEXT for column in columns)
    return {
        "nodes": list(nodes.values()),
        "colours": tree_colours(tree),
        "columns": [_form_field(model, table, column) for column in columns],
        "features": [_page_feature(model.features[feature], columns) for feature in used],
        "text": _text_rules() if has_text else None,
    }


def _page_feature(feature: Feature, columns: list[int]) -> _PageFeature:
    return _PageFeature(columns.index(feature.source), feature.part, feature.word)


def _text_rules() -> dict[str, Any]:
    """The tables by which the page finds a text's words just as `words_in` does, and tells a blank."""
    return {"separators": SEPARATORS, "lowerCases": lower_cases(), "blanks": TEXT_BLANKS}


def _offered_categories(column: Column) -> set[int]:
    """The categories that the form lists."""
    return set(range(len(column.labels))) - column.withheld


def _test(condition: Condition, column: Column, offered: set[int]) -> _Test:
    if isinstance(condition, Blank):
        return _Test(condition.blank, "in", [])
    if isinstance(condition, Threshold):
        lowest = -np.finfo(float).max  # JSON has no infinity
        return _Test(condition.blank, "upto", max(clock_time(condition.value, column), lowest))
    return _Test(condition.blank, "out" if condition.negated else "in", sorted(offered.intersection(condition.codes)))


def _bar(tree: Tree, node: int) -> list[int]:
    """A node's bar, as a flat list of pairs: a colour's place, and a percentage."""
    if tree.is_regression:
        return [0, round(100 * tree.relative_means[node])]
    percentages = np.rint(100 * tree.counts[node] / tree.sizes[node]).astype(int)
    n_parts = min(_MAX_BAR_PARTS, np.count_nonzero(percentages))
    labels = np.sort(np.argsort(-percentages, kind="stable")[:n_parts])
    return np.column_stack([labels, percentages[labels]]).ravel().tolist()


def _form_field(model: Model, table: Table, place: int) -> dict[str, Any]:
    """The form's field for the column at this place."""
    column = model.schema[place]
    labels = column.labels
    offered = _offered_categories(column)
    name = column.name if column.zone in (None, UTC) else f"{column.name} ({column.zone})"
    return {
        "name": printable(name),
        "kind": "time" if column.is_clock else column.kind,
        "choices": [[code, printable(spelled(labels[code]))] for code in sorted(offered)] if labels else None,
        "start": _starting_text(table.typical(place), column, model.training.ranges[place]),
    }


def _starting_text(typical: float, column: Column, extent: Any) -> str:
    """What a field starts with: the column's typical value, rounded so that it is no one person's. Text has none."""
    if not math.isfinite(typical) or column.kind == Kind.TEXT:
        return ""
    if column.kind in (Kind.DATE, Kind.DATETIME):
        date = str(plain_value(typical, column))[: len("1970-01-01")]
        return date if column.kind == Kind.DATE else f"{date}T12:00"
    if column.is_clock:
        return value_text(typical // _QUARTER_HOUR * _QUARTER_HOUR, column)
    return spelled(typical if column.labels else roughly(typical, extent))
