"""What the two forests share: their trees, their out-of-bag figures, and adding more trees."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import sklearn.base
import sklearn.ensemble
from scipy.sparse import hstack

from whytree.arrays import Array
from whytree.display import ShortList, Text
from whytree.errors import WhytreeError, counted, warn
from whytree.estimators.base import SEEDS
from whytree.estimators.converting import sklearn_forest
from whytree.estimators.drawing import Drawing
from whytree.estimators.evaluating import Evaluating
from whytree.estimators.explaining import Explaining
from whytree.estimators.exporting import Exporting
from whytree.estimators.outputs import one_target, stacked_by_target
from whytree.estimators.paths import paths_by_tree
from whytree.estimators.trees import HOW_TO_READ_A_TREE, DecisionTreeClassifier, DecisionTreeRegressor
from whytree.export.text import tree_text
from whytree.learn.draws import Draws, presumed_draws
from whytree.learn.fitting import Fit
from whytree.learn.growing import seeds_for
from whytree.learn.mimic import MIMIC_LEAVES, mimic_of
from whytree.learn.warm_start import Earlier
from whytree.model.model import Model
from whytree.model.scores import scored_rows
from whytree.model.settings import Settings
from whytree.table.target import Target
from whytree.workflow.fitting import TrainingData
from whytree.workflow.warm_start import fit_more_trees

Metric = Callable[[Array, Array], float]
Member: TypeAlias = DecisionTreeClassifier | DecisionTreeRegressor


class Ensemble(Drawing, Evaluating, Explaining, Exporting):
    """The methods of a forest, whether it predicts a class or a number."""

    _forest = True
    oob_score: bool | Metric
    warm_start: bool
    _draws: tuple[Draws, ...] = ()  # of the trees that this estimator grew, or has found the draws of

    def to_text(self, max_depth: int | None = None, tree: int = 0) -> str:
        """Return one of the forest's trees as an outline, with a line for each node.

        Its counts are of the rows that this tree drew. For one tree that describes the whole forest, use `mimic`.

        max_depth: how many levels of splits to include. By default, all of them.
        tree: which of the trees, counting from 0.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> forest = whytree.RandomForestClassifier().fit(X, ["no"] * 5 + ["yes"] * 5)
            >>> forest.to_text(max_depth=1, tree=3).splitlines()[0]
            'Tree 3 of the forest, with counts of the rows that it drew:'
        """
        return Text(tree_text(self._model(), tree, max_depth), HOW_TO_READ_A_TREE)

    def apply(self, X: Any) -> Array:
        """Return the number of the leaf that each row reaches in each tree, as an array of shape (rows, trees).

        X: a table with the columns that the model learned from.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> forest = whytree.RandomForestClassifier().fit(X, ["no"] * 5 + ["yes"] * 5)
            >>> forest.apply({"age": [20, 60]}).shape
            (2, 100)
        """
        return self._model().walker.leaves(self._table(X), self._threads())

    def decision_path(self, X: Any) -> tuple[Any, Array]:
        """Return the nodes that each row passes in every tree, as a pair of a matrix and an array.

        The matrix is sparse. It has a row for each row and a column for each node, and a 1 where the row passes. The
        array says where each tree's columns start: those of tree i are from `starts[i]` up to `starts[i + 1]`.

        X: a table with the columns that the model learned from.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> forest = whytree.RandomForestClassifier().fit(X, ["no"] * 5 + ["yes"] * 5)
            >>> passed, starts = forest.decision_path({"age": [25]})
            >>> passed[:, starts[0] : starts[1]].toarray().tolist()
            [[1, 1, 0]]
        """
        paths = paths_by_tree(self._model(), self._table(X), self._threads())
        return hstack(paths, format="csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    @property
    def estimators_(self) -> list[Member]:
        """The trees, as a list of fitted estimators. They predict the forest's own classes, and not their numbers."""
        if "_members" not in vars(self):
            self._members = ShortList(map(self._member, self._model().single_trees(), self._seeds()))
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
        """An unfitted tree of the kind that the forest is made of.

        Example:
            >>> import whytree
            >>> whytree.RandomForestClassifier().estimator
            DecisionTreeClassifier(prune=False)
        """
        return (DecisionTreeClassifier if self._classify else DecisionTreeRegressor)(prune=False)

    @property
    def estimator_(self) -> Member:
        """An unfitted tree with the parameters that the forest's last tree was grown with."""
        return sklearn.base.clone(self.estimators_[-1])

    @property
    def estimators_samples_(self) -> list[Array]:
        """For each tree, an array of the positions of the rows that it drew, in ascending order.

        A row that was drawn twice is there twice. The positions are in the table that the tree learned from. They are
        not stored, but worked out again each time that they are asked for.
        """
        draws = self._draws or _draws_without_table(self._model())
        if sum(len(each.trees) for each in draws) < len(self):
            raise AttributeError(
                "estimators_samples_ is not known, since the forest was imported, grown on a cluster, or saved without "
                "the weights, groups, copied rows or warm starts that its draws depend on; a pickle keeps those"
            )
        return ShortList(sample for each in draws for sample in each.samples())

    def to_sklearn(self) -> Any:
        """Return one of scikit-learn's own fitted forests, which makes the same predictions.

        That needs a forest that splits only on numbers. Any other raises an error that says why. A classifier that has
        calibration, a threshold or costs becomes a subclass that applies them, and that needs whytree to be unpickled.
        To get the plain class, fit with `voting="soft"`.

        Example:
            >>> import whytree
            >>> X = [[age] for age in [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]]
            >>> forest = whytree.RandomForestClassifier().fit(X, ["no"] * 5 + ["yes"] * 5)
            >>> forest.to_sklearn().predict([[20], [60]]).tolist()
            ['no', 'yes']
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
        """Return a small fitted tree that imitates the forest, so that a person can read roughly what the forest does.

        The tree's `agreement_` says how close it comes, by cross-validation. For classes, that is the share of rows to
        which it gives the forest's answer. For numbers, it is R² against the forest's predictions.

        X: the rows on which to imitate the forest, such as the training table. No true answers are needed.
        max_leaf_nodes: the most leaves that the tree may have.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> forest = whytree.RandomForestClassifier().fit(X, ["no"] * 5 + ["yes"] * 5)
            >>> tree = forest.mimic(X, max_leaf_nodes=2)
            >>> tree.get_n_leaves(), tree.predict({"age": [20, 60]}).tolist()
            (2, ['no', 'yes'])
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
