"""The nodes that rows pass, in the form that scikit-learn's `decision_path` gives them."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from whytree.arrays import Array
from whytree.model.model import Model
from whytree.model.tree import Tree
from whytree.table.table import Table


def paths_by_tree(model: Model, table: Table, threads: int) -> list[Any]:
    """For each tree, a sparse matrix of the nodes that each row passes."""
    leaves = model.walker.leaves(table, threads)
    return [_paths_to(reached, tree) for tree, reached in zip(model.trees, leaves.T, strict=True)]


def _paths_to(leaves: Array, tree: Tree) -> Any:
    """A sparse matrix, by row and node, of the nodes on the way to each row's leaf."""
    ends = np.cumsum(tree.depths[leaves] + 1)
    passed = np.zeros(ends[-1] if len(ends) else 0, np.int64)
    nodes = leaves
    places = ends - 1
    while len(nodes):  # up a level at a time, filling each row's path from its end
        passed[places] = nodes
        has_parent = nodes > 0
        nodes = tree.parents[nodes[has_parent]]
        places = places[has_parent] - 1
    return csr_matrix((np.ones(len(passed), np.int64), passed, np.append(0, ends)), (len(ends), len(tree)))
