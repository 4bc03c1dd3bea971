"""One tree: its shape, its conditions, and what the training rows at each node were like."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from whytree.arrays import Array
from whytree.impurity import joint_impurities
from whytree.kernels import node_bits
from whytree.kernels.layout import LEAF_STAT, NO_OPTIMA, PackedTrees
from whytree.kernels.prune.tree_passes import add_down, add_up
from whytree.model.conditions import Condition
from whytree.model.spans import indices_in, leaf_spans, leaf_stats_where, make_leaves
from whytree.model.splits import conditions_at


@dataclass(frozen=True, eq=False)
class Tree:
    """A fitted tree, in the arrays that `PackedTrees` describes. Nodes are numbered from the root, which is 0.

    Only leaves hold counts. What is known of the other nodes is summed from them when first asked for.
    """

    nodes: Array
    leaf_stats: Array
    moments: Array
    members: Array
    width: int  # the number of classes, or of numeric targets
    optima: Array = field(default_factory=lambda: NO_OPTIMA)

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def is_regression(self) -> bool:
        return len(self.moments) > 0

    @property
    def n_targets(self) -> int:
        """How many targets it predicts. A leaf's statistics count its rows once for each."""
        return int(self.optima.shape[1])

    @cached_property
    def is_leaf(self) -> Array:
        return np.asarray(self.nodes["rule"] & node_bits.LEAF != 0)

    @cached_property
    def is_multiway(self) -> Array:
        return np.asarray(self.nodes["rule"] & node_bits.MULTIWAY != 0)

    @cached_property
    def leaves_below(self) -> Array:
        """By node, the number of leaves in its subtree."""
        return self.summed_up(self.is_leaf).astype(np.int64)

    @property
    def leaf_count(self) -> int:
        return int(np.count_nonzero(self.is_leaf))

    @cached_property
    def features(self) -> Array:
        """The feature that each node splits on, or -1."""
        return np.where(self.is_leaf, -1, (self.nodes["rule"] >> node_bits.COLUMN_SHIFT).astype(np.int64))

    @property
    def first_children(self) -> Array:
        """By node, its first child, which its other children follow. A leaf's is itself."""
        return self.nodes["child"]

    @property
    def leaves_as_grown(self) -> Array:
        """The leaves in the order in which the grower finished them, which is the order of their training rows."""
        leaves = np.flatnonzero(self.is_leaf)
        stat_starts, _ = leaf_spans(self.nodes["test"][leaves])
        return leaves[np.argsort(stat_starts)]

    @cached_property
    def parents(self) -> Array:
        """By node, its parent. The root's is itself."""
        splits = np.flatnonzero(~self.is_leaf)
        first_children = self.nodes["child"][splits]
        parent_of_first = np.zeros(len(self), np.int64)
        parent_of_first[first_children] = splits
        # Siblings are adjacent, so a node's parent is that of the nearest first child at or before it.
        first_siblings = np.zeros(len(self), np.int64)
        first_siblings[first_children] = first_children
        return parent_of_first[np.maximum.accumulate(first_siblings)]

    @cached_property
    def branches(self) -> Array:
        """By node, the number of its children."""
        return np.bincount(self.parents[1:], minlength=len(self))

    @cached_property
    def depths(self) -> Array:
        """By node, the number of splits above it."""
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
        stack: list[tuple[int, Condition | None]] = [(0, None)]
        while stack:
            node, condition = stack.pop()
            yield node, condition
            if not self.is_leaf[node] and (opens is None or opens(node)):
                branches = list(zip(self.children(node), self.conditions(node), strict=True))
                if order is not None:
                    branches.sort(key=lambda branch: order[branch[0]])
                stack += reversed(branches)

    def path_to(self, node: int) -> list[int]:
        """The nodes from the root's child down to this one."""
        path = []
        while node:
            path.append(node)
            node = int(self.parents[node])
        return path[::-1]

    def conditions(self, node: int) -> Sequence[Condition]:
        """The condition for each branch of a split. Every row satisfies exactly one."""
        return conditions_at(self.nodes, self.members, node)

    def summed_up(self, values: Array) -> Array:
        """For each node, the sum of `values` over its subtree."""
        sums = np.array(values, np.float64, order="C")
        add_up(self.parents, sums.reshape(len(self), -1))
        return sums

    def summed_down(self, values: Array, shares: Array | None = None) -> Array:
        """For each node, its value plus its share (all, by default) of this sum for its parent."""
        sums = np.array(values, np.float64, order="C")
        add_down(self.parents, np.ones(len(self)) if shares is None else shares, sums.reshape(len(self), -1))
        return sums

    @cached_property
    def leaf_of_stat(self) -> Array:
        """The leaf that each of `leaf_stats` belongs to."""
        leaves = np.flatnonzero(self.is_leaf)
        starts, sizes = leaf_spans(self.nodes["test"][leaves])
        owners = np.empty(len(self.leaf_stats), np.int64)
        owners[indices_in(starts, sizes)] = np.repeat(leaves, sizes)
        return owners

    def _at_leaves(self, values: Array) -> Array:
        """A table by node and class of these values, one for each of `leaf_stats`. Its other cells are 0."""
        table = np.zeros((len(self), self.width))
        table[self.leaf_of_stat, self.leaf_stats["label"]] = values
        return table

    @cached_property
    def counts(self) -> Array:
        """Training rows, by node and class."""
        return self.summed_up(self._at_leaves(self.leaf_stats["rows"])).astype(np.int64)

    @cached_property
    def sizes(self) -> Array:
        """Training rows, by node."""
        at_leaves = np.bincount(self.leaf_of_stat, self.leaf_stats["rows"], len(self))
        return self.summed_up(at_leaves).astype(np.int64) // self.n_targets

    @cached_property
    def weights(self) -> Array:
        """Training weight, by node and class."""
        return self.summed_up(self._at_leaves(self.leaf_stats["weight"]))

    @cached_property
    def total_weights(self) -> Array:
        """Training weight, by node."""
        return self.summed_up(np.bincount(self.leaf_of_stat, self.leaf_stats["weight"], len(self))) / self.n_targets

    @cached_property
    def means(self) -> Array:
        """By node, the true share of each class, or the true mean."""
        if not self.is_regression:
            return np.asarray(self.weights * self.n_targets / self.weights.sum(axis=1, keepdims=True))
        leaf_means = self._at_leaves(self.moments[:, 0])
        shares = self.weights / self.weights[0]  # unlike weights, shares keep the sums in range
        means = self.summed_up(leaf_means * shares) * (self.weights[0] / self.weights)
        return np.where(self.is_leaf[:, None], leaf_means, means)

    @cached_property
    def centres(self) -> Array:
        """By node, the answer with the least loss on its rows: its `means`, or under absolute error its median."""
        return self.optima["centre"] if len(self.optima) else self.means

    @cached_property
    def relative_means(self) -> Array:
        """By node, the mean of a numeric target, from 0 for the tree's lowest to 1 for its highest."""
        halves = self.means[:, 0] / 2  # so that their differences stay in range
        return (halves - halves.min()) / (np.ptp(halves) or 1)

    @property
    def deviations(self) -> Array:
        """By node, the standard deviation of its one numeric target."""
        return self.deviations_by_target[:, 0]

    @cached_property
    def deviations_by_target(self) -> Array:
        """By node and numeric target, the standard deviation."""
        # A node's sum of squares is that within each leaf below it, plus that between siblings at each split.
        within = self._at_leaves(self.moments[:, 1])
        between = self.means - self.means[self.parents]
        units = np.maximum(within.max(axis=0), np.abs(between).max(axis=0))  # which keep the squares in range
        units[units == 0] = 1
        by_target = (self.weights * (between / units) ** 2).T
        squares_between = np.column_stack([np.bincount(self.parents, squares, len(self)) for squares in by_target])
        squares = self.weights * (within / units) ** 2 + squares_between
        return np.asarray(np.sqrt(self.summed_up(squares) / self.weights) * units)

    @cached_property
    def values(self) -> Array:
        """By node, what a leaf predicts; for other nodes, their centres."""
        return np.where(self.is_leaf[:, None], self._at_leaves(self.leaf_stats["value"]), self.centres)

    @cached_property
    def mean_values(self) -> Array:
        """By node, the weighted mean of what the leaves at or below it predict."""
        weights = self.total_weights
        leaf_shares = weights / weights[0] * self.is_leaf
        means = self.summed_up(self.values * leaf_shares[:, None]) * (weights[0] / weights)[:, None]
        return np.where(self.is_leaf[:, None], self.values, means)

    def impurities(self, criterion: str, relative: bool = False) -> Array:
        """By node, its impurity. A `relative` variance is a share of the root's, which is in range for any target."""
        if not self.is_regression:
            return joint_impurities(self.weights, criterion, self.n_targets)
        if len(self.optima):
            return self.optima["impurity"].mean(axis=1)
        unit = (self.deviations_by_target[0].max() or 1) if relative else 1
        return ((self.deviations_by_target / unit) ** 2).mean(axis=1)

    def cost_decreases(self, costs: Array) -> Array:
        """By node, its cost less its children's."""
        return costs - np.bincount(self.parents[1:], costs[1:], len(self))

    def nodes_under(self, splits: Array) -> Array:
        """By node, whether it is the root or a child of one of the flagged splits."""
        is_under = splits[self.parents]
        is_under[0] = True
        return is_under

    def pruned(self, splits: Array) -> "Tree":
        """The tree with only the flagged splits, whose ancestors must be flagged. Leaves predict their centres."""
        is_kept = self.nodes_under(splits)
        leaves = np.flatnonzero(is_kept & ~splits)
        leaf_stats, leaf_of_stat = self._stats_merged_into(leaves)
        if self.is_regression:
            moments = np.column_stack([self.means[leaves].ravel(), self.deviations_by_target[leaves].ravel()])
            leaf_stats["value"] = self.centres[leaves].ravel()
        else:
            moments = self.moments
            leaf_weights = np.bincount(leaf_of_stat, leaf_stats["weight"]) / self.n_targets
            leaf_stats["value"] = leaf_stats["weight"] / leaf_weights[leaf_of_stat]
        new_places = np.cumsum(is_kept) - 1
        nodes = self.nodes[is_kept]
        nodes["child"] = new_places[nodes["child"]]
        make_leaves(nodes, new_places[leaves], np.bincount(leaf_of_stat))
        optima = self.optima[is_kept] if len(self.optima) else self.optima
        return replace(self, nodes=nodes, leaf_stats=leaf_stats, moments=moments, optima=optima)

    def _stats_merged_into(self, leaves: Array) -> tuple[Array, Array]:
        """The statistics, without values, that these nodes would have as leaves; and the place in `leaves` of each."""
        marks = np.zeros(len(self))
        marks[leaves] = np.arange(len(leaves))
        new_owners = self.summed_down(marks).astype(np.int64)[
            self.leaf_of_stat
        ]  # each old leaf is under exactly one mark
        keys, merged_into = np.unique(new_owners * self.width + self.leaf_stats["label"], return_inverse=True)
        leaf_stats = np.empty(len(keys), LEAF_STAT)
        leaf_stats["label"] = keys % self.width
        leaf_stats["rows"] = np.bincount(merged_into, self.leaf_stats["rows"])
        leaf_stats["weight"] = np.bincount(merged_into, self.leaf_stats["weight"])
        return leaf_stats, keys // self.width

    def predicting(self, values: Array) -> "Tree":
        """The same tree, with each leaf predicting its row of `values`. Its counts stay the true ones."""
        return self.with_leaves(self.counts, self.weights, values)

    def with_leaves(self, counts: Array, weights: Array, values: Array) -> "Tree":
        """The same splits, with leaves that take their rows of these tables, which are by node and class."""
        leaves = np.flatnonzero(self.is_leaf)
        is_needed = (values[leaves] != 0) | (counts[leaves] > 0)
        leaf_stats, sizes = leaf_stats_where(is_needed, counts[leaves], weights[leaves], values[leaves])
        moments = self.moments[np.argsort(self.leaf_of_stat, kind="stable")] if self.is_regression else self.moments
        nodes = self.nodes.copy()
        make_leaves(nodes, leaves, sizes)
        return replace(self, nodes=nodes, leaf_stats=leaf_stats, moments=moments, width=values.shape[1])

    def for_target(self, number: int, span: slice) -> "Tree":
        """The same splits, with only what is known of one of several targets, whose classes or number are this span."""
        labels = self.leaf_stats["label"]
        kept = np.flatnonzero((span.start <= labels) & (labels < span.stop))
        kept = kept[np.argsort(self.leaf_of_stat[kept], kind="stable")]
        leaf_stats = self.leaf_stats[kept]
        leaf_stats["label"] -= span.start
        leaves, sizes = np.unique(self.leaf_of_stat[kept], return_counts=True)
        nodes = self.nodes.copy()
        make_leaves(nodes, leaves, sizes)
        moments = self.moments[kept] if self.is_regression else self.moments
        return Tree(nodes, leaf_stats, moments, self.members, span.stop - span.start, self.optima[:, [number]])


def trees_of(packed: PackedTrees, width: int) -> list[Tree]:
    """Each of the packed trees, as views of their arrays."""
    trees = []
    for starts, stops in pairwise(packed.starts.tolist()):
        nodes, stats, members = map(slice, starts, stops)
        trees.append(
            Tree(
                packed.nodes[nodes],
                packed.leaf_stats[stats],
                packed.moments[stats],
                packed.members[members],
                width,
                packed.optima[nodes],
            )
        )
    return trees


def pack_trees(trees: Sequence[Tree]) -> PackedTrees:
    """Copies of these trees, laid end to end."""
    sizes = [(len(tree.nodes), len(tree.leaf_stats), len(tree.members)) for tree in trees]
    return PackedTrees(
        nodes=np.concatenate([tree.nodes for tree in trees]),
        leaf_stats=np.concatenate([tree.leaf_stats for tree in trees]),
        moments=np.concatenate([tree.moments for tree in trees]),
        members=np.concatenate([tree.members for tree in trees]),
        starts=np.cumsum([(0, 0, 0), *sizes], axis=0),
        optima=np.concatenate([tree.optima for tree in trees]),
    )
