"""Choose a split for each node of a batch. `split_rules` has the rules."""

import math
from typing import NamedTuple

from whytree.kernels.compiler.intrinsics import pick, plain
from whytree.kernels.compiler.jit import inlined
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import (
    LANES,
    Lanes,
    as_float32,
    as_int32,
    as_int64,
    count_of,
    lane_numbers,
    rounded,
)
from whytree.kernels.grow.binned.state import MAX_INT32
from whytree.kernels.grow.lane_entropy import x_log_x
from whytree.kernels.grow.random_draws import random_below, random_bits
from whytree.kernels.grow.small.gains import Cuts, best_cuts, tie_margins
from whytree.kernels.grow.small.keys import KeyRange, has_many_categories, key_next_columns
from whytree.kernels.grow.small.state import Batch
from whytree.kernels.grow.split_rules import BINNED_GAIN_ERROR, penalty_share
from whytree.kernels.grow.state import BLANKS_LEFT, BLANKS_RIGHT, NO_BLANKS

ONLY_BLANKS = -1  # in place of `Splits.high`, where the blanks are alone on one side
_BLANKS_FIRST = -1  # their key when they are tried on the left


class Splits(NamedTuple):
    """A split for each node. For categories, only the first three say anything."""

    gains: Lanes  # -inf if it has none
    columns: Lanes
    left_sets: Lanes
    low: Lanes  # these three are as in `Split`
    high: Lanes
    blanks: Lanes


@inlined
def _draw_cuts(keys: KeyRange, batch: Batch) -> int:
    """Fill `cuts` with one random cut for each ordered column, and all of the others'. Returns how many are needed."""
    by_lane = batch.buffers.by_lane
    by_row = batch.buffers.by_row
    n_cuts = keys.high - keys.low + pick(keys.has_blanks, as_int32(1), 0)
    counters = -2 - load(by_lane.columns, 0)  # negative, unlike the counters of other draws
    bits = random_bits(load(by_lane.seeds, 0), as_int64(counters))
    drawn = keys.low + as_int32(random_below(bits, as_int64(n_cuts)))
    has_categories = load(by_lane.n_categories, 0) > 0
    for i in strides(0, batch.size):
        store(by_row.cuts, i, pick(has_categories, load(by_row.keys, i), drawn))
    return batch.size if count_of(has_categories) else 2 * LANES


@inlined
def _put_blanks_first(has_blanks: Lanes, batch: Batch) -> None:
    keys = batch.buffers.by_row.keys
    blank_keys = load(batch.buffers.by_lane.blank_keys, 0)
    for i in strides(0, batch.size):
        store(keys, i, pick(has_blanks & (load(keys, i) == blank_keys), _BLANKS_FIRST, load(keys, i)))


@inlined
def _penalties(cut_keys: Lanes, batch: Batch) -> Lanes:
    """What `category_penalty` takes from the gain of each node's cut."""
    params = batch.context.params
    by_row = batch.buffers.by_row
    n_categories = as_float32(0)
    n_left = as_float32(0)
    left_weights = as_float32(0)
    for i in strides(0, batch.size):
        is_left = load(by_row.keys, i) <= cut_keys
        n_categories = n_categories + load(by_row.category_shares, i)
        n_left = pick(is_left, n_left + load(by_row.category_shares, i), n_left)
        left_weights = pick(is_left, left_weights + load(by_row.weights, i), left_weights)
    n_categories = rounded(n_categories)
    max_gains = batch.impurity
    if params.entropy:
        max_gains = max(_entropy_of(rounded(n_left) / n_categories), _entropy_of(left_weights / batch.weight))
    return max_gains * penalty_share(n_categories, as_float32(batch.n_rows), params)


@inlined
def _entropy_of(share: Lanes) -> Lanes:
    return 0 - x_log_x(share) - x_log_x(1 - share)


@inlined
def _splits_at(cuts: Cuts, keys: KeyRange, blanks: int, batch: Batch) -> Splits:
    """The cuts as splits, in levels, with any blanks on this side."""
    by_row = batch.buffers.by_row
    by_lane = batch.buffers.by_lane
    left_sets = as_int32(0)
    below = as_int32(_BLANKS_FIRST)
    above = as_int32(MAX_INT32)
    for i in strides(0, batch.size):
        row_keys = load(by_row.keys, i)
        is_left = row_keys <= cuts.keys
        left_sets = pick(is_left, left_sets | load(by_row.bits, i), left_sets)
        below = pick(is_left, max(below, row_keys), below)
        above = pick(is_left, above, min(above, row_keys))
    steps = load(by_lane.steps, 0)
    blanks_are_alone = (below == _BLANKS_FIRST) | (above == load(by_lane.blank_keys, 0))
    return Splits(
        gains=cuts.gains,
        columns=load(by_lane.columns, 0),
        left_sets=left_sets,
        low=(below + 1) * steps - 1,
        high=pick(blanks_are_alone, ONLY_BLANKS, above * steps),
        blanks=pick(keys.has_blanks, as_int32(blanks), NO_BLANKS),
    )


@inlined
def _chosen(takes_new: Lanes, new: Splits, old: Splits) -> Splits:
    return Splits(
        pick(takes_new, new.gains, old.gains),
        pick(takes_new, new.columns, old.columns),
        pick(takes_new, new.left_sets, old.left_sets),
        pick(takes_new, new.low, old.low),
        pick(takes_new, new.high, old.high),
        pick(takes_new, new.blanks, old.blanks),
    )


@inlined
def best_splits(batch: Batch) -> Splits:
    """Each node's best split. In each round, every node that is not yet done tries one more column of its own."""
    params = batch.context.params
    by_row = batch.buffers.by_row
    zeros = as_int32(0)
    best = Splits(as_float32(-math.inf), zeros, zeros, zeros, zeros, zeros)
    n_varying = pick(lane_numbers() < batch.n_nodes, load(batch.buffers.by_lane.n_varying, 0), 0)
    n_to_try = pick(batch.n_rows == 2, as_int32(1), params.max_features)  # any split of two rows is as good as another
    pure_gains = batch.impurity * (1 - BINNED_GAIN_ERROR)  # nothing beats pure branches
    for place in range(len(batch.context.codes.columns)):
        is_active = (n_varying > place) & ((n_to_try > 0) | (best.gains == -math.inf)) & (best.gains < pure_gains)
        if not count_of(is_active):
            break
        keys, is_tried = key_next_columns(is_active, place, batch)
        n_cuts = _draw_cuts(keys, batch) if params.random_cuts else batch.size
        blanks = plain(BLANKS_RIGHT)
        while True:
            cuts = best_cuts(by_row.cuts if params.random_cuts else by_row.keys, n_cuts, batch)
            is_penalised = is_tried & has_many_categories(batch) & (cuts.gains > -math.inf)
            if count_of(is_penalised) and not params.trusts_categories:
                gains = pick(is_penalised, cuts.gains - _penalties(cuts.keys, batch), cuts.gains)
                is_noise = is_penalised & (gains <= BINNED_GAIN_ERROR * batch.impurity)
                is_tried = is_tried ^ is_noise
                cuts = Cuts(gains, cuts.keys)
            wins = is_tried & (cuts.gains > best.gains + tie_margins(batch))
            best = _chosen(wins, _splits_at(cuts, keys, blanks, batch), best)
            if blanks == BLANKS_LEFT or not count_of(keys.has_blanks):
                break
            _put_blanks_first(keys.has_blanks, batch)
            blanks = BLANKS_LEFT
        n_to_try = pick(is_tried, n_to_try - 1, n_to_try)
    return best
