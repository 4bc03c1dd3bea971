"""The smallest changes to a row that would change the model's answer."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, listed, printable
from whytree.explain.beam import forest_changes
from whytree.explain.goals import Goal, goal_for
from whytree.explain.moves import Moves, axis_of, moved
from whytree.explain.rows import cell_of, for_json
from whytree.explain.words import Words
from whytree.model.conditions import Region, plain_value, value_text
from whytree.model.model import Model
from whytree.table.table import Table

MOST_CHANGES = 3  # unless the user asks for another number
_MOST_PASSED_OVER = 1000  # once a tree has an answer, so many more leaves are looked at for others


@dataclass(frozen=True, repr=False)
class Change:
    changes: dict[str, Any]  # by column, its new value
    prediction: Any
    probabilities: dict[str, float] | None
    text: str

    def to_dict(self) -> dict[str, Any]:
        """Only what JSON can hold."""
        return vars(self) | {"changes": {name: for_json(value) for name, value in self.changes.items()}}

    def __repr__(self) -> str:
        return self.text


class Changes(list[Change]):
    """A list that, printed, says what was looked for, or that there is no way to get it."""

    def __init__(self, changes: Iterable[Change] = (), heading: str = "") -> None:
        super().__init__(changes)
        self.heading = heading

    def __repr__(self) -> str:
        return "\n".join([self.heading, *(f"  - {change}" for change in self)])


def what_if(model: Model, table: Table, keep: Iterable[Any], to: Any, most: int, threads: int) -> Changes:
    """For a table of one row."""
    if not isinstance(most, int | np.integer) or most < 1:
        raise WhytreeError(f"most={most!r} is not supported; use a whole number from 1")
    row, now, kept = table.by_row(range(1))[0], model.values(table, 1), {model.schema.place_of(name) for name in keep}
    goal, words = goal_for(model, now[0], to), Words(model)
    if goal.met(now)[0]:
        return Changes((), f"The model already gives {goal.words}.")
    if model.settings.forest:
        ways: Iterable[Moves] = sorted(
            forest_changes(model, row, kept, goal, most, threads), key=lambda way: _size(model, row, way)
        )
    else:
        ways = _tree_changes(model, row, kept, goal)
    changes = []
    for way in _distinct(ways, most):
        values = model.values(Table(model.schema, 1, moved(row, [way])), 1)
        if goal.met(values)[0]:
            changes.append(_change(model, table, way, values[0].tolist(), words))
    keeping = f", keeping {listed([printable(model.schema.names[column]) for column in sorted(kept)])}" * bool(kept)
    none = "No change was found that gives" if model.settings.forest else "No change within the training ranges gives"
    return Changes(changes, f"To get {goal.words}{keeping}:" if changes else f"{none} {goal.words}{keeping}.")


def _change(model: Model, table: Table, way: Moves, values: list[float], words: Words) -> Change:
    row, schema, moves = table.by_row(range(1))[0], model.schema, sorted(way.items())
    steps = [
        f"{printable(schema[c].name)} from {cell_of(table, 0, c, row[c])[1]} to {value_text(new, schema[c])}"
        for c, new in moves
    ]
    changes = {schema[column].name: plain_value(new, schema[column]) for column, new in moves}
    return Change(changes, *words.prediction(values), f"change {listed(steps, most=None)}: {words.answer(values)}")


def _size(model: Model, row: Array, way: Moves) -> tuple[int, float]:
    return len(way), sum(axis_of(model, column).distance(row.item(column), new) for column, new in way.items())


def _distinct(ways: Iterable[Moves], most: int) -> list[Moves]:
    """Leaves out a way that changes all the columns that a smaller one does."""
    waiting = iter(ways)
    kept = list(islice(waiting, 1))
    for way in islice(waiting, _MOST_PASSED_OVER):
        if len(kept) == most:
            break
        if not any(smaller.keys() <= way.keys() for smaller in kept):
            kept.append(way)
    return kept


def _tree_changes(model: Model, row: Array, kept: set[int], goal: Goal) -> Iterator[Moves]:
    """The way to each leaf that meets the goal, smallest first. Going down never makes a way smaller, so taking the
    smallest open node each time is exact."""
    tree = model.trees[0]
    hopeful = tree.summed_up(goal.met(tree.values) & tree.is_leaf) > 0
    waiting: list[tuple[tuple[int, float], int, dict[int, Region], Moves]] = [((0, 0.0), 0, {}, {})] * int(hopeful[0])
    while waiting:
        size, node, regions, way = heapq.heappop(waiting)
        if tree.is_leaf[node]:
            yield way
            continue
        for child, condition in zip(tree.children(node), tree.conditions(node), strict=True):
            if not hopeful[child]:
                continue
            column = condition.column
            region = regions.get(column, Region()).meeting(condition)
            if region.holds(way.get(column, row.item(column))):
                heapq.heappush(waiting, (size, child, {**regions, column: region}, way))
                continue
            new = None if column in kept else axis_of(model, column).nearest_in(region, row.item(column))
            if new is not None:
                further = {**way, column: new}
                heapq.heappush(waiting, (_size(model, row, further), child, {**regions, column: region}, further))
