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

    order: Array  # those on offer. A node's first few have one value there, and so in all its descendants.
    tried: Array  # when columns compete on gain ratio: each one's number, gain and ratio
    slots: Array  # by histogram: its plane


@inlined
def _draw(order: Array, place: int, count: int, luck: int) -> None:
    """The next steps of a shuffle."""
    for own in range(place, place + count):
        other = at(own + below(random_bits(luck, own), len(order) - own))
        order[at(own)], order[other] = order[other], order[at(own)]


@inlined
def _count_rows(codes: Codes, batch: Array, node: Node, rules: Rules, work: Workspace, slots: Array) -> int:
    """Fill a histogram for each column of the batch that wants one. Gives a bit for each that did."""
    filled, wanted = plain(0), plain(0)
    for i in range(len(batch)):
        coding = codes.columns[at(batch[i])]
        wants = wants_histogram(coding, node.stop - node.start, node, rules)
        slots[at(filled)], filled, wanted = coding.plane, filled + wants, wanted | wants << i
    if filled:
        fill_histograms(codes.planes, slots, filled, work.items[at(node.start) : at(node.stop)], node, rules, work)
    return wanted


@called
def _best_by_ratio(tried: Array, tolerance: float) -> int:
    """As in C4.5, the best ratio among columns whose gain is at least average: a tiny branch alone cannot win."""
    mean, best_column, best_ratio = 0.0, 0.0, -math.inf
    for i in range(len(tried)):
        mean += tried[i, 1] / len(tried)
    for i in range(len(tried)):
        column, gain, ratio = tried[i, 0], tried[i, 1], tried[i, 2]
        if gain >= mean - tolerance and ratio > best_ratio + (1e-11 if column > best_column else -1e-11):
            best_column, best_ratio = column, ratio
    return int(best_column)


@inlined
def best_split(
    codes: Codes,
    constants: int,
    room: int,
    luck: int,
    node: Node,
    rules: Rules,
    table: Array,
    work: Workspace,
    ordering: Ordering,
    columns: Columns,
) -> tuple[int, Split, float, int]:
    """The column (-1 if none will do), its split, the gain that it competed with, and the new count of constants.

    Among equals the first in the table wins or, if only some columns are tried, the first drawn. A column that has one
    value, or whose categories look like noise, does not use up a try.
    """
    best_column, best, best_score = -1, NO_SPLIT, -math.inf
    order, measure = columns.order, measure_for(node.mass >> rules.shift, rules, table)
    place, tries, tried, sampling, settled = constants, rules.tries, plain(0), rules.tries < len(order), False
    large = node.stop - node.start > SORT_UP_TO
    while not settled:
        count, wanted, slot, winner = plain(1), plain(0), plain(0), plain(-1)
        if place < len(order) and (tries > 0 or best_column < 0):
            count = min(SLOTS, max(tries, 1), len(order) - place) if large else count
            if sampling:
                _draw(order, place, count, luck)
            if large:
                wanted = _count_rows(codes, order[at(place) : at(place + count)], node, rules, work, columns.slots)
        elif tried:  # the winner by gain ratio is known only now, so it is scanned again
            winner, best_score, settled = _best_by_ratio(columns.tried[:tried], node.tolerance), -math.inf, True
        else:
            break
        for i in range(count):
            column = winner if settled else order[at(place)]
            coding, own_slot = codes.columns[at(column)], slot if wanted >> i & 1 else -1
            split, constant = split_on(
                codes.planes, coding, own_slot, luck + column + 1, node, rules, measure, work, ordering
            )
            score, slot, place = split.gain, slot + (wanted >> i & 1), place + 1
            if constant:
                order[at(place - 1)], order[at(constants)], constants = order[at(constants)], column, constants + 1
                continue
            if coding.unordered and rules.multiway and split.high - 1 > room:  # more branches than leaves are left
                continue
            if coding.unordered and coding.levels > rules.free_levels and score > -math.inf:
                score -= charge_for(split, node, rules, measure)
                if score <= node.tolerance and not rules.until_pure:
                    continue
            tries -= 1
            if rules.by_ratio and score > -math.inf and not settled:
                information = split.information or paired_entropy(
                    node.mass >> rules.shift, split.left >> rules.shift, table
                )
                columns.tried[tried, 0], columns.tried[tried, 1], columns.tried[tried, 2] = (
                    column,
                    score,
                    score / information,
                )
                tried += 1
            if score > best_score + (node.tolerance if sampling or column > best_column else -node.tolerance):
                best_column, best, best_score = column, split, score
                for run in range(split.high if coding.unordered else 0):
                    ordering.kept[run] = ordering.chosen[run]
        settled |= sampling & (best_score >= node.cost - node.tolerance) & (tried == 0)  # nothing beats pure branches
    return best_column, best, best_score, constants
