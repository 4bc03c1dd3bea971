"""The two estimators of a single tree."""

from typing import Any

import sklearn.tree
from sklearn.utils import Bunch

from whytree.arrays import Array
from whytree.estimators.base import Classifier, Constraints, Regressor
from whytree.estimators.converting import sklearn_tree, tree_of
from whytree.estimators.evaluating import Evaluating
from whytree.estimators.explaining import Explaining
from whytree.estimators.exporting import Exporting
from whytree.estimators.layout import LayoutError
from whytree.export.text import tree_text
from whytree.learn.fitting import pruning_path
from whytree.learn.growing import features_tried
from whytree.model.settings import ClassWeight, Settings
from whytree.table.frames import frame_of
from whytree.table.joint import read_targets


class _Tree(Evaluating, Explaining, Exporting):
    """What the two trees share."""

    _forest = False
    _votes_hard = False  # whether it is one of a forest's trees, and that counts only its top class

    def to_text(self, max_depth: int | None = None) -> str:
        """The tree, one line a node, with the "yes" branch first."""
        return tree_text(self._model(), 0, max_depth)

    def apply(self, X: Any) -> Array:
        """The number of the leaf that each row reaches."""
        return self._model().walker.leaves(self._table(X), self._threads())[:, 0]

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix, by row and node, of the nodes that each row passes."""
        return self._paths(X)[0]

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
        """One of scikit-learn's own trees that predicts the same. It is refused wherever `tree_` is."""
        return sklearn_tree(self._model())

    @property
    def max_features_(self) -> int:
        """How many columns a node tries. A date's parts count as columns."""
        model = self._model()
        return features_tried(model.settings.max_features, model.features.n_dense - len(model.schema.unasked_columns))

    def get_n_leaves(self) -> int:
        return self._model().trees[0].leaf_count

    def get_depth(self) -> int:
        return int(self._model().trees[0].depths.max())

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The `ccp_alphas` at which the full tree loses splits, and the `impurities` of its leaves at each."""
        frame = frame_of(X).with_categories(self.categorical_features)
        target = read_targets(y, self._classify, frame.rows, sample_weight)
        penalties, impurities = pruning_path(frame, target, self._settings(), self._threads())
        return Bunch(ccp_alphas=penalties, impurities=impurities)


class DecisionTreeClassifier(_Tree, Classifier):
    """A decision tree that predicts a class. Parameters that scikit-learn has keep their meanings.

    criterion: "entropy", "gini" or "gain_ratio".
    prune: "auto" prunes and shrinks by cross-validation. With `max_depth` or `max_leaf_nodes` it instead looks ahead
        for the best tree within them. With only other limits, or under 40 rows, the tree is left as it grew.
        True prunes and shrinks even then. False grows until the leaves are pure.
    multiway: one branch for each category, as in ID3, and not two subsets.
    min_impurity: a node this pure is a leaf.
    monotonic_cst: 1 for a column with which the second of two classes may only grow likelier, -1 for one with which
        it may only grow less likely, and 0 for any other. It is a list or an array by place, or a dict by name.
    categorical_features: columns to take as categories, by name, place or flag. Text always is, unless it
        is prose: then splits ask about its words.
    time: the column that puts the rows in order of time, so that the model is judged on later rows than it learned
        from. "auto" takes a date that the rows follow, and None takes none.
    n_jobs: threads; None uses every processor.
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


class DecisionTreeRegressor(_Tree, Regressor):
    """A decision tree that predicts a number. Its other parameters are as in DecisionTreeClassifier.

    criterion: "squared_error" (also called "friedman_mse"), "absolute_error" for medians, or "poisson" for counts.
    monotonic_cst: 1 for a column with which the number may only rise, -1 for one with which it may only fall, and 0
        for any other. It is a list or an array by place, or a dict by name.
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
