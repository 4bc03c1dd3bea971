"""A model's trees as the attributes of ONNX's TreeEnsembleRegressor.

Each tree has a target to itself, and gives it the index of the votes of the leaf that a row reaches.

A node can only compare with one value. So a set of categories is a chain of tests for equality that share their true
branch, and a test that only a blank passes asks for a value under minus infinity.
"""

from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.export.flat import FlatModel, Test
from whytree.export.onnx.graph import GraphBuilder

_MODES = (b"BRANCH_LEQ", b"BRANCH_EQ", b"BRANCH_LT", b"LEAF")
_MAX_NODES = 1 << 24  # a leaf's number passes through float32, and a file holds at most 2 GB

# The fields have the names of the operator's attributes, less their prefix. A mode is an index in _MODES.
_INTEGER_FIELDS = ("treeids", "nodeids", "featureids", "truenodeids", "falsenodeids", "missing_value_tracks_true")
_NODE = np.dtype([*((name, np.int64) for name in _INTEGER_FIELDS), ("modes", np.int64), ("values", np.float64)])


class _Chains(NamedTuple):
    """The chain of nodes for each of a model's tests, without their links."""

    nodes: Array  # one chain after another
    starts: Array  # by test
    lengths: Array


def ensemble_attributes(graph: GraphBuilder, flat: FlatModel) -> dict[str, Any]:
    chains = _chains(flat.tests)
    n_leaves = len(flat.steps) + len(flat.roots)  # a binary tree has one more leaf than it has splits
    n_nodes = chains.lengths[flat.steps[:, 0]].sum() + n_leaves
    if n_nodes > _MAX_NODES:
        raise WhytreeError(
            f"ONNX would need {n_nodes:,} nodes, and holds {_MAX_NODES:,}; use fewer trees or larger leaves"
        )

    first_steps = [root for root in flat.roots if root >= 0]
    step_ends = dict(zip(first_steps, [*first_steps[1:], len(flat.steps)], strict=False))
    trees = []
    leaf_links = []
    for tree, root in enumerate(flat.roots):
        if root >= 0:
            nodes, links = _tree_nodes(flat.steps[root : step_ends[root]], root, chains)
        else:  # the tree is one leaf
            nodes = _leaves(1)
            links = np.array([root])
        nodes["treeids"] = tree
        nodes["nodeids"] = np.arange(len(nodes))
        trees.append(nodes)
        leaf_links.append(links)
    return _attributes(graph, np.concatenate(trees), -1 - np.concatenate(leaf_links))


def _comparisons(test: Test) -> tuple[bytes, list[float]]:
    """The mode of a test's nodes, and the value that each compares with."""
    if test.threshold is not None:
        return b"BRANCH_LEQ", [test.threshold]
    if test.members:
        return b"BRANCH_EQ", list(test.members)
    return b"BRANCH_LT", [-np.inf]


def _chains(tests: list[Test]) -> _Chains:
    comparisons = [_comparisons(test) for test in tests]
    lengths = np.array([len(values) for _, values in comparisons], np.int64)
    nodes = np.zeros(lengths.sum(), _NODE)
    nodes["modes"] = np.repeat([_MODES.index(mode) for mode, _ in comparisons], lengths)
    nodes["values"] = [value for _, values in comparisons for value in values]
    nodes["featureids"] = np.repeat([test.place for test in tests], lengths)
    nodes["missing_value_tracks_true"] = np.repeat([test.blank for test in tests], lengths)
    return _Chains(nodes, np.cumsum(lengths) - lengths, lengths)


def _leaves(count: int) -> Array:
    nodes = np.zeros(count, _NODE)
    nodes["modes"] = _MODES.index(b"LEAF")
    return nodes


def _tree_nodes(steps: Array, root: int, chains: _Chains) -> tuple[Array, Array]:
    """A tree's nodes, with a chain for each step and then the leaves; and each leaf's link to its votes."""
    tests = steps[:, 0]
    lengths = chains.lengths[tests]
    ends = np.cumsum(lengths)
    starts = ends - lengths
    n_splits = ends[-1]
    splits = chains.nodes[np.repeat(chains.starts[tests] - starts, lengths) + np.arange(n_splits)]

    links = steps[:, 1:].T  # a row for the values that pass, and a row for those that fail
    is_to_leaf = links < 0
    leaf_ids = n_splits + np.cumsum(is_to_leaf).reshape(links.shape) - 1
    if_passed, if_failed = np.where(is_to_leaf, leaf_ids, starts[np.maximum(links - root, 0)])
    splits["truenodeids"] = np.repeat(if_passed, lengths)
    splits["falsenodeids"] = np.arange(1, n_splits + 1)  # the next in the chain
    splits["falsenodeids"][ends - 1] = if_failed
    leaf_links = links[is_to_leaf]
    return np.concatenate([splits, _leaves(len(leaf_links))]), leaf_links


def _attributes(graph: GraphBuilder, nodes: Array, vote_rows: Array) -> dict[str, Any]:
    """The attributes for these nodes, whose leaves have these rows of votes."""
    leaves = nodes[nodes["modes"] == _MODES.index(b"LEAF")]
    return {
        **{f"nodes_{name}": nodes[name].tolist() for name in _INTEGER_FIELDS},
        "nodes_modes": [_MODES[mode] for mode in nodes["modes"].tolist()],
        "nodes_values_as_tensor": graph.tensor(nodes["values"]),
        "target_treeids": leaves["treeids"].tolist(),
        "target_ids": leaves["treeids"].tolist(),
        "target_nodeids": leaves["nodeids"].tolist(),
        "target_weights_as_tensor": graph.tensor(vote_rows.astype(float)),
    }
