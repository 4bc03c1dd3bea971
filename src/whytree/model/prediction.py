"""Send a table's rows down trees, a block of rows to each thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from whytree.arrays import Array
from whytree.features.feature import Features
from whytree.kernels.layout import PackedTrees
from whytree.kernels.node_bits import KIND, LEAF
from whytree.kernels.predict.row_sets import BLOCK_ROWS, room_for, room_for_ends, walk_sets
from whytree.kernels.predict.walker import (
    LOCATION_WIDTH,
    NODE_COUNT,
    OutOfBag,
    Outputs,
    locate_trees,
    walk_row,
    walk_trees,
)
from whytree.model.splits import features_split_on, renumber_features
from whytree.table.sparse import stored_rows
from whytree.table.table import Table
from whytree.threads import in_threads, spans

_NO_SUMS = np.empty((0, 0))
_NO_LEAVES = np.empty((0, 0), np.int64)
_EVERY_TREE_VOTES: OutOfBag = (np.empty((0, 0), np.uint8), np.empty(0, np.int64), np.empty(0, np.int64))
_BLOCK_CELLS = 1 << 19  # each tree is brought into the cache once for so many values

MAX_DENSE_WIDTH = 400  # a sparse row of so few columns is as quick to make dense, if many trees share that cost
_SPARSE_BLOCK_ROWS = 4 * BLOCK_ROWS  # which share the cost of making room
_FEW_TREES = 8  # for more, turning every column of a sparse matrix round is a small part of the work
_MIN_CELLS_PER_NODE = 16  # with fewer, finding which columns the nodes ask about takes longer than reading them all

# These count walks: rows times trees.
_THREADED_FROM = 20_000  # fewer do not repay handing the work to threads
_PROGRESS_FROM = 5_000_000  # fewer are over too soon to need a progress bar

_ArraysFor: TypeAlias = Callable[[slice], tuple[Outputs, OutOfBag]]  # gives some rows' part of each


@dataclass(frozen=True, eq=False)
class Walker:
    """Predicts with packed trees. Their answers are always added in order, so results do not depend on threads."""

    packs: Sequence[PackedTrees]
    width: int  # the number of classes, or 1
    features: Features  # those that the trees' splits name
    known_only_thresholds: bool = False  # if the caller knows that, it spares the search in `only_thresholds`

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Leave out the cached addresses, which would be wrong in a copy."""
        return Walker, (self.packs, self.width, self.features, self.known_only_thresholds)

    @cached_property
    def only_thresholds(self) -> bool:
        """Whether no split is on categories or on being blank, which allows a faster walk."""
        if self.known_only_thresholds:
            return True
        other_kinds = KIND & ~LEAF  # a threshold's kind has no bits
        return not any(np.bitwise_or.reduce(packed.nodes["rule"]) & other_kinds for packed in self.packs)

    @cached_property
    def trees(self) -> Array:
        """A row for each tree that says where its arrays lie, so that one call can walk the trees of every pack."""
        n_trees = sum(len(packed.starts) - 1 for packed in self.packs)
        locations = np.empty((n_trees, LOCATION_WIDTH), np.int64)
        first = 0
        for packed in self.packs:
            first = locate_trees(packed.nodes, packed.leaf_stats, packed.members, packed.starts, locations, first)
        return locations

    def sums(self, table: Table, threads: int, hard: bool = False) -> Array:
        """By row and class, the sum of the trees' predictions, or of their `hard` votes."""
        sums = np.zeros((table.rows, self.width))
        self._walk(table, threads, hard, lambda rows: ((sums[rows], _NO_LEAVES), _EVERY_TREE_VOTES))
        return sums

    def out_of_bag(
        self, table: Table, drawn: Array, threads: int, hard: bool = False, places: Array | None = None
    ) -> tuple[Array, Array]:
        """Each row's summed predictions from the trees that left it out, and the number of those trees.

        `drawn` has a bit for each tree and training row. If the table is not just those rows, `places` says where each
        of its rows is among them, and is negative for a row that no tree could have drawn.
        """
        sums = np.zeros((table.rows, self.width))
        voters = np.zeros(table.rows, np.int64)
        drawn = np.require(drawn, requirements=["C", "W"])  # other flags would compile the kernel again

        def arrays_for(rows: slice) -> tuple[Outputs, OutOfBag]:
            block_places = np.arange(rows.start, rows.stop) if places is None else places[rows]
            return (sums[rows], _NO_LEAVES), (drawn, block_places, voters[rows])

        self._walk(table, threads, hard, arrays_for)
        return sums, voters

    def mean_for_row(self, row: Array, hard: bool) -> tuple[Array, int]:
        """For one row, as `Features.by_row` gives it: the trees' mean, and the place of its highest value."""
        mean = np.zeros((1, self.width))
        top = walk_row(self.trees, row, self.only_thresholds, hard, mean)
        return mean, top

    def leaves(self, table: Table, threads: int) -> Array:
        """By row and tree, the leaf that it reaches."""
        leaves = np.empty((table.rows, len(self.trees)), np.int64)
        self._walk(table, threads, False, lambda rows: ((_NO_SUMS, leaves[rows]), _EVERY_TREE_VOTES))
        return leaves

    def narrowed(self, table: Table) -> tuple["Walker", Table]:
        """The same trees and rows without the columns that no split asks about, if that spares much copying."""
        features = self.features
        n_cells = table.rows * features.packed_width
        if n_cells < _BLOCK_CELLS or table.is_sparse:
            return self, table
        if n_cells < _MIN_CELLS_PER_NODE * self.trees[:, NODE_COUNT].sum():
            return self, table
        is_asked = features.by_column(features_split_on(self.packs, np.ones(len(features), bool))) > 0
        is_asked[0] = True  # a leaf names the first column
        if 2 * is_asked.sum() > len(is_asked):
            return self, table
        packs = [packed._replace(nodes=packed.nodes.copy()) for packed in self.packs]
        new_numbers = np.cumsum(is_asked[features.sources]) - 1
        for packed in packs:
            renumber_features(packed, new_numbers)
        columns = np.flatnonzero(is_asked)
        walker = replace(self, packs=packs, features=Features(features.schema.narrowed(columns)))
        return walker, table.view_of(columns)

    def _walk(self, table: Table, threads: int, hard: bool, arrays_for: _ArraysFor) -> None:
        """Send the rows down the trees, into the arrays."""
        is_copied = isinstance(table.values, list) or self.features.has_derived
        walker, table = self.narrowed(table) if is_copied else (self, table)
        walker._walk_in_blocks(table, threads, hard, arrays_for)

    def _walk_in_blocks(self, table: Table, threads: int, hard: bool, arrays_for: _ArraysFor) -> None:
        """Send each block of rows down the trees, into its part of the arrays. Each thread gets as many blocks."""
        n_walks = table.rows * len(self.trees)
        if n_walks < _THREADED_FROM:
            threads = 1
        if table.is_thin and (len(table.schema) > MAX_DENSE_WIDTH or len(self.trees) <= _FEW_TREES):
            n_blocks = -(-table.rows // _SPARSE_BLOCK_ROWS)
            walk = self._sparse_walk(table, hard, arrays_for)
        else:
            n_blocks = -(-table.rows * self.features.packed_width // _BLOCK_CELLS)
            walk = self._dense_walk(table, hard, arrays_for)
        n_blocks = threads * max(1, -(-n_blocks // threads))
        doing = "Predicting" if n_walks >= _PROGRESS_FROM else None
        in_threads(walk, spans(table.rows, -(-table.rows // n_blocks)), threads, doing)

    def _dense_walk(self, table: Table, hard: bool, arrays_for: _ArraysFor) -> Callable[[range], None]:
        only_thresholds = self.only_thresholds  # found once, before the threads start

        def walk(rows: range) -> None:
            values = self.features.packed(table, rows)
            walk_trees(self.trees, values, only_thresholds, hard, *arrays_for(slice(rows.start, rows.stop)))

        return walk

    def _sparse_walk(self, table: Table, hard: bool, arrays_for: _ArraysFor) -> Callable[[range], None]:
        stored = stored_rows(table.values)
        is_asked = self._may_be_asked
        most_nodes = self.trees[:, NODE_COUNT].max()

        def walk(rows: range) -> None:
            starts = stored.starts[rows.start : rows.stop + 1]
            most_values = np.diff(np.append(starts[::BLOCK_ROWS], starts[-1])).max()
            work = (stored._replace(starts=starts), room_for(is_asked, most_values), room_for_ends(most_nodes))
            walk_sets(self.trees, work, hard, *arrays_for(slice(rows.start, rows.stop)))

        return walk

    @cached_property
    def _may_be_asked(self) -> Array:
        """By feature, whether a split may ask about it. Many trees ask about nearly all, and are slow to say which."""
        every_feature = np.ones(len(self.features), bool)
        return features_split_on(self.packs, every_feature) if len(self.trees) <= _FEW_TREES else every_feature
