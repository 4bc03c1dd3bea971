"""Choose a node's split: draw columns, and take the best of their best splits."""

import math
from typing import NamedTuple

from whytree.kernels.categories import charge_for
from whytree.kernels.draws import below, random_bits
from whytree.kernels.entries import SLOTS, fill_histograms
from whytree.kernels.intrinsics import at, plain
from whytree.kernels.jit import called, inlined
from whytree.kernels.layout import Array, Codes
from whytree.kernels.nodes import measure_for
from whytree.kernels.scanning import NO_SPLIT, SORT_UP_TO, split_on, wants_histogram
from whytree.kernels.state import Node, Ordering, Rules, Split, Workspace
from whytree.kernels.sweeps import paired_entropy


class Columns(NamedTuple):
    """What the search remembers about each column."""

    order: Array  # those on offer, shuffled as they are drawn
    constant: Array  # the start and stop of the last node in which it had one value
    scores: Array  # by place in `order`: gain and gain ratio
    slots: Array  # by histogram: its plane
    batch: Array  # the columns about to be scanned: each one's place in `order`, and its histogram or -1


@inlined
def _draw_batch(
    codes: Codes, place: int, most: int, luck: int, node: Node, rules: Rules, work: Workspace, columns: Columns
) -> tuple[int, int]:
    """Draw up to `most` columns from `place` on, and fill their histograms. Gives their count, and the next place."""
    order, rows, count, filled = columns.order, node.stop - node.start, plain(0), plain(0)
    while count < most and place < len(order):
        if rules.tries < len(order):
            other = at(place + below(random_bits(luck, place), len(order) - place))
            order[at(place)], order[other] = order[other], order[at(place)]
        column = at(order[at(place)])
        columns.scores[at(place), 0] = -math.inf
        if (node.start < columns.constant[column, 0]) | (columns.constant[column, 1] < node.stop):
            wanted = wants_histogram(codes.columns[column], rows, node, rules)
            columns.slots[at(filled)] = codes.columns[column].plane
            columns.batch[at(count), 0], columns.batch[at(count), 1] = place, filled if wanted else -1
            count, filled = count + 1, filled + wanted
        place += 1
    if filled:
        fill_histograms(codes.planes, columns.slots, filled, work.items[at(node.start) : at(node.stop)], node, rules, work)
    return count, place


@called
def _best_by_ratio(scores: Array, tolerance: float) -> int:
    """As in C4.5, the best ratio among columns whose gain is at least average: a tiny branch alone cannot win."""
    total, count, best = 0.0, 0, -1
    for place in range(len(scores)):
        if scores[place, 0] > -math.inf:
            total, count = total + scores[place, 0], count + 1
    for place in range(len(scores)):
        gain, ratio = scores[place, 0], scores[place, 1]
        if gain >= total / count - tolerance and (best < 0 or ratio > scores[best, 1] + 1e-11):
            best = place
    return best


@called
def best_split(
    codes: Codes, luck: int, node: Node, rules: Rules, table: Array, work: Workspace, ordering: Ordering, columns: Columns
) -> tuple[int, Split, float]:
    """The column (-1 if none will do), its split, and the gain that it competed with.

    Columns are tried in table order or, if only some are tried, in the order drawn. Among equals the first wins. A column
    that cannot split the node does not use up a try.
    """
    best_column, best, best_score, measure = -1, NO_SPLIT, -math.inf, measure_for(node.mass >> rules.shift, rules, table)
    place, tries, settled = plain(0), rules.tries, False
    most = SLOTS if node.stop - node.start > SORT_UP_TO else 1
    while not settled:
        if tries > 0 and place < len(columns.order):
            count, place = _draw_batch(codes, place, min(most, tries), luck, node, rules, work, columns)
        elif rules.by_ratio and best_column >= 0:  # the winner is known only now, so it is scanned again
            columns.batch[0, 0], columns.batch[0, 1] = _best_by_ratio(columns.scores[:place], node.tolerance), -1
            count, best_score, settled = 1, -math.inf, True
        else:
            break
        for i in range(count):
            own, slot = at(columns.batch[i, 0]), columns.batch[i, 1]
            column = columns.order[own]
            coding = codes.columns[at(column)]
            split, constant = split_on(codes.planes, coding, slot, luck + column + 1, node, rules, measure, work, ordering)
            if constant:
                columns.constant[at(column), 0], columns.constant[at(column), 1] = node.start, node.stop
            score = split.gain
            if coding.unordered and coding.levels > rules.free_levels and score > -math.inf:
                score -= charge_for(split, node, rules, measure)
                score = score if rules.until_pure or score > node.tolerance else -math.inf
            tries -= score > -math.inf
            if rules.by_ratio and score > -math.inf:
                information = split.information or paired_entropy(node.mass >> rules.shift, split.left >> rules.shift, table)
                columns.scores[own, 0], columns.scores[own, 1] = score, score / information
            if score > best_score + node.tolerance:
                best_column, best, best_score = column, split, score
                for run in range(split.high if coding.unordered else 0):
                    ordering.kept[run] = ordering.chosen[run]
        settled |= best_score >= node.cost - node.tolerance and not rules.by_ratio  # nothing can beat pure branches
    return best_column, best, best_score
