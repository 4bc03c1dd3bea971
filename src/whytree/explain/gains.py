"""Which columns a forest gains from, counting only what its splits gain beyond chance.

A full tree goes on splitting until its leaves are pure, mostly on noise, and a column of many values is picked most
often for that. So the plain fall in impurity can rank pure noise first. This needs only the trees, and no table.
"""

import math
from itertools import islice

import numpy as np

from whytree.arrays import Array
from whytree.impurity import impurities
from whytree.model.model import Model
from whytree.model.tree import Tree, trees_of

_MOST_COLUMNS = 10
_MOST_TREES = 100
_FEWEST_TREES = 25
_ENOUGH_NODES = 500_000  # large trees come from many rows, and a few of them agree as closely as many small ones
_LEAST_SHARE = 0.005  # less would print as 0%
# A split of the root on one column of noise passes for real about once in e ** _SURPRISE times.
_SURPRISE = 3.0
# Noise still passes now and then among thousands of splits, but barely. On average over the trees that use it, a column
# must pass by this much, in units of chi-squared.
_LEAST_EXCESS = 1.0
# The best two subsets of categories fit 2/pi of their noise, and somewhat more when each has only a few rows.
_FITTED_BY_SUBSETS = 0.75


def leading_columns(model: Model) -> list[tuple[str, float]]:
    """The columns that its splits gain most from beyond chance, each with its share of that gain."""
    width = len(model.schema)
    gains = np.zeros(width)
    excesses = np.zeros(width)
    trees_using = np.zeros(width)
    nodes_a_tree = sum(len(packed.nodes) for packed in model.packs) / len(model.walker.trees)
    wanted = int(np.clip(_ENOUGH_NODES / nodes_a_tree, _FEWEST_TREES, _MOST_TREES))
    trees = (tree for packed in model.packs for tree in trees_of(packed, model.outcome.width))
    for tree in islice(trees, wanted):
        splits = np.flatnonzero(~tree.is_leaf)
        columns = tree.columns[splits]
        costs = tree.total_weights * tree.impurities(model.settings.criterion, relative=True)
        evidence = _evidence_for_numbers(tree, splits) if tree.is_regression else _evidence_for_classes(tree, splits)
        excess = np.maximum(evidence - _evidence_by_chance(model, tree, splits), 0)
        gains += np.bincount(columns, tree.falls(costs)[splits] * excess / np.maximum(evidence, 1), width)
        excesses += np.bincount(columns, excess, width)
        trees_using[columns] += 1
    gains[excesses < _LEAST_EXCESS * trees_using] = 0
    shares = gains / (gains.sum() or 1)
    order = np.argsort(-shares, kind="stable")[:_MOST_COLUMNS]
    return [(model.schema.names[column], shares.item(column)) for column in order if shares[column] >= _LEAST_SHARE]


def _evidence_for_classes(tree: Tree, splits: Array) -> Array:
    """The G statistic, which is like chi-squared. It counts each row once, however often it was drawn."""
    bits = tree.sizes * impurities(tree.counts.astype(float), "entropy")
    return 2 * math.log(2) * tree.falls(bits)[splits]


def _evidence_for_numbers(tree: Tree, splits: Array) -> Array:
    """The square of Student's or Welch's t, whichever is less. One far-out row cannot make Welch's large."""
    unit = tree.deviations[0] or 1.0
    variances = (tree.deviations / unit) ** 2
    first = tree.first_children[splits].astype(np.int64)
    second = first + 1
    difference = (tree.means[first, 0] - tree.means[second, 0]) / unit
    pooled = variances[splits] * (1 / tree.sizes[first] + 1 / tree.sizes[second])
    separate = variances[first] / tree.sizes[first] + variances[second] / tree.sizes[second]
    # Nor can a branch of a few rows prove more than the odds against picking just those rows.
    smaller = np.minimum(tree.sizes[first], tree.sizes[second])
    most = 2 * smaller * np.log(tree.sizes[splits] / smaller)
    return np.minimum(difference**2 / np.maximum(np.maximum(pooled, separate), 1e-300), most)


def _evidence_by_chance(model: Model, tree: Tree, splits: Array) -> Array:
    """What noise would seldom exceed at each split: the mean of chi-squared, plus its spread and its long tail."""
    rows = tree.sizes[splits]
    columns = tree.columns[splits]
    categories = model.schema.category_counts[columns]
    ranges = model.training.ranges[columns]
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.where(ranges["whole"], np.fmin(ranges["high"] - ranges["low"] + 1, rows), rows)
    # Neighbouring thresholds give nearly the same split, so n of them count as about log n separate tries.
    tries = np.where(categories > 0, 1, np.maximum(1, 2 * np.log(values / 2)))
    nodes_of_this_size = tree.sizes[0] / rows
    surprise = _SURPRISE + np.log(tries * nodes_of_this_size * math.sqrt(len(model.schema)))
    freedom = _degrees_of_freedom(tree, splits, categories)
    return freedom + 2 * np.sqrt(freedom * surprise) + surprise


def _degrees_of_freedom(tree: Tree, splits: Array, categories: Array) -> Array:
    """One for each class but the first, and more for each of the node's categories past two."""
    rows = tree.sizes[splits]
    present = categories * -np.expm1(-rows / np.maximum(categories, 1))  # as if all were equally common
    of_categories = _FITTED_BY_SUBSETS * np.maximum(present - 2, 0)
    if tree.is_regression:
        return 1 + of_categories
    counts = tree.counts[splits]
    of_classes = np.maximum(np.count_nonzero(counts, axis=1) - 1, 1)
    # Categories of a row or two cannot fit more than all the impurity that those rows have.
    all_there_is = 2 * math.log(2) * rows * impurities(counts.astype(float), "entropy")
    return of_classes + np.minimum(of_categories * of_classes**0.25, all_there_is)
