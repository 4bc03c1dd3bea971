"""Choose a node's split: draw columns into slots, score all of their cuts together, and take the best.

`split_rules` has the rules.
"""

import math
from typing import NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, bit_length, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import LANES, as_float32, lane_numbers
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.binned.categories import categories_up_to, key_categories
from whytree.kernels.grow.binned.class_terms import pairs_pay
from whytree.kernels.grow.binned.cuts import Cut, best_cut, list_cuts, split_at
from whytree.kernels.grow.binned.finalists import note_gains
from whytree.kernels.grow.binned.keys import (
    ZOOM_UNDER,
    put_blanks_first,
    read_bins,
    read_tiles,
    rekey,
)
from whytree.kernels.grow.binned.rare_rows import MIN_NODE_ROWS, column_of_rare_rows
from whytree.kernels.grow.binned.scores import score_cuts, unpack_samples
from whytree.kernels.grow.binned.sharpening import MIN_ROWS_PER_BIN, SHARPER_BITS, hides_sharper_cut, sharpen
from whytree.kernels.grow.binned.state import N_SLOTS, BinnedBuffers, NodeSearch
from whytree.kernels.grow.binned.sums import PROBED_UP_TO
from whytree.kernels.grow.objectives.rescoring import rescore_cuts
from whytree.kernels.grow.objectives.state import Objective
from whytree.kernels.grow.split_rules import (
    BINNED_GAIN_ERROR,
    ColumnDraw,
    category_penalty,
    draw_column,
    set_aside_constant,
)
from whytree.kernels.grow.state import NO_BLANKS, NO_SPLIT, BestSplit, GrowerContext, NodeStats, Workspace


class _Columns(NamedTuple):
    """The columns that a node's search goes through."""

    order: Array
    is_random: bool  # only some are tried, so they are drawn
    is_tiled: bool  # their bins have been read into `tiles`, and those that cannot vary are left out


class _Progress(NamedTuple):
    """How far a node's search has got through its columns."""

    place: int  # of the next column in the order
    n_constant: int  # columns at the front of the order that have one value
    rare_column: int  # one that is to be tried first, at every cut, without being drawn; or -1


@inlined
def binned_split(
    node: NodeStats, draw: ColumnDraw, context: GrowerContext, buffers: BinnedBuffers, objective: Objective | None
) -> BestSplit:
    """The node's best split. If its columns do not all fit the slots, each round's winner goes on to the next round."""
    n_rows = node.stop - node.start
    search = NodeSearch(node, n_rows, draw.seed, unpack_samples(node, context, buffers), context, buffers)
    columns, progress = _columns_to_try(draw, search)
    n_to_try = plain(1 if n_rows == 2 else draw.n_to_try)  # any split of two rows is as good as another
    n_slots = plain(0)
    sharpened_bits = plain(0)  # by which the winning column's keys have become narrower than its bins
    while True:
        progress, n_to_try, n_slots, has_categories = _fill_slots(columns, progress, n_to_try, n_slots, search)
        n_constant = progress.n_constant if columns.is_random & (not columns.is_tiled) else draw.n_constant
        if not n_slots:
            return BestSplit(column=-1, split=NO_SPLIT, score=0.0, n_constant=n_constant, slot=0, cut=0)
        by_pairs = pairs_pay(n_slots, search)
        n_probes = list_cuts(n_slots, by_pairs, search)
        score_cuts(n_slots, n_probes, by_pairs, search)
        if objective is not None:
            rescore_cuts(n_slots, n_probes, search)
        if has_categories and not context.params.trusts_categories:
            n_to_try += _penalise_categories(n_slots, search)
        if context.params.has_finalists:
            note_gains(n_slots, search)
        cut = best_cut(plain(0), buffers.slots[at(n_slots - 1)].stop, search)
        if cut.gain == -math.inf:
            n_slots = 0
            continue
        if cut.gain >= node.cost * (1 - BINNED_GAIN_ERROR):  # nothing beats pure branches
            break
        is_last_round = (n_to_try <= 0) | (progress.place == len(columns.order))
        coding = context.codes.columns[at(buffers.slots[at(cut.slot)].column)]
        key_bits = bit_length(coding.per_bin - 1) - sharpened_bits  # a key spans up to 2 ** key_bits levels
        if is_last_round and not (key_bits > 0 and _should_sharpen(cut, sharpened_bits > 0, search)):
            break
        _keep_only(cut.slot, n_rows, context.work, buffers)
        n_slots = 1
        if is_last_round:
            sharpen(coding, cut.key, max(0, key_bits - SHARPER_BITS), n_rows, context, buffers)
            sharpened_bits += SHARPER_BITS
    column = buffers.slots[at(cut.slot)].column
    return BestSplit(column, split_at(cut, search), max(cut.gain, 0.0), n_constant, cut.slot, cut.key)


@inlined
def _columns_to_try(draw: ColumnDraw, search: NodeSearch) -> tuple[_Columns, _Progress]:
    """The columns to draw from, and where to start."""
    params = search.context.params
    buffers = search.buffers
    n_blocks = (search.n_rows + LANES - 1) // LANES
    width = len(buffers.has_finer_levels)
    # Tiles read every column, sixteen for the cost of one read alone, which pays unless few of very many are tried.
    # Starting on a column alone costs about as much as two blocks of rows.
    tiles_pay = n_blocks * width <= LANES * draw.n_to_try * (n_blocks + 2)
    is_tiled = tiles_pay & (n_blocks * LANES * width <= len(buffers.tiles))
    order = draw.order
    is_random = draw.n_to_try < len(order)
    n_constant = draw.n_constant if is_random else 0
    if is_tiled:
        order = sliced(buffers.varying_columns, 0, read_tiles(search.context.codes, search.n_rows, buffers))
        n_constant = 0
    rare_column = -1
    if (is_random | params.random_cuts) & (search.n_rows >= MIN_NODE_ROWS):
        rare_column = column_of_rare_rows(search.node, search.context, buffers)
    progress = _Progress(place=n_constant, n_constant=n_constant, rare_column=rare_column)
    return _Columns(order, is_random, is_tiled), progress


@inlined
def _fill_slots(
    columns: _Columns, progress: _Progress, n_to_try: int, n_slots: int, search: NodeSearch
) -> tuple[_Progress, int, int, bool]:
    """Key columns until enough have been tried or the slots are full.

    Returns the new progress, `n_to_try` and `n_slots`, and whether any of the columns has categories.
    """
    params = search.context.params
    slots = search.buffers.slots
    place, n_constant, rare_column = progress
    order, is_random, is_tiled = columns
    has_categories = n_slots > 0 and slots[0].n_categories > 0
    # A column with blanks takes two slots.
    while (place < len(order)) & (n_slots < N_SLOTS - 1) & ((n_to_try > 0) | (n_slots == 0)):
        is_drawn = rare_column < 0
        if not is_drawn:
            column = rare_column
            rare_column = -1
        elif is_random:
            column = draw_column(order, place, search.seed)
        else:
            column = order[at(place)] if is_tiled else place
        n_filled = _key_column(column, is_tiled, n_slots, search)
        slots[at(n_slots)].at_random = params.random_cuts & is_drawn
        slots[at(n_slots + 1)].at_random = params.random_cuts & is_drawn
        if not n_filled and is_random and is_drawn:
            n_constant = set_aside_constant(order, place, n_constant)
        has_categories |= slots[at(n_slots)].n_categories > 0
        place += is_drawn
        n_slots += n_filled
        n_to_try -= (n_filled > 0) & (is_drawn | is_random)
    return _Progress(place, n_constant, rare_column), n_to_try, n_slots, has_categories


@inlined
def _key_column(column: int, is_tiled: bool, number: int, search: NodeSearch) -> int:
    """Key a column in the slot of this number, and perhaps the next. Returns how many it fills: none if constant."""
    n_rows = search.n_rows
    context = search.context
    buffers = search.buffers
    coding = context.codes.columns[at(column)]
    slot = buffers.slots[at(number)]
    keys = context.work.sides[at(number)]
    if coding.unasked:
        slot.n_categories = 0
        return 0
    low, high = read_bins(context.codes, column, is_tiled, n_rows, keys, buffers)
    slot.column = column
    slot.low = low
    slot.high = high
    slot.n_categories = 0
    slot.blanks = NO_BLANKS
    slot.rekeyed = False
    if coding.unordered:
        key_categories(coding, number, search)
        return int(slot.low < slot.high)
    has_blanks = high == coding.bins
    spans_few_bins = (coding.digits > 0) & (high - low < ZOOM_UNDER)
    if (low < coding.bins) & (has_blanks | spans_few_bins):
        rekey(coding, keys, n_rows, slot, context.codes, buffers)
        low = slot.low
        high = slot.high
    if slot.blanks and slot.high - slot.low > 1:
        put_blanks_first(keys, n_rows, slot, context.work.sides[at(number + 1)], buffers.slots[at(number + 1)])
        return 2
    return int(low < high)


@called
def _penalise_categories(n_slots: int, search: NodeSearch) -> int:
    """Lower the scores of columns with many categories. Returns how many of them turned out to look like noise."""
    node = search.node
    scale = search.scale
    context = search.context
    buffers = search.buffers
    first = plain(0)
    n_noisy = 0
    for number in range(n_slots):
        slot = buffers.slots[number]
        if slot.n_categories and context.codes.columns[at(slot.column)].levels > context.params.free_levels:
            cut = best_cut(first, slot.stop, search)
            if cut.gain > -math.inf:
                penalty = category_penalty(cut.left, categories_up_to(cut.key, slot), slot.n_categories, node, context)
                if cut.gain - penalty <= node.tolerance + BINNED_GAIN_ERROR * node.cost:
                    penalty = math.inf
                    n_noisy += 1
                for i in strides(first, slot.stop):
                    penalties = pick(lane_numbers() < slot.stop - i, as_float32(penalty / scale.rate), 0)
                    store(buffers.scores, i, load(buffers.scores, i) - penalties)
        first = slot.stop
    return n_noisy


@inlined
def _should_sharpen(cut: Cut, has_begun: bool, search: NodeSearch) -> bool:
    """Whether to look for a better cut inside the keys beside the winner. Once begun, that goes on to single levels."""
    slot = search.buffers.slots[at(cut.slot)]
    if (slot.n_categories > 0) | (slot.at_random != 0):
        return False
    if has_begun:
        return True
    is_crowded = (search.n_rows > PROBED_UP_TO) & (search.n_rows >= MIN_ROWS_PER_BIN * (slot.high - slot.low))
    return is_crowded and hides_sharper_cut(search.context.work.sides[at(cut.slot)], cut.key, search)


@called
def _keep_only(number: int, n_rows: int, work: Workspace, buffers: BinnedBuffers) -> None:
    """Move a slot to the front, where it will compete with the next columns."""
    buffers.slots[0] = buffers.slots[number]
    for i in strides(0, n_rows):
        store(work.sides[0], i, load(work.sides[number], i))
    for i in range(buffers.slots[0].n_categories):
        buffers.slot_levels[0, i] = buffers.slot_levels[number, i]
