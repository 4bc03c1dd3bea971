"""The methods by which an estimator says why."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from whytree.arrays import Array
from whytree.display import ShortList
from whytree.errors import WhytreeError
from whytree.estimators.base import Estimator
from whytree.estimators.evaluating import breakdown_in
from whytree.estimators.outputs import one_target
from whytree.explain.editing import Scope
from whytree.explain.explanation import Explanation
from whytree.explain.importance import Importance, importance
from whytree.explain.reasons import explanations
from whytree.explain.rules import Rules, rules_of
from whytree.explain.segments import segments_of
from whytree.explain.shap import expected_values, shap_values
from whytree.explain.similar import MAX_CASES, PastCases, SimilarCases, similar_cases
from whytree.explain.what_if import MAX_CHANGES, Changes, what_if
from whytree.learn.held_out import evaluator_for
from whytree.report.report_file import ReportFile
from whytree.table.frames import as_rows, frame_of
from whytree.table.matching import places_of
from whytree.table.table import Table
from whytree.table.target import read_target
from whytree.writing import whole_file


class Explaining(Estimator):
    """The estimators' methods that explain a model or its answers."""

    @one_target
    def explain(self, X: Any) -> list[Explanation]:
        """Give the reasons for each row's prediction, as a list with an `Explanation` for each row.

        An explanation prints as plain English, and its `to_dict()` gives it as data. A tree's reasons are the
        conditions on the row's path. A forest's are the columns that pushed its vote the most.

        X: a table with the columns that the model learned from, or one row, such as a dict from column name to value.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> print(model.explain({"age": 60})[0])
            The tree predicts yes (100%), because:
              - age is over 40 (it is 60)
            All 5 training rows like this were class yes.
            Note: That is few rows to go on.
        """
        return ShortList(explanations(self._model(), self._table(as_rows(X)), self._threads()))

    @one_target
    def what_if(
        self, row: Any, keep: str | int | Iterable[Any] = (), *, to: Any = None, most: int = MAX_CHANGES, X: Any = None
    ) -> Changes:
        """Find the smallest changes to one row that would change the model's answer.

        The result is a list of `Change`, starting with those that change the fewest columns. Changes that resemble real
        rows are preferred. They describe the model: making one in real life may not change the real outcome.

        row: one row, as a dict from column name to value, a list of values, or a table with one row.
        keep: a column, or several, that must not change. Those from `with_fixed` are always kept.
        to: the class to get, or the number to reach. By default it is any other class, or a number that differs by at
            least half of the target's standard deviation.
        most: the most changes to return.
        X: a table of real rows, to show which values go together. It adds to what the model remembers of that.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.what_if({"age": 30})
            To get yes:
              - change age from 30 to 41: yes (100%)
            >>> model.what_if({"age": 30}, to="yes")[0].changes
            {'age': 41}
        """
        frame, relabelled = self._with_renamer(as_rows(row))
        scope = Scope(self._model(), _as_names(keep), None if X is None else self._real_rows(X))
        found = what_if(scope, self._one_row(frame), to, most, self._threads())
        return Changes((replace(change, changes=relabelled(change.changes)) for change in found), found.heading)

    @one_target
    def rules(self, tree: int | None = None, *, of: Any = None, X: Any = None, y: Any = None) -> Rules:
        """Give the tree as if/then rules. Every row meets exactly one of them.

        The result is a `Rules`: a sequence of `Rule`, starting with the one that covers the most rows. More than 20
        print as a summary, and their `to_text()` has them all. For rules that describe a whole forest, use `mimic`.

        tree: for a forest, which of its trees, counting from 0. By default it is the first or, with `of`, a good one.
        of: a class. The rules are then listed as segments, from the highest chance of that class to the lowest.
        X, y: with `of`, a table and its true answers, on which to count the segments in place of the training rows. A
            forest's segments then come from a small tree that mimics it on these rows.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.rules()[0]
            if   age is at most 40*
            then no (100%)  [5 rows: coverage 50.0%, accuracy 100%]
            >>> [(segment.rows, segment.rate) for segment in model.rules(of="yes")]
            [(5, 1.0), (5, 0.0)]
        """
        model = self._model()
        if (X is None) != (y is None) or (X is not None and of is None):
            raise WhytreeError("X and y are for counting the segments of one class; give both, and the class as of=")
        if of is None:
            return rules_of(model, 0 if tree is None else tree)
        rows = None if X is None else self._table_with_answers(X, y)
        return segments_of(model, of, tree, rows, self._threads())

    def with_fixed(self, columns: str | int | Iterable[Any]) -> Self:
        """Return a copy whose `what_if` never suggests changing these columns, such as sex and age.

        The model still reads them, so its predictions are the same. The choice is saved with the model.

        columns: a column's name, or a list of them. They replace any that were fixed before.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.with_fixed("age").what_if({"age": 30})
            No change within the training ranges gives yes, keeping age.
        """
        return self._copy_with(self._model().with_fixed(_as_names(columns)))

    @property
    def fixed_(self) -> list[str]:
        """The names of the columns that `what_if` never suggests changing. `with_fixed` sets them."""
        model = self._model()
        return [model.schema.names[place] for place in model.fixed]

    @one_target
    def similar(self, row: Any, X: Any, most: int = MAX_CASES, *, y: Any = None) -> SimilarCases:
        """Find the past cases that the model treats most like one row.

        The result is a list of `SimilarCase`, nearest first, which prints as a table. The nearest cases are those that
        reach the row's leaf in the most trees. Ties go to the longer shared path in a single tree, and then to the
        closer values.

        row: one row, as a dict from column name to value, a list of values, or a table with one row.
        X: the table of past cases to search. Each case's `row` is its position there, counting from 0.
        most: the most cases to return.
        y: the true answer for each row of X, to show beside the cases.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.similar({"age": 56}, X, most=2, y=y)
            The most similar past cases:
                      outcome  same leaf  age
            this row                       56
            row 7         yes        yes   55
            row 8         yes        yes   58
        """
        model = self._model()
        table = self._real_rows(X)
        outcomes = None
        if y is not None:
            outcomes = read_target(y, self._classify, table.rows).answers
        return similar_cases(model, self._one_row(row), PastCases(table, outcomes), most, self._threads())

    def _real_rows(self, X: Any) -> Table:
        return self._model().table_for(X, self._threads(), type(self).__name__, quiet=True, every_column=True)

    @one_target
    def shap_values(self, X: Any) -> Array:
        """Say how far each column pushed each row's prediction up or down, as exact path-dependent SHAP values.

        The array's shape is (rows, columns) for a regressor, and (rows, columns, classes) for a classifier. A row's
        values and `expected_value_` add up to its prediction; for a forest classifier, to its `uncalibrated_proba`.

        X: a table with the columns that the model learned from, or one row, such as a dict from column name to value.

        Example:
            >>> import whytree
            >>> model = whytree.DecisionTreeRegressor().fit({"age": [22, 25, 47, 52]}, [10, 10, 30, 30])
            >>> model.expected_value_
            20.0
            >>> model.shap_values({"age": [20, 60]}).round(2).tolist()
            [[-10.0], [10.0]]
        """
        values = shap_values(self._model(), self._table(as_rows(X)), self._threads())
        return values if self._classify else values[:, :, 0]

    @property
    @one_target
    def expected_value_(self) -> Any:
        """The mean prediction for the training rows, or mean probabilities, from which `shap_values` start."""
        values = expected_values(self._model())
        return values if self._classify else float(values[0])

    @one_target
    def importance(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Importance:
        """Measure how much the model needs each column, by how much worse it does when that column is shuffled.

        The result is an `Importance`: a dict from column name to the fall in R², largest first. Each row is judged by
        trees that did not learn from it, so X may be the training table. A forest then uses its out-of-bag rows, and a
        tree is cross-validated.

        X: a table with the columns that the model learned from.
        y: the true answer for each row.
        sample_weight, groups: as for `fit`. With the training table, give the same ones that `fit` had.

        Example:
            >>> import whytree
            >>> X = {"height": [170, 160] * 5, "age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> found = whytree.DecisionTreeClassifier().fit(X, y).importance(X, y)
            >>> list(found), found["height"]
            (['age', 'height'], 0.0)
        """
        X, relabelled = self._with_renamer(X)
        table, target = self._table_with_answers(X, y, sample_weight, groups)
        found = importance(evaluator_for(self.model_, table, target, self._threads()), self._threads())
        stand_ins = [each._replace(columns=tuple(relabelled(dict.fromkeys(each.columns)))) for each in found.stand_ins]
        return Importance(relabelled(found), relabelled(found.spread), found.source, stand_ins)

    @one_target
    def report(
        self,
        path: str | os.PathLike[str],
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        rows: int = 0,
        by: Any = None,
    ) -> ReportFile:
        """Write a report on the model as one HTML page, which works offline and can be sent to a colleague.

        It shows how good the model is, which columns matter, the tree, its rules, and a form to try it with. The result
        is a `ReportFile`, which acts as the file's path and shows the page in a notebook.

        path: the file to write, such as "report.html".
        X: a table with the columns that the model learned from.
        y: the true answer for each row.
        sample_weight, groups: as for `fit`. With the training table, give the same ones that `fit` had.
        rows: how many of the rows that the model gets most wrong to list, up to 100. By default the page holds no rows.
        by: the groups to score, as for `evaluate`. By default they are those of the column that matters most.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> page = whytree.DecisionTreeClassifier().fit(X, y).report("report.html", X, y)
            >>> page.name, page.exists()
            ('report.html', True)
        """
        from whytree.report.page import report_html

        table, target = self._table_with_answers(X, y, sample_weight, groups)
        breakdown = None if by is None else breakdown_in(X, by)
        page = report_html(self.model_, table, target, None, rows, self._threads(), breakdown)
        with whole_file(path) as stream:
            stream.write(page)
        return ReportFile(Path(path).absolute())

    def _with_renamer(self, X: Any) -> tuple[Any, Callable[[Mapping[str, Any]], dict[Any, Any]]]:
        """X as a Frame, and a function that changes a dict's keys from the model's column names to X's labels.

        Those may be numbers, or in another case.
        """
        model = self._model()
        frame = frame_of(X)
        theirs: Sequence[Any] = model.schema.names
        if model.schema.named and frame.names is not None:
            theirs = [frame.names[place] for place in places_of(model.schema.names, [*map(str, frame.names)])]
        names = dict(zip(model.schema.names, theirs, strict=True))
        return frame, lambda values: {names[name]: value for name, value in values.items()}


def _as_names(columns: Any) -> Iterable[Any]:
    """The columns that a user gave as a list, as one name, or as None."""
    if columns is None:
        return ()
    return [columns] if isinstance(columns, str) or not isinstance(columns, Iterable) else list(columns)
