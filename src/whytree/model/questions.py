"""Questions: the two-way splits of some trees, taken out so that they can be asked in another order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whytree.arrays import Array
from whytree.kernels import node_bits
from whytree.kernels.layout import LEAF_STAT, NO_OPTIMA, NODE, PackedTrees
from whytree.model.builder import end_to_end
from whytree.model.spans import indices_in, list_spans, make_leaves
from whytree.model.tree import Tree


@dataclass(frozen=True, eq=False)
class Questions:
    """Split nodes that have no children yet."""

    nodes: Array
    members: Array  # the categories of those that list them

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def n_named(self) -> Array:
        """By question, the number of categories that it names."""
        kinds = self.nodes["rule"] & node_bits.KIND
        _, list_sizes = list_spans(self.nodes["test"])
        mask_sizes = np.bitwise_count(self.nodes["test"].astype(np.uint64))
        return np.select([kinds == node_bits.LIST, kinds == node_bits.MASK], [list_sizes, mask_sizes])

    def take(self, places: Array) -> "Questions":
        return Questions(self.nodes[places], self.members)

    def best(self, merits: Array, count: int) -> "Questions":
        """Up to so many different ones, with the most merit first. That of equal questions is added up."""
        tests = self.nodes["test"]
        rules = self.nodes["rule"]
        order = np.lexsort((tests, rules))
        is_new = np.append(True, (np.diff(tests[order]) != 0) | (np.diff(rules[order]) != 0))[: len(order)]
        totals = np.bincount(np.cumsum(is_new) - 1, merits[order])
        return self.take(order[is_new][np.argsort(-totals, kind="stable")[:count]])

    def sending_blanks(self, is_changed: Array, to_second: Array) -> "Questions":
        """A copy in which each flagged question sends a blank to the second branch, or else to the first."""
        nodes = self.nodes.copy()
        is_flipped = is_changed & (to_second != (nodes["rule"] & node_bits.BLANK_SECOND != 0))
        nodes["rule"][is_flipped] ^= node_bits.BLANK_SECOND
        return Questions(nodes, self.members)

    def as_stumps(self) -> PackedTrees:
        """For each a tree that can only be walked, whose leaves are nodes 1 and 2."""
        stump = np.zeros(3, NODE)
        make_leaves(stump, np.array([1, 2]), np.ones(2, np.int64))
        nodes = np.tile(stump, len(self))
        nodes[::3] = self.nodes
        nodes["child"][::3] = 1
        has_list = self.nodes["rule"] & node_bits.LIST != 0
        list_starts, list_sizes = np.where(has_list, list_spans(self.nodes["test"]), 0)
        nodes["test"][::3] -= list_starts  # each stump has only its own list
        starts = np.arange(len(self) + 1)[:, None] * [3, 2, 0]
        starts[1:, 2] = list_sizes.cumsum()
        members = self.members[indices_in(list_starts, list_sizes)]
        return PackedTrees(nodes, np.zeros(2 * len(self), LEAF_STAT), np.empty((0, 2)), members, starts, NO_OPTIMA)

    def as_tree(self, parents: Array, branches: Array, width: int) -> Tree:
        """The tree that asks them, whose leaves count nothing yet.

        Each but the first, which is the root, hangs from a branch, 0 or 1, of the earlier one that is its parent.
        """
        first_children = 1 + 2 * np.arange(len(self))
        places = np.zeros(len(self), np.int64)
        places[1:] = first_children[parents[1:]] + branches[1:]
        nodes = np.zeros(1 + 2 * len(self), NODE)
        nodes[places] = self.nodes
        nodes["child"][places] = first_children
        leaves = np.flatnonzero(nodes["child"] == 0)
        make_leaves(nodes, leaves, np.ones(len(leaves), np.int64))
        return Tree(nodes, np.zeros(len(leaves), LEAF_STAT), np.empty((0, 2)), self.members, width)


def questions_in(trees: Sequence[Tree]) -> Questions:
    """Every split of these trees, in order. None may be multiway."""
    joined = end_to_end(trees)
    return Questions(joined.nodes[~joined.is_leaf], joined.members)
