"""Bring in a fitted scikit-learn tree or forest."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.exceptions import NotFittedError

from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.estimators.base import Estimator
from whytree.estimators.converting import CalibratedForestClassifier
from whytree.estimators.loading import estimator_of
from whytree.kernels.layout import NO_OPTIMA, OPTIMUM
from whytree.model.builder import Leaves, TreeBuilder
from whytree.model.model import NO_ROW_HASHES, RANGE, Model, Training
from whytree.model.settings import Settings
from whytree.model.tree import Tree, pack_trees
from whytree.table.schema import Column, Schema, unnamed_numbers
from whytree.table.target import MAX_CLASSES, Outcome

_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_CRITERIA = {
    "gini": "gini",
    "entropy": "entropy",
    "log_loss": "entropy",
    "squared_error": "squared_error",
    "friedman_mse": "squared_error",
    "absolute_error": "absolute_error",
    "poisson": "poisson",
}


def from_sklearn(fitted: Any) -> Any:
    """Turn a fitted scikit-learn model into a whytree estimator that makes the same predictions.

    It can then be explained, saved and exported like any other.

    fitted: one of scikit-learn's decision trees, random forests or extra-trees models. From a pipeline, give its last
        step.

    Example:
        >>> import whytree
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> theirs = DecisionTreeClassifier().fit([[22], [25], [47], [52]], ["no", "no", "yes", "yes"])
        >>> model = whytree.from_sklearn(theirs)
        >>> print(model.explain([50])[0].headline)
        The tree predicts yes (100%), because:
    """
    _check(fitted)
    sources = [member.tree_ for member in fitted.estimators_] if isinstance(fitted, _FORESTS) else [fitted.tree_]
    classes = getattr(fitted, "classes_", None)
    names = getattr(fitted, "feature_names_in_", None)
    schema = unnamed_numbers(fitted.n_features_in_) if names is None else Schema(tuple(map(Column, map(str, names))))
    settings = _settings(fitted)
    packed = pack_trees([_tree(source, settings, classes is not None) for source in sources])
    rows = int(getattr(fitted, "_n_samples", sources[0].n_node_samples[0]))
    drawn = getattr(fitted, "bootstrap", False)
    weighted = not drawn and not np.array_equal(sources[0].n_node_samples, sources[0].weighted_n_node_samples)
    roles = {"weight": ""} if weighted and getattr(fitted, "class_weight", None) is None else {}
    training = Training(rows, _ranges(sources, len(schema)), "", NO_ROW_HASHES, roles)
    model = Model(schema, Outcome(None, classes), (packed,), settings, {}, training)
    if isinstance(fitted, CalibratedForestClassifier):
        model = replace(model, calibration=fitted.calibration_, decision=fitted.decision_)
    return estimator_of(model)


def _check(fitted: Any) -> None:
    """Refuse, by name, whatever cannot be carried over."""
    name = type(fitted).__name__
    if isinstance(fitted, Estimator):
        raise WhytreeError(f"this {name} is whytree's already, and needs no from_sklearn")
    if not isinstance(fitted, (*_FORESTS, tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)):
        wraps = hasattr(fitted, "steps") or hasattr(fitted, "best_estimator_")
        inner = "; pass its last step, or best_estimator_" if wraps else ""
        raise WhytreeError(
            f"from_sklearn takes a scikit-learn tree, random forest or extra-trees model, not a {name}{inner}"
        )
    if not hasattr(fitted, "n_outputs_"):
        raise NotFittedError(f"this {name} is not fitted yet; call fit first")
    classes = np.asarray(getattr(fitted, "classes_", ())) if fitted.n_outputs_ == 1 else np.empty(0)
    for lacking, what in (
        (fitted.n_outputs_ > 1, "multi-output"),
        (fitted.criterion not in _CRITERIA, f"criterion={fitted.criterion!r}"),
        (np.any(getattr(fitted, "is_categorical_", None)), "categorical_features; fit whytree on the table itself"),
        (classes.dtype.kind not in "biufUO", f"classes of type {classes.dtype}"),
        (len(classes) > MAX_CLASSES, f"over {MAX_CLASSES:,} classes"),
    ):
        if lacking:
            raise WhytreeError(f"from_sklearn cannot carry over {what}")


def _settings(fitted: Any) -> Settings:
    """The settings with which whytree would learn the like of it."""
    given = {
        name: value.item() if isinstance(value, np.generic) else value for name, value in fitted.get_params().items()
    }
    given = {field.name: given[field.name] for field in fields(Settings) if field.name in given}
    forest = isinstance(fitted, _FORESTS)
    weights = given.get("class_weight")
    if isinstance(weights, dict):
        weights = {label: float(weights.get(label, 1)) for label in fitted.classes_.tolist()}
    given |= {
        "forest": forest,
        "criterion": _CRITERIA[fitted.criterion],
        "splitter": (fitted.estimators_[0] if forest else fitted).splitter,
        "class_weight": "balanced" if weights == "balanced_subsample" else weights,
        "monotonic_cst": None if fitted.monotonic_cst is None else np.asarray(fitted.monotonic_cst, int).tolist(),
        "random_state": given["random_state"] if isinstance(given["random_state"], int) else 0,
    }
    if forest:
        given.update(voting="soft", oob_score=False, n_estimators=len(fitted.estimators_))
    else:
        given.update(prune=False)
    return Settings(**given)


def float32_limits(thresholds: Array) -> Array:
    """The largest float64 values that, once rounded to float32, are at most these."""
    below = thresholds.astype(np.float32)
    below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
    middle = below.astype(np.float64) / 2 + np.nextafter(below, np.float32(np.inf)).astype(np.float64) / 2
    return np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))


def _tree(source: Any, settings: Settings, classify: bool) -> Tree:
    """One of scikit-learn's trees, numbered afresh so that each split's children are adjacent."""
    splits = np.flatnonzero(source.children_left >= 0)
    asks_blank = np.isinf(source.threshold[splits])  # scikit-learn's way to ask whether a value is blank
    children = np.column_stack([source.children_left, source.children_right])[splits]
    children[asks_blank] = children[asks_blank, ::-1]
    source_nodes = np.append(0, children)  # by our number for a node, scikit-learn's
    nodes = np.argsort(source_nodes)[splits]
    cuts = splits[~asks_blank]

    builder = TreeBuilder(len(source_nodes))
    builder.add_splits(nodes, source.feature[splits], first_children=1 + 2 * np.arange(len(splits)))
    builder.set_blank_tests(nodes[asks_blank])
    builder.set_thresholds(
        nodes[~asks_blank], float32_limits(source.threshold[cuts]), source.missing_go_to_left[cuts] == 0
    )
    leaves = _leaves(source, source_nodes[source.children_left[source_nodes] < 0], settings, classify)
    return builder.build(leaves, _optima(source, source_nodes) if settings.keeps_optima else NO_OPTIMA)


def _optima(source: Any, nodes: Array) -> Array:
    """By node and target, the answer and the mean loss that scikit-learn recorded."""
    optima = np.empty((len(nodes), source.n_outputs), OPTIMUM)
    optima["centre"] = source.value[nodes, :, 0]
    optima["impurity"] = np.maximum(source.impurity[nodes, None], 0)  # rounding may leave it just under
    return optima


def _leaves(source: Any, nodes: Array, settings: Settings, classify: bool) -> Leaves:
    """What these leaves of one of scikit-learn's trees saw and predict.

    Only squared error records a deviation, and a median or a value that a constraint moved is not the mean. A leaf's
    value then stands in for its mean, and 0 for its deviation. `Model.knows_moments` keeps them from being shown.
    """
    values = source.value[nodes, 0]
    shares = values if classify else np.ones_like(values)
    weights = shares * source.weighted_n_node_samples[nodes, None]
    # Only weights are recorded by class, so rows are shared out by them. That is exact where every row counted once.
    rows = np.diff(np.rint(np.cumsum(shares, axis=1) * source.n_node_samples[nodes, None]), prepend=0)
    if classify:
        return Leaves(rows, weights, values, np.empty((0, 2)))
    deviations = np.zeros(len(nodes)) if settings.keeps_optima else np.sqrt(np.maximum(source.impurity[nodes], 0))
    return Leaves(rows, weights, values, np.column_stack([values[:, 0], deviations]))


def _ranges(sources: list[Any], width: int) -> Array:
    """What the splits show of each column: whether it was whole numbers, and whether it had blanks.

    Its lowest and highest values were not recorded.
    """
    ranges = np.array([(-np.inf, np.inf, 0, True, True)] * width, RANGE)
    for source in sources:
        splits = np.flatnonzero(source.children_left >= 0)
        columns = source.feature[splits]
        thresholds = source.threshold[splits]
        left = source.weighted_n_node_samples[source.children_left[splits]]
        right = source.weighted_n_node_samples[source.children_right[splits]]
        # scikit-learn cuts midway between values, and sends blanks that it never saw to the larger side.
        ranges["whole"][columns[np.nan_to_num(thresholds, posinf=0) % 0.5 != 0]] = False
        ranges["blanks"][columns[np.isinf(thresholds) | ((left >= right) != source.missing_go_to_left[splits])]] = 1
    return ranges
