"""Carry out a split into two: make its test, and sort the node's samples into its branches."""

from typing import Any

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import append, load, store, strides
from whytree.kernels.compiler.lanes import LANES, lane_numbers
from whytree.kernels.grow.sorting import sort_keys
from whytree.kernels.grow.state import BLANKS_RIGHT, NO_BLANKS, Choice, GrowerParams, Node, Ordering, Split, Workspace
from whytree.kernels.node_bits import BLANK_SECOND, IS_BLANK, LIST, MASK, MASK_WIDTH, THRESHOLD

Test = tuple[int, int, bool]  # a node's `test`, the low byte of its `rule`, and whether the left is its first branch


@inlined
def part_in_two(
    coding: Any, choice: Choice, node: Node, params: GrowerParams, work: Workspace, ordering: Ordering, members: Array
) -> tuple[int, int, int]:
    """The node's test and kind, and the sample at which its second branch starts."""
    if coding.unordered:
        test, kind, left_is_first = _subset(coding, choice.split, node, params, work, ordering, members)
    else:
        test, kind, left_is_first = _threshold(coding, choice.split, node, params)
    sides, flip = work.sides[at(choice.slot)], 0 if left_is_first else 255
    return test, kind, _partition(node.start, node.stop, sides, flip, (choice.cut ^ flip) - (flip & 1), work)


@inlined
def _partition(start: int, stop: int, sides: Array, flip: int, cut: int, work: Workspace) -> int:
    """Move the samples whose side, flipped, is above the cut to the end. Gives where they start. Order is kept."""
    middle, moved, beyond = start, plain(0), load(work.samples, stop)
    for i in strides(0, stop - start):
        samples, keys = (
            load(work.samples, start + i),
            pick(lane_numbers() < stop - start - i, load(sides, i) ^ flip, 255),
        )
        middle = append(work.samples, middle, samples, keys <= cut)
        if stop - start <= LANES:  # all are in hand, so the rest can go straight to their places
            append(work.samples, middle, samples, keys > cut)
        else:
            moved = append(work.spare, moved, samples, keys > cut)
    if moved:
        for i in strides(0, stop - middle):
            store(work.samples, middle + i, load(work.spare, i))
    store(work.samples, stop, beyond)  # which the last lanes spoiled
    return middle


@inlined
def _threshold(coding: Any, split: Split, node: Node, params: GrowerParams) -> Test:
    """Until thresholds are placed, a test is two levels."""
    if split.high == coding.blank:
        return 0, IS_BLANK, split.blanks != BLANKS_RIGHT
    heavier_right = 2 * (split.left >> params.shift) < node.weight_count >> params.shift
    second = pick(split.blanks == NO_BLANKS, heavier_right, split.blanks == BLANKS_RIGHT)
    return split.low << 32 | split.high, THRESHOLD | BLANK_SECOND * second, True


@called
def _subset(
    coding: Any, split: Split, node: Node, params: GrowerParams, work: Workspace, ordering: Ordering, members: Array
) -> Test:
    """It names blanks if they are alone, or else the lighter branch, so that categories which the node never saw join
    the heavier."""
    blank, second, count, mask = coding.blank, True, plain(0), 0
    left_is_first = 2 * (split.left >> params.shift) <= node.weight_count >> params.shift
    if split.low == 1 and ordering.kept[0] == blank:
        left_is_first = True
    elif split.low == split.high - 1 and ordering.kept[at(split.low)] == blank:
        left_is_first = False
    for run in range(split.high):
        level, first = ordering.kept[run], (run < split.low) == left_is_first
        second &= not (first & (level == blank))
        ordering.order[at(count)] = level << 32
        mask |= (first & (level != blank)) << (level & 63)
        count += first & (level != blank)
    if count == 0:
        return 0, IS_BLANK, left_is_first
    if coding.levels <= MASK_WIDTH:
        return mask, MASK | BLANK_SECOND * second, left_is_first
    sort_keys(ordering.order, count, ordering.chosen, work.scratch)
    for i in range(count):
        members[i] = ordering.order[i] >> 32
    return count << 32, LIST | BLANK_SECOND * second, left_is_first
