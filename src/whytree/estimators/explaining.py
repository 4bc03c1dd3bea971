"""The methods by which an estimator says why."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from whytree.arrays import Array
from whytree.errors import WhytreeError, counted
from whytree.estimators.base import Estimator
from whytree.estimators.outputs import one_target
from whytree.explain.editing import Scope
from whytree.explain.explanation import Explanation
from whytree.explain.importance import Importance, importance
from whytree.explain.reasons import explanations
from whytree.explain.rules import Rules, rules_of
from whytree.explain.segments import segments_of
from whytree.explain.shap import expected_values, shap_values
from whytree.explain.similar import MAX_CASES, PastCases, SimilarCases, similar_cases
from whytree.explain.summary import Summary
from whytree.explain.what_if import MAX_CHANGES, Changes, what_if
from whytree.export.svg import tree_svg
from whytree.learn.held_out import evaluator_for
from whytree.model.tree_summary import summary_of
from whytree.table.frames import as_rows, frame_of
from whytree.table.matching import places_of
from whytree.table.table import Table
from whytree.table.target import read_target
from whytree.writing import whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Explaining(Estimator):
    """The estimators' methods that explain a model or its answers."""

    @one_target
    def explain(self, X: Any) -> list[Explanation]:
        """The reasons for each row's prediction. Each prints as plain English, and `to_dict` gives it as data."""
        return explanations(self._model(), self._table(as_rows(X)), self._threads())

    @one_target
    def what_if(
        self, row: Any, keep: str | int | Iterable[Any] = (), *, to: Any = None, most: int = MAX_CHANGES, X: Any = None
    ) -> Changes:
        """The smallest changes to one row that change the answer and resemble real rows, fewest columns first.

        keep: columns that must not change, besides those that `with_fixed` gave the model.
        to: the class to get, or the number to reach. By default any other class, or a number at least half the target's
            standard deviation away.
        X: real rows, which add to what the model remembers of the values that go together.

        This describes the model. It does not say that making the change would cause the outcome.
        """
        frame, relabelled = self._with_renamer(as_rows(row))
        scope = Scope(self._model(), _as_names(keep), None if X is None else self._real_rows(X))
        found = what_if(scope, self._one_row(frame), to, most, self._threads())
        return Changes((replace(change, changes=relabelled(change.changes)) for change in found), found.heading)

    @one_target
    def rules(self, tree: int | None = None, *, of: Any = None, X: Any = None, y: Any = None) -> Rules:
        """The tree as if/then rules, of which every row meets one. For a forest's, see also `mimic`.

        If they are many, they print as a summary, and their `to_text()` has them all.

        of: a class. The rules are then segments, from the highest chance of that class down.
        X, y: rows to count the segments on, in place of the training rows. A forest's segments come from a tree that
            mimics it on these rows, or without them from the top of one of its own trees.
        """
        model = self._model()
        if (X is None) != (y is None) or (X is not None and of is None):
            raise WhytreeError("X and y are for counting the segments of one class; give both, and the class as of=")
        if of is None:
            return rules_of(model, 0 if tree is None else tree)
        rows = None if X is None else self._table_with_answers(X, y)
        return segments_of(model, of, tree, rows, self._threads())

    def summary(self, leaves: int | None = None, *, tree: int = 0) -> Summary:
        """The top of the tree, in a dozen `leaves` unless told, that keeps the most of its skill. It is for reading.

        The model still answers with every leaf. For a forest, see also `mimic`.
        """
        return Summary(summary_of(self._model(), tree, leaves))

    def with_fixed(self, columns: str | int | Iterable[Any]) -> Self:
        """A copy that never suggests a change to these columns, such as sex and age. It is saved with them.

        They take the place of any that were fixed before. The model still reads them, and its answers are the same.
        """
        return self._copy_with(self._model().with_fixed(_as_names(columns)))

    @property
    def fixed_(self) -> list[str]:
        """The columns to which no change is ever suggested."""
        model = self._model()
        return [model.schema.names[place] for place in model.fixed]

    @one_target
    def similar(self, row: Any, X: Any, most: int = MAX_CASES, *, y: Any = None) -> SimilarCases:
        """The rows of X that share the most leaves with this one, nearest first. Each has its place in X as `row`.

        Ties go to the longer shared path in a single tree, and then to the closer values. `y` has the outcomes to show.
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
        """Exact path-dependent SHAP values, by row, column and (for a classifier) class.

        With `expected_value_` they add up to the prediction: for a forest classifier, to `uncalibrated_proba`.
        """
        values = shap_values(self._model(), self._table(as_rows(X)), self._threads())
        return values if self._classify else values[:, :, 0]

    @property
    @one_target
    def expected_value_(self) -> Any:
        """The mean prediction over the training rows, from which SHAP values start."""
        values = expected_values(self._model())
        return values if self._classify else float(values[0])

    @one_target
    def importance(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Importance:
        """By column, how much worse the model does when it is shuffled, on rows that it did not learn from.

        Given its training table, a forest uses out-of-bag rows, and a tree is cross-validated.
        """
        X, relabelled = self._with_renamer(X)
        table, target = self._table_with_answers(X, y, sample_weight, groups)
        found = importance(evaluator_for(self.model_, table, target, self._threads()), self._threads())
        stand_ins = [each._replace(columns=tuple(relabelled(dict.fromkeys(each.columns)))) for each in found.stand_ins]
        return Importance(relabelled(found), relabelled(found.spread), found.source, stand_ins)

    @one_target
    def to_svg(self, max_depth: int | None = None, *, row: Any = None, tree: int = 0) -> str:
        """A picture of the tree, or by default of a large one's summary. The path of a `row` is highlighted."""
        model = self._model()
        leaf = None
        model.tree(tree)  # says so if there is none, before its number is used as an index
        if row is not None:
            leaf = int(model.walker.leaves(self._one_row(row), 1)[0, tree])
        return tree_svg(model, tree, max_depth, leaf)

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
    ) -> None:
        """Write one HTML file that works offline. It holds none of the table's rows, unless `rows` asks for so many
        of those that the model gets most wrong."""
        from whytree.report.page import report_html

        table, target = self._table_with_answers(X, y, sample_weight, groups)
        page = report_html(self.model_, table, target, None, rows, self._threads())
        with whole_file(path) as stream:
            stream.write(page)

    @one_target
    def plot_regions(self, X: Any, y: Any, columns: Sequence[Any]) -> "Figure":
        """A Matplotlib figure of these rows beside the model's answers, over two columns."""
        from whytree.demo.regions import plot_regions

        return plot_regions(self._model(), *self._table_with_answers(X, y), columns, self._threads())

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

    def _one_row(self, row: Any) -> Table:
        table = self._table(as_rows(row), every_column=True)
        if table.rows != 1:
            raise WhytreeError(f"give one row, not {counted(table.rows, 'row')}")
        return table

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        if self._has_picture():
            from whytree.report.notebook import notebook_html

            bundle["text/html"] = notebook_html(self.model_)
        return bundle

    @property
    def _repr_html_(self) -> Any:
        return (lambda: self._repr_mimebundle_()["text/html"]) if self._has_picture() else super()._repr_html_

    def _has_picture(self) -> bool:
        return "model_" in vars(self) and not self.model_.outcome.parts


def _as_names(columns: Any) -> Iterable[Any]:
    """The columns that a user gave as a list, as one name, or as None."""
    if columns is None:
        return ()
    return [columns] if isinstance(columns, str) or not isinstance(columns, Iterable) else list(columns)
