"""Absolute error: a node's weighted median, and the gain of each cut.

The node's rows are put in order of their numbers once. A bit for each place in that order says which side of the cut
its row is on. As rows cross the cut, each side's median moves only a step or so, and so a sweep takes linear time.
"""

import math

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, bit_length, lowest_bit, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.grow.exact.sweeps import CutRange
from whytree.kernels.grow.objectives.state import Direction, Side
from whytree.kernels.grow.packing import row_of
from whytree.kernels.grow.sorting import sort_keys
from whytree.kernels.grow.state import Entries, GrowerContext, NodeStats
from whytree.kernels.node_bits import LOW_HALF

PLACES_PER_WORD = 32  # of an int64, so that no word is negative
_WORD_SHIFT = 5
_WHOLE_WORD = (1 << PLACES_PER_WORD) - 1
_LEFT = 0  # what a word is flipped by, for its bits to be the places on that side
_RIGHT = _WHOLE_WORD

# If most rows have one number, no cut moves a median, and all tie. Taking the first would peel off one value at a time,
# so ties go by squared error, at a share of the cost that is above the tolerance and below any real difference.
_TIE_BREAKING_SHARE = 1e-9
_TIES_BROKEN_FROM = 40  # rows. In fewer the first cut wins, as it does for every other loss.


@called
def summarise_median(samples: Array, target: int, weight: int, context: GrowerContext) -> None:
    """Put the node's rows in order of one target, and fill in its median and its cost."""
    params = context.params
    scratch = context.scratch
    n_targets = context.objective.n_targets
    keys = context.work.entries.keys
    for i in range(len(samples)):
        keys[i] = context.objective.ranks[at(row_of(samples[i], params) * n_targets + target)] << 32 | i
    sort_keys(keys, len(samples), context.work.entries.weight_counts, context.work.sort_scratch)

    numbers = scratch.ordered_numbers[target]
    weights = scratch.ordered_weights[target]
    middle = 0
    weight_below = 0
    weight_so_far = 0
    for place in range(len(samples)):
        sample = samples[at(keys[place] & LOW_HALF)]
        row = row_of(sample, params)
        numbers[place] = context.targets.numbers[at(row * n_targets + target)]
        weights[place] = sample >> params.weight_shift
        scratch.places[target, at(row)] = place
        if 2 * weight_so_far < weight:
            middle = place
            weight_below = weight_so_far
        weight_so_far += weights[place]

    median = numbers[at(middle)]
    if 2 * (weight_below + weights[at(middle)]) == weight:
        median = (median + numbers[at(middle + 1)]) / 2

    total = 0.0
    total_below = 0.0
    for place in range(len(samples)):
        numbers[place] -= median
        total += numbers[place] * weights[place]
        total_below += numbers[place] * weights[place] * (place < middle)
    whole = Side(weight, total, middle, weight_below, total_below)
    _keep(whole, scratch.lower_halves[target])
    scratch.summaries[target].centre = median
    scratch.summaries[target].cost = _cost_of(whole, numbers)


@inlined
def _keep(side: Side, record: Array) -> None:
    record[0] = side.total
    record[1] = side.middle
    record[2] = side.weight_below
    record[3] = side.total_below


@inlined
def _kept(weight: int, record: Array) -> Side:
    return Side(weight, record[0], int(record[1]), int(record[2]), record[3])


@inlined
def _next_place(place: int, on_left: Array, flip: int) -> int:
    """The first place on a side from this one up. There must be one."""
    word = place >> _WORD_SHIFT
    bits = (on_left[at(word)] ^ flip) & (-1 << (place & (PLACES_PER_WORD - 1)))
    while not bits:
        word += 1
        bits = on_left[at(word)] ^ flip
    return word << _WORD_SHIFT | lowest_bit(bits)


@inlined
def _previous_place(place: int, on_left: Array, flip: int) -> int:
    """The last place on a side before this one. There must be one."""
    word = place >> _WORD_SHIFT
    bits = (on_left[at(word)] ^ flip) & ((1 << (place & (PLACES_PER_WORD - 1))) - 1)
    while not bits:
        word -= 1
        bits = on_left[at(word)] ^ flip
    return word << _WORD_SHIFT | bit_length(bits) - 1


@inlined
def _with_row(side: Side, place: int, weight: int, number: float) -> Side:
    """The side once a row has joined it or, with a negative weight, left it."""
    weight_if_below = weight * (place < side.middle)
    return Side(
        weight=side.weight + weight,
        total=side.total + weight * number,
        middle=side.middle,
        weight_below=side.weight_below + weight_if_below,
        total_below=side.total_below + weight_if_below * number,
    )


@inlined
def _balanced(side: Side, numbers: Array, weights: Array, on_left: Array, flip: int) -> Side:
    """The side, with its middle moved to the first of its rows that brings the weight up to a half."""
    weight, total, middle, weight_below, total_below = side
    while 2 * weight_below >= weight:
        middle = _previous_place(middle, on_left, flip)
        weight_below -= weights[at(middle)]
        total_below -= weights[at(middle)] * numbers[at(middle)]
    middle = _next_place(middle, on_left, flip)
    while 2 * (weight_below + weights[at(middle)]) < weight:
        weight_below += weights[at(middle)]
        total_below += weights[at(middle)] * numbers[at(middle)]
        middle = _next_place(middle + 1, on_left, flip)
    return Side(weight, total, middle, weight_below, total_below)


@inlined
def _cost_of(side: Side, numbers: Array) -> float:
    """The weighted sum of a balanced side's distances from its median."""
    return numbers[at(side.middle)] * (2 * side.weight_below - side.weight) + side.total - 2 * side.total_below


@inlined
def _median_of(side: Side, numbers: Array, weights: Array, on_left: Array, flip: int) -> float:
    """A balanced side's median. If its weight parts exactly in half, that is midway between the halves."""
    upper = side.middle
    if 2 * (side.weight_below + weights[at(side.middle)]) == side.weight:
        upper = _next_place(side.middle + 1, on_left, flip)
    return (numbers[at(side.middle)] + numbers[at(upper)]) / 2


@called
def add_median_gains(
    entries: Entries, cuts: CutRange, direction: Direction, target: int, node: NodeStats, context: GrowerContext
) -> None:
    """Add one target's share to the gain of each cut. A cut that goes against the direction gets -inf."""
    keys, weight_counts, rows = entries
    scratch = context.scratch
    numbers = scratch.ordered_numbers[target]
    weights = scratch.ordered_weights[target]
    places = scratch.places[target]
    on_left = scratch.on_left
    summary = scratch.summaries[target]
    weight_shift = context.params.weight_shift
    weight = node.weight_count >> weight_shift
    share = 1 / context.objective.n_targets
    breaks_ties = (node.stop - node.start >= _TIES_BROKEN_FROM) & (summary.squares > 0)
    tie_scale = _TIE_BREAKING_SHARE * summary.cost * weight / summary.squares if breaks_ties else 0.0

    right = _kept(weight, scratch.lower_halves[target])
    left = Side(plain(0), 0.0, plain(places[at(rows[-cuts.n_blanks])]), plain(0), 0.0)
    mean = right.total / weight
    for i in range(-cuts.n_blanks, cuts.stop):
        place = plain(places[at(rows[i])])
        row_weight = weight_counts[i] >> weight_shift
        on_left[at(place >> _WORD_SHIFT)] |= 1 << (place & (PLACES_PER_WORD - 1))
        left = _with_row(left, place, row_weight, numbers[at(place)])
        right = _with_row(right, place, -row_weight, numbers[at(place)])
        if i < cuts.first or keys[at(i)] == keys[at(i + 1)]:
            continue

        left = _balanced(left, numbers, weights, on_left, plain(_LEFT))
        right = _balanced(right, numbers, weights, on_left, plain(_RIGHT))
        excess = left.total - left.weight * mean
        gain = summary.cost - _cost_of(left, numbers) - _cost_of(right, numbers)
        gain += tie_scale * excess * excess / (float(left.weight) * right.weight)
        if direction.sign and keys[at(i + 1)] != direction.blank:
            left_median = _median_of(left, numbers, weights, on_left, plain(_LEFT))
            right_median = _median_of(right, numbers, weights, on_left, plain(_RIGHT))
            gain = gain if direction.sign * (right_median - left_median) >= 0 else -math.inf
        scratch.gains[at(i)] += share * gain

    for i in range(-cuts.n_blanks, cuts.stop):
        on_left[at(places[at(rows[i])] >> _WORD_SHIFT)] = 0
