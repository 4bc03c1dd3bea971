"""The report's account of a predicted number's range."""

from typing import NamedTuple

import numpy as np

from whytree.explain.ranges import range_sentence
from whytree.export.text import rounded
from whytree.model.intervals import DEFAULT_COVERAGE, shrunk_spreads
from whytree.model.model import Model
from whytree.table.table import Table

_MAX_ROWS = 5000  # enough for a median in each third


class TypicalRange(NamedTuple):
    """The median prediction among a third of the rows, and the median ends of their ranges."""

    third: str
    prediction: str
    low: str
    high: str


def typical_ranges(model: Model, table: Table, threads: int) -> list[TypicalRange]:
    """The ranges that go with low, middling and high predictions. It is empty if the model has none."""
    thirds = ("low", "middling", "high")
    if model.intervals.get() is None or table.rows < len(thirds):
        return []
    table = table.excerpt(np.arange(0, table.rows, 1 + table.rows // _MAX_ROWS))
    figures = np.column_stack([model.values(table, threads), model.ranges(table, DEFAULT_COVERAGE, threads)])
    parts = np.array_split(figures[np.argsort(figures[:, 0], kind="stable")], len(thirds))
    return [
        TypicalRange(third, *(rounded(figure, model.spread) for figure in np.median(part, axis=0).tolist()))
        for third, part in zip(thirds, parts, strict=True)
    ]


def leaf_ranges(model: Model) -> dict[int, str]:
    """By leaf of a single tree, the sentence that gives its range. It is empty if the model has none."""
    intervals = model.intervals.get()
    if intervals is None:
        return {}
    tree = model.trees[0]
    leaves = np.flatnonzero(tree.is_leaf)
    ranges = intervals.around(tree.values[leaves, 0], shrunk_spreads(tree)[leaves], DEFAULT_COVERAGE)
    return {leaf: range_sentence(model, *ends) for leaf, ends in zip(leaves.tolist(), ranges.tolist(), strict=True)}
