"""Bring in a fitted scikit-learn tree or forest."""

from dataclasses import fields
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.exceptions import NotFittedError

from whytree.errors import WhytreeError
from whytree.estimators.loading import estimator_of
from whytree.kernels import layout
from whytree.kernels.layout import NODE, TALLY, Array
from whytree.model.model import RANGE, Model, Training
from whytree.model.settings import Settings
from whytree.model.tree import Tree, grove_of, with_leaves
from whytree.table.schema import Column, Schema, unnamed_numbers
from whytree.table.target import MOST_CLASSES, Outcome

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
}


def from_sklearn(fitted: Any) -> Any:
    """A whytree estimator that predicts what this scikit-learn tree, random forest or extra-trees model does."""
    _check(fitted)
    sources = [own.tree_ for own in fitted.estimators_] if isinstance(fitted, _FORESTS) else [fitted.tree_]
    classes, names = getattr(fitted, "classes_", None), getattr(fitted, "feature_names_in_", None)
    schema = unnamed_numbers(fitted.n_features_in_) if names is None else Schema(tuple(map(Column, map(str, names))))
    grove = grove_of([_tree(source, classes is not None) for source in sources])
    rows = int(getattr(fitted, "_n_samples", sources[0].n_node_samples[0]))
    drawn = getattr(fitted, "bootstrap", False)
    weighted = not drawn and not np.array_equal(sources[0].n_node_samples, sources[0].weighted_n_node_samples)
    roles = {"weight": ""} if weighted and getattr(fitted, "class_weight", None) is None else {}
    training = Training(rows, _ranges(sources, len(schema)), "", np.empty(0, np.int64), roles)
    return estimator_of(Model(schema, Outcome(None, classes), (grove,), _settings(fitted), {}, training))


def _check(fitted: Any) -> None:
    name = type(fitted).__name__
    if not isinstance(fitted, (*_FORESTS, tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)):
        wraps = hasattr(fitted, "steps") or hasattr(fitted, "best_estimator_")
        inner = "; pass its last step, or best_estimator_" if wraps else ""
        raise WhytreeError(
            f"from_sklearn takes a scikit-learn tree, random forest or extra-trees model, not a {name}{inner}"
        )
    if not hasattr(fitted, "n_outputs_"):
        raise NotFittedError(f"this {name} is not fitted yet; call fit first")
    classes = np.asarray(getattr(fitted, "classes_", ())) if fitted.n_outputs_ == 1 else np.empty(0)
    criterion = f"criterion={fitted.criterion!r}, whose leaves do not record a mean and variance"
    for lacking, what in (
        (fitted.n_outputs_ > 1, "multi-output"),
        (fitted.criterion not in _CRITERIA, criterion),
        (fitted.monotonic_cst is not None, "monotonic_cst, whose leaves do not record their true counts"),
        (np.any(getattr(fitted, "is_categorical_", None)), "categorical_features; fit whytree on the table itself"),
        (classes.dtype.kind not in "biufUO", f"classes of type {classes.dtype}"),
        (len(classes) > MOST_CLASSES, f"over {MOST_CLASSES:,} classes"),
    ):
        if lacking:
            raise WhytreeError(f"from_sklearn cannot carry over {what}")


def _settings(fitted: Any) -> Settings:
    """Those that would learn the like of it."""
    given = {
        name: value.item() if isinstance(value, np.generic) else value for name, value in fitted.get_params().items()
    }
    given = {field.name: given[field.name] for field in fields(Settings) if field.name in given}
    forest, weights = isinstance(fitted, _FORESTS), given.get("class_weight")
    if isinstance(weights, dict):
        weights = {label: float(weights.get(label, 1)) for label in fitted.classes_.tolist()}
    given |= {
        "forest": forest,
        "criterion": _CRITERIA[fitted.criterion],
        "splitter": (fitted.estimators_[0] if forest else fitted).splitter,
        "class_weight": "balanced" if weights == "balanced_subsample" else weights,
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


def _tree(source: Any, classify: bool) -> Tree:
    """Children become adjacent. A threshold of infinity is scikit-learn's way to ask whether a value is blank."""
    splits = np.flatnonzero(source.children_left >= 0)
    blanks = np.isinf(source.threshold[splits])
    pairs = np.column_stack([source.children_left, source.children_right])[splits]
    pairs[blanks] = pairs[blanks, ::-1]
    order = np.append(0, pairs)
    nodes, places = np.zeros(len(order), NODE), np.argsort(order)[splits]
    rules = np.where(blanks, layout.IS_BLANK, layout.BLANK_SECOND * (source.missing_go_to_left[splits] == 0))
    nodes["test"][places] = float32_limits(np.where(blanks, 0, source.threshold[splits])).view(np.int64)
    nodes["child"][places] = 1 + 2 * np.arange(len(splits))
    nodes["rule"][places] = source.feature[splits] << layout.COLUMN_SHIFT | rules
    leaves = np.flatnonzero(source.children_left[order] < 0)
    own = order[leaves]
    values, sizes = source.value[own, 0], source.n_node_samples[own]
    shares = values if classify else np.ones_like(values)
    leaf, label = np.nonzero(shares)
    tallies = np.empty(len(leaf), TALLY)
    tallies["label"], tallies["value"] = label, values[leaf, label]
    tallies["weight"] = shares[leaf, label] * source.weighted_n_node_samples[own][leaf]
    # Only weights are recorded by class, so rows are shared out by them. That is exact where every row counted once.
    tallies["rows"] = np.diff(np.rint(np.cumsum(shares, axis=1) * sizes[:, None]), prepend=0)[leaf, label]
    moments = (
        np.empty((0, 2)) if classify else np.column_stack([values[:, 0], np.sqrt(np.maximum(source.impurity[own], 0))])
    )
    return Tree(with_leaves(nodes, leaves, np.bincount(leaf)), tallies, moments, np.empty(0, np.int32), values.shape[1])


def _ranges(sources: list[Any], width: int) -> Array:
    """The true ranges were not recorded. Splits show which columns were whole numbers, and which had blanks."""
    ranges = np.array([(-np.inf, np.inf, 0, True, True)] * width, RANGE)
    for source in sources:
        splits = np.flatnonzero(source.children_left >= 0)
        columns, thresholds = source.feature[splits], source.threshold[splits]
        left, right = (
            source.weighted_n_node_samples[side[splits]] for side in (source.children_left, source.children_right)
        )
        ranges["whole"][columns[np.nan_to_num(thresholds, posinf=0) % 0.5 != 0]] = False
        ranges["blanks"][columns[np.isinf(thresholds) | ((left >= right) != source.missing_go_to_left[splits])]] = 1
    return ranges
