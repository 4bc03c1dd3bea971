"""Send a table's rows down trees, a block of rows to each thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from whytree.kernels.layout import KIND, LEAF, Array, Grove
from whytree.kernels.walker import WALK, walk_trees
from whytree.table.table import Table
from whytree.threads import in_threads, spans

_NO_SKIPS, _NO_SUMS, _NO_LEAVES = np.empty((0, 0), np.uint8), np.empty((0, 0)), np.empty((0, 0), np.int64)
_WALKS = 128  # rows that go down a tree together: enough to overlap their loads, and few enough to stay in cache
_BLOCK_CELLS = 1 << 19  # each tree is brought into the cache once for so many values
_THREADED_FROM, _LONG_FROM = 20_000, 5_000_000  # rows times trees


def kinds_in(nodes: Array) -> int:
    return int(np.bitwise_or.reduce(nodes["rule"]))


@dataclass(frozen=True, eq=False)
class Walker:
    """Trees' answers are always added in the trees' order, so results do not depend on threads."""

    groves: Sequence[Grove]
    width: int

    @cached_property
    def only_thresholds(self) -> bool:
        """Whether no split is on categories or on being blank, which allows a faster walk."""
        return not any(kinds_in(grove.nodes) & (KIND ^ LEAF) for grove in self.groves)

    @cached_property
    def firsts(self) -> list[int]:
        """The number of each grove's first tree, and then the count of trees."""
        return [0, *accumulate(len(grove.starts) - 1 for grove in self.groves)]

    def sums(self, table: Table, threads: int, hard: bool = False, skip: Array | None = None) -> Array:
        """By row, the sum of the trees' predictions or votes. `skip` has a bit for each tree and row to leave out."""
        sums, width = np.zeros((table.rows, self.width)), len(table.schema)

        def add(rows: range, values: Array, plain: bool, scratch: Array) -> None:
            own, skips = sums[rows.start : rows.stop], _NO_SKIPS
            for grove, first, stop in self._placed:
                if skip is not None:
                    skips = skip[first:stop, rows.start // 8 : -(-rows.stop // 8)].copy()
                walk_trees(grove, values, width, plain, skips, hard, own, _NO_LEAVES, scratch)

        self._each_block(table, threads, add)
        return sums

    def leaves(self, table: Table, threads: int) -> Array:
        """By row and tree, the leaf that it reaches."""
        leaves, width = np.empty((table.rows, self.firsts[-1]), np.int64), len(table.schema)

        def find(rows: range, values: Array, plain: bool, scratch: Array) -> None:
            for grove, first, stop in self._placed:
                found = np.empty((len(rows), stop - first), np.int64)
                walk_trees(grove, values, width, plain, _NO_SKIPS, False, _NO_SUMS, found, scratch)
                leaves[rows.start : rows.stop, first:stop] = found

        self._each_block(table, threads, find)
        return leaves

    @cached_property
    def _placed(self) -> list[tuple[Grove, int, int]]:
        return list(zip(self.groves, self.firsts, self.firsts[1:], strict=False))

    def _each_block(self, table: Table, threads: int, visit: Callable[[range, Array, bool, Array], None]) -> None:
        def work(octets: range) -> None:
            rows = range(8 * octets.start, min(8 * octets.stop, table.rows))
            values = table.by_row(rows).ravel()
            plain = len(rows) > 1 and self.only_thresholds and not np.isnan(values.min())
            visit(rows, values, plain, np.empty((2, _WALKS), WALK))

        if table.rows == 1:  # a caller who asks row by row should not wait for the rest of this
            work(range(1))
            return
        size = table.rows * self.firsts[-1]
        threads = threads if size >= _THREADED_FROM else 1
        blocks = threads * max(1, -(-table.rows * len(table.schema) // (_BLOCK_CELLS * threads)))
        octets = -(-table.rows // 8)  # blocks start on whole bytes of `skip`
        in_threads(work, spans(octets, -(-octets // blocks)), threads, "Predicting" if size >= _LONG_FROM else None)
