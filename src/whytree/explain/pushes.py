"""Which of a column's words or parts pushed a row's prediction, and which way.

Each step of a path moves the mean from a node's to its child's, and the feature that was asked gets the credit. That
is Saabas's method, and costs one walk. SHAP values for single words would cost far more than those for columns.
"""

from weakref import WeakKeyDictionary

import numpy as np

from whytree.arrays import Array
from whytree.model.model import Model
from whytree.model.tree import trees_of
from whytree.table.table import Table


class _Steps:
    """The step into each node of all of a model's trees, which are numbered end to end."""

    def __init__(self, model: Model) -> None:
        parents, features, changes = [], [], []
        starts = [0]
        for packed in model.packs:
            for tree in trees_of(packed, model.outcome.width):  # not model.trees, which would keep every node's sums
                parents.append(np.where(tree.parents > 0, tree.parents + starts[-1], -1))
                features.append(tree.features[tree.parents])
                changes.append(tree.means - tree.means[tree.parents])
                starts.append(starts[-1] + len(tree))
        self.roots = np.array(starts[:-1])
        self.parents = np.concatenate(parents)  # -1 where that is a root, into which there is no step
        self.features = np.concatenate(features).clip(0)  # a tree of one leaf asks nothing, and changes nothing
        self.changes = np.concatenate(changes)  # by node and class


_steps: WeakKeyDictionary[Model, _Steps] = WeakKeyDictionary()


def feature_pushes(model: Model, table: Table, labels: Array, threads: int) -> Array:
    """By row and feature, how far its splits moved the trees' summed predictions for the row's entry in `labels`."""
    if model not in _steps:
        _steps[model] = _Steps(model)
    steps = _steps[model]
    pushes = np.zeros((table.rows, len(model.features)))
    nodes = (model.walker.leaves(table, threads) + steps.roots).ravel()
    rows = np.repeat(np.arange(table.rows), len(steps.roots))
    while len(nodes):  # every path takes one step up
        np.add.at(pushes.ravel(), rows * pushes.shape[1] + steps.features[nodes], steps.changes[nodes, labels[rows]])
        nodes = steps.parents[nodes]
        rows = rows[nodes >= 0]
        nodes = nodes[nodes >= 0]
    return pushes
