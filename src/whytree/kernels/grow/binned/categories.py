"""Key a column of categories by an order of them whose cuts hold a good subset.

For two classes or a number, the order of means holds the best subset. With more classes, each class counts as its
place on an axis: a random one, turned by one step of power iteration towards where the categories differ most.
"""

from typing import Any

from whytree.kernels.compiler.intrinsics import as_bits, as_float, at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import LOOKED_UP, append, load, look_up, store, strides
from whytree.kernels.compiler.lanes import Lanes, as_float32, as_int32, lane_numbers, same_bits, sum_of
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.binned.keys import read_levels
from whytree.kernels.grow.binned.scores import SUM_BITS, summand_of
from whytree.kernels.grow.binned.state import MAX_INT32, BinnedBuffers, NodeSearch
from whytree.kernels.grow.binned.sums import by_histogram
from whytree.kernels.grow.random_draws import TO_UNIT_RANGE, random_bits
from whytree.kernels.grow.sorting import rank_all, sort_numbers
from whytree.kernels.grow.state import CategoryBuffers, GrowerContext
from whytree.kernels.layout import BINS
from whytree.kernels.node_bits import LOW_HALF

_MAX_BINS_PER_ROW = 32  # over all passes. With more, summing a node by bin costs more than by row.
# The order of means fits a rare category's noise at once, and in the same way in every tree. So trees that pay no
# penalty use it at only one node in so many. Random orders part the categories slowly, and differently in each tree.
# Those nodes are the ones whose rows are a multiple of this, so that a reader of the tree can tell them.
ONE_IN_ORDER = 4
_MAX_SUM = 2.0**SUM_BITS
_MIN_AXIS_LENGTH = 1e-300  # so that an axis of zeros can be divided by its length


@inlined
def in_order_of(means: Lanes) -> Lanes:
    """Whole numbers in the same order as these floats, negative ones too."""
    bits = same_bits(means)
    return bits ^ (bits >> 31 & MAX_INT32)


@inlined
def key_categories(coding: Any, number: int, search: NodeSearch) -> None:
    """Order the categories of a slot whose keys are the column's bins, and key its rows by that order."""
    buffers = search.buffers
    slot = buffers.slots[at(number)]
    span = slot.high - slot.low
    if coding.digits == 0 and span <= 1:  # two categories are in order already
        slot.n_categories = 2
        buffers.slot_levels[at(number), 0] = slot.low
        buffers.slot_levels[at(number), 1] = slot.high
        return
    n_classes = search.node.n_classes
    for i in range(n_classes):
        search.context.categories.class_axis[i] = random_bits(search.seed, i) * TO_UNIT_RANGE if n_classes > 2 else i
    params = search.context.params
    is_trusted = params.trusts_categories and coding.levels > params.free_levels
    at_random = is_trusted and search.n_rows % ONE_IN_ORDER != 0
    if at_random or coding.digits or span * search.scale.n_passes > _MAX_BINS_PER_ROW * search.n_rows:
        _key_by_rows(coding, number, at_random, search)
    else:
        _key_by_bins(number, search)


@inlined
def _bin_sums(pass_number: int, first: int, buffers: BinnedBuffers) -> Lanes:
    """What a pass added up in each of sixteen bins."""
    running = buffers.running_by_bin[at(pass_number)]
    return load(running, first + 1) - load(running, first)


@inlined
def _bin_means(first: int, search: NodeSearch) -> tuple[Lanes, Lanes]:
    """Sixteen bins' mean targets, and their weights."""
    buffers = search.buffers
    packed_bits = search.scale.packed_bits
    sums = _bin_sums(plain(0), first, buffers)
    if packed_bits:
        weights = sums & (1 << packed_bits) - 1
        totals = as_float32(sums >> packed_bits)
    elif search.context.params.n_classes:
        axis = search.context.categories.class_axis
        weights = sums
        totals = as_float32(sums) * axis[0]
        for i in range(1, search.node.n_classes):
            class_weights = _bin_sums(i, first, buffers)
            weights = weights + class_weights
            totals = totals + as_float32(class_weights) * axis[i]
    else:
        weights = _bin_sums(plain(1), first, buffers)
        totals = as_float32(sums)
    return totals / as_float32(max(weights, 1)), weights


@inlined
def _turn_axis_by_bins(n_bins: int, search: NodeSearch) -> None:
    """Move each class's place on the axis to the covariance of its weight with the bins' means."""
    buffers = search.buffers
    weight = search.scale.weight
    totals = as_float32(0)
    for first in strides(0, n_bins):
        means, weights = _bin_means(first, search)
        store(buffers.scores, first, means)
        totals = totals + means * as_float32(weights)
    mean = sum_of(totals) / weight
    for i in range(search.node.n_classes):
        products = as_float32(0)
        for first in strides(0, n_bins):
            products = products + (load(buffers.scores, first) - mean) * as_float32(_bin_sums(i, first, buffers))
        search.context.categories.class_axis[i] = sum_of(products) / weight


@called
def _key_by_bins(number: int, search: NodeSearch) -> None:
    """Key a slot in which each bin is one category. It reads each row once, and does the rest in lanes."""
    node = search.node
    n_rows = search.n_rows
    scale = search.scale
    context = search.context
    buffers = search.buffers
    slot = buffers.slots[at(number)]
    keys = context.work.sides[at(number)]
    low = slot.low
    n_bins = slot.high - slot.low + 1
    for pass_number in range(scale.n_passes):
        running = after(buffers.running_by_bin[pass_number], 1)
        by_histogram(keys, summand_of(pass_number, search), slot.low, slot.high, buffers.histograms, running)
    if node.n_classes > 2:
        _turn_axis_by_bins(n_bins, search)
    sort_keys = buffers.cut_ids
    n_categories = plain(0)
    for first in strides(0, n_bins):
        means, weights = _bin_means(first, search)
        with_bins = in_order_of(means) & -BINS | lane_numbers() + first  # the bin takes the place of the low byte
        n_categories = append(sort_keys, n_categories, with_bins, weights > 0)
    ranks = buffers.left_sums
    rank_all(sort_keys, n_categories, ranks)
    levels = buffers.slot_levels[at(number)]
    key_by_bin = buffers.scores  # floats, as `look_up` needs
    for i in range(n_categories):
        category_bin = sort_keys[i] & (BINS - 1)
        rank = ranks[i]
        levels[at(rank)] = low + category_bin
        key_by_bin[at(category_bin)] = rank
    if n_bins <= LOOKED_UP:
        for i in strides(0, n_rows):
            store(keys, i, as_int32(look_up(key_by_bin, as_int32(load(keys, i)) - low)))
    else:
        for i in range(n_rows):
            keys[i] = int(key_by_bin[at(keys[i] - low)])
    slot.low = 0
    slot.high = n_categories - 1
    slot.n_categories = n_categories


@inlined
def _find_means(n_rows: int, categories: CategoryBuffers, buffers: BinnedBuffers) -> int:
    """Put the node's categories in `categories.levels`, and the bits of their means in `order`. Returns how many."""
    n_categories = plain(0)
    for i in range(n_rows):
        level = at(buffers.levels[i])
        before = buffers.sums_by_level[level]
        buffers.sums_by_level[level] = before + (buffers.projections[i] << 32) + buffers.weights[i]
        categories.levels[at(n_categories)] = level  # the next writes over it unless it is new, which spares a branch
        n_categories += before == 0
    for category in range(n_categories):
        level = at(categories.levels[category])
        sums = buffers.sums_by_level[level]
        buffers.sums_by_level[level] = 0
        categories.order[category] = as_bits((sums >> 32) / (sums & LOW_HALF))
    return n_categories


@inlined
def _turn_axis_by_rows(n_categories: int, n_classes: int, context: GrowerContext, buffers: BinnedBuffers) -> None:
    """As `_turn_axis_by_bins`, from each row's category's mean. The axis is scaled to lie between -1 and 1."""
    categories = context.categories
    axis = categories.class_axis
    class_weights = context.work.left_weights
    mean_by_level = categories.starts
    for category in range(n_categories):
        mean_by_level[at(categories.levels[category])] = categories.order[category]
    start = plain(0)
    total = 0.0
    weight = 0.0
    for i in range(n_classes):
        stop = context.work.class_ends[i]
        class_total = 0.0
        class_weight = 0
        for sample in range(at(start), at(stop)):
            class_total += buffers.weights[sample] * as_float(mean_by_level[at(buffers.levels[sample])])
            class_weight += buffers.weights[sample]
        axis[i] = class_total
        class_weights[i] = class_weight
        total += class_total
        weight += class_weight
        start = stop
    length = _MIN_AXIS_LENGTH
    for i in range(n_classes):
        axis[i] -= class_weights[i] * (total / weight)
        length = max(length, abs(axis[i]))
    for i in range(n_classes):
        axis[i] /= length


@called
def _key_by_rows(coding: Any, number: int, at_random: bool, search: NodeSearch) -> None:
    """Key a slot in a time that goes by its rows, not its bins. Past BINS categories, neighbours share a key."""
    node = search.node
    n_rows = search.n_rows
    scale = search.scale
    context = search.context
    buffers = search.buffers
    categories = context.categories
    read_levels(context.codes, coding, n_rows, buffers)
    if not context.params.n_classes:
        for i in strides(0, n_rows):
            store(buffers.projections, i, load(buffers.target_sums, i) >> scale.packed_bits)
    axis_is_final = at_random or node.n_classes <= 2
    while True:
        start = 0
        for place in range(node.n_classes if context.params.n_classes else 0):
            stop = context.work.class_ends[place]
            projection = categories.class_axis[place] * _MAX_SUM / scale.weight
            for i in strides(start, stop):
                store(buffers.projections, i, as_float32(load(buffers.weights, i)) * projection)
            start = stop
        n_categories = _find_means(n_rows, categories, buffers)
        if axis_is_final or n_categories <= 2:
            break
        _turn_axis_by_rows(n_categories, node.n_classes, context, buffers)
        axis_is_final = True
    for category in range(n_categories if at_random else 0):
        categories.order[category] = as_bits(random_bits(search.seed, category) * TO_UNIT_RANGE)
    sort_numbers(categories.order, n_categories, categories.best_levels, context.work.sort_scratch)
    levels = buffers.slot_levels[at(number)]
    keys_per_category = min(1.0, BINS / n_categories)
    for place in range(n_categories):
        level = categories.levels[at(categories.order[place] & LOW_HALF)]
        levels[place] = level
        categories.key_by_level[at(level)] = int(place * keys_per_category)
    keys = context.work.sides[at(number)]
    for i in range(n_rows):
        keys[i] = categories.key_by_level[at(buffers.levels[i])]
    slot = buffers.slots[at(number)]
    slot.low = 0
    slot.high = int((n_categories - 1) * keys_per_category)
    slot.n_categories = n_categories


@inlined
def categories_up_to(key: int, slot: Any) -> int:
    """How many of a slot's categories have a key of at most this."""
    if slot.n_categories <= BINS:
        return key - slot.low + 1
    count = int((key + 1) * slot.n_categories / BINS) - 1  # too few, so count on, rounding just as keying did
    while int(count * (BINS / slot.n_categories)) <= key:
        count += 1
    return count
