"""Choose a node's split: draw columns, and take the best of their best splits. `split_rules` has the rules."""

import math
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.references import reference
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.exact.entries import MAX_HISTOGRAMS, fill_histograms, read_keys
from whytree.kernels.grow.exact.scanning import SORT_UP_TO, split_on, wants_histogram
from whytree.kernels.grow.node_sums import with_target_sums
from whytree.kernels.grow.objectives.state import PLAIN, Objective
from whytree.kernels.grow.packing import row_of
from whytree.kernels.grow.split_rules import (
    EXACT_TIE,
    ColumnDraw,
    beats,
    category_penalty,
    criterion_for,
    draw_column,
    set_aside_constant,
    split_information,
)
from whytree.kernels.grow.state import BLANKS_LEFT, NO_SPLIT, BestSplit, GrowerContext, NodeStats, Split

CANDIDATE = np.dtype([("column", "i8"), ("gain", "f8"), ("ratio", "f8")], align=True)


class ExactBuffers(NamedTuple):
    """One thread's scratch arrays for the exact search."""

    candidates: Array  # CANDIDATE: the columns tried so far, when they compete on gain ratio
    winner: Array  # room for the one that wins
    batch_histograms: Array  # by column in a batch: its histogram, or -1
    histogram_planes: Array  # by histogram: the plane of bins that it counts


class _Scan(NamedTuple):
    """The outcome of scanning some columns."""

    column: int  # the one with the highest score, or -1
    split: Split
    score: float
    n_constant: int
    n_candidates: int


@inlined
def exact_split(
    node: NodeStats,
    draw: ColumnDraw,
    spare_leaves: int,
    context: GrowerContext,
    buffers: ExactBuffers,
    objective: Objective | None,
) -> BestSplit:
    """The node's best split, among every threshold of the columns that it tries."""
    has_plain_number = not context.params.n_classes
    has_histograms = node.stop - node.start > SORT_UP_TO
    if objective is not None:
        has_plain_number &= objective.loss == PLAIN
        has_histograms &= not objective.by_rows
    if has_plain_number:
        node = with_target_sums(node, context.params, context.work)
    node_reference = reference(node)  # the scan hands it to many parts, and an address compiles faster
    max_batch = plain(MAX_HISTOGRAMS if has_histograms else 1)
    scan = _scan_columns(draw, max_batch, spare_leaves, node_reference, context, buffers)
    n_constant = scan.n_constant
    if scan.n_candidates:  # the winner by gain ratio is known only now, so it is scanned again
        buffers.winner[0] = _best_by_ratio(sliced(buffers.candidates, 0, scan.n_candidates), node.tolerance)
        only_winner = ColumnDraw(buffers.winner, 0, draw.seed, draw.n_to_try)
        rescan = _scan_columns(only_winner, plain(1), spare_leaves, node_reference, context, buffers)
        if rescan.column >= 0:  # summed in another order, its gain could fall just short of its penalty
            scan = rescan
    cut = plain(0)
    if scan.column >= 0:
        cut = _write_sides(context.codes.columns[at(scan.column)], scan.split, node_reference, context)
    gain, left, low, high, blanks, information = scan.split
    split = Split(gain + node.tolerance, left, low, high, blanks, information)
    return BestSplit(scan.column, split, scan.score, n_constant, slot=0, cut=cut)


@called
def _scan_columns(
    draw: ColumnDraw, max_batch: int, spare_leaves: int, node: NodeStats, context: GrowerContext, buffers: ExactBuffers
) -> _Scan:
    """Try columns until enough have been tried and one can split the node.

    The columns of a batch have their histograms filled in one pass. If `max_batch` is 1, rows are sorted instead.
    """
    params = context.params
    order = draw.order
    criterion = criterion_for(node.weight_count >> params.weight_shift, context)
    is_random = draw.n_to_try < len(order)
    n_to_try = draw.n_to_try
    n_constant = draw.n_constant
    n_candidates = plain(0)
    best_column = plain(-1)
    best = NO_SPLIT
    best_score = -math.inf
    is_pure = False  # whether the best split's branches are
    first = n_constant
    while first < len(order) and (n_to_try > 0 or best_column < 0):
        stop = first + min(max_batch, max(n_to_try, 1), len(order) - first)
        if is_random:
            for place in range(first, stop):
                draw_column(order, place, draw.seed)
        if max_batch > 1:
            _fill_batch(sliced(order, first, stop), node, context, buffers)
        for place in range(first, stop):
            column = order[at(place)]
            if (max_batch == 1) & (column > best_column) & is_pure:  # it could only tie, and would lose that
                continue
            coding = context.codes.columns[at(column)]
            histogram = buffers.batch_histograms[at(place - first)] if max_batch > 1 else -1
            split, is_constant = split_on(coding, histogram, draw.seed + column + 1, node, criterion, context)
            if is_constant:
                n_constant = set_aside_constant(order, place, n_constant)
                continue
            score, is_usable = _score(coding, split, spare_leaves, node, context)
            if not is_usable:
                continue
            n_to_try -= 1
            if params.by_ratio and score > -math.inf:
                _note_candidate(buffers.candidates[n_candidates], column, score, split, node, context)
                n_candidates += 1
            if beats(score, best_score, node.tolerance, is_random | (column > best_column)):
                best_column = column
                best = split
                best_score = score
                is_pure = (score >= node.cost - node.tolerance) & (not params.by_ratio)
                for i in range(split.high if coding.unordered else 0):
                    context.categories.best_levels[i] = context.categories.levels[i]
        if is_random & is_pure:  # nothing beats pure branches
            break
        first = stop
    return _Scan(best_column, best, best_score, n_constant, n_candidates)


@inlined
def _fill_batch(columns: Array, node: NodeStats, context: GrowerContext, buffers: ExactBuffers) -> None:
    """Fill a histogram for each column that wants one, and note which in `batch_histograms`."""
    n_histograms = plain(0)
    for i in range(len(columns)):
        coding = context.codes.columns[at(columns[i])]
        buffers.batch_histograms[i] = -1
        if wants_histogram(coding, node, context.params):
            buffers.batch_histograms[i] = n_histograms
            buffers.histogram_planes[at(n_histograms)] = coding.plane
            n_histograms += 1
    if n_histograms:
        fill_histograms(buffers.histogram_planes, n_histograms, node, context)


@inlined
def _score(coding: Any, split: Split, spare_leaves: int, node: NodeStats, context: GrowerContext) -> tuple[float, bool]:
    """A split's gain less any penalty, and whether the split may be used and its column counts as tried."""
    params = context.params
    if not coding.unordered:
        return split.gain, True
    if params.multiway and split.high - 1 > spare_leaves:
        return split.gain, False
    if coding.levels > params.free_levels and not params.trusts_categories and split.gain > -math.inf:
        score = split.gain - category_penalty(split.left, split.low, split.high, node, context)
        return score, (score > node.tolerance) | params.until_pure
    return split.gain, True


@inlined
def _note_candidate(
    candidate: Any, column: int, gain: float, split: Split, node: NodeStats, context: GrowerContext
) -> None:
    information = split.information
    if not information:
        weight_shift = context.params.weight_shift
        information = split_information(node.weight_count >> weight_shift, split.left >> weight_shift, context)
    candidate.column = column
    candidate.gain = gain
    candidate.ratio = gain / information


@called
def _best_by_ratio(candidates: Array, tolerance: float) -> int:
    """The column with the best ratio among those whose gain is at least average, as in C4.5.

    The condition keeps a split from winning only because it has a tiny branch.
    """
    mean_gain = 0.0
    for i in range(len(candidates)):
        mean_gain += candidates[i].gain / len(candidates)
    best_column = plain(0)
    best_ratio = -math.inf
    for i in range(len(candidates)):
        candidate = candidates[i]
        comes_later = candidate.column > best_column
        if candidate.gain >= mean_gain - tolerance and beats(candidate.ratio, best_ratio, EXACT_TIE, comes_later):
            best_column = candidate.column
            best_ratio = candidate.ratio
    return best_column


@called
def _write_sides(coding: Any, split: Split, node: NodeStats, context: GrowerContext) -> int:
    """Fill the first row of `Workspace.sides`, and return the cut above which a sample goes to the right."""
    samples = sliced(context.work.samples, node.start, node.stop)
    sides = context.work.sides[0]
    low_bin = int((split.low + 0.5) / coding.per_bin)  # faster than //
    high_bin = int((split.high + 0.5) / coding.per_bin)
    if (low_bin < high_bin) & (split.blanks != BLANKS_LEFT) & (coding.unordered == 0):  # the bins alone will do
        bins = context.codes.planes[at(coding.plane)]
        for i in range(len(samples)):
            sides[i] = bins[at(row_of(samples[i], context.params))]
        return low_bin
    keys = context.work.entries.keys
    read_keys(coding, samples, keys, context)
    if coding.unordered:
        goes_right = context.categories.key_by_level
        for place in range(split.high):
            goes_right[at(context.categories.best_levels[place])] = place >= split.low
        for i in range(len(samples)):
            sides[i] = goes_right[at(keys[i] >> 32)]
    else:
        last_on_right = coding.blank - 1 if split.blanks == BLANKS_LEFT else coding.blank
        for i in range(len(samples)):
            level = keys[i] >> 32
            sides[i] = (level >= split.high) & (level <= last_on_right)
    return 0
