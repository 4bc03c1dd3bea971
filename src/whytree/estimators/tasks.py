"""What only classifiers have, and what only regressors have."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.estimators.base import Estimator, values_as_they_are
from whytree.estimators.outputs import by_target, one_target
from whytree.explain.dependence import dependence_at
from whytree.model.decision import cost_rule, threshold_rule
from whytree.model.intervals import DEFAULT_COVERAGE
from whytree.table.frames import Frame, is_dask
from whytree.workflow.novelty import warn_of_novelty


class Classifier(ClassifierMixin, Estimator):
    _classify = True
    score = Estimator.score

    def predict_proba(self, X: Any) -> Any:
        """Predict the probability of each class, as an array with a row for each row and a column for each class.

        The columns are in the order of `classes_`. With several targets, it is a list with an array for each.

        X: a table with the columns that the model learned from.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.classes_.tolist()
            ['no', 'yes']
            >>> model.predict_proba({"age": [20, 60]}).tolist()
            [[1.0, 0.0], [0.0, 1.0]]
        """
        return by_target(self._predicted(X, values_as_they_are), self.model_.outcome)

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of what `predict_proba` gives. A probability of 0 becomes -inf.

        X: a table with the columns that the model learned from.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.predict_log_proba({"age": [60]}).tolist()
            [[-inf, 0.0]]
        """
        with np.errstate(divide="ignore"):
            return by_target(np.log(self._predicted(X, values_as_they_are)), self.model_.outcome)

    @one_target
    def with_threshold(self, label: Any, threshold: float) -> Self:
        """Return a copy that predicts one class whenever its probability reaches a threshold.

        Use it to catch a rare class, which is seldom the likeliest. Other rows get the likeliest of the other classes.
        The probabilities do not change. The rule is kept by `save`, the exports, `clone` and a new `fit`.

        label: the class to catch.
        threshold: the probability, between 0 and 1, from which to predict it. With `class_weight`, that is the weighted
            probability that `predict_proba` gives.

        Example:
            >>> import whytree
            >>> X = {"home": ["own"] * 4 + ["rent"] * 15}
            >>> model = whytree.DecisionTreeClassifier().fit(X, ["good"] * 14 + ["bad"] * 5)
            >>> model.predict({"home": ["own", "rent"]}).tolist()
            ['good', 'good']
            >>> model.with_threshold("bad", 0.2).predict({"home": ["own", "rent"]}).tolist()
            ['good', 'bad']
        """
        model = self._model()
        return self._copy_with(replace(model, decision=threshold_rule(model.outcome, label, threshold)))

    @one_target
    def with_costs(self, costs: Mapping[Any, float]) -> Self:
        """Return a copy that allows for some mistakes costing more than others.

        It predicts the class whose probability times its cost is the largest. The probabilities do not change. The rule
        is kept by `save`, the exports, `clone` and a new `fit`. `with_costs({})` takes away any costs or threshold.

        costs: a dict from a class to the cost of missing it. A class that is left out costs 1.

        Example:
            >>> import whytree
            >>> X = {"home": ["own"] * 4 + ["rent"] * 15}
            >>> model = whytree.DecisionTreeClassifier().fit(X, ["good"] * 14 + ["bad"] * 5)
            >>> model.predict({"home": ["own", "rent"]}).tolist()
            ['good', 'good']
            >>> model.with_costs({"bad": 5}).predict({"home": ["own", "rent"]}).tolist()
            ['good', 'bad']
        """
        model = self._model()
        return self._copy_with(replace(model, decision=cost_rule(model.outcome, costs)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class Regressor(RegressorMixin, Estimator):
    _classify = False
    score = Estimator.score

    @one_target
    def predict_interval(self, X: Any, coverage: float = DEFAULT_COVERAGE) -> Array:
        """Predict a range for each row's number, as an array whose two columns are the low and the high end.

        A range is wider where the model is less sure. The widths come from the model's errors on held-out rows, which
        are later rows if the table is in order of time.

        X: a table with the columns that the model learned from.
        coverage: the chance, between 0 and 1, that the true number falls in its range.

        Example:
            >>> import whytree
            >>> area = list(range(20, 120))
            >>> rent = [10 * each + 30 * (each % 3) for each in area]
            >>> model = whytree.RandomForestRegressor().fit({"area": area}, rent)
            >>> [[low, high]] = model.predict_interval({"area": [70]}, coverage=0.9).tolist()
            >>> 600 < low < 730 < high < 850
            True
        """
        model = self._model()
        if is_dask(X):
            raise WhytreeError("predict_interval does not take a Dask table; give it a part, or use map_partitions")
        table = self._table(X)
        warn_of_novelty(model, table)
        return model.ranges(table, coverage, self._threads())

    def _compute_partial_dependence_recursion(self, grid: Array, target_features: Array) -> Array:
        """By point of the grid, the dependence on these columns. scikit-learn's `partial_dependence` calls this."""
        model = self._model()
        given = dict(zip(np.asarray(target_features).tolist(), np.transpose(grid), strict=True))
        blanks = np.full(len(grid), np.nan)
        points = Frame(len(grid), len(model.schema), None, lambda place: given.get(place, blanks))
        by_point = dependence_at(model, self._table(points), np.asarray(target_features))
        return by_point.T if model.outcome.parts else by_point[:, 0]
