"""Choose a node's split: draw columns, and take the best of their best splits."""

import math
from typing import Any, NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.category_penalty import category_penalty
from whytree.kernels.grow.exact.entries import HISTOGRAMS, fill_histograms, read_keys
from whytree.kernels.grow.exact.scanning import SORT_UP_TO, split_on, wants_histogram
from whytree.kernels.grow.node_sums import fix_target_sums, measure_for, paired_entropy, row_of
from whytree.kernels.grow.random_draws import draw_column
from whytree.kernels.grow.state import BLANKS_LEFT, NO_SPLIT, Choice, GrowerParams, Node, Ordering, Split, Workspace
from whytree.kernels.layout import Codes


class Columns(NamedTuple):
    """What this search remembers about the columns that it tries."""

    tried: Array  # when columns compete on gain ratio: each one's number, gain and ratio
    slots: Array  # by histogram: its plane


@inlined
def _count_rows(codes: Codes, batch: Array, node: Node, params: GrowerParams, work: Workspace, slots: Array) -> int:
    """Fill a histogram for each column of the batch that wants one. Gives a bit for each that did."""
    filled, wanted = plain(0), plain(0)
    for i in range(len(batch)):
        coding = codes.columns[at(batch[i])]
        wants = wants_histogram(coding, node.stop - node.start, node, params)
        slots[at(filled)], filled, wanted = coding.plane, filled + wants, wanted | wants << i
    if filled:
        fill_histograms(codes.planes, slots, filled, sliced(work.samples, node.start, node.stop), node, params, work)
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


@called
def _write_sides(
    planes: Array, coding: Any, split: Split, node: Node, params: GrowerParams, work: Workspace, ordering: Ordering
) -> int:
    """Fill the first row of `work.sides`. Gives the cut."""
    samples, sides, keys = sliced(work.samples, node.start, node.stop), work.sides[0], work.entries.keys
    low, high = int((split.low + 0.5) / coding.per_bin), int((split.high + 0.5) / coding.per_bin)  # faster than //
    if (low < high) & (split.blanks != BLANKS_LEFT) & (coding.unordered == 0):
        bins = planes[at(coding.plane)]
        for i in range(len(samples)):
            sides[i] = bins[at(row_of(samples[i], params))]
        return low
    read_keys(planes, coding, samples, params, keys)
    if coding.unordered:
        for run in range(split.high):
            ordering.marks[at(ordering.kept[run])] = run >= split.low
        for i in range(len(samples)):
            sides[i] = ordering.marks[at(keys[i] >> 32)]
    else:
        last = coding.blank - (split.blanks == BLANKS_LEFT)
        for i in range(len(samples)):
            sides[i] = (keys[i] >> 32 >= split.high) & (keys[i] >> 32 <= last)
    return 0


@called
def exact_split(
    codes: Codes,
    constants: int,
    room: int,
    node_seed: int,
    node: Node,
    params: GrowerParams,
    table: Array,
    order: Array,
    work: Workspace,
    ordering: Ordering,
    columns: Columns,
) -> Choice:
    """`order` has the columns on offer. Its first `constants` have one value in the node, and so in its descendants.

    Among equals the first in the table wins or, if only some columns are tried, the first drawn. A column that has one
    value, or whose categories look like noise, does not use up a try.
    """
    best_column, best, best_score = -1, NO_SPLIT, -math.inf
    node = node if params.classes else fix_target_sums(node, params, work)
    measure = measure_for(node.weight_count >> params.shift, params, table)
    place, tries, tried, sampling, settled = constants, params.tries, plain(0), params.tries < len(order), False
    large = node.stop - node.start > SORT_UP_TO
    while not settled:
        count, wanted, slot, winner = plain(1), plain(0), plain(0), plain(-1)
        if place < len(order) and (tries > 0 or best_column < 0):
            count = min(HISTOGRAMS, max(tries, 1), len(order) - place) if large else count
            for own in range(place, place + count * sampling):
                draw_column(order, len(order), own, node_seed)
            if large:
                wanted = _count_rows(codes, sliced(order, place, place + count), node, params, work, columns.slots)
        elif tried:  # the winner by gain ratio is known only now, so it is scanned again
            winner, best_score, settled = _best_by_ratio(columns.tried[:tried], node.tolerance), -math.inf, True
        else:
            break
        for i in range(count):
            column = winner if settled else order[at(place)]
            coding, own_slot = codes.columns[at(column)], slot if wanted >> i & 1 else -1
            split, constant = split_on(
                codes.planes, coding, own_slot, node_seed + column + 1, node, params, measure, work, ordering
            )
            score, slot, place = split.gain, slot + (wanted >> i & 1), place + 1
            if constant:
                order[at(place - 1)], order[at(constants)], constants = order[at(constants)], column, constants + 1
                continue
            if coding.unordered and params.multiway and split.high - 1 > room:  # more branches than leaves are left
                continue
            if coding.unordered and coding.levels > params.free_levels and score > -math.inf:
                score -= category_penalty(split.left, split.low, split.high, node, params, table)
                if score <= node.tolerance and not params.until_pure:
                    continue
            tries -= 1
            if params.by_ratio and score > -math.inf and not settled:
                information = split.information or paired_entropy(
                    node.weight_count >> params.shift, split.left >> params.shift, table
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
    cut = plain(0)
    if best_column >= 0:
        cut = _write_sides(codes.planes, codes.columns[at(best_column)], best, node, params, work, ordering)
    gain, left, low, high, blanks, information = best
    return Choice(
        best_column, Split(gain + node.tolerance, left, low, high, blanks, information), best_score, constants, 0, cut
    )
