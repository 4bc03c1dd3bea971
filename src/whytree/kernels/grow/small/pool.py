"""Put small nodes in the pool, and grow them there to their leaves."""

import math

from whytree.kernels.compiler.intrinsics import at, lowest_bit, pick, plain
from whytree.kernels.compiler.jit import called_and_cached, inlined
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import Lanes, as_float64, as_int32, as_int64, bits_of
from whytree.kernels.compiler.views import as_array
from whytree.kernels.grow.binned.state import MAX_INT32
from whytree.kernels.grow.node_queue import PendingNode
from whytree.kernels.grow.packing import label_of
from whytree.kernels.grow.small.batches import laid_out, take_nodes
from whytree.kernels.grow.small.keys import KEY_BITS
from whytree.kernels.grow.small.search import Splits, best_splits
from whytree.kernels.grow.small.state import MAX_ROWS, MIXED, POOL_ROWS, PURE, SPLIT, UNUSED, Batch, Pool, SmallBuffers
from whytree.kernels.grow.state import GrowerContext, GrowerParams
from whytree.kernels.layout import Codes

# With up to so many columns tried, nodes of up to so many rows. Past these, a batch was measured to save no time.
_POOLED_ROWS = ((4, MAX_ROWS), (32, 24), (64, 8))


def max_pooled_rows(params: GrowerParams, codes: Codes) -> int:
    """The most rows of a node that is split in a batch with others, or 0 if none can be.

    A batch saves each node's fixed costs, but pays for every pair of its rows on each column that it tries. Of the
    limits on a tree, it knows only those on depth and rows.
    """
    has_other_limits = params.max_leaves or params.min_leaf_share or params.min_gain or params.min_impurity
    if has_other_limits or codes.columns["blank"].max() >> (KEY_BITS - 1):
        return 0
    return next((rows for n_tried, rows in _POOLED_ROWS if params.max_features <= n_tried), 0)


@inlined
def has_room_for(n_rows: int, pool: Pool) -> bool:
    return pool.n_rows[0] + n_rows <= POOL_ROWS


@inlined
def empty(pool: Pool) -> None:
    """Forget every node."""
    for first in strides(0, 2 * pool.n_rows[0] + 1):
        store(pool.kinds, first, as_int32(UNUSED))
    for queue in range(len(pool.queues)):
        pool.queues[queue] = -1
    pool.n_rows[0] = 0


@inlined
def _enqueue(place: int, queue: int, pool: Pool) -> None:
    pool.nodes[at(place)].next = pool.queues[at(queue)]
    pool.queues[at(queue)] = place


@inlined
def belongs_in_pool(pending: PendingNode, context: GrowerContext, pool: Pool) -> bool:
    """Whether a node is small, within the limits and, as far as can be seen without summing it, impure."""
    params = context.params
    n_rows = pending.stop - pending.start
    is_small = (n_rows <= params.max_pooled_rows) & (len(context.codes.by_row) > 0) & has_room_for(n_rows, pool)
    is_within_limits = (n_rows >= max(params.min_split_rows, 2 * params.min_leaf_rows)) & (
        pending.depth < params.max_depth
    )
    first_label = label_of(context.work.samples[at(pending.start)], params)
    last_label = label_of(context.work.samples[at(pending.stop - 1)], params)
    return is_small & is_within_limits & ((first_label != last_label) | (params.n_classes == 0))


@inlined
def add_root(pending: PendingNode, seed: int, context: GrowerContext, pool: Pool) -> None:
    """Put a node in the pool."""
    n_rows = pending.stop - pending.start
    first_sample = pool.n_rows[0]
    pool.n_rows[0] += n_rows
    for i in strides(0, MAX_ROWS):
        store(pool.samples, first_sample + i, load(context.work.samples, pending.start + i))
    root = pool.nodes[at(2 * first_sample)]
    root.seed = seed
    root.first_sample = first_sample
    root.row_set = (1 << n_rows) - 1
    root.depth = pending.depth
    root.number = pending.number
    _enqueue(2 * first_sample, (n_rows + 1) >> 1, pool)


@inlined
def _sum_branches(row_sets: Lanes, batch: Batch) -> tuple[Lanes, Lanes]:
    """The weight_counts of some of each node's rows, and their one target, which is NaN if they have several."""
    by_row = batch.buffers.by_row
    weight_counts = as_int64(0)
    lowest = as_float64(math.inf)
    highest = as_float64(-math.inf)
    for i in strides(0, batch.size):
        is_in_branch = load(by_row.bits, i) & row_sets != 0
        targets = load(by_row.targets, i)
        weight_counts = pick(is_in_branch, weight_counts + load(by_row.weight_counts, i), weight_counts)
        lowest = pick(is_in_branch, min(lowest, targets), lowest)
        highest = pick(is_in_branch, max(highest, targets), highest)
    return weight_counts, pick(lowest == highest, lowest, math.nan)


@inlined
def _add_branches(row_sets: Lanes, offsets: Lanes, splitting: int, batch: Batch) -> Lanes:
    """Give a child with these rows to each node that is `splitting`, so many places after it. Returns their sizes."""
    params = batch.context.params
    pool = batch.buffers.pool
    by_lane = batch.buffers.by_lane
    weight_counts, targets = _sum_branches(row_sets, batch)
    n_rows = as_int32(weight_counts & (1 << params.row_bits) - 1)
    depths = load(by_lane.depths, 0) + 1
    kinds = pick(targets == targets, as_int32(PURE), MIXED)  # only NaN differs from itself
    min_rows = max(params.min_split_rows, 2 * params.min_leaf_rows)
    may_split = (kinds == MIXED) & (n_rows >= min_rows) & (depths < min(params.max_depth, MAX_INT32))

    places = as_array(load(by_lane.places, 0) + offsets)
    queues = as_array(pick(may_split, (n_rows + 1) >> 1, 0))
    lane_kinds = as_array(kinds)
    lane_weight_counts = as_array(weight_counts)
    lane_targets = as_array(targets)
    lane_sets = as_array(row_sets)
    while splitting:
        lane = at(lowest_bit(splitting))
        splitting &= splitting - 1
        child = pool.nodes[at(places[lane])]
        child.seed = by_lane.root_seeds[lane]
        child.weight_count = lane_weight_counts[lane]
        child.target = lane_targets[lane]
        child.first_sample = by_lane.first_samples[lane]
        child.row_set = lane_sets[lane]
        child.depth = by_lane.depths[lane] + 1
        pool.kinds[at(places[lane])] = lane_kinds[lane]
        _enqueue(plain(places[lane]), plain(queues[lane]), pool)
    return n_rows


@inlined
def _record(splits: Splits, batch: Batch) -> None:
    """Write each node's split in the pool, and add its children. A node that has none becomes a leaf."""
    pool = batch.buffers.pool
    by_lane = batch.buffers.by_lane
    splitting = bits_of(splits.gains > -math.inf)
    gains = as_array(as_float64(max(splits.gains, 0)) * batch.gain_unit)
    columns = as_array(splits.columns)
    lows = as_array(splits.low)
    highs = as_array(splits.high)
    blanks = as_array(splits.blanks)
    for lane in range(batch.n_nodes):
        place = at(by_lane.places[lane])
        pool.kinds[place] = pick(splitting >> lane & 1 != 0, SPLIT, MIXED)
        node = pool.nodes[place]
        node.gain = gains[lane]
        node.column = columns[lane]
        node.low = lows[lane]
        node.high = highs[lane]
        node.blanks = blanks[lane]
    row_sets = splits.left_sets
    offsets = as_int32(1)
    for _ in range(2):  # the left child is at the next place, and the right is past all that the left could need
        offsets = 2 * _add_branches(row_sets, offsets, splitting, batch)
        row_sets = row_sets ^ load(by_lane.row_sets, 0)


@called_and_cached
def grow_pool(context: GrowerContext, buffers: SmallBuffers) -> None:
    """Split every node that waits, and then their children, until none is left."""
    while True:
        n_nodes, size = take_nodes(buffers)
        if not n_nodes:
            return
        batch = laid_out(n_nodes, size, context, buffers)
        _record(best_splits(batch), batch)
