"""Which columns a forest gains from, counting only what its splits gain beyond chance.

A full tree goes on splitting until its leaves are pure, mostly on noise, and a column of many values is picked most
often for that. So the plain fall in impurity can rank pure noise first. This needs only the trees, and no table.
"""

import math
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.impurity import impurities
from whytree.kernels.grow.binned.categories import ONE_IN_ORDER
from whytree.learn.context import FREE_LEVELS
from whytree.model.mixture import by_tree
from whytree.model.model import Model
from whytree.model.tree import Tree, trees_of
from whytree.table.schema import DatePart

_MAX_COLUMNS = 10  # a list to read at a glance
# Only some of the trees are read. More give steadier shares, and make every summary of a forest slower.
_MAX_TREES = 100
_MIN_TREES = 25
_ENOUGH_NODES = 500_000  # large trees come from many rows, and a few of them agree as closely as many small ones
MIN_SHARE = 0.005  # less would print as 0%
# A split of the root on one column of noise passes for real about once in e ** _SURPRISE times.
_SURPRISE = 3.0
# Noise still passes now and then among thousands of splits, but barely. On average over the trees that use it, a column
# must pass by this much, in units of chi-squared.
_MIN_EXCESS = 1.0
# The best two subsets of categories fit 2/pi of their noise, and somewhat more when each has only a few rows.
_FITTED_BY_SUBSETS = 0.75
_MIN_VARIANCE = 1e-300  # keeps a variance of zero from being divided by
_VALUES_OF_PART = {DatePart.TIME: 1440, DatePart.MONTH: 12, DatePart.DAY: 31, DatePart.DAY_OF_YEAR: 366}


class _Choices(NamedTuple):
    """By feature, how much choice a split on it had. With more, noise fits better."""

    categories: Array  # 0 unless they have no order
    distinct_values: Array  # at most
    rivals: Array  # the features from among which it was picked


def leading_columns(model: Model) -> list[tuple[str, float]]:
    """The columns that its splits gain most from beyond chance, each with its share of that gain."""
    shares = shares_beyond_chance(model)
    order = np.argsort(-shares, kind="stable")[:_MAX_COLUMNS]
    return [(model.schema.names[column], shares.item(column)) for column in order if shares[column] >= MIN_SHARE]


def shares_beyond_chance(model: Model) -> Array:
    """By column, its share of what the splits gain beyond chance."""
    n_columns = len(model.schema)
    gains = np.zeros(n_columns)
    excesses = np.zeros(n_columns)
    trees_using = np.zeros(n_columns)
    choices = _choices_of(model)
    trusting = [component.recipe.trusts_categories for component in by_tree(model.mixture)]
    for tree, trusts_categories in zip(_first_trees(model), chain(trusting, repeat(False)), strict=False):
        splits = np.flatnonzero(~tree.is_leaf)
        columns = model.features.sources[tree.features[splits]]
        evidence = _evidence_for_numbers(tree, splits) if tree.is_regression else _evidence_for_classes(tree, splits)
        excess = np.maximum(evidence - _evidence_by_chance(choices, tree, splits, trusts_categories), 0)
        gains_beyond_chance = _gains(model, tree)[splits] * excess / np.maximum(evidence, 1)
        gains += np.bincount(columns, gains_beyond_chance, n_columns)
        excesses += np.bincount(columns, excess, n_columns)
        trees_using[columns] += 1
    gains[excesses < _MIN_EXCESS * trees_using] = 0
    return gains / (gains.sum() or 1)


def leading_words(model: Model, place: int, most: int) -> list[str]:
    """The words of a column that its splits gain most from."""
    features = model.features
    gains = np.zeros(len(features))
    for tree in _first_trees(model):
        splits = ~tree.is_leaf
        gains += np.bincount(tree.features[splits], _gains(model, tree)[splits], len(features))
    gains_by_word = gains[features.sources == place][1:]  # the first is the column itself
    order = np.argsort(-gains_by_word, kind="stable")[:most]
    return [model.schema[place].words[word] for word in order if gains_by_word[word] > 0]


def _gains(model: Model, tree: Tree) -> Array:
    """By node, the fall in impurity from its split."""
    return tree.cost_decreases(tree.total_weights * tree.impurities(model.settings.criterion, relative=True))


def _choices_of(model: Model) -> _Choices:
    features = model.features
    ranges = model.training.ranges
    with np.errstate(over="ignore", invalid="ignore"):
        of_columns = np.where(ranges["whole"], ranges["high"] - ranges["low"] + 1, np.inf)
    parts = [features[number] for number in range(len(model.schema), features.n_dense)]
    of_parts = [_VALUES_OF_PART.get(feature.part, len(feature.categories)) for feature in parts if feature.part]
    weekdays = [len(feature.categories) if feature.part == DatePart.WEEKDAY else 0 for feature in parts]
    return _Choices(
        categories=np.concatenate([model.schema.category_counts, weekdays, np.zeros(features.n_sparse)]),
        distinct_values=np.concatenate([of_columns, of_parts, np.full(features.n_sparse, 2)]),
        # Words are cheap to try, so each beat many others. Squared, since a split tries the root of its rivals.
        rivals=np.repeat([features.n_dense, len(features) ** 2], [features.n_dense, features.n_sparse]),
    )


def _first_trees(model: Model) -> Iterator[Tree]:
    """Enough of the trees to rank the columns. They are not `model.trees`, which would keep every node's sums."""
    nodes_a_tree = sum(len(packed.nodes) for packed in model.packs) / len(model.walker.trees)
    wanted = int(np.clip(_ENOUGH_NODES / nodes_a_tree, _MIN_TREES, _MAX_TREES))
    trees = (tree for packed in model.packs for tree in trees_of(packed, model.outcome.width))
    return islice(trees, wanted)


def _evidence_for_classes(tree: Tree, splits: Array) -> Array:
    """The G statistic, which is like chi-squared. It counts each row once, however often it was drawn."""
    bits = tree.sizes * impurities(tree.counts.astype(float), "entropy")
    return 2 * math.log(2) * tree.cost_decreases(bits)[splits]


def _evidence_for_numbers(tree: Tree, splits: Array) -> Array:
    """The square of Student's or Welch's t, whichever is less. One far-out row cannot make Welch's large."""
    unit = tree.deviations[0] or 1.0
    variances = (tree.deviations / unit) ** 2
    first = tree.first_children[splits].astype(np.int64)
    second = first + 1
    difference = (tree.means[first, 0] - tree.means[second, 0]) / unit
    pooled = variances[splits] * (1 / tree.sizes[first] + 1 / tree.sizes[second])
    separate = variances[first] / tree.sizes[first] + variances[second] / tree.sizes[second]
    t_squared = difference**2 / np.maximum(np.maximum(pooled, separate), _MIN_VARIANCE)
    # A branch of a few rows cannot prove more than the odds against picking just those rows.
    smaller = np.minimum(tree.sizes[first], tree.sizes[second])
    most = 2 * smaller * np.log(tree.sizes[splits] / smaller)
    return np.minimum(t_squared, most)


def _evidence_by_chance(choices: _Choices, tree: Tree, splits: Array, trusts_categories: bool) -> Array:
    """What noise would seldom exceed at each split: the mean of chi-squared, plus its spread and its long tail."""
    rows = tree.sizes[splits]
    features = tree.features[splits]
    categories = choices.categories[features]
    if trusts_categories:  # a cut of a random order has no more choice than a threshold
        is_in_random_order = (categories > FREE_LEVELS) & (rows % ONE_IN_ORDER != 0)
        categories = np.where(is_in_random_order, 0, categories)
    distinct_values = np.fmin(choices.distinct_values[features], rows)
    # Neighbouring thresholds give nearly the same split, so n of them count as about log n separate tries.
    tries = np.where(categories > 0, 1, np.maximum(1, 2 * np.log(distinct_values / 2)))
    nodes_of_this_size = tree.sizes[0] / rows
    surprise = _SURPRISE + np.log(tries * nodes_of_this_size * np.sqrt(choices.rivals[features]))
    freedom = _degrees_of_freedom(tree, splits, categories)
    return freedom + 2 * np.sqrt(freedom * surprise) + surprise


def _degrees_of_freedom(tree: Tree, splits: Array, categories: Array) -> Array:
    """Each split's degrees of freedom: one for each class but the first, and more for each category past two."""
    rows = tree.sizes[splits]
    present = categories * -np.expm1(-rows / np.maximum(categories, 1))  # as if all were equally common
    of_categories = _FITTED_BY_SUBSETS * np.maximum(present - 2, 0)
    if tree.is_regression:
        return 1 + of_categories
    counts = tree.counts[splits]
    of_classes = np.maximum(np.count_nonzero(counts, axis=1) - 1, 1)
    # Categories of a row or two cannot fit more than all the impurity that those rows have.
    whole_impurity = 2 * math.log(2) * rows * impurities(counts.astype(float), "entropy")
    return of_classes + np.minimum(of_categories * of_classes**0.25, whole_impurity)
