"""Partial dependence from a model's trees alone, with no rows to average over (Friedman 2001, section 8.2)."""

import numpy as np

from whytree.arrays import Array
from whytree.model.conditions import ANYWHERE
from whytree.model.model import Model
from whytree.model.tree import Tree, trees_of
from whytree.table.table import Table


def dependence_at(model: Model, points: Table, columns: Array) -> Array:
    """By point, the trees' mean answer if only these of its columns are known.

    At a split on any other column, each branch counts by its share of the training weight.
    """
    values = model.features.by_row(points, range(points.rows))
    is_known = np.isin(model.features.sources, columns)
    trees = (tree for packed in model.voting_packs for tree in trees_of(packed, model.outcome.width))
    return np.mean([_of_tree(tree, values, is_known) for tree in trees], axis=0)


def _of_tree(tree: Tree, values: Array, is_known: Array) -> Array:
    """One tree's answers. Only the splits on known features are visited, since the rest are the same for every point.

    A gate is the root, or a child of such a split. A point that passes one gets all that lies before the next gates.
    """
    is_asked = is_known[tree.features] & ~tree.is_leaf
    is_root = np.arange(len(tree)) == 0
    is_gate = tree.nodes_under(is_asked)
    gates = tree.summed_down(np.arange(len(tree)) * is_gate, 1.0 - is_gate).astype(np.int64)  # the nearest, by node
    shares = np.where(is_gate, 1, tree.total_weights / tree.total_weights[tree.parents])
    chances = tree.summed_down(is_root, shares) * tree.is_leaf
    behind = np.zeros(tree.values.shape)  # by gate
    np.add.at(behind, gates, chances[:, None] * tree.values)

    answers = np.tile(behind[0], (len(values), 1))
    passing = {0: np.arange(len(values))}  # by gate, the points that pass it
    for split in np.flatnonzero(is_asked).tolist():
        points = passing.get(gates[split])
        if points is None or not len(points):
            continue
        for child, condition in zip(tree.children(split), tree.conditions(split), strict=True):
            passing[child] = points[ANYWHERE.meeting(condition).holds(values[points, condition.feature])]
            answers[passing[child]] += behind[child]
    return answers
