"""Key a column of categories by an order of them whose cuts hold a good subset.

For two classes or a number, the order of means holds the best subset. With more classes, each class counts as its
place on an axis: a random one, turned one step towards the direction in which the categories differ most.
"""

from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, as_float, at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import LOOKED_UP, append, load, look_up, store, strides
from whytree.kernels.compiler.lanes import Lanes, as_float32, as_int32, lane_numbers, same_bits, sum_of
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.binned.buffers import BinnedBuffers
from whytree.kernels.grow.binned.keys import read_levels
from whytree.kernels.grow.binned.scores import Scale, part_of, parts_of
from whytree.kernels.grow.binned.sums import by_histogram
from whytree.kernels.grow.random_draws import random_bits
from whytree.kernels.grow.sorting import rank_all, sort_numbers
from whytree.kernels.grow.state import GrowerParams, Node, Ordering, Workspace
from whytree.kernels.layout import BINS
from whytree.kernels.node_bits import LOW_HALF


@inlined
def draw_axis(node_seed: int, node: Node, ordering: Ordering) -> None:
    for part in range(node.classes):
        ordering.axis[part] = random_bits(node_seed, part) * 2.0**-63 if node.classes > 2 else part


@inlined
def _in_bins(part: int, first: int, binned: BinnedBuffers) -> Lanes:
    sums = binned.by_bin[at(part)]
    return load(sums, first + 1) - load(sums, first)


@inlined
def _means(
    first: int, node: Node, scale: Scale, params: GrowerParams, axis: Array, binned: BinnedBuffers
) -> tuple[Lanes, Lanes]:
    """Sixteen bins' mean targets, and their weights."""
    own = _in_bins(plain(0), first, binned)
    if scale.pair:
        weights, total = own & (1 << scale.pair) - 1, as_float32(own >> scale.pair)
    elif params.classes:
        weights, total = own, as_float32(own) * axis[0]
        for part in range(1, node.classes):
            own = _in_bins(part, first, binned)
            weights, total = weights + own, total + as_float32(own) * axis[part]
    else:
        weights, total = _in_bins(plain(1), first, binned), as_float32(own)
    return total / as_float32(max(weights, 1)), weights


@inlined
def _turn_by_bins(
    bins: int, node: Node, scale: Scale, params: GrowerParams, axis: Array, binned: BinnedBuffers
) -> None:
    total = as_float32(0)
    for first in strides(0, bins):
        means, weights = _means(first, node, scale, params, axis, binned)
        store(binned.scores, first, means)
        total = total + means * as_float32(weights)
    mean = sum_of(total) / scale.weight
    for part in range(node.classes):
        pull = as_float32(0)
        for first in strides(0, bins):
            pull = pull + (load(binned.scores, first) - mean) * as_float32(_in_bins(part, first, binned))
        axis[part] = sum_of(pull) / scale.weight


@called
def key_by_bins(
    number: int, node: Node, scale: Scale, params: GrowerParams, work: Workspace, axis: Array, binned: BinnedBuffers
) -> None:
    """For a slot whose keys are its categories already. It reads each row once, and does the rest in lanes."""
    count, slot, keys = node.stop - node.start, binned.slots[at(number)], work.sides[at(number)]
    low, bins, runs = slot.low, slot.high - slot.low + 1, plain(0)
    for part in range(parts_of(node, scale, params)):
        values, start, stop = part_of(part, node, scale, params, work, binned)
        by_histogram(keys, values, start, stop, slot.low, slot.high, binned.grid, after(binned.by_bin[part], 1))
    if node.classes > 2:
        _turn_by_bins(bins, node, scale, params, axis, binned)
    for first in strides(0, bins):
        means, weights = _means(first, node, scale, params, axis, binned)
        bits = same_bits(means)  # made into whole numbers in the same order, with the bin in their low byte
        in_order = (bits ^ (bits >> 31 & 2**31 - 1)) & -BINS | lane_numbers() + first
        runs = append(binned.names, runs, in_order, weights > 0)
    rank_all(binned.names, runs, binned.sums)
    listed, places = binned.listed[at(number)], binned.scores
    for run in range(runs):
        own, place = binned.names[run] & (BINS - 1), binned.sums[run]
        listed[at(place)], places[at(own)] = low + own, place
    if bins <= LOOKED_UP:
        for i in strides(0, count):
            store(keys, i, as_int32(look_up(places, as_int32(load(keys, i)) - low)))
    else:
        for i in range(count):
            keys[i] = int(places[at(keys[i] - low)])
    slot.low, slot.high, slot.runs = 0, runs - 1, runs


@inlined
def _find_means(count: int, binned: BinnedBuffers, ordering: Ordering) -> int:
    """Put the node's categories in `chosen`, and the bits of their mea target_sums in `order`. Gives how many."""
    runs = plain(0)
    for i in range(count):
        level = at(binned.levels[i])
        before = binned.cells[level]
        binned.cells[level], ordering.chosen[at(runs)] = before + (binned.pulls[i] << 32) + binned.weights[i], level
        runs += before == 0
    for run in range(runs):
        level = at(ordering.chosen[run])
        cell, binned.cells[level] = binned.cells[level], 0
        ordering.order[run] = as_bits((cell >> 32) / (cell & LOW_HALF))
    return runs


@inlined
def _turn_by_rows(runs: int, node: Node, work: Workspace, binned: BinnedBuffers, ordering: Ordering) -> None:
    means, start, total, weight = ordering.firsts, plain(0), 0.0, 0.0
    for run in range(runs):
        means[at(ordering.chosen[run])] = ordering.order[run]
    for part in range(node.classes):
        pull, own = 0.0, 0
        for i in range(at(start), at(work.ends[part])):
            pull, own = pull + binned.weights[i] * as_float(means[at(binned.levels[i])]), own + binned.weights[i]
        ordering.axis[part], work.left[part], start = pull, own, work.ends[part]
        total, weight = total + pull, weight + own
    longest = 1e-300
    for part in range(node.classes):
        ordering.axis[part] -= work.left[part] * (total / weight)
        longest = max(longest, abs(ordering.axis[part]))
    for part in range(node.classes):
        ordering.axis[part] /= longest


@called
def key_by_levels(
    planes: Array,
    coding: Any,
    number: int,
    scale: Scale,
    node: Node,
    params: GrowerParams,
    work: Workspace,
    ordering: Ordering,
    binned: BinnedBuffers,
) -> None:
    """For any column: its work goes by the rows. Past BINS categories, neighbours in the order share a key."""
    count, slot, keys = node.stop - node.start, binned.slots[at(number)], work.sides[at(number)]
    read_levels(planes, coding, count, binned)
    if not params.classes:
        for i in strides(0, count):
            store(binned.pulls, i, load(binned.target_sums, i) >> scale.pair)
    for turn in range(1 + (node.classes > 2)):
        start = 0
        for part in range(node.classes if params.classes else 0):
            steps = ordering.axis[part] * 2.0**30 / scale.weight
            for i in strides(start, work.ends[part]):
                store(binned.pulls, i, as_float32(load(binned.weights, i)) * steps)
            start = work.ends[part]
        runs = _find_means(count, binned, ordering)
        if runs <= 2 or turn or node.classes <= 2:
            break
        _turn_by_rows(runs, node, work, binned, ordering)
    sort_numbers(ordering.order, runs, ordering.kept, work.scratch)
    listed, share = binned.listed[at(number)], min(1.0, BINS / runs)
    for place in range(runs):
        listed[place] = level = ordering.chosen[at(ordering.order[place] & LOW_HALF)]
        ordering.marks[at(level)] = int(place * share)
    for i in range(count):
        keys[i] = ordering.marks[at(binned.levels[i])]
    slot.low, slot.high, slot.runs = 0, int((runs - 1) * share), runs


@inlined
def runs_up_to(key: int, slot: Any) -> int:
    """How many of a slot's categories have a key of at most this."""
    if slot.runs <= BINS:
        return key - slot.low + 1
    count = int((key + 1) * slot.runs / BINS) - 1
    while int(count * (BINS / slot.runs)) <= key:
        count += 1
    return count
