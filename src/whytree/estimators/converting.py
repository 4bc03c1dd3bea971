"""A fitted model as one of scikit-learn's own estimators."""

import inspect
from collections.abc import Iterator
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn import ensemble, tree

from whytree.arrays import Array
from whytree.estimators.layout import Layout, LayoutError
from whytree.estimators.outputs import describe_outputs
from whytree.learn.growing import features_tried
from whytree.model.calibration import Calibration, Calibrations
from whytree.model.decision import LIKELIEST, DecisionRule
from whytree.model.model import Model
from whytree.model.monotonic import directions_of
from whytree.model.settings import Settings
from whytree.model.tree import Tree, trees_of

# Criteria that scikit-learn lacks or is dropping, and those that give the same impurities.
_CRITERIA = {"gain_ratio": "entropy", "friedman_mse": "squared_error"}
_SEEDS = 2**32  # scikit-learn takes none larger


class CalibratedForestClassifier(ensemble.RandomForestClassifier):
    """scikit-learn's random forest, with a whytree forest's calibration and its threshold or costs on top.

    Tools that read its trees, such as shap.TreeExplainer, explain `uncalibrated_proba`. A new fit drops both.
    """

    calibration_: Calibration | None = None
    calibrations_: Calibrations = ()  # for several targets
    decision_: DecisionRule = LIKELIEST

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.calibration_ = None
        self.calibrations_ = ()
        self.decision_ = LIKELIEST
        super().fit(X, y, sample_weight)
        return self

    def uncalibrated_proba(self, X: Any) -> Array:
        """By row and class, the trees' mean vote."""
        return super().predict_proba(X)

    def predict_proba(self, X: Any) -> Any:
        votes = self.uncalibrated_proba(X)
        if self.calibrations_:
            return list(map(_calibrated, votes, self.calibrations_))
        return _calibrated(votes, self.calibration_)

    def predict(self, X: Any) -> Array:
        if self.n_outputs_ > 1:
            return super().predict(X)
        return self.classes_[self.decision_.labels(self.predict_proba(X))]


def _calibrated(votes: Array, calibration: Calibration | None) -> Array:
    return votes if calibration is None else calibration.apply(votes)


def sklearn_tree(model: Model) -> Any:
    """A model of one tree as scikit-learn's."""
    return _with_names(_fitted_tree(model, tree_of(model), _parameters(model, model.settings)), model)


def tree_of(model: Model) -> Any:
    """The `tree_` of a model of one tree. scikit-learn's tools take each leaf to give its likeliest class."""
    (own,) = _fresh_trees(model)
    leaf_values = own.values[own.is_leaf]
    if (model.decision.labels(leaf_values) != LIKELIEST.labels(leaf_values)).any():
        raise LayoutError(
            "scikit-learn's trees give the likeliest class, and this model's threshold or costs give another; "
            "use to_text() or to_svg(), or take the rule away with with_costs({})"
        )
    return Layout(model).of(own)


def sklearn_forest(model: Model, seeds: list[int]) -> Any:
    """A forest as scikit-learn's. Each leaf holds its vote, so under hard voting it has 1 for its top class."""
    parameters = _parameters(model, model.grown_settings)
    parameters["oob_score"] = False  # since it has no `oob_score_`
    if model.outcome.classes is None:
        forest = _made_with(ensemble.RandomForestRegressor, parameters)
    elif model.calibration is None and not model.calibrations and model.decision is LIKELIEST:
        forest = _made_with(ensemble.RandomForestClassifier, parameters)
    else:
        forest = _made_with(CalibratedForestClassifier, parameters)
        forest.calibration_ = model.calibration
        forest.calibrations_ = model.calibrations
        forest.decision_ = model.decision
    _describe(forest, model)

    layout = Layout(model)
    parameters["class_weight"] = None  # as in scikit-learn, where a forest hands its trees the rows' weights instead
    forest.estimator_ = forest.estimator
    forest.estimators_ = []
    for own, seed in zip(_fresh_trees(model), seeds, strict=True):
        member = _fitted_tree(model, layout.of(own), parameters | {"random_state": seed})
        if model.outcome.classes is not None:
            places = [np.arange(float(part.width)) for part in model.outcome.parts]  # which are what its trees predict
            member.classes_ = places or np.arange(float(model.outcome.width))
        forest.estimators_.append(member)
    return _with_names(forest, model)


def _fresh_trees(model: Model) -> Iterator[Tree]:
    """The model's trees as they vote. Unlike `model.trees`, they do not leave it holding every node's sums."""
    for packed in model.voting_packs:
        trees = trees_of(packed, model.outcome.width)[::-1]
        while trees:
            yield trees.pop()


def _parameters(model: Model, settings: Settings) -> dict[str, Any]:
    """By name, the settings as scikit-learn would take them, and others for which it has no parameter."""
    directions = directions_of(settings, model.schema, model.outcome)
    return vars(settings) | {
        "criterion": _CRITERIA.get(settings.criterion, settings.criterion),
        "ccp_alpha": model.chosen.get("ccp_alpha", settings.ccp_alpha),
        "monotonic_cst": None if directions is None else directions.tolist(),
        "max_samples": settings.given_max_samples,
        "random_state": settings.random_state % _SEEDS,
    }


def _made_with(kind: type, parameters: dict[str, Any]) -> Any:
    """An estimator with those of the parameters that it takes."""
    return kind(**{name: parameters[name] for name in _parameter_names(kind) & parameters.keys()})


@cache  # a forest asks for each of its trees
def _parameter_names(kind: type) -> frozenset[str]:
    return frozenset(inspect.signature(kind).parameters)


def _fitted_tree(model: Model, laid_out: Any, parameters: dict[str, Any]) -> Any:
    kind = tree.DecisionTreeRegressor if model.outcome.classes is None else tree.DecisionTreeClassifier
    fitted = _made_with(kind, parameters)
    _describe(fitted, model)
    fitted.max_features_ = features_tried(fitted.max_features, len(model.schema))
    fitted.tree_ = laid_out
    return fitted


def _describe(fitted: Any, model: Model) -> None:
    """Set the attributes that give the shapes of an estimator's input and output."""
    fitted.n_features_in_ = len(model.schema)
    describe_outputs(fitted, model.outcome)


def _with_names(fitted: Any, model: Model) -> Any:
    """The estimator, knowing its columns' names. scikit-learn does not take the numbers that pandas gives for names."""
    names = model.schema.names
    if model.schema.named and names != tuple(map(str, range(len(names)))):
        fitted.feature_names_in_ = np.array(names, object)
    return fitted
