"""Condense a node's rows to entries sorted by one column: by histogram where that is cheap, or else by sorting."""

from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, lowest_bit, pick, plain, take_flags
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import after, sliced
from whytree.kernels.grow.packing import label_of, row_of, weight_count_of
from whytree.kernels.grow.sorting import MAX_RANKED, POSITION_BITS, rank_all, sort_keys
from whytree.kernels.grow.state import GrowerContext, GrowerParams, NodeStats, Workspace
from whytree.kernels.layout import BINS
from whytree.kernels.node_bits import LOW_HALF

MAX_HISTOGRAMS = 4  # that one pass over the rows fills; `fill_histograms` is written out for so many
_FLAGS_PER_WORD = 64  # as `take_flags` reads them


@inlined
def write_entry(place: int, key: int, sample: int, target_sum: int, n_classes: int, context: GrowerContext) -> None:
    """Write one sample as an entry. The given `target_sum` counts only if the target is a number."""
    params = context.params
    if n_classes == 2:
        is_second = label_of(sample, params) == context.work.present_classes[1]
        target_sum = pick(is_second, sample >> params.weight_shift, 0)
    elif n_classes > 2:
        target_sum = label_of(sample, params)
    entries = context.work.entries
    entries.keys[at(place)] = key
    entries.weight_counts[at(place)] = weight_count_of(sample, params)
    entries.target_sums[at(place)] = target_sum


@inlined
def entries_by_ranking(bins: Array, samples: Array, n_classes: int, context: GrowerContext) -> int:
    """Write an entry for each of at most MAX_RANKED samples, or one key if they all share it. Returns how many."""
    work = context.work
    keys = work.sort_scratch
    first_bin = bins[at(row_of(samples[0], context.params))]
    differences = 0
    for i in range(len(samples)):
        sample_bin = bins[at(row_of(samples[i], context.params))]
        keys[i] = sample_bin << POSITION_BITS | i
        differences |= sample_bin ^ first_bin
    if not differences:
        work.entries.keys[0] = first_bin
        return 1
    ranks = after(keys, MAX_RANKED)
    rank_all(keys, len(samples), ranks)
    for i in range(len(samples)):
        write_entry(plain(ranks[i]), keys[i] >> POSITION_BITS, samples[i], work.spare[i], n_classes, context)
    return len(samples)


@called
def read_keys(coding: Any, samples: Array, keys: Array, context: GrowerContext) -> None:
    """Write the sort keys of these samples: keys[i] = the level of sample i << 32 | i."""
    params = context.params
    planes = context.codes.planes
    bins = planes[at(coding.plane)]
    bin_step = coding.per_bin << 32
    # One loop serves columns with and without a first digit: without, it reads the bins again and multiplies by 0.
    has_digits = min(coding.digits, 1)
    first_digits = planes[at(coding.plane + has_digits * coding.stride)]
    for i in range(len(samples)):
        row = at(row_of(samples[i], params))
        keys[i] = bins[row] * bin_step + first_digits[row] * (has_digits << 32) + i
    for digit in range(1, coding.digits):
        digits = planes[at(coding.plane + (1 + digit) * coding.stride)]
        step = 1 << (32 + 8 * digit)
        for i in range(len(samples)):
            keys[i] += digits[at(row_of(samples[i], params))] * step


@called
def entries_by_sorting(coding: Any, samples: Array, n_classes: int, context: GrowerContext) -> None:
    """Write an entry for each sample."""
    work = context.work
    keys = work.entries.keys
    read_keys(coding, samples, keys, context)
    sort_keys(keys, len(samples), work.entries.weight_counts, work.sort_scratch)
    for place in range(len(samples)):
        i = at(keys[place] & LOW_HALF)
        write_entry(place, keys[place] >> 32, samples[i], work.spare[i], n_classes, context)


@inlined
def _add_number(work: Workspace, cell: int, weight_count: int, target_sum: int) -> None:
    """For a number, a bin's cell has two sums: the weight_count and the target sum."""
    work.histograms[at(2 * cell)] += weight_count
    work.histograms[at(2 * cell + 1)] += target_sum
    work.cells_in_use[at(cell)] = 1


@inlined
def _add_one_of_two(work: Workspace, cell: int, weight_count: int, is_second: int) -> None:
    """For two classes, a bin's cell has two sums: each class's weight_count."""
    work.histograms[at(2 * cell + is_second)] += weight_count
    work.cells_in_use[at(cell)] = 1


@inlined
def _add_one_of_many(work: Workspace, cell: int, weight_count: int) -> None:
    """For more classes, a bin has a cell for each, which holds its weight_count."""
    work.histograms[at(cell)] += weight_count
    work.cells_in_use[at(cell)] = 1


@called
def fill_histograms(plane_numbers: Array, count: int, node: NodeStats, context: GrowerContext) -> None:
    """Fill a histogram for each of the first `count` of these planes, in one pass over the node.

    Rows often fall in the same bin as the last, and then must wait for its sum. Other columns' sums fill that wait.
    """
    params = context.params
    work = context.work
    samples = sliced(work.samples, node.start, node.stop)
    planes = context.codes.planes
    bins_0 = planes[at(plane_numbers[0])]
    bins_1 = planes[at(plane_numbers[1])]
    bins_2 = planes[at(plane_numbers[2])]
    bins_3 = planes[at(plane_numbers[3])]
    if node.n_classes == 1:
        for i in range(len(samples)):
            row = at(row_of(samples[i], params))
            weight_count = weight_count_of(samples[i], params)
            target_sum = work.spare[i]
            _add_number(work, plain(bins_0[row]), weight_count, target_sum)
            if count > 1:
                _add_number(work, bins_1[row] + BINS, weight_count, target_sum)
                if count > 2:
                    _add_number(work, bins_2[row] + 2 * BINS, weight_count, target_sum)
                    if count > 3:
                        _add_number(work, bins_3[row] + 3 * BINS, weight_count, target_sum)
    elif node.n_classes == 2:
        second_class = work.present_classes[1]
        for i in range(len(samples)):
            row = at(row_of(samples[i], params))
            weight_count = weight_count_of(samples[i], params)
            is_second = int(label_of(samples[i], params) == second_class)
            _add_one_of_two(work, plain(bins_0[row]), weight_count, is_second)
            if count > 1:
                _add_one_of_two(work, bins_1[row] + BINS, weight_count, is_second)
                if count > 2:
                    _add_one_of_two(work, bins_2[row] + 2 * BINS, weight_count, is_second)
                    if count > 3:
                        _add_one_of_two(work, bins_3[row] + 3 * BINS, weight_count, is_second)
    else:
        class_bits = params.weight_shift - params.row_bits
        for i in range(len(samples)):
            row = at(row_of(samples[i], params))
            weight_count = weight_count_of(samples[i], params)
            label = label_of(samples[i], params)
            _add_one_of_many(work, bins_0[row] << class_bits | label, weight_count)
            if count > 1:
                _add_one_of_many(work, (bins_1[row] + BINS) << class_bits | label, weight_count)
                if count > 2:
                    _add_one_of_many(work, (bins_2[row] + 2 * BINS) << class_bits | label, weight_count)
                    if count > 3:
                        _add_one_of_many(work, (bins_3[row] + 3 * BINS) << class_bits | label, weight_count)


@called
def entries_from_histogram(histogram: int, last_bin: int, n_classes: int, params: GrowerParams, work: Workspace) -> int:
    """Write an entry for each cell in use, and clear the histogram. Returns how many there are."""
    class_bits = params.weight_shift - params.row_bits if n_classes > 2 else 0
    keys, weight_counts, target_sums = work.entries
    cells_in_use = after(work.cells_in_use, histogram * BINS << class_bits)
    sums = after(work.histograms, histogram * BINS << max(class_bits, 1))
    n_entries = 0
    # Most nodes are small, so visit only the cells in use.
    for first_cell in range(0, (last_bin + 1) << class_bits, _FLAGS_PER_WORD):
        in_use = take_flags(cells_in_use, first_cell)
        while in_use:
            cell = first_cell | lowest_bit(in_use)
            in_use &= in_use - 1
            if class_bits:
                weight_count = sums[at(cell)]
                target_sum = cell & ((1 << class_bits) - 1)
                sums[at(cell)] = 0
            else:
                weight_count = sums[at(2 * cell)]
                target_sum = sums[at(2 * cell + 1)]
                sums[at(2 * cell)] = 0
                sums[at(2 * cell + 1)] = 0
                if n_classes == 2:  # those were the two classes' weight_counts
                    weight_count += target_sum
                    target_sum >>= params.weight_shift
            keys[at(n_entries)] = cell >> class_bits
            weight_counts[at(n_entries)] = weight_count
            target_sums[at(n_entries)] = target_sum
            n_entries += 1
    return n_entries
