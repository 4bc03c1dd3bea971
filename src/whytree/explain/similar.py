"""The past cases that a model treats most like a row: those that share the most leaves with it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.display import Shown
from whytree.errors import WhytreeError, printable
from whytree.explain.rows import BLOCK_CELLS, cell_of, for_json
from whytree.export.columns import aligned
from whytree.model.model import Model
from whytree.table.repeats import label_checksums
from whytree.table.schema import Kind, Schema, spelled
from whytree.table.table import Table
from whytree.threads import spans

MAX_CASES = 5  # unless the user asks for another number

_MAX_SHOWN = 4  # columns, so that a case fits on a line
_MAX_CELL_LENGTH = 24  # characters, for the same reason
_TREES_FOR_WEIGHTS = 20  # enough to tell which columns matter, and quick for any forest
# Columns that do not matter for a row still part cases that are otherwise equal: first those that the model uses.
_OFF_PATH_WEIGHT = 1e-3
_LEAST_WEIGHT = 1e-6
_MEASURED_COLUMNS = 200  # of a sparse table, the heaviest, in which the size of each gap is measured
_USUAL_GAP = 0.5  # what `_distances` gives for a gap of the median size


class PastCases(NamedTuple):
    """Rows to compare with."""

    table: Table
    outcomes: Array | None = None
    numbers: Array | None = None  # by which the user knows the rows, if not by their places


@dataclass(frozen=True, repr=False)
class SimilarCase:
    """A past case that the model treats much as it does a given row.

    row: its position in the table of past cases, counting from 0.
    shared: the number of trees in which it reaches the same leaf as the given row.
    outcome: its true answer, or None if the answers were not given.
    values: a dict of its values in the few columns that matter most for the given row.
    text: all of that, in words.
    """

    row: int
    shared: int
    outcome: Any
    values: dict[str, Any]
    text: str

    def to_dict(self) -> dict[str, Any]:
        """Return its fields as a dict, which JSON can hold."""
        values = {name: for_json(value) for name, value in self.values.items()}
        return vars(self) | {"outcome": for_json(self.outcome), "values": values}

    def __repr__(self) -> str:
        return self.text


class SimilarCases(Shown, list[SimilarCase]):
    """A list of `SimilarCase`, nearest first, from a model's `similar`. It prints as a table under the given row."""

    def __init__(self, cases: Iterable[SimilarCase] = (), text: str = "There are no past cases.") -> None:
        super().__init__(cases)
        self._text = text

    def __str__(self) -> str:
        return self._text


def similar_cases(model: Model, row: Table, past: PastCases, most: int, threads: int) -> SimilarCases:
    """Up to `most` of the past cases, nearest to a table's one row first. Both tables have every column."""
    if not isinstance(most, int | np.integer) or most < 1:
        raise WhytreeError(f"most={most!r} is not supported; use a whole number from 1")
    table = past.table
    if not table.rows:
        return SimilarCases()
    leaves = model.walker.leaves(row, 1)[0]
    shared, kinship = _kinship(model, leaves, table, threads)
    most = min(most, table.rows)
    candidates = np.flatnonzero(kinship >= np.partition(kinship, -most)[-most])
    weights = _weights(model, leaves)
    cases = table.take(candidates)
    distances = (_sparse_distances if table.is_thin else _distances)(model.schema, row, cases, weights)
    nearest = candidates[np.lexsort((distances, -kinship[candidates]))[:most]]
    shown = [column for column in np.argsort(-weights, kind="stable")[:_MAX_SHOWN].tolist() if weights[column]]
    return _described(model, row, past, {place: shared.item(place) for place in nearest.tolist()}, shown)


def _kinship(model: Model, leaves: Array, table: Table, threads: int) -> tuple[Array, Array]:
    """By case, how many of these leaves it reaches; and that again, or for one tree how much of the path it shares."""
    shared = np.empty(table.rows, np.int64)
    last_leaves = np.empty(table.rows, np.int64)
    for block in spans(table.rows, BLOCK_CELLS // len(leaves)):
        reached = model.walker.leaves(table.take(np.arange(block.start, block.stop)), threads)
        shared[block.start : block.stop] = (reached == leaves).sum(axis=1)
        last_leaves[block.start : block.stop] = reached[:, -1]
    if len(leaves) > 1:
        return shared, shared
    tree = model.trees[0]
    on_path = np.zeros(len(tree))
    on_path[tree.path_to(leaves.item(0))] = 1
    return shared, tree.summed_down(on_path)[last_leaves]


def _weights(model: Model, leaves: Array) -> Array:
    """By column, how much it matters for the row that reaches these leaves.

    Each split on the row's paths counts by how far it moves the prediction.
    """
    by_feature = np.zeros(len(model.features))
    for tree, leaf in zip(model.trees[:_TREES_FOR_WEIGHTS], leaves.tolist(), strict=False):
        path = np.array(tree.path_to(leaf), np.int64)
        parents = tree.parents[path]
        means = tree.relative_means[:, None] if tree.is_regression else tree.means
        shifts = np.abs(means[path] - means[parents]).sum(axis=1)
        np.add.at(by_feature, tree.features[parents], shifts * np.sqrt(tree.sizes[path]))  # a few rows' mean is noisy
    by_column = model.features.by_column(by_feature)
    return np.asarray(by_column / (by_column.sum() or 1) + _OFF_PATH_WEIGHT * model.used_columns)


def _sparse_distances(schema: Schema, row: Table, cases: Table, weights: Array) -> Array:
    """`_distances` to sparse cases. Where the row is 0 in a column of little weight, any other value is a usual gap."""
    cells = row.by_row(range(1))
    heaviest = np.argsort(-weights, kind="stable")[:_MEASURED_COLUMNS]
    columns = np.union1d(np.union1d(heaviest, np.flatnonzero(cells[0])), schema.forgotten_columns).astype(np.int64)
    other_weights = np.maximum(weights, _LEAST_WEIGHT)
    other_weights[columns] = 0
    few_of_row = replace(row, values=cells).narrowed(columns)
    measured = _distances(schema.narrowed(columns), few_of_row, cases.narrowed(columns), weights[columns])
    return np.asarray(measured + _USUAL_GAP * ((cases.values != 0) @ other_weights))


def _distances(schema: Schema, row: Table, cases: Table, weights: Array) -> Array:
    """How far each case is from the row. In each column that is from 0 to 1, and those are weighted."""
    distances = np.zeros(cases.rows)
    for place, column in enumerate(schema.columns):
        row_value = row.column(place).item()
        values = cases.column(place)
        is_by_label = column.kind == Kind.TEXT or bool(column.forgotten)  # whose codes differ from table to table
        if is_by_label:
            row_value = label_checksums(row.column(place), row.schema[place]).item()
            values = label_checksums(values, cases.schema[place])
        differs = ~np.isnan(values) if np.isnan(row_value) else values != row_value
        if not differs.any():
            continue
        apart = differs.astype(float)
        if column.kind != Kind.CATEGORY and not is_by_label:
            with np.errstate(all="ignore"):
                sizes = np.abs(values - row_value)
                is_measured = differs & np.isfinite(sizes)
                if is_measured.any():  # beside the usual gap, so that neither units nor outliers count
                    apart[is_measured] = 1 / (1 + np.median(sizes[is_measured]) / sizes[is_measured])
        distances += max(weights[place], _LEAST_WEIGHT) * apart
    return distances


def _described(model: Model, row: Table, past: PastCases, nearest: dict[int, int], shown: list[int]) -> SimilarCases:
    """The cases at these places, each with the leaves that it shares, and with its values in the `shown` columns."""
    names = [model.schema.names[column] for column in shown]
    n_trees = len(model.trees)
    outcome_heading = [] if past.outcomes is None else [printable(model.outcome.name or "outcome")]
    headings = [*outcome_heading, "same leaf", *map(printable, names)]
    row_texts = [text for _, text in _cells(row, 0, shown)]
    lines = [["", *headings], ["this row", *[""] * len(outcome_heading), "", *row_texts]]
    cases = []
    for place, shared in nearest.items():
        number = place if past.numbers is None else past.numbers.item(place)
        outcome = None if past.outcomes is None else past.outcomes[place : place + 1].tolist()[0]
        cells = _cells(past.table, place, shown)
        in_leaf = f"{shared:,} of {n_trees:,}" if n_trees > 1 else "yes" if shared else "no"
        texts = [*[printable(spelled(outcome))] * len(outcome_heading), in_leaf, *(text for _, text in cells)]
        lines.append([f"row {number}", *texts])
        text = f"row {number}: " + ", ".join(f"{name} = {cell}" for name, cell in zip(headings, texts, strict=True))
        values = {name: value for name, (value, _) in zip(names, cells, strict=True)}
        cases.append(SimilarCase(number, shared, outcome, values, text))
    return SimilarCases(cases, f"The most similar past cases:\n{aligned(lines)}")


def _cells(table: Table, place: int, columns: list[int]) -> list[tuple[Any, str]]:
    """A row's values in these columns, and their texts, which are cut short."""
    values = table.by_row(range(place, place + 1))[0]
    cells = (cell_of(table, place, column, values.item(column)) for column in columns)
    return [
        (value, text if len(text) <= _MAX_CELL_LENGTH else f"{text[:_MAX_CELL_LENGTH]}...") for value, text in cells
    ]
