"""Write the subtrees that grew in the pool into their tree."""

from typing import Any

from whytree.kernels.compiler.intrinsics import at, bit_count, lowest_bit, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import append, load, store, strides
from whytree.kernels.compiler.lanes import LANES, as_int32, lane_numbers
from whytree.kernels.compiler.references import reference
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.binned.keys import level_in
from whytree.kernels.grow.node_sums import sum_classes, sum_numbers
from whytree.kernels.grow.packing import row_of
from whytree.kernels.grow.partition import lacks_room, test_for
from whytree.kernels.grow.recording import (
    FAILED,
    GrowingTree,
    Room,
    Sizes,
    set_next_start,
    tree_in,
    write_leaf,
    write_split,
)
from whytree.kernels.grow.small.pool import grow_pool, has_room_for
from whytree.kernels.grow.small.search import ONLY_BLANKS
from whytree.kernels.grow.small.state import MAX_ROWS, MIXED, PURE, SPARE_ROWS, SPLIT, UNUSED, Pool, SmallBuffers
from whytree.kernels.grow.state import GrowerContext, NodeStats, Split


@inlined
def _list_places(start: int, stop: int, lowest_kind: int, highest_kind: int, pool: Pool) -> int:
    """Fill `listed` with the places in this range that hold these kinds. Returns how many they are."""
    n_listed = plain(0)
    for first in strides(start, stop):
        kinds = load(pool.kinds, first)
        places = lane_numbers() + first
        is_wanted = (kinds >= lowest_kind) & (kinds <= highest_kind) & (places < stop)
        n_listed = append(pool.listed, n_listed, places, is_wanted)
    return n_listed


@inlined
def _pure_stats(weight_count: int, number: float) -> NodeStats:
    """The sums of a node whose rows all have one class, or this number."""
    return NodeStats(0, 0, weight_count, 1, 0, 0.0, 0.0, 0, 0.0, 0.0, mean=number, mean_distance=0.0)


@called
def _list_categories(node: Any, coding: Any, first: int, context: GrowerContext, pool: Pool) -> int:
    """Write a node's categories in `best_levels` from the place `first`, and return where they end."""
    listed = context.categories.best_levels
    is_listed = context.categories.key_by_level
    row_set = plain(node.row_set)
    stop = first
    while row_set:
        row = row_of(pool.samples[at(node.first_sample + lowest_bit(row_set))], context.params)
        row_set &= row_set - 1
        level = level_in(context.codes.planes[at(coding.plane), at(row)], row, coding, context.codes)
        context.work.spare[at(stop - first)] = level
        is_listed[at(level)] = False
        stop += 1
    n_rows = stop - first
    for i in range(n_rows):
        level = context.work.spare[i]
        listed[at(first)] = level  # the next writes over it unless it is new, which spares a branch
        first += is_listed[at(level)] == 0
        is_listed[at(level)] = True
    return first


@inlined
def _write_splits(n_listed: int, sizes: Sizes, tree: GrowingTree, context: GrowerContext, pool: Pool) -> Sizes:
    """Write the splits at the listed places, and number their children."""
    n_nodes, n_leaf_stats, n_members = sizes
    for i in range(n_listed):
        place = pool.listed[i]
        node = pool.nodes[at(place)]
        left = pool.nodes[at(place + 1)]
        right = pool.nodes[at(place + 2 * bit_count(left.row_set))]
        coding = context.codes.columns[at(node.column)]
        members = after(tree.members, n_members)
        low = plain(node.low)
        high = pick(node.high == ONLY_BLANKS, coding.blank, node.high)
        if coding.unordered:
            low = _list_categories(left, coding, plain(0), context, pool)
            high = _list_categories(right, coding, low, context, pool)
        split = Split(0.0, left.weight_count, low, high, plain(node.blanks), information=0.0)
        if lacks_room(coding, split, members):
            return FAILED
        test, kind, left_is_first = test_for(coding, split, left.weight_count + right.weight_count, context, members)
        record = tree.nodes[at(node.number)]
        n_members = write_split(record, node.column, test, kind, n_members)
        record.child = n_nodes
        left.number = n_nodes + (not left_is_first)
        right.number = n_nodes + left_is_first
        n_nodes += 2
    return Sizes(n_nodes, n_leaf_stats, n_members)


@called
def _sum_mixed(node: Any, context: GrowerContext, pool: Pool) -> NodeStats:
    """The sums of a leaf that has several targets. Its samples are copied into the padding after the tree's."""
    start = len(context.work.samples) - (MAX_ROWS + LANES)
    stop = start
    row_set = plain(node.row_set)
    while row_set:
        context.work.samples[at(stop)] = pool.samples[at(node.first_sample + lowest_bit(row_set))]
        row_set &= row_set - 1
        stop += 1
    if context.params.n_classes:
        return sum_classes(start, stop, plain(0), context)
    return sum_numbers(start, stop, plain(0), context)


@inlined
def _write_leaves(n_listed: int, n_leaf_stats: int, tree: GrowingTree, context: GrowerContext, pool: Pool) -> int:
    """Write the leaves at the listed places. Returns the tree's new count of leaf stats."""
    for i in range(n_listed):
        node = pool.nodes[at(pool.listed[i])]
        number = plain(node.number)
        if pool.kinds[at(pool.listed[i])] != PURE:
            n_leaf_stats = write_leaf(tree, number, _sum_mixed(node, context, pool), n_leaf_stats, context, None)
            continue
        if context.params.n_classes:
            context.work.present_classes[0] = int(node.target)
            context.work.class_totals[at(int(node.target))] = node.weight_count
        n_leaf_stats = write_leaf(
            tree, number, _pure_stats(node.weight_count, node.target), n_leaf_stats, context, None
        )
    return n_leaf_stats


@called
def _graft(first_sample: int, last: int, sizes: Sizes, tree: GrowingTree, context: GrowerContext, pool: Pool) -> Sizes:
    """Write the subtrees of the roots whose samples lie from `first_sample` up to `last`. Returns the new sizes."""
    if first_sample == last:
        return sizes
    start = 2 * first_sample
    stop = 2 * last
    sizes = _write_splits(_list_places(start, stop, plain(SPLIT), plain(SPLIT), pool), sizes, tree, context, pool)
    if not sizes.n_nodes:
        return FAILED
    n_leaves = _list_places(start, stop, plain(PURE), plain(MIXED), pool)
    return Sizes(sizes.n_nodes, _write_leaves(n_leaves, sizes.n_leaf_stats, tree, context, pool), sizes.n_members)


@inlined
def _empty(pool: Pool) -> None:
    """Forget every node."""
    for first in strides(0, 2 * pool.n_rows[0] + 1):
        store(pool.kinds, first, as_int32(UNUSED))
    for queue in range(len(pool.queues)):
        pool.queues[queue] = -1
    pool.n_rows[0] = 0


@inlined
def finish_pool(sizes: Sizes, tree: GrowingTree, context: GrowerContext, buffers: SmallBuffers) -> Sizes:
    """Grow and write the subtrees of a tree that has filled the pool by itself. Returns its new sizes, or FAILED."""
    grow_pool(context, buffers)
    sizes = _graft(plain(0), buffers.pool.n_rows[0], sizes, tree, context, buffers.pool)
    _empty(buffers.pool)
    return sizes


@called
def finish_when_due(
    first: int, last: int, next_rows: int, room: Room, context: GrowerContext, buffers: SmallBuffers | None
) -> int:
    """Let the tree just grown wait with those from `first`, or finish them all if the next could not join them.

    Small trees wait, so that their nodes can fill batches together. Returns the first tree that still waits, or -1 if
    `members` ran out of room. `next_rows` is 0 after the last tree.
    """
    if buffers is None:
        return last + 1
    pool = buffers.pool
    starts = room.packed.starts
    waiting = pool.trees[last - first]
    for array in range(starts.shape[1]):
        waiting.starts[array] = starts[last, array]
        waiting.sizes[array] = starts[last + 1, array] - starts[last, array]
    waiting.last_sample = pool.n_rows[0]
    if next_rows and last - first + 1 < len(pool.trees) and has_room_for(next_rows + SPARE_ROWS, pool):
        n_pooled = pool.n_rows[0] - (pool.trees[last - first - 1].last_sample if last > first else 0)
        starts[last + 1, 0] += 2 * n_pooled  # the most that its subtrees could need
        starts[last + 1, 1] += n_pooled
        return first

    grow_pool(context, buffers)
    first_sample = plain(0)
    for number in range(first, last + 1):
        waiting = pool.trees[number - first]
        sizes = Sizes(waiting.sizes[0], waiting.sizes[1], waiting.sizes[2])
        zero = plain(0)
        tree = tree_in(room, number, zero, zero, zero, zero)
        _close_gap(tree, waiting.starts[0] - starts[number, 0], waiting.starts[1] - starts[number, 1], sizes)
        sizes = _graft(first_sample, waiting.last_sample, sizes, reference(tree), context, pool)
        if not sizes.n_nodes:
            return -1
        set_next_start(starts, number, sizes)
        first_sample = waiting.last_sample
    _empty(pool)
    return last + 1


@inlined
def _close_gap(tree: GrowingTree, node_gap: int, leaf_stat_gap: int, sizes: Sizes) -> None:
    """Move the top of a tree down into the room that the trees before it turned out not to need."""
    for i in range(sizes.n_nodes if node_gap else 0):
        tree.nodes[i] = tree.nodes[at(i + node_gap)]
    for i in range(sizes.n_leaf_stats if leaf_stat_gap else 0):
        tree.leaf_stats[i] = tree.leaf_stats[at(i + leaf_stat_gap)]
        if len(tree.moments):
            tree.moments[i, 0] = tree.moments[at(i + leaf_stat_gap), 0]
            tree.moments[i, 1] = tree.moments[at(i + leaf_stat_gap), 1]
