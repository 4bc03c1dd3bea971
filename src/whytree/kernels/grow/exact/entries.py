"""Condense a node's rows to entries sorted by one column: by histogram where that is cheap, or else by sorting."""

from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, lowest_bit, pick, take_flags
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.node_sums import label_of, row_of, weight_count_of
from whytree.kernels.grow.sorting import FEW, FEW_BITS, rank_all, sort_keys
from whytree.kernels.grow.state import Entries, GrowerParams, Node, Workspace
from whytree.kernels.layout import BINS
from whytree.kernels.node_bits import LOW_HALF

HISTOGRAMS = 4  # histograms that one pass over the rows fills


@inlined
def _enter(
    entries: Entries, place: int, key: int, sample: int, target_sum: int, node: Node, params: GrowerParams
) -> None:
    """One row as an entry."""
    if node.classes == 2:
        target_sum = pick(label_of(sample, params) == node.second, sample >> params.shift, 0)
    elif node.classes > 2:
        target_sum = label_of(sample, params)
    entries.keys[at(place)], entries.weight_counts[at(place)], entries.target_sums[at(place)] = (
        key,
        weight_count_of(sample, params),
        target_sum,
    )


@inlined
def few_by_bin(bins: Array, samples: Array, node: Node, params: GrowerParams, work: Workspace) -> int:
    """An entry for each row of a node of at most FEW, or a single key if they share it. Gives the count."""
    scratch, first, differences = work.scratch, bins[at(row_of(samples[0], params))], 0
    for i in range(len(samples)):
        key = bins[at(row_of(samples[i], params))]
        scratch[i], differences = key << FEW_BITS | i, differences | (key ^ first)
    if not differences:
        work.entries.keys[0] = first
        return 1
    rank_all(scratch, len(samples), after(scratch, FEW))
    for i in range(len(samples)):
        _enter(work.entries, scratch[FEW + i], scratch[i] >> FEW_BITS, samples[i], work.spare[i], node, params)
    return len(samples)


@called
def read_keys(planes: Array, coding: Any, samples: Array, params: GrowerParams, keys: Array) -> None:
    """keys[i] = the level of sample i << 32 | i."""
    bins, step, more = planes[at(coding.plane)], coding.per_bin << 32, min(coding.digits, 1)
    low = planes[at(coding.plane + more * coding.stride)]
    for i in range(len(samples)):
        row = at(row_of(samples[i], params))
        keys[i] = bins[row] * step + low[row] * (more << 32) + i
    for digit in range(1, coding.digits):
        plane, step = planes[at(coding.plane + (1 + digit) * coding.stride)], 1 << (32 + 8 * digit)
        for i in range(len(samples)):
            keys[i] += plane[at(row_of(samples[i], params))] * step


@called
def by_sorting(planes: Array, coding: Any, samples: Array, node: Node, params: GrowerParams, work: Workspace) -> None:
    """An entry for each row."""
    keys = work.entries.keys
    read_keys(planes, coding, samples, params, keys)
    sort_keys(keys, len(samples), work.entries.weight_counts, work.scratch)
    for place in range(len(samples)):
        i = at(keys[place] & LOW_HALF)
        _enter(work.entries, place, keys[place] >> 32, samples[i], work.spare[i], node, params)


@inlined
def _add_number(work: Workspace, cell: int, weight_count: int, target_sum: int) -> None:
    work.grid[at(2 * cell)] += weight_count
    work.grid[at(2 * cell + 1)] += target_sum
    work.flags[at(cell)] = 1


@inlined
def _add_pair(work: Workspace, cell: int, weight_count: int, second: int) -> None:
    work.grid[at(2 * cell + second)] += weight_count
    work.flags[at(cell)] = 1


@inlined
def _add_class(work: Workspace, cell: int, weight_count: int) -> None:
    work.grid[at(cell)] += weight_count
    work.flags[at(cell)] = 1


@called
def fill_histograms(
    planes: Array, slots: Array, count: int, samples: Array, node: Node, params: GrowerParams, work: Workspace
) -> None:
    """A histogram for each of the `count` planes in `slots`, in one pass.

    Rows often fall in the same bin as the last, and then must wait for its sum. Other columns' sums fill that wait.
    A paired histogram has two numbers a bin: each class's weight_count, or weight_count and target_sum. Others have a weight_count for each class.
    """
    a, b, c, d = planes[at(slots[0])], planes[at(slots[1])], planes[at(slots[2])], planes[at(slots[3])]
    if node.classes == 1:
        for i in range(len(samples)):
            row, weight_count, target_sum = (
                at(row_of(samples[i], params)),
                weight_count_of(samples[i], params),
                work.spare[i],
            )
            _add_number(work, a[row] + 0, weight_count, target_sum)
            if count > 1:
                _add_number(work, b[row] + BINS, weight_count, target_sum)
                if count > 2:
                    _add_number(work, c[row] + 2 * BINS, weight_count, target_sum)
                    if count > 3:
                        _add_number(work, d[row] + 3 * BINS, weight_count, target_sum)
    elif node.classes == 2:
        for i in range(len(samples)):
            row, weight_count = at(row_of(samples[i], params)), weight_count_of(samples[i], params)
            second = int(label_of(samples[i], params) == node.second)
            _add_pair(work, a[row] + 0, weight_count, second)
            if count > 1:
                _add_pair(work, b[row] + BINS, weight_count, second)
                if count > 2:
                    _add_pair(work, c[row] + 2 * BINS, weight_count, second)
                    if count > 3:
                        _add_pair(work, d[row] + 3 * BINS, weight_count, second)
    else:
        bits = params.shift - params.row_bits
        for i in range(len(samples)):
            row, weight_count, label = (
                at(row_of(samples[i], params)),
                weight_count_of(samples[i], params),
                label_of(samples[i], params),
            )
            _add_class(work, a[row] << bits | label, weight_count)
            if count > 1:
                _add_class(work, (b[row] + BINS) << bits | label, weight_count)
                if count > 2:
                    _add_class(work, (c[row] + 2 * BINS) << bits | label, weight_count)
                    if count > 3:
                        _add_class(work, (d[row] + 3 * BINS) << bits | label, weight_count)


@called
def empty_histogram(slot: int, last: int, node: Node, params: GrowerParams, work: Workspace) -> int:
    """An entry for each cell in use, up to the bin `last`. Gives their count, and leaves the histogram clear."""
    bits, (keys, weight_counts, target_sums), count = (
        params.shift - params.row_bits if node.classes > 2 else 0,
        work.entries,
        0,
    )
    flags, grid = after(work.flags, slot * BINS << bits), after(work.grid, slot * BINS << max(bits, 1))
    for word in range((((last + 1) << bits) + 63) >> 6):  # most nodes are small, so visit only the cells in use
        used = take_flags(flags, word << 6)
        while used:
            cell = word << 6 | lowest_bit(used)
            used &= used - 1
            if bits:
                key, weight_count, target_sum = cell >> bits, grid[at(cell)], cell & ((1 << bits) - 1)
                grid[at(cell)] = 0
            else:
                key, weight_count, target_sum = cell, grid[at(2 * cell)], grid[at(2 * cell + 1)]
                grid[at(2 * cell)] = grid[at(2 * cell + 1)] = 0
                if node.classes == 2:
                    weight_count, target_sum = weight_count + target_sum, target_sum >> params.shift
            keys[at(count)], weight_counts[at(count)], target_sums[at(count)] = key, weight_count, target_sum
            count += 1
    return count
