"""The best split of a node on one column."""

import math
from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import inlined
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.exact.categories import (
    EVERY_SUBSET_UP_TO,
    every_subset,
    find_runs,
    one_branch_each,
    order_runs,
)
from whytree.kernels.grow.exact.entries import by_sorting, empty_histogram, few_by_bin
from whytree.kernels.grow.exact.sweeps import narrowed, sweep
from whytree.kernels.grow.random_draws import below, random_bits
from whytree.kernels.grow.state import (
    BLANKS_LEFT,
    BLANKS_RIGHT,
    NO_BLANKS,
    NO_SPLIT,
    Entries,
    GrowerParams,
    Measure,
    Node,
    Ordering,
    Split,
    Workspace,
)
from whytree.kernels.layout import BINS

SORT_UP_TO = 16  # rows: a histogram's fixed cost is more than sorting so few


@inlined
def wants_histogram(coding: Any, rows: int, node: Node, params: GrowerParams) -> bool:
    cells = (coding.bins + 1) << (params.shift - params.row_bits if node.classes > 2 else 0)
    return (rows > SORT_UP_TO) & (cells <= 32 * rows) & (coding.digits == 0)


@inlined
def _before_blanks(keys: Array, count: int, blank: int) -> int:
    while count and keys[at(count - 1)] == blank:
        count -= 1
    return count


@inlined
def _condense(planes: Array, coding: Any, slot: int, node: Node, params: GrowerParams, work: Workspace) -> int:
    """Fill `work.entries`. Gives their count."""
    samples = sliced(work.samples, node.start, node.stop)
    if slot >= 0:
        return empty_histogram(slot, min(coding.bins, BINS - 1), node, params, work)
    if (len(samples) <= SORT_UP_TO) & (coding.digits == 0):
        return few_by_bin(planes[at(coding.plane)], samples, node, params, work)
    by_sorting(planes, coding, samples, node, params, work)
    return len(samples)


@inlined
def _first(entries: Entries, count: int) -> Entries:
    return Entries(
        sliced(entries.keys, 0, count), sliced(entries.weight_counts, 0, count), sliced(entries.target_sums, 0, count)
    )


@inlined
def _best_cut(
    entries: Entries,
    present: int,
    at_random: bool,
    node_seed: int,
    node: Node,
    params: GrowerParams,
    measure: Measure,
    work: Workspace,
) -> tuple[float, int, int, int]:
    """The gain, the last entry on the left, the weight_count on the left, and where blanks go.

    Blanks are tried on the right, where they may also be alone, and then on the left.
    """
    keys, best = entries.keys, (-math.inf, present, present, present)
    blanks, first, stop = len(keys) - present, plain(0), min(present, len(keys) - 1)
    if at_random:
        pivot = keys[0] + below(random_bits(node_seed, plain(-2)), keys[at(present - 1)] - keys[0])
        for i in range(1, present):
            first += keys[i] <= pivot
        stop = first + 1
    for side in range(1 + (blanks > 0)):
        reach = (blanks * side, first, min(stop, present - side))
        if params.min_leaf_rows > 1 or node.min_leaf_weight > 1:
            reach = narrowed(entries.weight_counts, reach, node, params)
        gain, last, left = sweep(entries, reach, node, params, measure, work)
        if side == 0 or gain > best[0] + node.tolerance:
            best = (
                gain,
                min(last, len(keys) - 2),
                left,
                (BLANKS_LEFT if side else BLANKS_RIGHT) if blanks else NO_BLANKS,
            )
    return best


@inlined
def split_on(
    planes: Array,
    coding: Any,
    slot: int,
    node_seed: int,
    node: Node,
    params: GrowerParams,
    measure: Measure,
    work: Workspace,
    ordering: Ordering,
) -> tuple[Split, bool]:
    """The split, and whether the column has only one value here. `slot` is its filled histogram, or -1."""
    count = _condense(planes, coding, slot, node, params, work)
    entries, runs, present = _first(work.entries, count), plain(0), count
    if entries.keys[0] == entries.keys[at(count - 1)]:
        return NO_SPLIT, True
    if not coding.unordered:
        present = _before_blanks(entries.keys, count, coding.blank)
    else:
        runs = find_runs(entries, ordering)
        if params.multiway:
            return one_branch_each(entries, runs, coding.blank, node, params, measure, work, ordering), False
        if 2 < runs <= EVERY_SUBSET_UP_TO and node.classes > 2 and not params.forest:
            return every_subset(entries, runs, node, params, measure, work, ordering), False
        if runs > 2:
            classes, weight = sliced(work.present, 0, node.classes), node.weight_count >> params.shift
            # The same node_seed for every column, so that equal columns tie.
            order_runs(entries, runs, classes, weight, node.weight_count + node.start, params, ordering, work.scratch)
            entries = _first(ordering.entries, count)
    gain, last, left, blanks = _best_cut(
        entries, present, params.random_cuts and runs == 0, node_seed, node, params, measure, work
    )
    low, high = entries.keys[at(last)], entries.keys[at(last + 1)]
    if runs:
        return Split(gain, left, high if runs > 2 else 1, runs, NO_BLANKS, 0.0), False
    return Split(gain, left, low, high, blanks, 0.0), False
