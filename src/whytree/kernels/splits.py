"""Choose a node's split: the best on each column tried, then the best of those."""

import math
from typing import Any, NamedTuple

from whytree.kernels.categories import (
    EVERY_SUBSET_UP_TO,
    charge_for,
    every_subset,
    find_runs,
    one_branch_each,
    order_runs,
)
from whytree.kernels.draws import below, random_bits
from whytree.kernels.entries import by_sorting, class_histogram, few_by_bin, paired_histogram
from whytree.kernels.intrinsics import at
from whytree.kernels.jit import called, inlined
from whytree.kernels.layout import Array, Codes
from whytree.kernels.state import BLANKS_LEFT, BLANKS_RIGHT, NO_BLANKS, Entries, Node, Ordering, Rules, Split, Workspace
from whytree.kernels.sweeps import paired_entropy, sweep_classes, sweep_paired

NO_SPLIT = Split(-math.inf, 0, 0, 0, NO_BLANKS, 0.0)
_ZOOM_UNDER = 4  # a node that spans fewer bins than this is cut between its exact values
_SORT_UP_TO = 16  # rows: a histogram's fixed cost is more than sorting so few


class Columns(NamedTuple):
    """What the search remembers about each column."""

    order: Array  # those on offer, shuffled as they are drawn
    constant: Array  # the start and stop of the last node in which it had one value
    scores: Array  # by place in `order`: gain and gain ratio


@inlined
def _condense(planes: Array, coding: Any, items: Array, rules: Rules, work: Workspace) -> tuple[int, int]:
    """Fill `work.entries`. Gives their count, and the number of levels that one key stands for."""
    exact = coding.digits > 0 and (rules.exact or coding.unordered != 0)
    if not exact:
        bins, cells = planes[at(coding.plane)], (coding.bins + 1) << (rules.shift - rules.row_bits)
        if len(items) <= _SORT_UP_TO and (len(items) < cells or not coding.unordered):
            count = few_by_bin(bins, items, rules, work)
        elif rules.classes <= 2:
            count = paired_histogram(bins, coding.bins, items, rules, work)
        elif cells <= 32 * len(items):
            count = class_histogram(bins, coding.bins, items, rules, work)
        else:
            count = by_sorting(planes, coding, 0, items, rules, work)
        if coding.digits == 0:
            return count, 1
        present = _before_blanks(work.entries.keys, count, coding.bins)
        if present == 0 or work.entries.keys[at(present - 1)] - work.entries.keys[0] >= _ZOOM_UNDER:
            return count, coding.per_bin
    return by_sorting(planes, coding, coding.digits, items, rules, work), 1


@inlined
def _before_blanks(keys: Array, count: int, blank: int) -> int:
    while count and keys[at(count - 1)] == blank:
        count -= 1
    return count


@inlined
def _first(entries: Entries, count: int) -> Entries:
    return Entries(entries.keys[: at(count)], entries.masses[: at(count)], entries.extras[: at(count)])


@inlined
def _best_cut(
    entries: Entries, present: int, luck: int, node: Node, rules: Rules, table: Array, work: Workspace
) -> tuple[float, int, int, int, int]:
    """The gain, the mass on the left, the keys on either side of the cut, and where blanks go.

    Blanks are tried on the right, where they may also be alone, and then on the left.
    """
    keys, best = entries.keys, (-math.inf, 0, 0, 0, NO_BLANKS)
    blanks = len(keys) - present
    first, stop = 0, min(present, len(keys) - 1)
    if rules.random_cuts:
        pivot = keys[0] + below(luck, keys[at(present - 1)] - keys[0])
        for i in range(1, present):
            first += keys[i] <= pivot
        stop = first + 1
    for side in range(1 + (blanks > 0)):
        reach = (-blanks * side, first, min(stop, present - side))
        if rules.classes <= 2:
            gain, last, left = sweep_paired(entries, reach, node, rules, table)
        else:
            gain, last, left = sweep_classes(entries, reach, node, rules, table, work)
        if side == 0 or gain > best[0] + node.tolerance:
            way = (BLANKS_LEFT if side else BLANKS_RIGHT) if blanks else NO_BLANKS
            best = (gain, left, keys[at(last)], keys[at(last + 1)], way)
    return best


@inlined
def _split_on(
    planes: Array, coding: Any, luck: int, node: Node, rules: Rules, table: Array, work: Workspace, ordering: Ordering
) -> tuple[Split, bool]:
    """The best split on one column, and whether the column has only one value here."""
    count, width = _condense(planes, coding, work.items[at(node.start) : at(node.stop)], rules, work)
    entries, runs, present = _first(work.entries, count), 0, count
    if entries.keys[0] == entries.keys[at(count - 1)]:
        return NO_SPLIT, True
    if not coding.unordered:
        present = _before_blanks(entries.keys, count, coding.bins * (coding.per_bin if width == 1 else 1))
    else:
        runs = find_runs(entries, ordering)
    if runs and rules.multiway:
        return one_branch_each(entries, runs, node, rules, table, work.left, ordering.firsts), False
    if 2 < runs <= EVERY_SUBSET_UP_TO and node.classes > 2 and rules.exact and not rules.random_cuts:
        return every_subset(entries, runs, node, rules, table, work, ordering), False
    if runs > 2:
        classes, weight = work.present[: at(node.classes)], node.mass >> rules.shift
        order_runs(entries, runs, classes, weight, luck, rules, ordering, work.scratch)
        entries = _first(ordering.entries, count)
    gain, left, low, high, blanks = _best_cut(entries, present, luck, node, rules, table, work)
    if runs:
        return Split(gain, left, high if runs > 2 else 1, runs, NO_BLANKS, 0.0), False
    return Split(gain, left, (low + 1) * width - 1, high * width, blanks, 0.0), False


@called
def _best_by_ratio(scores: Array, order: Array, tolerance: float) -> int:
    """As in C4.5, the best ratio among columns whose gain is at least average: a tiny branch alone cannot win."""
    total, count, best = 0.0, 0, -1
    for place in range(len(scores)):
        if scores[place, 0] > -math.inf:
            total, count = total + scores[place, 0], count + 1
    for place in range(len(scores)):
        gain, ratio = scores[place, 0], scores[place, 1]
        if count and gain >= total / count - tolerance and (best < 0 or ratio > scores[best, 1] + 1e-11):
            best = place
    return order[best] if best >= 0 else -1


@inlined
def best_split(
    codes: Codes, luck: int, node: Node, rules: Rules, table: Array, work: Workspace, ordering: Ordering, columns: Columns
) -> tuple[int, Split, float]:
    """The column (-1 if none will do), its split, and the gain that it competed with.

    Columns are tried in table order or, if only some are tried, in the order drawn. Among equals the first wins.
    """
    order, best_column, best, best_score = columns.order, -1, NO_SPLIT, -math.inf
    place, tries, sampling, settled = 0, rules.tries, rules.tries < len(columns.order), False
    while not settled:
        if place < len(order) and (place < tries or best_column < 0):
            if sampling:
                other = at(place + below(random_bits(luck, place), len(order) - place))
                order[at(place)], order[other] = order[other], order[at(place)]
            column = order[at(place)]
            columns.scores[at(place), 0] = -math.inf
            place += 1
        elif rules.by_ratio and best_column >= 0:  # the winner is known only now, so it is scanned again
            column, best_score, settled = _best_by_ratio(columns.scores[:place], order, node.tolerance), -math.inf, True
        else:
            break
        if columns.constant[at(column), 0] <= node.start and node.stop <= columns.constant[at(column), 1]:
            continue
        coding, own_luck = codes.columns[at(column)], random_bits(~luck, column)
        split, constant = _split_on(codes.planes, coding, own_luck, node, rules, table, work, ordering)
        if constant:
            columns.constant[at(column), 0], columns.constant[at(column), 1] = node.start, node.stop
            continue
        score = split.gain
        if coding.unordered and coding.levels > rules.free_levels and score > -math.inf:
            score -= charge_for(split, node, rules, table)
            if score <= node.tolerance and not rules.until_pure:
                tries += 1  # noise must not use up the node's tries
                continue
        if rules.by_ratio and score > -math.inf:
            information = split.information or paired_entropy(node.mass >> rules.shift, split.left >> rules.shift, table)
            columns.scores[at(place - 1), 0], columns.scores[at(place - 1), 1] = score, score / information
        if score > best_score + node.tolerance:
            best_column, best, best_score = column, split, score
            for run in range(split.high if coding.unordered else 0):
                ordering.kept[run] = ordering.chosen[run]
            settled |= score >= node.cost - node.tolerance and not rules.by_ratio  # nothing can beat pure branches
    return best_column, best, best_score
