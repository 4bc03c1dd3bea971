"""The smallest changes to a row that would change the model's answer."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, listed, printable
from whytree.explain.beam import forest_counterfactuals
from whytree.explain.counterfactuals import Counterfactual, changed_rows, domain_of
from whytree.explain.date_changes import DateChanges
from whytree.explain.goals import Goal, goal_for
from whytree.explain.rows import cell_of, for_json
from whytree.explain.words import PredictionFormatter
from whytree.features.dates import part_values
from whytree.features.wording import part_text
from whytree.model.conditions import Region, plain_value, value_text
from whytree.model.model import Model
from whytree.table.schema import Column, DatePart
from whytree.table.table import Table

MAX_CHANGES = 3  # unless the user asks for another number
_MAX_PASSED_OVER = 1000  # once a tree has an answer, so many more leaves are looked at for others


@dataclass(frozen=True, repr=False)
class Change:
    """One way to change a row, and what the model would then predict."""

    changes: dict[str, Any]  # by column, its new value
    prediction: Any
    probabilities: dict[str, float] | None
    text: str

    def to_dict(self) -> dict[str, Any]:
        """Its fields, as values that JSON can hold."""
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
    """The smallest ways, up to `most`, to change a table's one row so that the answer is `to`, or else differs."""
    if not isinstance(most, int | np.integer) or most < 1:
        raise WhytreeError(f"most={most!r} is not supported; use a whole number from 1")
    row = table.by_row(range(1))[0]
    current = model.values(table, 1)
    kept = {model.schema.place_of(name) for name in keep}
    goal = goal_for(model, current[0], to)
    if goal.met(current)[0]:
        return Changes((), f"The model already gives {goal.words}.")

    fixed = kept.union(model.schema.text_columns)
    candidates: Iterable[Counterfactual]
    if model.settings.forest:
        found = forest_counterfactuals(model, table, fixed, goal, most, threads)
        candidates = sorted(found, key=lambda counterfactual: _cost(model, row, counterfactual))
    else:
        candidates = _tree_counterfactuals(model, table, fixed, goal)

    formatter = PredictionFormatter(model)
    changes = []
    for counterfactual in _without_supersets(candidates, most):
        values = model.values(Table(table.schema, 1, changed_rows(row, [counterfactual])), 1)
        if goal.met(values)[0]:
            changes.append(_described(table, counterfactual, values[0].tolist(), model, formatter))
    return Changes(changes, _heading(model, goal, kept, bool(changes)))


def _heading(model: Model, goal: Goal, kept: set[int], any_found: bool) -> str:
    wanted = goal.words
    if kept:
        wanted += f", keeping {listed([printable(model.schema.names[column]) for column in sorted(kept)])}"
    if any_found:
        return f"To get {wanted}:"
    if model.settings.forest:  # its search is not exhaustive
        heading = f"No change was found that gives {wanted}."
    else:
        heading = f"No change within the training ranges gives {wanted}."
    texts = [place for place in model.schema.text_columns if place not in kept and model.used_columns[place]]
    if texts:
        names = listed([printable(model.schema.names[place]) for place in texts])
        heading += f" The model also reads {names}, but text is left as it is."
    return heading


def _described(
    table: Table, counterfactual: Counterfactual, values: list[float], model: Model, formatter: PredictionFormatter
) -> Change:
    """A counterfactual as the user sees it. `values` is the prediction for the changed row."""
    row = table.by_row(range(1))[0]
    changes = {}
    phrases = []
    for place, new in sorted(counterfactual.items()):
        column = model.schema[place]
        _, old_text = cell_of(table, 0, place, row[place])
        changes[column.name] = plain_value(new, column)
        new_text = value_text(new, column)
        if column.parts:
            old_text = _with_parts_shown(old_text, row[place], column)
            new_text = _with_parts_shown(new_text, new, column)
        phrases.append(f"{printable(column.name)} from {old_text} to {new_text}")
    prediction, probabilities = formatter.prediction(values)
    return Change(
        changes, prediction, probabilities, f"change {listed(phrases, most=None)}: {formatter.answer(values)}"
    )


def _with_parts_shown(text: str, moment: float, column: Column) -> str:
    """A date's text, with its weekday and a time of midnight if the model asks. Either may be the point of a change."""
    if not np.isfinite(moment):
        return text
    if DatePart.TIME in column.parts and ":" not in text:
        text += " 00:00"
    if DatePart.WEEKDAY in column.parts:
        (weekdays,) = part_values(np.array([moment]), column, [DatePart.WEEKDAY])
        text = f"{part_text(DatePart.WEEKDAY, weekdays[0])} {text}"
    return text


def _cost(model: Model, row: Array, counterfactual: Counterfactual) -> tuple[int, float]:
    """What counterfactuals are ranked by: how many columns they change, and then how far."""
    distances = (domain_of(model, column).distance(row.item(column), new) for column, new in counterfactual.items())
    return len(counterfactual), sum(distances)


def _without_supersets(ranked: Iterable[Counterfactual], most: int) -> list[Counterfactual]:
    """The first so many, leaving out any that changes all the columns that an earlier one does."""
    remaining = iter(ranked)
    chosen = list(islice(remaining, 1))
    for counterfactual in islice(remaining, _MAX_PASSED_OVER):
        if len(chosen) == most:
            break
        if not any(earlier.keys() <= counterfactual.keys() for earlier in chosen):
            chosen.append(counterfactual)
    return chosen


class _OpenNode(NamedTuple):
    """A node that the search of a tree has reached. These sort by cost, and then by node."""

    cost: tuple[int, float]
    node: int
    regions: dict[int, Region]  # by feature, what the path to it requires
    counterfactual: Counterfactual  # the least that takes the row there


def _tree_counterfactuals(model: Model, table: Table, kept: set[int], goal: Goal) -> Iterator[Counterfactual]:
    """The counterfactual for each leaf that meets the goal, cheapest first.

    This is a best-first search. Going down never lowers the cost, so it is exact.
    """
    tree = model.trees[0]
    leads_to_goal = tree.summed_up(goal.met(tree.values) & tree.is_leaf) > 0
    if not leads_to_goal[0]:
        return
    row = table.by_row(range(1))[0]
    values = model.features.by_row(table, range(1))[0]
    dates = {place: DateChanges(model, place, row.item(place)) for place in model.features.dated}
    frontier = [_OpenNode(cost=(0, 0.0), node=0, regions={}, counterfactual={})]
    while frontier:
        cost, node, regions, counterfactual = heapq.heappop(frontier)
        if tree.is_leaf[node]:
            yield counterfactual
            continue
        for child, condition in zip(tree.children(node), tree.conditions(node), strict=True):
            if not leads_to_goal[child]:
                continue
            feature = condition.feature
            column = model.features.sources.item(feature)
            region = regions.get(feature, Region()).meeting(condition)
            narrowed = {**regions, feature: region}
            if column in dates and column in counterfactual:
                is_inside = dates[column].satisfy(np.array([counterfactual[column]]), {feature: region})[0]
            else:
                is_inside = region.holds(counterfactual.get(column, values.item(feature)))
            if is_inside:
                heapq.heappush(frontier, _OpenNode(cost, child, narrowed, counterfactual))
            elif column not in kept:
                if column in dates:
                    new = dates[column].nearest_in(narrowed)
                else:
                    new = domain_of(model, column).nearest_in(region, row.item(column))
                if new is not None:
                    extended = {**counterfactual, column: new}
                    heapq.heappush(frontier, _OpenNode(_cost(model, row, extended), child, narrowed, extended))
