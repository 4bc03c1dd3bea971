"""The two estimators of a forest."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.sparse import hstack

from whytree.arrays import Array
from whytree.estimators.base import Classifier, Regressor
from whytree.estimators.evaluating import Evaluating
from whytree.estimators.explaining import Explaining
from whytree.estimators.exporting import Exporting
from whytree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from whytree.export.text import tree_text
from whytree.learn.fitting import Fit
from whytree.learn.mimic import MIMIC_LEAVES, mimic_of
from whytree.model.model import Model
from whytree.model.scores import scored_rows
from whytree.model.settings import FOREST_DEFAULTS as DEFAULTS
from whytree.table.target import Target

Metric = Callable[[Array, Array], float]


class _Forest(Evaluating, Explaining, Exporting):
    """What the two forests share."""

    _forest = True
    oob_score: bool | Metric

    def to_text(self, max_depth: int | None = None, tree: int = 0) -> str:
        """One of the trees, one line a node. Its counts are of the rows that it drew."""
        return tree_text(self._model(), tree, max_depth)

    def apply(self, X: Any) -> Array:
        """By row and tree, the number of the leaf that it reaches."""
        return self._model().walker.leaves(self._table(X), self._threads())

    def decision_path(self, X: Any) -> tuple[Any, Array]:
        """A sparse matrix of the nodes that each row passes, and the column at which each tree's nodes start."""
        paths = self._paths(X)
        return hstack(paths, format="csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    @property
    def estimators_(self) -> list[DecisionTreeClassifier | DecisionTreeRegressor]:
        """Each tree as a fitted estimator. It predicts the forest's own classes."""
        if "_trees_" not in vars(self):
            self._trees_ = [self._as_tree(model) for model in self._model().single_trees()]
        return self._trees_

    def _as_tree(self, model: Model) -> DecisionTreeClassifier | DecisionTreeRegressor:
        return (DecisionTreeClassifier if self._classify else DecisionTreeRegressor)()._holding(model)

    def mimic(self, X: Any, max_leaf_nodes: int = MIMIC_LEAVES) -> DecisionTreeClassifier | DecisionTreeRegressor:
        """A small tree that learns the forest's answers for these rows.

        Its `agreement_` is cross-validated: the share of rows that get the forest's class, or R² against its numbers.
        """
        table = self._table(X, every_column=True)
        tree = self._as_tree(mimic_of(self._model(), table, max_leaf_nodes, self._threads()))
        tree.agreement_ = tree.model_.score.value if tree.model_.score else np.nan
        return tree

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.__dict__.pop("_trees_", None)
        if model.settings.oob_score:
            scores = (score for score in (model.score, model.other_score) if score and score.time is None)
            self.oob_score_ = next((score.value for score in scores), np.nan)

    def _adopt_held_out(self, fitted: Fit, target: Target) -> None:
        if not self.oob_score or fitted.held_out is None:
            return
        if self._classify:
            self.oob_decision_function_ = fitted.held_out
        else:
            self.oob_prediction_ = fitted.held_out[:, 0]
        if callable(self.oob_score):
            counted = scored_rows(fitted.held_out, target)
            classes = target.outcome.classes
            truth = target.values[counted] if classes is None else classes[target.values[counted]]
            self.oob_score_ = self.oob_score(truth, fitted.model.answers(fitted.held_out[counted]))


class RandomForestClassifier(_Forest, Classifier):
    """A random forest that predicts a class. Parameters that scikit-learn has keep their meanings.

    criterion: "entropy", "gini" or "gain_ratio".
    max_features, min_samples_leaf, splitter: "auto" chooses on out-of-bag rows; see `max_features_` and so on.
    voting: a class's probability is the share of trees that vote for it ("hard"), the mean of leaf shares ("soft"), or
        that mean corrected on out-of-bag rows ("calibrated").
    min_impurity: a node this pure is a leaf.
    categorical_features: columns to take as categories, by name, place or flag. Text always is, unless it
        is prose: then splits ask about its words.
    time: the column that puts the rows in order of time, so that the model is judged on later rows than it learned
        from. "auto" takes a date that the rows follow, and None takes none.
    n_jobs: threads; None uses every processor.
    """

    def __init__(
        self,
        n_estimators: int = DEFAULTS.n_estimators,
        *,
        criterion: str = DEFAULTS.criterion,
        voting: str = DEFAULTS.voting,
        max_features: int | float | str | None = DEFAULTS.max_features,
        min_samples_leaf: int | float | str = DEFAULTS.min_samples_leaf,
        splitter: str = DEFAULTS.splitter,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: int | float = DEFAULTS.min_samples_split,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity: float = 0.0,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = DEFAULTS.bootstrap,
        max_samples: int | float | None = None,
        oob_score: bool | Metric = DEFAULTS.oob_score,
        class_weight: Mapping[Any, float] | str | None = None,
        ccp_alpha: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = DEFAULTS.random_state,
        categorical_features: Any = None,
        time: str | int | None = DEFAULTS.time,
        monotonic_cst: None = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def uncalibrated_proba(self, X: Any) -> Array:
        """By row and class, the trees' mean vote, before calibration."""
        return self._model().mean_votes(self._table(X), self._threads())


class RandomForestRegressor(_Forest, Regressor):
    """A random forest that predicts a number: the mean of its trees' answers.

    Its parameters are as in RandomForestClassifier.
    """

    def __init__(
        self,
        n_estimators: int = DEFAULTS.n_estimators,
        *,
        criterion: str = "squared_error",
        max_features: int | float | str | None = DEFAULTS.max_features,
        min_samples_leaf: int | float | str = DEFAULTS.min_samples_leaf,
        splitter: str = DEFAULTS.splitter,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: int | float = DEFAULTS.min_samples_split,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity: float = 0.0,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = DEFAULTS.bootstrap,
        max_samples: int | float | None = None,
        oob_score: bool | Metric = DEFAULTS.oob_score,
        ccp_alpha: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = DEFAULTS.random_state,
        categorical_features: Any = None,
        time: str | int | None = DEFAULTS.time,
        monotonic_cst: None = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())
