"""One tree: its shape, its conditions, and what the training rows at each node were like."""

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from whytree.arrays import Array
from whytree.impurity import impurities
from whytree.kernels import node_bits
from whytree.kernels.layout import LEAF_STAT, PackedTrees
from whytree.kernels.node_bits import LEAF, LOW_HALF, NAN_BITS
from whytree.kernels.prune.tree_passes import add_down, add_up
from whytree.model.conditions import Blank, Categories, Condition, Threshold


def span_sizes(tests: Array, leaf: bool) -> Array:
    return (tests >> 32) & (0xFFFF if leaf else LOW_HALF)


def spanned(starts: Array, sizes: Array) -> Array:
    """Every index in each span, one span after another."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


@dataclass(frozen=True, eq=False)
class Tree:
    """Only leaves hold counts. What is known of the other nodes is summed from them when first asked for."""

    nodes: Array
    leaf_stats: Array
    moments: Array
    members: Array
    width: int  # the number of classes, or 1

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def is_regression(self) -> bool:
        return len(self.moments) > 0

    @cached_property
    def is_leaf(self) -> Array:
        return np.asarray(self.nodes["rule"] & LEAF != 0)

    @cached_property
    def is_multiway(self) -> Array:
        return np.asarray(self.nodes["rule"] & node_bits.MULTIWAY != 0)

    @cached_property
    def leaves_below(self) -> Array:
        return self.summed_up(self.is_leaf).astype(np.int64)

    @property
    def leaf_count(self) -> int:
        return int(np.count_nonzero(self.is_leaf))

    @cached_property
    def columns(self) -> Array:
        """The column that each node splits on, or -1."""
        return np.where(self.is_leaf, -1, (self.nodes["rule"] >> node_bits.COLUMN_SHIFT).astype(np.int64))

    @property
    def first_children(self) -> Array:
        """By node, its first child, which its other children follow. A leaf's is itself."""
        return self.nodes["child"]

    @property
    def leaves_as_grown(self) -> Array:
        """The leaves in the order in which the grower finished them, which is the order of their training rows."""
        leaves = np.flatnonzero(self.is_leaf)
        return leaves[np.argsort(self.nodes["test"][leaves] & LOW_HALF)]

    @cached_property
    def parents(self) -> Array:
        """The root is its own."""
        splits, eldest = np.flatnonzero(~self.is_leaf), np.zeros(len(self), np.int64)
        eldest[self.nodes["child"][splits]] = splits + 1
        # Siblings are adjacent, so a node's parent is that of the nearest first child at or before it.
        return np.maximum(eldest[np.maximum.accumulate(np.where(eldest, np.arange(len(self)), 0))] - 1, 0)

    @cached_property
    def branches(self) -> Array:
        return np.bincount(self.parents[1:], minlength=len(self))

    @cached_property
    def depths(self) -> Array:
        return self.summed_down(np.ones(len(self))).astype(np.int64) - 1

    def children(self, node: int) -> range:
        first = int(self.nodes["child"][node])
        return range(first, first + self.branches[node])

    def walk(
        self, opens: Callable[[int], bool] | None = None, order: Sequence[int] | None = None
    ) -> Iterator[tuple[int, Condition | None]]:
        """Each node and the condition that leads to it, parents first, at any depth.

        It goes below only those nodes that it `opens`. Siblings come "yes" first, or else by their entries in `order`.
        """
        waiting: list[tuple[int, Condition | None]] = [(0, None)]
        while waiting:
            node, condition = waiting.pop()
            yield node, condition
            if not self.is_leaf[node] and (opens is None or opens(node)):
                branches = list(zip(self.children(node), self.conditions(node), strict=True))
                waiting += reversed(branches if order is None else sorted(branches, key=lambda own: order[own[0]]))

    def path_to(self, node: int) -> list[int]:
        """The nodes from the root's child down to this one."""
        path = []
        while node:
            path.append(node)
            node = int(self.parents[node])
        return path[::-1]

    def conditions(self, node: int) -> Sequence[Condition]:
        """One for each branch of a split. Every row satisfies exactly one."""
        test, _, rule = self.nodes.item(node)
        members = (
            self.members[test & LOW_HALF :][: test >> 32].tolist()
            if rule & (node_bits.LIST | node_bits.MULTIWAY)
            else ()
        )
        return _conditions(0 if members else test, rule, tuple(members))

    def summed_up(self, values: Array) -> Array:
        """For each node, the sum of `values` over its subtree."""
        sums = np.array(values, np.float64, order="C")
        add_up(self.parents, sums.reshape(len(self), -1))
        return sums

    def summed_down(self, values: Array, shares: Array | None = None) -> Array:
        """For each node, its own value plus its share (all, by default) of this sum for its parent."""
        sums = np.array(values, np.float64, order="C")
        add_down(self.parents, np.ones(len(self)) if shares is None else shares, sums.reshape(len(self), -1))
        return sums

    @cached_property
    def owners(self) -> Array:
        """The leaf that each leaf_stat belongs to."""
        leaves, owners = np.flatnonzero(self.is_leaf), np.empty(len(self.leaf_stats), np.int64)
        tests = self.nodes["test"][leaves]
        owners[spanned(tests & LOW_HALF, span_sizes(tests, True))] = np.repeat(leaves, span_sizes(tests, True))
        return owners

    def _at_leaves(self, values: Array) -> Array:
        table = np.zeros((len(self), self.width))
        table[self.owners, self.leaf_stats["label"]] = values
        return table

    @cached_property
    def counts(self) -> Array:
        """Training rows, by node and class."""
        return self.summed_up(self._at_leaves(self.leaf_stats["rows"])).astype(np.int64)

    @cached_property
    def sizes(self) -> Array:
        """Training rows, by node."""
        return self.summed_up(np.bincount(self.owners, self.leaf_stats["rows"], len(self))).astype(np.int64)

    @cached_property
    def weights(self) -> Array:
        """Training weight, by node and class."""
        return self.summed_up(self._at_leaves(self.leaf_stats["weight"]))

    @cached_property
    def total_weights(self) -> Array:
        """Training weight, by node."""
        return self.summed_up(np.bincount(self.owners, self.leaf_stats["weight"], len(self)))

    @cached_property
    def means(self) -> Array:
        """By node, the true share of each class, or the true mean."""
        if not self.is_regression:
            return np.asarray(self.weights / self.weights.sum(axis=1, keepdims=True))
        leaves = self._at_leaves(self.moments[:, 0])
        means = self.summed_up(leaves * (self.weights / self.weights[0])) * (self.weights[0] / self.weights)
        return np.where(self.is_leaf[:, None], leaves, means)

    @cached_property
    def relative_means(self) -> Array:
        """By node, the mean of a numeric target, from 0 for the tree's lowest to 1 for its highest."""
        halves = self.means[:, 0] / 2
        return (halves - halves.min()) / (np.ptp(halves) or 1)

    @cached_property
    def deviations(self) -> Array:
        """By node, the standard deviation of a numeric target."""
        weights, means = self.weights[:, 0], self.means[:, 0]
        within, between = self._at_leaves(self.moments[:, 1])[:, 0], means - means[self.parents]
        unit = max(within.max(), np.abs(between).max()) or 1.0  # keeps the squares in range
        squares = weights * (within / unit) ** 2 + np.bincount(self.parents, weights * (between / unit) ** 2, len(self))
        return np.asarray(np.sqrt(self.summed_up(squares) / weights) * unit)

    @cached_property
    def values(self) -> Array:
        """By node, what a leaf predicts; for other nodes, their true means."""
        return np.where(self.is_leaf[:, None], self._at_leaves(self.leaf_stats["value"]), self.means)

    def impurities(self, criterion: str, relative: bool = False) -> Array:
        """By node. A `relative` variance is a share of the root's, which keeps it in range for any target."""
        if not self.is_regression:
            return impurities(self.weights, criterion)
        return (self.deviations / (self.deviations[0] if relative and self.deviations[0] else 1)) ** 2

    def falls(self, costs: Array) -> Array:
        """By node, its cost less its children's."""
        return costs - np.bincount(self.parents[1:], costs[1:], len(self))

    def pruned(self, splits: Array) -> "Tree":
        """The tree that keeps only these splits, which must include their own ancestors. Leaves predict true means."""
        kept = splits[self.parents]
        kept[0] = True
        leaves, places = np.flatnonzero(kept & ~splits), np.cumsum(kept) - 1
        marks = np.zeros(len(self))
        marks[leaves] = np.arange(len(leaves))
        owners = self.summed_down(marks).astype(np.int64)[self.owners]
        cells, cell_of = np.unique(owners * self.width + self.leaf_stats["label"], return_inverse=True)
        leaf_stats, leaf_of = np.empty(len(cells), LEAF_STAT), cells // self.width
        leaf_stats["label"], leaf_stats["rows"] = cells % self.width, np.bincount(cell_of, self.leaf_stats["rows"])
        leaf_stats["weight"] = weights = np.bincount(cell_of, self.leaf_stats["weight"])
        moments = self.moments
        if self.is_regression:
            moments = np.column_stack([self.means[leaves, 0], self.deviations[leaves]])
        leaf_stats["value"] = moments[:, 0] if self.is_regression else weights / np.bincount(leaf_of, weights)[leaf_of]
        nodes = self.nodes[kept]
        nodes["child"] = places[nodes["child"]]
        return Tree(
            with_leaves(nodes, places[leaves], np.bincount(leaf_of)), leaf_stats, moments, self.members, self.width
        )

    def predicting(self, values: Array) -> "Tree":
        """The same tree, with each leaf predicting its row of `values`. Its counts stay the true ones."""
        leaves = np.flatnonzero(self.is_leaf)
        place, label = np.nonzero((values[leaves] != 0) | (self.counts[leaves] > 0))
        leaf_stats, cells = np.empty(len(place), LEAF_STAT), (leaves[place], label)
        leaf_stats["label"], leaf_stats["rows"] = label, self.counts[cells]
        leaf_stats["weight"], leaf_stats["value"] = self.weights[cells], values[cells]
        moments = self.moments[np.argsort(self.owners)] if self.is_regression else self.moments
        return Tree(
            with_leaves(self.nodes.copy(), leaves, np.bincount(place)), leaf_stats, moments, self.members, self.width
        )


@lru_cache(maxsize=1 << 14)  # a forest asks the same few questions many times
def _conditions(test: int, rule: int, codes: tuple[int, ...]) -> tuple[Condition, ...]:
    column, kind, second = rule >> node_bits.COLUMN_SHIFT, rule & node_bits.KIND, bool(rule & node_bits.BLANK_SECOND)
    if kind == node_bits.IS_BLANK:
        return Blank(column, True), Blank(column, False)
    if kind == node_bits.THRESHOLD:
        (value,) = struct.unpack("d", struct.pack("q", test))
        return Threshold(column, value, False, not second), Threshold(column, value, True, second)
    if kind == node_bits.MASK:
        codes = tuple(
            code for code in range(node_bits.MASK_WIDTH if test < 0 else test.bit_length()) if test >> code & 1
        )
    if kind != node_bits.MULTIWAY:
        return Categories(column, codes, False, not second), Categories(column, codes, True, second)
    # The branch that takes blanks also takes the categories that have no branch.
    rest, codes = codes[0], codes[1:]
    conditions = [Categories(column, (code,), False, False) for code in codes]
    own = codes[rest] if rest < len(codes) else None
    conditions[rest : rest + 1] = [Categories(column, tuple(code for code in codes if code != own), True, True, own)]
    return tuple(conditions)


def with_leaves(nodes: Array, leaves: Array, sizes: Array) -> Array:
    nodes["test"][leaves] = NAN_BITS | sizes << 32 | (np.cumsum(sizes) - sizes)
    nodes["child"][leaves], nodes["rule"][leaves] = leaves, LEAF
    return nodes


def trees_of(packed: PackedTrees, width: int) -> list[Tree]:
    """Views of the packed's arrays."""
    bounds = packed.starts.tolist()
    return [
        Tree(packed.nodes[a:x], packed.leaf_stats[b:y], packed.moments[b:y], packed.members[c:z], width)
        for (a, b, c), (x, y, z) in pairwise(bounds)
    ]


def pack_trees(trees: Sequence[Tree]) -> PackedTrees:
    sizes = [(0, 0, 0)] + [(len(tree.nodes), len(tree.leaf_stats), len(tree.members)) for tree in trees]
    nodes, leaf_stats, moments, members = (
        np.concatenate([getattr(t, part) for t in trees]) for part in PackedTrees._fields[:4]
    )
    return PackedTrees(nodes, leaf_stats, moments, members, np.cumsum(sizes, axis=0))
