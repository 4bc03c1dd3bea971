"""Sum the terms of many classes in one pass, where a pass over the cuts for each class would take longer.

As a cut moves past a row, only the terms of that row's class change. By how much depends on the rows of its class that
come before it, which are found by comparing the class's rows in pairs. The changes are then summed by key.
"""

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import LOOKED_UP, load, store, strides
from whytree.kernels.compiler.lanes import LANES, Lanes, as_float32, as_int32, lane_numbers, max_of
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.binned.state import KEY_SHIFT, NodeSearch, Summand
from whytree.kernels.grow.binned.sums import by_histogram, total_of
from whytree.kernels.grow.lane_entropy import x_log_x
from whytree.kernels.layout import BINS

_PLACE_BITS = 23  # those that a key leaves in a lane, for a row's place in the node
# Terms are whole numbers of steps, so that their changes add up exactly. Entropy is under 16, and squares under 1.
_ENTROPY_STEPS = 2.0**26
_SQUARES_STEPS = 2.0**30

# Rough counts of instructions for one column.
_PER_ROW = 12
_PER_PAIR_IN_CLASS = 0.35
_PER_PASS = 75
_PER_PASS_AND_LANES = 60  # of cuts


@inlined
def pairs_pay(n_slots: int, search: NodeSearch) -> bool:
    """Whether this way is the cheaper."""
    n_classes = search.node.n_classes
    if (n_classes <= 2) | (search.scale.weight < LOOKED_UP) | (search.n_rows >> _PLACE_BITS != 0):
        return False
    n_cuts = 0
    for number in range(n_slots):
        slot = search.buffers.slots[number]
        n_cuts += 1 if slot.at_random else slot.high - slot.low
    n_pairs = 0
    start = 0
    for i in range(n_classes):
        n_pairs += (search.context.work.class_ends[i] - start) ** 2
        start = search.context.work.class_ends[i]
    by_pairs = n_slots * (_PER_ROW * search.n_rows + _PER_PAIR_IN_CLASS * n_pairs)
    return by_pairs < (n_classes - 2) * (_PER_PASS * n_slots + _PER_PASS_AND_LANES * n_cuts // LANES)


@inlined
def _term(weights: Lanes, search: NodeSearch) -> Lanes:
    shares = as_float32(weights) * (1 / search.scale.weight)
    return as_int32(
        x_log_x(shares) * _ENTROPY_STEPS if search.context.params.entropy else shares * shares * _SQUARES_STEPS
    )


@inlined
def _describe_classes(search: NodeSearch) -> int:
    """Fill `class_places` and `class_weights`. Returns the sum of the node's terms."""
    buffers = search.buffers
    terms = as_int32(0)
    start = plain(0)
    for place in range(search.node.n_classes):
        stop = search.context.work.class_ends[place]
        weights = as_int32(total_of(Summand(buffers.weights, start, stop)))
        terms = terms + _term(weights, search)
        for i in strides(start, stop):  # the next class writes over the lanes past this one
            store(buffers.class_places, i, as_int32(place))
            store(buffers.class_weights, i, weights)
        start = stop
    return max_of(terms)


@inlined
def _write_changes(keys: Array, search: NodeSearch) -> None:
    """Fill `projections` with each row's change to the terms on the left, and `target_sums` for those on the right.

    For entropy the two are added, in the first.
    """
    n_rows = search.n_rows
    buffers = search.buffers
    class_ends = search.context.work.class_ends
    orders = buffers.levels
    for i in strides(0, n_rows):
        store(orders, i, as_int32(load(keys, i)) << _PLACE_BITS | lane_numbers() + i)
    for i in strides(0, n_rows):
        first_class = buffers.class_places[at(i)]
        last_class = buffers.class_places[at(min(i + LANES, n_rows) - 1)]
        classes = load(buffers.class_places, i)
        own_orders = load(orders, i)
        before = as_int32(0)
        for row in range(at(class_ends[at(first_class - 1)] if first_class else 0), at(class_ends[at(last_class)])):
            comes_before = (classes == buffers.class_places[row]) & (own_orders > orders[row])
            before = pick(comes_before, before + buffers.weights[row], before)
        with_row = before + load(buffers.weights, i)
        whole = load(buffers.class_weights, i)
        on_left = _term(with_row, search) - _term(before, search)
        on_right = _term(whole - with_row, search) - _term(whole - before, search)
        store(buffers.projections, i, on_left + on_right if search.context.params.entropy else on_left)
        store(buffers.target_sums, i, on_right)


@called
def sum_terms_by_pairs(n_slots: int, search: NodeSearch) -> None:
    """Fill `scores` and `right_terms` with each side's terms, as passes would. `left_weights` must be filled."""
    buffers = search.buffers
    entropy = search.context.params.entropy
    weight = search.scale.weight
    node_terms = _describe_classes(search)
    right_sums = buffers.running_by_bin[0]
    first = plain(0)
    for number in range(n_slots):
        slot = buffers.slots[number]
        keys = search.context.work.sides[number]
        _write_changes(keys, search)
        by_histogram(
            keys,
            Summand(buffers.projections, 0, search.n_rows),
            slot.low,
            slot.high,
            buffers.histograms,
            buffers.left_sums,
        )
        if not entropy:
            by_histogram(
                keys,
                Summand(buffers.target_sums, 0, search.n_rows),
                slot.low,
                slot.high,
                buffers.histograms,
                after(right_sums, 1),
            )
        skipped = (buffers.cut_ids[at(first)] >> KEY_SHIFT & BINS - 1) - slot.low  # the keys before a random cut
        for i in strides(0, slot.stop - first):
            left_sums = load(buffers.left_sums, skipped + i)
            if entropy:
                left_terms = as_float32(left_sums + node_terms) * (1 / _ENTROPY_STEPS)
                right_terms = as_float32(0)
            else:
                left_weights = load(buffers.left_weights, first + i)
                left_terms = _unlike_pairs(left_sums, left_weights, weight)
                right_terms = _unlike_pairs(
                    load(right_sums, 1 + skipped + i) + node_terms, weight - left_weights, weight
                )
            store(buffers.scores, first + i, left_terms)
            store(buffers.right_terms, first + i, right_terms)
        first = slot.stop


@inlined
def _unlike_pairs(squares: Lanes, side_weights: Lanes, weight: int) -> Lanes:
    """A side's terms for Gini impurity, which are minus its pairs of unlike rows, from its classes' squared shares."""
    like_pairs = as_float32(squares) * (float(weight) * weight / _SQUARES_STEPS)
    return min(like_pairs - as_float32(side_weights) * as_float32(side_weights), 0) * 0.5
