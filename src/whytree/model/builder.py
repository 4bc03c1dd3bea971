"""Make a Tree from its splits and leaves, or from the parts in which it was grown."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels import node_bits
from whytree.kernels.layout import NO_OPTIMA, NODE
from whytree.model.spans import indices_in, leaf_spans, leaf_stats_where, make_leaves, starts_of
from whytree.model.tree import Tree, pack_trees


class Leaves(NamedTuple):
    """What a tree's leaves saw and predict. Each array has a row for each leaf, and a column for each class."""

    rows: Array
    weights: Array
    values: Array
    moments: Array  # for a numeric target, each leaf's mean and standard deviation; otherwise empty


class TreeBuilder:
    """Builds a binary tree, many nodes at a time.

    The root is node 0. A split's two children are adjacent and come after it. A node that is given no split is a leaf.
    """

    def __init__(self, size: int) -> None:
        self._nodes = np.zeros(size, NODE)
        self._nodes["rule"] = node_bits.LEAF

    def add_splits(self, nodes: Array, columns: Array, first_children: Array) -> None:
        """Make these nodes splits on these columns. Each then needs a threshold, or a test for blanks."""
        self._nodes["rule"][nodes] = columns << node_bits.COLUMN_SHIFT
        self._nodes["child"][nodes] = first_children

    def set_thresholds(self, nodes: Array, thresholds: Array, blanks_go_second: Array) -> None:
        """Values up to a split's threshold take its first branch."""
        self._nodes["test"][nodes] = thresholds.astype(np.float64).view(np.int64)
        self._nodes["rule"][nodes[blanks_go_second]] |= node_bits.BLANK_SECOND

    def set_blank_tests(self, nodes: Array) -> None:
        """Blanks take these splits' first branches, and all other values their second."""
        self._nodes["rule"][nodes] |= node_bits.IS_BLANK

    def build(self, leaves: Leaves, optima: Array = NO_OPTIMA) -> Tree:
        """The finished tree. Its `leaves` are in the order of their nodes, and any `optima` are by node."""
        leaf_stats, sizes = leaf_stats_where(leaves.weights != 0, leaves.rows, leaves.weights, leaves.values)
        make_leaves(self._nodes, np.flatnonzero(self._nodes["rule"] & node_bits.LEAF), sizes)
        return Tree(self._nodes, leaf_stats, leaves.moments, np.empty(0, np.int32), leaves.values.shape[1], optima)


class Graft(NamedTuple):
    """The leaf whose place a subtree takes."""

    part: int
    node: int


def grafted(parts: Sequence[Tree], grafts: Sequence[Graft]) -> tuple[Tree, Array]:
    """One tree from its top, `parts[0]`, and subtrees that each replace a leaf of an earlier part.

    Also returns, for each of its nodes, the place that the node had among all the parts' nodes laid end to end.
    """
    joined = end_to_end(parts)
    roots = starts_of(np.array([len(part) for part in parts]))
    origins = np.arange(len(joined))
    # From the last, since a subtree that is a single leaf may itself be replaced.
    for root, graft in reversed(list(zip(roots[1:].tolist(), grafts, strict=True))):
        origins[roots[graft.part] + graft.node] = origins[root]
    is_kept = np.ones(len(joined), bool)
    is_kept[roots[1:]] = False
    origins = origins[is_kept]
    nodes = joined.nodes[origins]
    new_places = np.cumsum(is_kept) - 1
    nodes["child"] = new_places[nodes["child"]]

    leaves = np.flatnonzero(nodes["rule"] & node_bits.LEAF)
    stat_starts, stat_counts = leaf_spans(nodes["test"][leaves])
    kept_stats = indices_in(stat_starts, stat_counts)
    moments = joined.moments[kept_stats] if joined.is_regression else joined.moments
    make_leaves(nodes, leaves, stat_counts)
    optima = joined.optima[origins] if len(joined.optima) else joined.optima
    return replace(
        joined, nodes=nodes, leaf_stats=joined.leaf_stats[kept_stats], moments=moments, optima=optima
    ), origins


def end_to_end(parts: Sequence[Tree]) -> Tree:
    """The parts' arrays joined, with every index counted from the start of the whole. No part links to another."""
    packed = pack_trees(parts)
    nodes = packed.nodes
    node_starts, stat_starts, member_starts = np.repeat(packed.starts[:-1], [len(part) for part in parts], axis=0).T
    is_leaf = nodes["rule"] & node_bits.LEAF != 0
    has_list = nodes["rule"] & (node_bits.LIST | node_bits.MULTIWAY) != 0
    nodes["child"] += node_starts.astype(np.uint32)
    nodes["test"] += np.where(is_leaf, stat_starts, 0)  # a span's start is in its low bits
    nodes["test"] += np.where(has_list, member_starts, 0)
    return Tree(nodes, packed.leaf_stats, packed.moments, packed.members, parts[0].width, packed.optima)
