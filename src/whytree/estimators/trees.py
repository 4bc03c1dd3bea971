"""The two estimators of a single tree."""

from typing import Any

import sklearn.tree
from sklearn.utils import Bunch

from whytree.arrays import Array
from whytree.display import Text
from whytree.estimators.base import Constraints
from whytree.estimators.converting import sklearn_tree, tree_of
from whytree.estimators.drawing import Drawing
from whytree.estimators.evaluating import Evaluating
from whytree.estimators.explaining import Explaining
from whytree.estimators.exporting import Exporting
from whytree.estimators.layout import LayoutError
from whytree.estimators.parameters import with_parameters_described
from whytree.estimators.paths import paths_by_tree
from whytree.estimators.tasks import Classifier, Regressor
from whytree.export.text import tree_text
from whytree.learn.fitting import pruning_path
from whytree.learn.growing import features_tried
from whytree.model.settings import ClassWeight, Settings
from whytree.table.frames import frame_of
from whytree.table.joint import read_targets

HOW_TO_READ_A_TREE = "print() shows all of it, and the model's summary() its main branches."


class _Tree(Drawing, Evaluating, Explaining, Exporting):
    """What the two trees share."""

    _forest = False
    _votes_hard = False  # whether it is one of a forest's trees, and that counts only its top class

    def to_text(self, max_depth: int | None = None) -> str:
        """Return the whole tree as an outline, with a line for each node. For a large tree, see also `summary`.

        max_depth: how many levels of splits to include. By default, all of them.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> print(model.to_text())
            all rows  [10 rows: no=5, yes=5]
            ├─ age <= 40 → no (100%)  [5 rows: no=5, yes=0]
            └─ age > 40 → yes (100%)  [5 rows: no=0, yes=5]
            Where neither branch mentions blanks, a blank goes with the larger branch (the first, if they are equal).
        """
        return Text(tree_text(self._model(), 0, max_depth), HOW_TO_READ_A_TREE)

    def apply(self, X: Any) -> Array:
        """Return the number of the leaf that each row reaches, as an array. The top node is number 0.

        X: a table with the columns that the model learned from.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.apply({"age": [20, 30, 60]}).tolist()
            [1, 1, 2]
        """
        return self._model().walker.leaves(self._table(X), self._threads())[:, 0]

    def decision_path(self, X: Any) -> Any:
        """Return the nodes that each row passes on the way to its leaf.

        The result is a sparse matrix with a row for each row and a column for each node, and a 1 where the row passes.

        X: a table with the columns that the model learned from.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.decision_path({"age": [20, 60]}).toarray().tolist()
            [[1, 1, 0], [1, 0, 1]]
        """
        return paths_by_tree(self._model(), self._table(X), self._threads())[0]

    @property
    def tree_(self) -> Any:
        """A copy of the tree in scikit-learn's layout, whose nodes are numbered as by `apply`.

        A tree that the layout cannot hold, such as one that splits on categories, raises an error that says why.
        """
        if "_laid_out" not in vars(self):
            self._check_votes()
            self._laid_out = tree_of(self._model())
        return self._laid_out

    def _check_votes(self) -> None:
        """Refuse `tree_` if tools that average a forest's trees would get other than its votes."""
        tree = self._model().trees[0]
        if self._votes_hard and (tree.values[tree.is_leaf].max(axis=1) < 1).any():
            raise LayoutError(
                "the forest counts hard votes, which are not this tree's probabilities; use the forest's to_sklearn() "
                "for the votes, or this tree's for the probabilities"
            )

    def to_sklearn(self) -> Any:
        """Return one of scikit-learn's own fitted trees, which makes the same predictions.

        That needs a tree that splits only on numbers. Any other raises an error that says why, as `tree_` does.

        Example:
            >>> import whytree
            >>> X = [[age] for age in [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]]
            >>> model = whytree.DecisionTreeClassifier().fit(X, ["no"] * 5 + ["yes"] * 5)
            >>> model.to_sklearn().predict([[20], [60]]).tolist()
            ['no', 'yes']
        """
        return sklearn_tree(self._model())

    @property
    def max_features_(self) -> int:
        """How many columns each split tried. The parts of a date, such as its weekday, count as columns."""
        model = self._model()
        return features_tried(model.settings.max_features, model.features.n_dense - len(model.schema.unasked_columns))

    def get_n_leaves(self) -> int:
        """Return the number of the tree's leaves.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.get_n_leaves()
            2
        """
        return self._model().trees[0].leaf_count

    def get_depth(self) -> int:
        """Return the number of splits on the longest path from the top of the tree to a leaf.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.get_depth()
            1
        """
        return int(self._model().trees[0].depths.max())

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Grow a full tree, and list the values of `ccp_alpha` at which pruning would take splits away from it.

        As in scikit-learn, the result has two arrays: `ccp_alphas`, and the total `impurities` of the leaves that are
        left at each. The estimator need not be fitted, and is not changed.

        X, y: the table to learn from and the answer for each row, as for `fit`.
        sample_weight: how much each row counts. By default they all count the same.

        Example:
            >>> import whytree
            >>> X = {"age": [22, 25, 47, 52]}
            >>> path = whytree.DecisionTreeRegressor().cost_complexity_pruning_path(X, [10, 10, 30, 34])
            >>> path.ccp_alphas.round(2).tolist(), path.impurities.round(2).tolist()
            ([0.0, 2.0, 121.0], [0.0, 2.0, 123.0])
        """
        frame = frame_of(X).with_categories(self.categorical_features)
        target = read_targets(y, self._classify, frame.rows, sample_weight)
        penalties, impurities = pruning_path(frame, target, self._settings(), self._threads())
        return Bunch(ccp_alphas=penalties, impurities=impurities)


@with_parameters_described
class DecisionTreeClassifier(_Tree, Classifier):
    """A decision tree that predicts a class, and that a person can read.

    It takes a table as it is, with text, dates and blanks, and by default chooses its own size.

    Example:
        >>> import whytree
        >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
        >>> y = ["no"] * 5 + ["yes"] * 5
        >>> model = whytree.DecisionTreeClassifier().fit(X, y)
        >>> model.predict({"age": [20, 60]}).tolist()
        ['no', 'yes']
    """

    def __init__(
        self,
        *,
        criterion: str = Settings.criterion,
        prune: bool | str = Settings.prune,
        multiway: bool = Settings.multiway,
        splitter: str = Settings.splitter,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: int | float = Settings.min_samples_split,
        min_samples_leaf: int | float | str = Settings.min_samples_leaf,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_features: int | float | str | None = None,
        class_weight: ClassWeight = None,
        ccp_alpha: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = Settings.random_state,
        categorical_features: Any = None,
        time: str | int | None = Settings.time,
        monotonic_cst: Constraints = None,
    ) -> None:
        self._keep(locals())


@with_parameters_described
class DecisionTreeRegressor(_Tree, Regressor):
    """A decision tree that predicts a number, and that a person can read.

    It takes a table as it is, with text, dates and blanks, and by default chooses its own size.

    Example:
        >>> import whytree
        >>> X = {"rooms": [1, 2, 4, 5]}
        >>> model = whytree.DecisionTreeRegressor(max_depth=1).fit(X, [500, 700, 1400, 1600])
        >>> model.predict({"rooms": [2, 4]}).tolist()
        [600.0, 1500.0]
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        prune: bool | str = Settings.prune,
        multiway: bool = Settings.multiway,
        splitter: str = Settings.splitter,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: int | float = Settings.min_samples_split,
        min_samples_leaf: int | float | str = Settings.min_samples_leaf,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_features: int | float | str | None = None,
        ccp_alpha: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = Settings.random_state,
        categorical_features: Any = None,
        time: str | int | None = Settings.time,
        monotonic_cst: Constraints = None,
    ) -> None:
        self._keep(locals())


# plot_tree, export_text, shap and dtreeviz ask for scikit-learn's classes, and then read only what these have too.
sklearn.tree.DecisionTreeClassifier.register(DecisionTreeClassifier)
sklearn.tree.DecisionTreeRegressor.register(DecisionTreeRegressor)
