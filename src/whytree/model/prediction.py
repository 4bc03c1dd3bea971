"""Send a table's rows down trees, a block of rows to each thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whytree.arrays import Array
from whytree.kernels.layout import PackedTrees
from whytree.kernels.node_bits import KIND, LEAF
from whytree.kernels.predict.walker import locate_trees, walk_row, walk_trees
from whytree.table.table import Table
from whytree.threads import in_threads, spans

_NO_SUMS, _NO_LEAVES = np.empty((0, 0)), np.empty((0, 0), np.int64)
_NONE_DRAWN = np.empty((0, 0), np.uint8), np.empty(0, np.int64), np.empty(0, np.int64)
_BLOCK_CELLS = 1 << 19  # each tree is brought into the cache once for so many values
_THREADED_FROM, _LONG_FROM = 20_000, 5_000_000  # rows times trees


@dataclass(frozen=True, eq=False)
class Walker:
    """Trees' answers are always added in the trees' order, so results do not depend on threads."""

    packs: Sequence[PackedTrees]
    width: int
    known_simple: bool = False  # spares the search for `only_thresholds`

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Walker, (self.packs, self.width, self.known_simple)  # not the addresses

    @cached_property
    def only_thresholds(self) -> bool:
        """Whether no split is on categories or on being blank, which allows a faster walk."""
        kinds = (np.bitwise_or.reduce(packed.nodes["rule"]) for packed in self.packs)
        return self.known_simple or not any(own & (KIND ^ LEAF) for own in kinds)

    @cached_property
    def trees(self) -> Array:
        """Where each tree's arrays lie, so that one call can walk every packed."""
        trees, first = np.empty((sum(len(packed.starts) - 1 for packed in self.packs), 6), np.int64), 0
        for packed in self.packs:
            first = locate_trees(packed.nodes, packed.leaf_stats, packed.members, packed.starts, trees, first)
        return trees

    def sums(self, table: Table, threads: int, hard: bool = False) -> Array:
        """By row, the sum of the trees' predictions or votes."""
        sums = np.zeros((table.rows, self.width))

        def add(rows: slice, values: Array, simple: bool) -> None:
            walk_trees(self.trees, values, simple, hard, sums[rows], _NO_LEAVES, *_NONE_DRAWN)

        self._each_block(table, threads, add)
        return sums

    def out_of_bag(
        self, table: Table, drawn: Array, threads: int, hard: bool = False, places: Array | None = None
    ) -> tuple[Array, Array]:
        """Each row's summed predictions from the trees that left it out, and the number of those trees.

        `drawn` has a bit for each tree and row. If these rows are only some of those, they have `places` among them,
        which are negative for any that were not on offer.
        """
        sums, voters = np.zeros((table.rows, self.width)), np.zeros(table.rows, np.int64)
        drawn = np.require(drawn, requirements=["C", "W"])

        def add(rows: slice, values: Array, simple: bool) -> None:
            own = np.arange(rows.start, rows.stop) if places is None else places[rows]
            walk_trees(self.trees, values, simple, hard, sums[rows], _NO_LEAVES, drawn, own, voters[rows])

        self._each_block(table, threads, add)
        return sums, voters

    def mean_for_row(self, row: Array, hard: bool) -> tuple[Array, int]:
        """For a matrix of one row, as `Table.by_row` gives it: the trees' mean, and the place of its highest value."""
        mean = np.zeros((1, self.width))
        return mean, walk_row(self.trees, row, self.only_thresholds, hard, mean)

    def leaves(self, table: Table, threads: int) -> Array:
        """By row and tree, the leaf that it reaches."""
        leaves = np.empty((table.rows, len(self.trees)), np.int64)

        def find(rows: slice, values: Array, simple: bool) -> None:
            walk_trees(self.trees, values, simple, False, _NO_SUMS, leaves[rows], *_NONE_DRAWN)

        self._each_block(table, threads, find)
        return leaves

    def _each_block(self, table: Table, threads: int, visit: Callable[[slice, Array, bool], None]) -> None:
        size, simple = table.rows * len(self.trees), self.only_thresholds
        threads = threads if size >= _THREADED_FROM else 1
        blocks = threads * max(1, -(-table.rows * len(table.schema) // (_BLOCK_CELLS * threads)))
        in_threads(
            lambda rows: visit(slice(rows.start, rows.stop), table.by_row(rows), simple),
            spans(table.rows, -(-table.rows // blocks)),
            threads,
            "Predicting" if size >= _LONG_FROM else None,
        )
