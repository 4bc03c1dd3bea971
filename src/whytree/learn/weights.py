"""Row and class weights, and the whole numbers that the grower takes in their place."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, listed, quoted
from whytree.model.settings import Settings
from whytree.table.schema import LabelIndex
from whytree.table.target import Target

# Weights are in simple ratios if the smallest, divided by a whole number up to this, goes evenly into them all.
_LARGEST_DIVISOR = 64
_SAMPLED_RATIOS = 256  # the divisor is sought on about so many weights, and only the one found is checked on all
_ROUNDING = 1e-14  # the relative error that a few divisions can leave in a ratio


class WholeWeights(NamedTuple):
    """Weights as whole numbers, whose sums are exact in any order."""

    counts: Array  # empty if all are 1
    unit: float  # the weight that a count of 1 stands for
    rounded: bool  # whether the counts only approximate the weights


def learning_weights(target: Target, settings: Settings) -> Array | None:
    """Each row's weight times its class's, or None if there are neither.

    As in scikit-learn, "balanced" evens out the classes' rows in a tree, and their rows' weights in a forest.
    With several targets, the weights of a row's classes are multiplied.
    """
    if settings.class_weight is None or target.outcome.classes is None:
        return target.weights
    weights = np.ones(len(target.values)) if target.weights is None else target.weights
    for part, class_weight in zip(target.parts(), _by_target(settings.class_weight, target), strict=True):
        weights = weights * _class_weights(class_weight, part, settings.forest)[part.values]
    if not weights.any():
        raise WhytreeError("class_weight leaves every row with a weight of zero")
    return np.asarray(weights)


def _by_target(class_weight: Any, target: Target) -> list[Any]:
    """The class weights that are meant for each target."""
    n_targets = target.outcome.n_targets
    if isinstance(class_weight, str) or (n_targets == 1 and isinstance(class_weight, Mapping)):
        return [class_weight] * n_targets
    if n_targets == 1:
        raise WhytreeError("class_weight is a list, which is for several targets; for one, give a dict")
    if isinstance(class_weight, Mapping) or len(class_weight) != n_targets:
        raise WhytreeError(f"class_weight must be a list with a dict for each of the {n_targets:,} targets")
    return list(class_weight)


def _class_weights(class_weight: Mapping[Any, float] | str, target: Target, forest: bool) -> Array:
    classes = target.outcome.classes
    assert classes is not None
    if isinstance(class_weight, Mapping):
        return _given_weights(class_weight, classes)
    totals = np.bincount(target.values, target.weights if forest else None, len(classes))
    return np.asarray(totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1))


def _given_weights(class_weight: Mapping[Any, float], classes: Array) -> Array:
    """By class, the weight that the user's mapping gives it, or else 1."""
    finder = LabelIndex(classes.tolist())
    weights = np.full(len(classes), np.nan)
    unknown = []
    for label, weight in class_weight.items():
        if not isinstance(weight, int | float | np.number) or not 0 <= weight < math.inf:
            raise WhytreeError(f"class_weight gives {quoted(label)} the weight {weight!r}; use a number from 0")
        if isinstance(label, np.generic):
            label = label.item()
        stands_for_bool = classes.dtype == bool and label in (0, 1)
        place = finder.find(bool(label) if stands_for_bool else label)
        if place < 0:
            unknown.append(quoted(label))
        else:
            weights[place] = weight
    if unknown and np.isnan(weights).any():  # if every class has a weight, the others are only absent from these rows
        known = listed([quoted(label) for label in classes.tolist()])
        raise WhytreeError(f"class_weight names {listed(unknown)}, but the classes are {known}")
    return np.nan_to_num(weights, nan=1.0)


def whole_weights(weights: Array | None, bits: int, draws: int, fine: bool = False) -> WholeWeights:
    """Positive weights as whole numbers: exactly, if they are in simple ratios.

    Their sum fits in `bits` bits, or if there are `draws`, the sum of any so many does. `fine` asks for numbers so
    large that they can be scaled again.
    """
    if weights is None:
        return WholeWeights(np.empty(0, np.int64), 1.0, False)
    largest = float(weights.max())
    shares = weights / largest
    room = 2.0**bits - (draws or len(weights))  # rounding may add 1 to each term of the sum
    largest_count = room / (draws or shares.sum())
    smallest_count = largest_count * shares.min()
    if smallest_count >= 1 and not fine:
        ratios = shares / shares.min()
        divisor = _likely_divisor(ratios)
        if divisor <= smallest_count and _near_whole(ratios * divisor).all():
            return WholeWeights(np.rint(ratios * divisor).astype(np.int64), float(weights.min()) / divisor, False)
    counts = np.maximum(np.rint(shares * largest_count), 1).astype(np.int64)
    return WholeWeights(counts, largest / largest_count, True)


def _likely_divisor(ratios: Array) -> int:
    """The least common denominator of a sample of the ratios, or 1 if they have no small one."""
    sample = np.unique(ratios[:: 1 + len(ratios) // _SAMPLED_RATIOS])
    multiples = sample[:, None] * np.arange(1, _LARGEST_DIVISOR + 1)
    return 1 + int(_near_whole(multiples).all(axis=0).argmax())


def _near_whole(values: Array) -> Array:
    return np.asarray(np.abs(values - np.rint(values)) <= _ROUNDING * values)
