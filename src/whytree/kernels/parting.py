"""Carry out a split: write its node, and sort the node's items into its branches."""

from typing import Any

from whytree.kernels.entries import read_levels
from whytree.kernels.intrinsics import at, plain
from whytree.kernels.jit import called, inlined, vectorised
from whytree.kernels.layout import BLANK_SECOND, IS_BLANK, LIST, LOW_HALF, MASK, MASK_WIDTH, MULTIWAY, THRESHOLD, Array
from whytree.kernels.nodes import row_of
from whytree.kernels.sorting import place_in, sort_keys
from whytree.kernels.state import BLANKS_RIGHT, NO_BLANKS, Node, Ordering, Rules, Split, Workspace

Test = tuple[int, int]  # a node's `test`, and the low byte of its `rule`


@inlined
def carry_out(
    planes: Array,
    coding: Any,
    split: Split,
    node: Node,
    rules: Rules,
    work: Workspace,
    ordering: Ordering,
    members: Array,
) -> tuple[int, int, int, int]:
    """The node's test and kind, the item at which its second branch starts, and its number of branches."""
    if coding.unordered and rules.multiway:
        test, kind = _by_category(planes, coding, split, node, rules, work, ordering, members)
        return test, kind, node.start, split.high
    if coding.unordered:
        test, kind = _by_subset(planes, coding, split, node, rules, work, ordering, members)
        sides, low, width = work.sides, plain(1), plain(1)
    else:
        (test, kind), sides, low, width = _by_threshold(planes, coding, split, node, rules, work)
    stay = _partition(work.items[at(node.start) : at(node.stop)], sides, low, width, rules, work.spare)
    return test, kind, node.start + stay, 2


@vectorised
def _partition(items: Array, sides: Array, low: int, width: int, rules: Rules, spare: Array) -> int:
    """Move items whose byte in `sides` is one of the `width` from `low` to the end. Gives how many stay.

    It has no branch to mispredict, and keeps rows ascending, so that later reads of a column go forwards.
    """
    stay, moved = 0, 0
    for i in range(len(items)):
        item = items[i]
        moves = at(sides[at(row_of(item, rules))] - low) < at(width)
        items[at(stay)] = spare[at(moved)] = item
        stay += 1 - moves
        moved += moves
    rest = items[at(stay) :]
    for i in range(moved):
        rest[i] = spare[i]
    return stay


@inlined
def _by_threshold(
    planes: Array, coding: Any, split: Split, node: Node, rules: Rules, work: Workspace
) -> tuple[Test, Array, int, int]:
    """The test, and the arguments for `_partition`. Until thresholds are placed, a test is two levels."""
    blank = coding.bins * coding.per_bin
    if split.high == blank:
        return (0, IS_BLANK), planes[at(coding.plane)], 0, coding.bins
    heavier_right = 2 * (split.left >> rules.shift) < node.mass >> rules.shift
    second = heavier_right if split.blanks == NO_BLANKS else split.blanks == BLANKS_RIGHT
    test = (split.low << 32 | split.high, THRESHOLD | BLANK_SECOND * second)
    low, high = split.low, split.high
    if coding.digits:
        low, high = int((low + 0.5) / coding.per_bin), int((high + 0.5) / coding.per_bin)  # faster than //
    if low < high:
        return test, planes[at(coding.plane)], high, coding.bins + second - high
    items, keys = work.items[at(node.start) : at(node.stop)], work.entries.keys
    read_levels(planes, coding, coding.digits, items, rules, keys)
    for i in range(len(items)):
        work.sides[at(row_of(items[i], rules))] = (keys[i] >> 32 >= split.high) & (keys[i] >> 32 < blank + second)
    return test, work.sides, 1, 1


@called
def _by_subset(
    planes: Array,
    coding: Any,
    split: Split,
    node: Node,
    rules: Rules,
    work: Workspace,
    ordering: Ordering,
    members: Array,
) -> Test:
    """Fills `work.sides`. The test names blanks if they are alone, or else the lighter branch, so that categories
    which the node never saw join the heavier."""
    blank, second, count, mask = coding.bins * coding.per_bin, True, plain(0), 0
    left_is_first = 2 * (split.left >> rules.shift) <= node.mass >> rules.shift
    if split.low == 1 and ordering.kept[0] == blank:
        left_is_first = True
    elif split.low == split.high - 1 and ordering.kept[at(split.low)] == blank:
        left_is_first = False
    for run in range(split.high):
        level, first = ordering.kept[run], (run < split.low) == left_is_first
        ordering.marks[at(level)] = not first
        second &= not (first & (level == blank))
        ordering.order[at(count)] = level << 32
        mask |= (first & (level != blank)) << (level & 63)
        count += first & (level != blank)
    items, keys = work.items[at(node.start) : at(node.stop)], work.entries.keys
    read_levels(planes, coding, coding.digits, items, rules, keys)
    for i in range(len(items)):
        work.sides[at(row_of(items[i], rules))] = ordering.marks[at(keys[i] >> 32)]
    if count == 0:
        return 0, IS_BLANK
    if coding.levels <= MASK_WIDTH:
        return mask, MASK | BLANK_SECOND * second
    sort_keys(ordering.order, count, ordering.chosen, work.scratch)
    for i in range(count):
        members[i] = ordering.order[i] >> 32
    return count << 32, LIST | BLANK_SECOND * second


@called
def _by_category(
    planes: Array,
    coding: Any,
    split: Split,
    node: Node,
    rules: Rules,
    work: Workspace,
    ordering: Ordering,
    members: Array,
) -> Test:
    """Sorts the items by branch. Blanks have the last branch if it is their own, and otherwise join the heaviest."""
    blanks_alone = ordering.kept[split.high - 1] == coding.bins * coding.per_bin
    size, members[0] = split.high + 1 - blanks_alone, split.low
    for branch in range(size - 1):
        members[branch + 1] = ordering.kept[branch]
    items, keys = work.items[node.start : node.stop], work.entries.keys
    read_branches(planes, coding, members[:size], items, rules, keys)
    sort_keys(keys, len(items), work.spare, work.scratch)
    for i in range(len(items)):
        work.spare[i] = items[keys[i] & LOW_HALF]
    for i in range(len(items)):
        items[i] = work.spare[i]
    return size << 32, MULTIWAY


@called
def read_branches(planes: Array, coding: Any, members: Array, items: Array, rules: Rules, keys: Array) -> None:
    """keys[i] = the branch of a multiway split that item i takes << 32 | i."""
    read_levels(planes, coding, coding.digits, items, rules, keys)
    for i in range(len(items)):
        place = place_in(members[1:], keys[i] >> 32)
        keys[i] = (place if place >= 0 else members[0]) << 32 | i
