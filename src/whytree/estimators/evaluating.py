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
        """The model's scores on these rows. They print as `whytree evaluate` does, and `to_dict` gives them as data.

        by: a column of X, which need not be one of the model's, or a value for each row. Each group is scored too.
        costs: by class, the cost of missing it, to price the thresholds. Unlike `with_costs`, it leaves the rule alone.

        Rows that the model learned from are judged by trees that did not, as in `importance`.
        """
        model = self._model()
        if any(map(is_dask, (X, y, by, sample_weight, groups))):
            raise WhytreeError("evaluate does not take a Dask table; compute it, or a sample of it, first")
        prices = None if costs is None else costs_by_class(model.outcome, costs)
        table, target = self._table_with_answers(X, y, sample_weight, groups)
        breakdown = None if by is None else _breakdown(X, by)
        return evaluation_of(model, table, target, self._threads(), breakdown, prices)


def _breakdown(X: Any, by: Any) -> Breakdown:
    """The groups that `by` makes. It is a column's name, the number of one that has no name, or the values."""
    frame = frame_of(X)
    if not isinstance(by, str | int | np.integer):
        name = getattr(by, "name", None)
        return breakdown_of(None if name in (None, "") else str(name), by, frame.rows)
    names = [frame.name(place) for place in range(frame.width)]
    wanted = f"x{by}" if frame.names is None and not isinstance(by, str) else str(by)
    place = places_of((wanted,), names, "X")[0]
    return breakdown_of(names[place], frame.column(place), frame.rows)
