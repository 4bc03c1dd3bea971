"""Each refusal's best change, in words, for a whole table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, printable
from whytree.explain.beam import QUICK_ROWS
from whytree.explain.editing import RowEditor, Scope
from whytree.explain.goals import Goal, goal_for, other_class_goal
from whytree.explain.what_if import Adviser
from whytree.export.text import outcome_text
from whytree.model.decision import ByCosts, FromThreshold
from whytree.model.model import Model
from whytree.table.table import Table
from whytree.threads import in_threads, spans

_JOB_ROWS = 16  # few, so that progress shows and Ctrl-C is noticed even with a large forest


@dataclass(frozen=True, eq=False)
class Remedies:
    """What is wanted of each row: the answer `to`, or by default any class but the one that the model flags."""

    model: Model
    to: Any = None
    keep: Sequence[Any] = ()

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}  # not the caches

    def summary(self) -> str:
        """A sentence that says which rows get a remedy. A mistake in what was asked for is raised here."""
        goal = self._goals[0]
        _ = self._scope
        outcome = self.model.outcome
        if outcome.classes is None:
            return "Each row gets a remedy that takes it to that number or past it."
        if self.to is not None:
            return f"Each row that is not given {goal.words} gets a remedy."
        flagged = outcome_text(outcome, printable(outcome.class_names[_flagged_class(self.model)]))
        return f"Each row that is given {flagged} gets a remedy; --to chooses another aim."

    def lines(self, table: Table, values: Array, threads: int) -> list[str | None]:
        """By row, its best change, or why it has none; None if it needs none. `values` are the model's for the rows."""
        is_short = np.array([~goal.met(values) for goal in self._goals])
        places = np.flatnonzero(is_short.any(axis=0))
        refusals = table.take(places)
        adviser = self._adviser

        def remedies_for(job: range) -> list[str]:
            few = refusals.take(np.array(job))
            few = Table(few.schema, few.rows, few.by_row(range(few.rows)), few.unseen)  # which is quick to read by row
            lines = []
            for number, place in enumerate(places[job.start : job.stop].tolist()):
                goal = self._goals[is_short[:, place].argmax()]
                changes = adviser.changes(RowEditor(self._scope, few, number), goal, 1)
                lines.append(changes[0].text if changes else changes.heading)
            return lines

        if not self.model.settings.forest:
            threads = 1  # a tree's search is all in Python, so threads would only take turns
        found = in_threads(remedies_for, spans(len(places), _JOB_ROWS), threads, "Finding remedies")
        by_place = dict(zip(places.tolist(), (line for lines in found for line in lines), strict=True))
        return [by_place.get(place) for place in range(table.rows)]

    @cached_property
    def _scope(self) -> Scope:
        return Scope(self.model, self.keep)

    @cached_property
    def _adviser(self) -> Adviser:
        return Adviser(self._scope, QUICK_ROWS, threads=1)

    @cached_property
    def _goals(self) -> list[Goal]:
        """The goals, of which a row falls short of at most one. A number is reached from below or from above."""
        model = self.model
        if self.to is None:
            return [other_class_goal(model, _flagged_class(model))]
        starts = [-np.inf, np.inf] if model.outcome.classes is None else [0]
        return [goal_for(model, np.array([start]), self.to) for start in starts]


def _flagged_class(model: Model) -> int:
    """The class that a model is on the watch for: that of its threshold, the costliest, or else the rarer of two."""
    rule = model.decision
    if isinstance(rule, FromThreshold):
        return rule.label
    if isinstance(rule, ByCosts) and rule.costs.count(max(rule.costs)) == 1:
        return rule.costs.index(max(rule.costs))
    if model.outcome.width == 2:
        return int(model.class_sizes.argmin())
    kind = "number" if model.outcome.classes is None else "class"
    raise WhytreeError(f"the model flags no one answer, so say with --to which {kind} the remedies should aim for")
