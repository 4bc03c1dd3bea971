"""The methods by which an estimator shows itself: a summary, pictures, and its view in a notebook."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from whytree.display import Picture
from whytree.estimators.base import Estimator
from whytree.estimators.outputs import one_target
from whytree.explain.summary import Summary
from whytree.export.svg import tree_svg
from whytree.model.tree_summary import summary_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Drawing(Estimator):
    """The estimators' methods that show a model at a glance."""

    def summary(self, leaves: int | None = None, *, tree: int = 0) -> Summary:
        """Summarise a large tree as the few leaves at its top that keep the most of its skill.

        The result is a `Summary`, which prints as an outline. It is only for reading: the model still predicts with
        every leaf. To summarise a whole forest, use `mimic`.

        leaves: the most leaves to show. By default, 12.
        tree: for a forest, which of its trees, counting from 0.

        Example:
            >>> import whytree
            >>> model = whytree.DecisionTreeRegressor().fit({"age": [22, 25, 47, 52]}, [10, 12, 30, 32])
            >>> summary = model.summary(leaves=2)
            >>> model.get_n_leaves(), summary.leaves, round(summary.skill_kept, 2)
            (4, 2, 0.99)
        """
        return Summary(summary_of(self._model(), tree, leaves))

    @one_target
    def to_svg(self, max_depth: int | None = None, *, row: Any = None, tree: int = 0) -> str:
        """Draw a tree, and return the picture as SVG text. A notebook shows it, and so does a browser if it is saved.

        A tree of more than 20 leaves is drawn as its `summary`, unless `max_depth` is given.

        max_depth: how many levels of splits to draw in full.
        row: one row, such as a dict from column name to value, whose path to highlight.
        tree: for a forest, which of its trees, counting from 0.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> with open("tree.svg", "w", encoding="utf-8") as file:
            ...     print(model.to_svg(row={"age": 60}), file=file)
            >>> "age" in model.to_svg()
            True
        """
        model = self._model()
        leaf = None
        model.tree(tree)  # says so if there is none, before its number is used as an index
        if row is not None:
            leaf = int(model.walker.leaves(self._one_row(row), 1)[0, tree])
        return Picture(tree_svg(model, tree, max_depth, leaf))

    @one_target
    def plot_regions(self, X: Any, y: Any, columns: Sequence[Any]) -> "Figure":
        """Plot the rows over two columns, and beside them the model's answer at every point of the same plane.

        The other columns are held at their typical values. The result is a Matplotlib figure. A notebook shows it, and
        its `savefig` writes it to a file.

        X: a table with the columns that the model learned from.
        y: the true answer for each row.
        columns: the names of two columns: the one to plot across, and the one to plot upwards.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60], "debt": [5, 1, 4, 2, 3] * 2}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> figure = whytree.DecisionTreeClassifier().fit(X, y).plot_regions(X, y, ["age", "debt"])
            >>> figure.axes[0].get_xlabel()
            'age'
            >>> figure.savefig("regions.png")
        """
        from whytree.demo.regions import plot_regions

        return plot_regions(self._model(), *self._table_with_answers(X, y), columns, self._threads())

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if "model_" not in vars(self):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": self._fitted_html()}

    @property
    def _repr_html_(self) -> Any:
        """A property, as scikit-learn's is. Until the model is fitted, a notebook shows scikit-learn's diagram."""
        return self._fitted_html if "model_" in vars(self) else super()._repr_html_

    def _fitted_html(self) -> str:
        from whytree.report.notebook import notebook_html

        return notebook_html(self.model_)
