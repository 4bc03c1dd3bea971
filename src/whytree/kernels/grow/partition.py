"""Carry out a split into two: make its test, and sort the node's samples into its branches."""

from typing import Any, NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import append, load, store, strides
from whytree.kernels.compiler.lanes import LANES, lane_numbers
from whytree.kernels.grow.sorting import sort_keys
from whytree.kernels.grow.split_rules import blanks_go_right
from whytree.kernels.grow.state import BLANKS_RIGHT, BestSplit, GrowerContext, NodeStats, Split, Workspace
from whytree.kernels.node_bits import BLANK_SECOND, IS_BLANK, LIST, MASK, MASK_WIDTH, THRESHOLD

_MAX_BYTE = 255


class Partition(NamedTuple):
    """A split that has been carried out."""

    test: int  # the node's `test`; if that is a span of members, it does not yet say where they start
    kind: int  # the low byte of the node's `rule`
    middle: int  # the sample at which the second of two branches starts
    n_branches: int


@inlined
def split_in_two(coding: Any, best: BestSplit, node: NodeStats, context: GrowerContext, members: Array) -> Partition:
    """Make the node's test and partition its samples. A list of categories is written to the front of `members`."""
    test, kind, left_is_first = test_for(coding, best.split, node.weight_count, context, members)
    middle = partition(node, context.work.sides[at(best.slot)], best.cut, left_is_first, context.work)
    return Partition(test, kind, middle, n_branches=2)


@inlined
def lacks_room(coding: Any, split: Split, members: Array) -> bool:
    """Whether a split's categories might not fit in `members`."""
    return coding.unordered != 0 and split.high + 1 > len(members)


@inlined
def test_for(
    coding: Any, split: Split, weight_count: int, context: GrowerContext, members: Array
) -> tuple[int, int, bool]:
    """The test and kind of a split into two, and whether its left is the first branch."""
    if coding.unordered:
        return _subset_test(coding, split, weight_count, context, members)
    if split.high == coding.blank:
        return 0, IS_BLANK, split.blanks != BLANKS_RIGHT
    test = split.low << 32 | split.high  # two levels, until thresholds are placed
    return test, THRESHOLD | pick(blanks_go_right(split, weight_count, context.params), BLANK_SECOND, 0), True


@inlined
def partition(node: NodeStats, sides: Array, cut: int, left_is_first: bool, work: Workspace) -> int:
    """Move the second branch's samples to the end of the node, and return where they start. Order is kept."""
    flip = 0
    if not left_is_first:  # turning the bytes upside down puts the right at or below the cut
        flip = _MAX_BYTE
        cut = _MAX_BYTE - cut - 1
    n_rows = node.stop - node.start
    middle = node.start
    n_moved = plain(0)
    beyond = load(work.samples, node.stop)
    for i in strides(0, n_rows):
        samples = load(work.samples, node.start + i)
        keys = pick(lane_numbers() < n_rows - i, load(sides, i) ^ flip, _MAX_BYTE)
        middle = append(work.samples, middle, samples, keys <= cut)
        if n_rows <= LANES:  # all are in hand, so the rest can go straight to their places
            append(work.samples, middle, samples, keys > cut)
        else:
            n_moved = append(work.spare, n_moved, samples, keys > cut)
    if n_moved:
        for i in strides(0, node.stop - middle):
            store(work.samples, middle + i, load(work.spare, i))
    store(work.samples, node.stop, beyond)  # which the last lanes spoiled
    return middle


@called
def _subset_test(
    coding: Any, split: Split, weight_count: int, context: GrowerContext, members: Array
) -> tuple[int, int, bool]:
    """The test and kind for a subset of categories, and whether the left is the first branch.

    The test names blanks if they are alone. Otherwise it names the lighter branch, so that categories which the node
    never saw join the heavier.
    """
    categories = context.categories
    weight_shift = context.params.weight_shift
    blank = coding.blank
    left_is_first = 2 * (split.left >> weight_shift) <= weight_count >> weight_shift
    if split.low == 1 and categories.best_levels[0] == blank:
        left_is_first = True
    elif split.low == split.high - 1 and categories.best_levels[at(split.low)] == blank:
        left_is_first = False
    blank_is_first = False
    n_named = plain(0)
    mask = 0
    for place in range(split.high):
        level = categories.best_levels[place]
        is_first = (place < split.low) == left_is_first
        is_named = is_first & (level != blank)
        blank_is_first |= is_first & (level == blank)
        categories.order[at(n_named)] = level << 32  # the next writes over it unless it is named, which spares a branch
        mask |= is_named << (level & (MASK_WIDTH - 1))
        n_named += is_named
    if n_named == 0:
        return 0, IS_BLANK, left_is_first
    blank_bit = 0 if blank_is_first else BLANK_SECOND
    if coding.levels <= MASK_WIDTH:
        return mask, MASK | blank_bit, left_is_first
    sort_keys(categories.order, n_named, categories.levels, context.work.sort_scratch)
    for i in range(n_named):
        members[i] = categories.order[i] >> 32
    return n_named << 32, LIST | blank_bit, left_is_first
