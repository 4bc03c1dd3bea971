"""The method by which an estimator is judged."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from whytree.errors import WhytreeError
from whytree.estimators.base import Estimator
from whytree.estimators.outputs import one_target
from whytree.model.decision import costs_by_class
from whytree.table.frames import frame_of, is_dask
from whytree.table.matching import places_of
from whytree.workflow.breakdown import Breakdown, breakdown_of
from whytree.workflow.evaluating import Evaluation, evaluation_of


class Evaluating(Estimator):
    """The estimators' method that scores a model in full."""

    @one_target
    def evaluate(
        self,
        X: Any,
        y: Any,
        by: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        costs: Mapping[Any, float] | None = None,
    ) -> Evaluation:
        """Score the model in full on rows whose true answers are known.

        The result is an `Evaluation`. It prints as `whytree evaluate` does, with the scores beside those of always
        guessing, and its `to_dict()` has the figures. For classes, it also shows which are mistaken for which, and what
        each threshold would catch. A row that the model learned from is judged by trees that did not learn from it.

        X: a table with the columns that the model learned from.
        y: the true answer for each row.
        by: the name of a column of X, or a value for each row. The rows are divided by it, and each part is scored too.
            The column need not be one that the model uses.
        sample_weight, groups: as for `fit`. With the training table, give the same ones that `fit` had.
        costs: a dict from a class to the cost of missing it, by which to price each threshold. Unlike `with_costs`, it
            does not change the predictions.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> scores = model.evaluate({"age": [20, 30, 50, 60]}, ["no", "yes", "yes", "yes"]).to_dict()
            >>> scores["accuracy"], scores["confusion"]
            (0.75, [[1, 0], [1, 2]])
        """
        model = self._model()
        if any(map(is_dask, (X, y, by, sample_weight, groups))):
            raise WhytreeError("evaluate does not take a Dask table; compute it, or a sample of it, first")
        prices = None if costs is None else costs_by_class(model.outcome, costs)
        table, target = self._table_with_answers(X, y, sample_weight, groups)
        breakdown = None if by is None else breakdown_in(X, by)
        return evaluation_of(model, table, target, self._threads(), breakdown, prices)


def breakdown_in(X: Any, by: Any) -> Breakdown:
    """The groups that `by` makes. It is a column's name, the number of one that has no name, or the values."""
    frame = frame_of(X)
    if not isinstance(by, str | int | np.integer):
        name = getattr(by, "name", None)
        return breakdown_of(None if name in (None, "") else str(name), by, frame.rows)
    names = [frame.name(place) for place in range(frame.width)]
    wanted = f"x{by}" if frame.names is None and not isinstance(by, str) else str(by)
    place = places_of((wanted,), names, "X")[0]
    return breakdown_of(names[place], frame.column(place), frame.rows)
