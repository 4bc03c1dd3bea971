"""Choose a node's split: draw columns into slots, score all of their cuts together, and take the best."""

import math

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, bit_length, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import LANES, as_float32, lane_numbers
from whytree.kernels.grow.binned.buffers import KEY_SHIFT, SLOT_SHIFT, SLOTS, BinnedBuffers
from whytree.kernels.grow.binned.categories import draw_axis, key_by_bins, key_by_levels, runs_up_to
from whytree.kernels.grow.binned.cuts import left_of, list_cuts, split_at
from whytree.kernels.grow.binned.keys import ZOOM_UNDER, put_blanks_first, read_bins, read_tiles, rekey, squeeze
from whytree.kernels.grow.binned.rare_rows import FEWEST_ROWS, column_of_rare_rows
from whytree.kernels.grow.binned.scores import Scale, best_cut, line_up, parts_of, score_cuts
from whytree.kernels.grow.binned.sharpening import ROWS_A_BIN, SHARPER_BITS, hides_sharper_cut, sharpen
from whytree.kernels.grow.binned.sums import PROBED_UP_TO, probes_pay
from whytree.kernels.grow.category_penalty import category_penalty
from whytree.kernels.grow.random_draws import draw_column
from whytree.kernels.grow.state import NO_BLANKS, NO_SPLIT, Choice, GrowerParams, Node, Ordering, Workspace
from whytree.kernels.layout import BINS, Codes

_BINS_A_ROW = 32  # with more, summing a node by bin costs more than by row
_CLOSE = 1e-5  # of a node's cost: gains that differ by less may be equal


@inlined
def _fill_slot(
    codes: Codes,
    column: int,
    tiled: bool,
    number: int,
    node_seed: int,
    node: Node,
    scale: Scale,
    params: GrowerParams,
    work: Workspace,
    ordering: Ordering,
    binned: BinnedBuffers,
) -> int:
    """Key a column, from the slot of this number. Gives how many slots it takes: none if it has only one value."""
    coding, count = codes.columns[at(column)], node.stop - node.start
    slot, keys = binned.slots[at(number)], work.sides[at(number)]
    low, high = read_bins(codes, column, tiled, count, keys, binned)
    slot.column, slot.low, slot.high = column, low, high
    slot.runs, slot.blanks, slot.rekeyed = 0, NO_BLANKS, False
    if coding.unordered:
        if coding.digits == 0 and high - low <= 1:
            slot.runs, binned.listed[at(number), 0], binned.listed[at(number), 1] = 2, low, high
            return high - low
        draw_axis(node_seed, node, ordering)
        if coding.digits or (high - low) * parts_of(node, scale, params) > _BINS_A_ROW * count:
            key_by_levels(codes.planes, coding, number, scale, node, params, work, ordering, binned)
        else:
            key_by_bins(number, node, scale, params, work, ordering.axis, binned)
        return int(slot.low < slot.high)
    if (low < coding.bins) & ((high == coding.bins) | (coding.digits > 0) & (high - low < ZOOM_UNDER)):
        rekey(codes.planes, coding, count, keys, slot, binned)
        low, high = slot.low, slot.high
    # Each class takes a pass over the cuts, so with several it pays to drop the keys that no row has.
    if (node.classes > 2) & (count > PROBED_UP_TO) and 4 * count < (high - low - LANES) * (4 * node.classes - 5):
        squeeze(count, keys, slot, binned)
    if slot.blanks and slot.high - slot.low > 1:
        put_blanks_first(count, keys, slot, work.sides[at(number + 1)], binned.slots[at(number + 1)])
        return 2
    return int(low < high)


@called
def _penalty(
    codes: Codes,
    slots: int,
    node: Node,
    scale: Scale,
    params: GrowerParams,
    table: Array,
    work: Workspace,
    binned: BinnedBuffers,
) -> int:
    """Lower the scores of columns with many categories. Gives how many of them turned out to look like noise."""
    first, noisy = plain(0), plain(0)
    for number in range(slots):
        slot = binned.slots[number]
        if slot.runs and codes.columns[at(slot.column)].levels > params.free_levels:
            score, name = best_cut(first, slot.stop, binned)
            if score > -math.inf:
                cut, left = name >> KEY_SHIFT & (BINS - 1), left_of(name, scale, params, binned)
                penalty = category_penalty(left, runs_up_to(cut, slot), slot.runs, node, params, table)
                if scale.base + scale.rate * score - penalty <= node.tolerance + _CLOSE * node.cost:
                    penalty, noisy = math.inf, noisy + 1
                for i in strides(first, slot.stop):
                    own = pick(lane_numbers() < slot.stop - i, as_float32(penalty / scale.rate), 0)
                    store(binned.scores, i, load(binned.scores, i) - own)
        first = slot.stop
    return noisy


@called
def _keep_only(number: int, count: int, work: Workspace, binned: BinnedBuffers) -> None:
    """Move a slot to the front, where it will compete with the next columns."""
    binned.slots[0] = binned.slots[number]
    for i in strides(0, count):
        store(work.sides[0], i, load(work.sides[number], i))
    for i in range(binned.slots[0].runs):
        binned.listed[0, i] = binned.listed[number, i]


@inlined
def binned_split(
    codes: Codes,
    constants: int,
    node_seed: int,
    node: Node,
    params: GrowerParams,
    table: Array,
    order: Array,
    work: Workspace,
    ordering: Ordering,
    binned: BinnedBuffers,
) -> Choice:
    """Among equal cuts, the first column's wins: the first drawn, if only some are tried. A column that has one value,
    or whose categories look like noise, does not use up a try.

    `order` has the columns to draw from. Its first `constants` have one value in the node, and so in its descendants.
    """
    count, scale, sampling = node.stop - node.start, line_up(node, params, work, binned), params.tries < len(order)
    sets, width = (count + LANES - 1) // LANES, len(binned.finer)
    # Tiles read every column, which pays unless few of very many are tried.
    tiled = (sets * LANES * width <= len(binned.tiles)) & (sets * width <= LANES * params.tries * (sets + 2))
    known, offered = constants * sampling, len(order)
    if tiled:
        order, known, offered = binned.varied, 0, read_tiles(codes, count, binned)
    # Any split of two rows is as good as another.
    place, tries, slots = known, 1 if count == 2 else params.tries, plain(0)
    urgent = plain(-1)  # a column that is tried first, at every cut, without being drawn
    if (sampling | params.random_cuts) & (count >= FEWEST_ROWS):
        urgent = column_of_rare_rows(codes, node, params, work, binned)
    sharpened = plain(0)  # bits by which the winning column's keys have become narrower than its bins
    while True:
        penalised = slots > 0 and binned.slots[0].runs > 0
        while (place < offered) & (slots < SLOTS - 1) & ((tries > 0) | (slots == 0)):
            drawn = urgent < 0
            if not drawn:
                column = urgent
                urgent = -1
            elif sampling:
                column = draw_column(order, offered, place, node_seed)
            else:
                column = order[at(place)] if tiled else place
            taken = _fill_slot(codes, column, tiled, slots, node_seed, node, scale, params, work, ordering, binned)
            binned.slots[at(slots)].at_random = binned.slots[at(slots + 1)].at_random = params.random_cuts & drawn
            if not taken and sampling and drawn:
                order[at(place)], order[at(known)], known = order[at(known)], column, known + 1
            penalised |= binned.slots[at(slots)].runs > 0
            place += drawn
            slots += taken
            tries -= (taken > 0) & (drawn | sampling)
        constants = known if sampling and not tiled else constants
        if not slots:
            return Choice(-1, NO_SPLIT, 0.0, constants, 0, 0)
        if (count == 2) & (node.min_leaf_weight <= 1) & (not penalised):
            number, cut, gain = plain(0), binned.slots[0].low, node.cost
            left = work.samples[at(node.start + (work.sides[0, 0] > cut))]
            break
        probing = count <= PROBED_UP_TO or probes_pay(slots, count, parts_of(node, scale, params), binned)
        score_cuts(slots, list_cuts(slots, count, probing, node_seed, work, binned), node, scale, params, work, binned)
        if penalised:
            tries += _penalty(codes, slots, node, scale, params, table, work, binned)
        score, name = best_cut(plain(0), binned.slots[at(slots - 1)].stop, binned)
        number, cut, gain = name >> SLOT_SHIFT, name >> KEY_SHIFT & (BINS - 1), scale.base + scale.rate * score
        if score == -math.inf:
            slots = 0
            continue
        pure = gain >= node.cost * (1 - _CLOSE)  # nothing beats pure branches
        settled = (tries <= 0) | (place == offered) | pure
        slot = binned.slots[at(number)]
        coding = codes.columns[at(slot.column)]
        key_bits = bit_length(coding.per_bin - 1) - sharpened
        sharpens = settled & (key_bits > 0) & (slot.runs == 0) & (slot.at_random == 0) & (not pure)
        if sharpens and not sharpened:  # once begun, it goes on down to single levels
            crowded = (count > PROBED_UP_TO) & (count >= ROWS_A_BIN * (slot.high - slot.low))
            sharpens = crowded and hides_sharper_cut(work.sides[at(number)], cut, node, scale, params, work, binned)
        if settled and not sharpens:
            left = left_of(name, scale, params, binned)
            break
        _keep_only(number, count, work, binned)
        slots = 1
        if sharpens:
            sharpen(
                codes.planes,
                coding,
                cut,
                max(0, key_bits - SHARPER_BITS),
                count,
                work.sides[0],
                binned.slots[0],
                binned,
            )
            sharpened += SHARPER_BITS
    slot, keys = binned.slots[at(number)], work.sides[at(number)]
    column, coding = slot.column, codes.columns[at(slot.column)]
    split = split_at(codes.planes, coding, slot, keys, cut, count, max(gain, 0.0) + _CLOSE * node.cost, left, binned)
    for run in range(split.high if coding.unordered else 0):
        ordering.kept[run] = binned.listed[at(number), run]
    return Choice(column, split, max(gain, 0.0), constants, number, cut)
