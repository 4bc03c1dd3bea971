"""Send a table's rows down trees, a block of rows to each thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whytree.arrays import Array
from whytree.features.feature import Features
from whytree.kernels.layout import PackedTrees
from whytree.kernels.node_bits import KIND, LEAF
from whytree.kernels.predict.walker import LOCATION_WIDTH, OutOfBag, Rows, locate_trees, walk_row, walk_trees
from whytree.table.table import Table
from whytree.threads import in_threads, spans

_NO_SUMS = np.empty((0, 0))
_NO_LEAVES = np.empty((0, 0), np.int64)
_EVERY_TREE_VOTES: OutOfBag = (np.empty((0, 0), np.uint8), np.empty(0, np.int64), np.empty(0, np.int64))
_BLOCK_CELLS = 1 << 19  # each tree is brought into the cache once for so many values

# These count walks: rows times trees.
_THREADED_FROM = 20_000  # fewer do not repay handing the work to threads
_PROGRESS_FROM = 5_000_000  # fewer are over too soon to need a progress bar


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

        def add(rows: slice, values: Rows, only_thresholds: bool) -> None:
            walk_trees(self.trees, values, only_thresholds, hard, (sums[rows], _NO_LEAVES), _EVERY_TREE_VOTES)

        self._each_block(table, threads, add)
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

        def add(rows: slice, values: Rows, only_thresholds: bool) -> None:
            block_places = np.arange(rows.start, rows.stop) if places is None else places[rows]
            out_of_bag = (drawn, block_places, voters[rows])
            walk_trees(self.trees, values, only_thresholds, hard, (sums[rows], _NO_LEAVES), out_of_bag)

        self._each_block(table, threads, add)
        return sums, voters

    def mean_for_row(self, row: Array, hard: bool) -> tuple[Array, int]:
        """For one row, as `Features.by_row` gives it: the trees' mean, and the place of its highest value."""
        mean = np.zeros((1, self.width))
        top = walk_row(self.trees, row, self.only_thresholds, hard, mean)
        return mean, top

    def leaves(self, table: Table, threads: int) -> Array:
        """By row and tree, the leaf that it reaches."""
        leaves = np.empty((table.rows, len(self.trees)), np.int64)

        def find(rows: slice, values: Rows, only_thresholds: bool) -> None:
            walk_trees(self.trees, values, only_thresholds, False, (_NO_SUMS, leaves[rows]), _EVERY_TREE_VOTES)

        self._each_block(table, threads, find)
        return leaves

    def _each_block(self, table: Table, threads: int, visit: Callable[[slice, Rows, bool], None]) -> None:
        """Call `visit` with each block's rows, its values and `only_thresholds`. Each thread gets as many blocks."""
        n_walks = table.rows * len(self.trees)
        only_thresholds = self.only_thresholds  # found once, before the threads start
        if n_walks < _THREADED_FROM:
            threads = 1
        n_cells = table.rows * self.features.packed_width
        n_blocks = threads * max(1, -(-n_cells // (_BLOCK_CELLS * threads)))
        in_threads(
            lambda rows: visit(slice(rows.start, rows.stop), self.features.packed(table, rows), only_thresholds),
            spans(table.rows, -(-table.rows // n_blocks)),
            threads,
            "Predicting" if n_walks >= _PROGRESS_FROM else None,
        )
