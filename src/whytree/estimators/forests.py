"""The two estimators of a forest."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import sklearn.base
import sklearn.ensemble
from scipy.sparse import hstack

from whytree.arrays import Array
from whytree.errors import WhytreeError, counted, warn
from whytree.estimators.base import SEEDS, Classifier, Constraints, Regressor
from whytree.estimators.converting import sklearn_forest
from whytree.estimators.evaluating import Evaluating
from whytree.estimators.explaining import Explaining
from whytree.estimators.exporting import Exporting
from whytree.estimators.outputs import by_target, one_target, stacked_by_target
from whytree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from whytree.export.text import tree_text
from whytree.learn.draws import Draws, presumed_draws
from whytree.learn.fitting import Fit
from whytree.learn.growing import seeds_for
from whytree.learn.mimic import MIMIC_LEAVES, mimic_of
from whytree.learn.warm_start import Earlier
from whytree.model.model import Model
from whytree.model.scores import scored_rows
from whytree.model.settings import FOREST_DEFAULTS as DEFAULTS
from whytree.model.settings import ClassWeight, Settings
from whytree.table.target import Target
from whytree.workflow.fitting import TrainingData
from whytree.workflow.warm_start import fit_more_trees

Metric = Callable[[Array, Array], float]
Member: TypeAlias = DecisionTreeClassifier | DecisionTreeRegressor


class _Forest(Evaluating, Explaining, Exporting):
    """What the two forests share."""

    _forest = True
    oob_score: bool | Metric
    warm_start: bool
    _draws: tuple[Draws, ...] = ()  # of the trees that this estimator grew, or has found the draws of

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
    def estimators_(self) -> list[Member]:
        """Each tree as a fitted estimator. It predicts the forest's own classes."""
        if "_members" not in vars(self):
            self._members = list(map(self._member, self._model().single_trees(), self._seeds()))
        return self._members

    def __len__(self) -> int:
        return len(self._model().trees)

    def __getitem__(self, index: int | slice) -> Member | list[Member]:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Member]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        """True, as for any other estimator. Python would otherwise ask an unfitted forest for its length."""
        return True

    @property
    def estimator(self) -> Member:
        """An unfitted tree of the kind that the forest is made of."""
        return (DecisionTreeClassifier if self._classify else DecisionTreeRegressor)(prune=False)

    @property
    def estimator_(self) -> Member:
        """The same, with the parameters with which the forest grew its latest trees."""
        return sklearn.base.clone(self.estimators_[-1])

    @property
    def estimators_samples_(self) -> list[Array]:
        """For each tree, the places of the rows that it drew, in ascending order, each as often as it was drawn.

        They are places in the table on which that tree grew. They are drawn again each time that they are asked for.
        """
        draws = self._draws or _draws_without_table(self._model())
        if sum(len(each.trees) for each in draws) < len(self):
            raise AttributeError(
                "estimators_samples_ is not known, since the forest was imported, grown on a cluster, or saved without "
                "the weights, groups, copied rows or warm starts that its draws depend on; a pickle keeps those"
            )
        return [sample for each in draws for sample in each.samples()]

    def to_sklearn(self) -> Any:
        """One of scikit-learn's own forests that predicts the same, if its layout can hold every tree.

        With calibration, a threshold or costs, it is a subclass that applies them to the trees' `uncalibrated_proba`.
        """
        return sklearn_forest(self._model(), self._seeds())

    def _seeds(self) -> list[int]:
        """For each tree, a `random_state` from the seed with which it grew."""
        seeds = seeds_for(self._model().settings, len(self))
        for draws in self._draws:
            seeds[draws.trees.start : draws.trees.stop] = draws.seeds
        return (seeds % SEEDS).tolist()

    def _member(self, model: Model, seed: int) -> Member:
        member = self.estimator._holding(replace(model, settings=replace(model.settings, random_state=seed)))
        member._votes_hard = self._model().settings.voting == "hard"
        return member

    @one_target
    def mimic(self, X: Any, max_leaf_nodes: int = MIMIC_LEAVES) -> Member:
        """A small tree that learns the forest's answers for these rows.

        Its `agreement_` is cross-validated: the share of rows that get the forest's class, or R² against its numbers.
        """
        table = self._table(X, every_column=True)
        tree = self.estimator._holding(mimic_of(self._model(), table, max_leaf_nodes, self._threads()))
        tree.agreement_ = tree.model_.score.value if tree.model_.score else np.nan
        return tree

    def _learn(self, data: TrainingData, settings: Settings) -> None:
        if not isinstance(self.warm_start, bool | np.bool_):
            raise WhytreeError(f"warm_start={self.warm_start!r} is not supported; use True or False")
        if not self.warm_start or "model_" not in vars(self):
            super()._learn(data, settings)
            return
        if not isinstance(self.random_state, Integral):  # one seed for all lets the draws be repeated after a save
            settings = replace(settings, random_state=self.model_.settings.random_state)
        fitted = fit_more_trees(Earlier(self.model_, self._draws), data, settings, self._threads())
        if fitted is not None:
            self._adopt_fit(fitted, data.target)

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self._draws = ()
        if model.mixture:
            self.mixture_ = [component.to_dict() for component in model.mixture]
            self.max_samples_ = model.grown_settings.given_max_samples
        if model.settings.oob_score:
            scores = (score for score in (model.score, model.other_score) if score and score.time is None)
            self.oob_score_ = next((score.value for score in scores), np.nan)

    def _adopt_fit(self, fitted: Fit, target: Target) -> None:
        super()._adopt_fit(fitted, target)
        self._draws = fitted.draws
        if not self.oob_score or fitted.held_out is None:
            return
        if n_unjudged := np.count_nonzero(np.isnan(fitted.held_out[:, 0])):
            warn(
                f"no tree left out {counted(int(n_unjudged), 'row')}, whose out-of-bag predictions are NaN and are "
                "not scored; use more trees"
            )
        outcome = target.outcome
        if not self._classify:
            self.oob_prediction_ = fitted.held_out if outcome.parts else fitted.held_out[:, 0]
        elif outcome.parts:
            self.oob_decision_function_ = stacked_by_target(fitted.held_out, outcome).swapaxes(1, 2)
        else:
            self.oob_decision_function_ = fitted.held_out
        if callable(self.oob_score):
            scored = scored_rows(fitted.held_out, target)
            self.oob_score_ = self.oob_score(target.answers[scored], fitted.model.answers(fitted.held_out[scored]))


def _draws_without_table(model: Model) -> tuple[Draws, ...]:
    """The draws of a forest that was loaded, if they follow from its settings alone."""
    given = model.settings.class_weight
    by_class = given if isinstance(given, list | tuple) else [given]
    leaves_classes_out = any(isinstance(weights, Mapping) and not all(weights.values()) for weights in by_class)
    draws = None if model.training.roles or leaves_classes_out else presumed_draws(model, groups=None)
    return () if draws is None else (draws,)


class RandomForestClassifier(_Forest, Classifier):
    """A random forest that predicts a class. Parameters that scikit-learn has keep their meanings.

    criterion: "entropy", "gini" or "gain_ratio".
    max_features, min_samples_leaf, splitter: "auto" chooses on out-of-bag rows; see `max_features_` and so on. Its
        trees may differ in them: `mixture_` lists all the settings, and those attributes give the commonest.
    max_samples: "auto" draws as many rows as there are, or more if the forest chooses its settings and finds that the
        classes hardly overlap. None always draws as many as there are.
    voting: a class's probability is the share of trees that vote for it ("hard"), the mean of leaf shares ("soft"), or
        that mean corrected on out-of-bag rows ("calibrated").
    min_impurity: a node this pure is a leaf.
    monotonic_cst: 1 for a column with which the second of two classes may only grow likelier, -1 for one with which
        it may only grow less likely, and 0 for any other. It is a list or an array by place, or a dict by name.
    categorical_features: columns to take as categories, by name, place or flag. Text always is, unless it
        is prose: then splits ask about its words.
    time: the column that puts the rows in order of time, so that the model is judged on later rows than it learned
        from. "auto" takes a date that the rows follow, and None takes none.
    warm_start: a later fit keeps the trees and the settings that were chosen, and adds trees up to `n_estimators`.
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
        max_samples: int | float | str | None = DEFAULTS.max_samples,
        oob_score: bool | Metric = DEFAULTS.oob_score,
        class_weight: ClassWeight = None,
        ccp_alpha: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = DEFAULTS.random_state,
        categorical_features: Any = None,
        time: str | int | None = DEFAULTS.time,
        monotonic_cst: Constraints = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def uncalibrated_proba(self, X: Any) -> Any:
        """By row and class, the trees' mean vote, before calibration."""
        return by_target(self._model().mean_votes(self._table(X), self._threads()), self.model_.outcome)


class RandomForestRegressor(_Forest, Regressor):
    """A random forest that predicts a number: the mean of its trees' answers.

    Its other parameters are as in RandomForestClassifier.

    criterion: "squared_error" (also called "friedman_mse"), "absolute_error" for medians, or "poisson" for counts.
    monotonic_cst: 1 for a column with which the number may only rise, -1 for one with which it may only fall, and 0
        for any other. It is a list or an array by place, or a dict by name.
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
        max_samples: int | float | str | None = DEFAULTS.max_samples,
        oob_score: bool | Metric = DEFAULTS.oob_score,
        ccp_alpha: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = DEFAULTS.random_state,
        categorical_features: Any = None,
        time: str | int | None = DEFAULTS.time,
        monotonic_cst: Constraints = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


# shap.TreeExplainer asks for scikit-learn's classes, and then reads only what these have too.
sklearn.ensemble.RandomForestClassifier.register(RandomForestClassifier)
sklearn.ensemble.RandomForestRegressor.register(RandomForestRegressor)
