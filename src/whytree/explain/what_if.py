"""The smallest changes to a row that would change the model's answer."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.display import Shown
from whytree.errors import WhytreeError, listed, printable
from whytree.explain.beam import THOROUGH_ROWS, ForestSearch
from whytree.explain.counterfactuals import Counterfactual
from whytree.explain.editing import RowEditor, Scope
from whytree.explain.goals import Goal, goal_for
from whytree.explain.rows import cell_of, for_json
from whytree.explain.tree_search import TreeSearch
from whytree.explain.words import PredictionFormatter
from whytree.features.dates import part_values
from whytree.features.wording import part_text
from whytree.model.conditions import plain_value, value_text
from whytree.table.schema import Column, DatePart
from whytree.table.table import Table

MAX_CHANGES = 3  # unless the user asks for another number
_MAX_LOOKED_AT = 1000  # of a tree's leaves that meet the goal, which bounds the time for a huge tree


@dataclass(frozen=True, repr=False)
class Change:
    """One way to change a row, and what the model would then predict.

    changes: a dict from the name of each column that changes to its new value.
    prediction: the class or the number that the model gives for the changed row.
    probabilities: a dict from the name of each class to its new probability. It is None for a number.
    text: the change and its result, in words.
    unusual: the pairs of columns whose values, after the change, real rows seldom have together. It is usually empty.
    """

    changes: dict[str, Any]
    prediction: Any
    probabilities: dict[str, float] | None
    text: str
    unusual: tuple[tuple[str, str], ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return its fields as a dict, which JSON can hold."""
        changes = {name: for_json(value) for name, value in self.changes.items()}
        return vars(self) | {"changes": changes, "unusual": [list(pair) for pair in self.unusual]}

    def __repr__(self) -> str:
        return self.text


class Changes(Shown, list[Change]):
    """A list of `Change`, from a model's `what_if`. It is empty if no change was found, or none is needed.

    heading: a sentence that says which answer was aimed for, or why the list is empty. It prints above the changes.
    """

    def __init__(self, changes: Iterable[Change] = (), heading: str = "") -> None:
        super().__init__(changes)
        self.heading = heading

    def __str__(self) -> str:
        return "\n".join([self.heading, *(f"  - {change}" for change in self)])


def what_if(scope: Scope, table: Table, to: Any, most: int, threads: int) -> Changes:
    """The smallest ways, up to `most`, to change a table's one row so that the answer is `to`, or else differs."""
    if not isinstance(most, int | np.integer) or most < 1:
        raise WhytreeError(f"most={most!r} is not supported; use a whole number from 1")
    current = scope.model.values(table, 1)
    goal = goal_for(scope.model, current[0], to)
    if goal.met(current)[0]:
        return Changes((), f"The model already gives {goal.words}.")
    return Adviser(scope, THOROUGH_ROWS, threads).changes(RowEditor(scope, table, 0), goal, most)


class Adviser:
    """Finds changes for any number of rows. `budget` and `threads` are for a forest's search."""

    def __init__(self, scope: Scope, budget: int, threads: int) -> None:
        self._scope = scope
        self._search = ForestSearch(scope, budget, threads) if scope.model.settings.forest else TreeSearch(scope)
        self._formatter = PredictionFormatter(scope.model)

    def changes(self, editor: RowEditor, goal: Goal, most: int) -> Changes:
        """Up to `most` changes that take a row to a goal which it does not meet."""
        ranked: Iterable[Counterfactual]
        if isinstance(self._search, ForestSearch):
            ranked = self._search.counterfactuals(editor, goal, most)
        else:
            ranked = self._search.counterfactuals(editor, goal)
        changes = []
        for counterfactual in _best(ranked, editor, most):
            rows = editor.rows([counterfactual])
            values = editor.predictions(rows, 1)
            if goal.met(values)[0]:
                changes.append(self._described(editor, counterfactual, rows[0], values[0].tolist()))
        return Changes(changes, self._heading(goal, changes))

    def _heading(self, goal: Goal, changes: list[Change]) -> str:
        scope = self._scope
        model = scope.model
        wanted = goal.words
        if scope.held:
            wanted += f", keeping {self._names(scope.held)}"
        if changes and changes[0].unusual:
            return f"No change that resembles real rows was found. To get {wanted}:"
        if changes:
            return f"To get {wanted}:"
        if model.settings.forest:  # its search is not exhaustive
            heading = f"No change was found that gives {wanted}."
        else:
            heading = f"No change within the training ranges gives {wanted}."
        texts = [place for place in model.schema.text_columns if place not in scope.held and model.used_columns[place]]
        if texts:
            heading += f" The model also reads {self._names(texts)}, but text is left as it is."
        return heading

    def _names(self, fields: Iterable[int]) -> str:
        return listed([printable(self._scope.fields[field].name) for field in fields])

    def _described(self, editor: RowEditor, counterfactual: Counterfactual, row: Array, values: list[float]) -> Change:
        """A counterfactual as the user sees it. `row` is the changed row, and `values` the prediction for it."""
        fields = self._scope.fields
        changes = {
            fields.schema.names[place]: plain_value(row.item(place), fields.schema[place])
            for field in sorted(counterfactual)
            for place in fields.columns_of(field)
            if row[place] != editor.row[place]
        }
        phrases = [_phrase(editor, field, new) for field, new in sorted(counterfactual.items())]
        text = f"change {listed(phrases, most=None)}: {self._formatter.answer(values)}"
        pairs = editor.unusual_pairs(counterfactual)
        if pairs:
            text += f"; but real rows seldom have such {self._names(pairs[0])} together"
        unusual = tuple((fields[one].name, fields[other].name) for one, other in pairs)
        return Change(changes, *self._formatter.prediction(values), text, unusual)


def _phrase(editor: RowEditor, field: int, new: float) -> str:
    """One field's change in words, such as "age from 20 to 36"."""
    fields = editor.scope.fields
    column = fields[field]
    old = editor.values.item(field)
    new_text = value_text(new, column)
    if field in fields.groups:
        old_text = "no one category" if math.isnan(old) else value_text(old, column)
    else:
        _, old_text = cell_of(editor.table, editor.place, field, old)
    if column.parts:
        old_text = _with_parts_shown(old_text, old, column)
        new_text = _with_parts_shown(new_text, new, column)
    return f"{printable(column.name)} from {old_text} to {new_text}"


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


def _best(ranked: Iterable[Counterfactual], editor: RowEditor, most: int) -> list[Counterfactual]:
    """The first so many that resemble real rows, or if none does, the first so many.

    Any is left out that changes all the fields that an earlier one does.
    """
    usual: list[Counterfactual] = []
    unusual: list[Counterfactual] = []
    for counterfactual in islice(ranked, _MAX_LOOKED_AT):
        chosen = unusual if editor.unusual_pairs(counterfactual) else usual
        if len(chosen) < most and not any(earlier.keys() <= counterfactual.keys() for earlier in chosen):
            chosen.append(counterfactual)
        if len(usual) == most:
            break
    return usual or unusual
