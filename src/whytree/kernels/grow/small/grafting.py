"""Write the subtrees that grew in the pool into their tree."""

from typing import Any

from whytree.kernels.compiler.intrinsics import at, bit_count, lowest_bit, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import append, load, strides
from whytree.kernels.compiler.lanes import lane_numbers
from whytree.kernels.compiler.views import after
from whytree.kernels.grow.binned.keys import level_in
from whytree.kernels.grow.node_sums import sum_classes, sum_numbers
from whytree.kernels.grow.packing import row_of
from whytree.kernels.grow.partition import lacks_room, test_for
from whytree.kernels.grow.recording import (
    FAILED,
    GrowingTree,
    Sizes,
    write_leaf,
    write_split,
)
from whytree.kernels.grow.small.search import ONLY_BLANKS
from whytree.kernels.grow.small.state import MIXED, PURE, SAMPLES_PADDING, SPLIT, Pool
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
    return NodeStats(
        start=0,
        stop=0,
        weight_count=weight_count,
        n_classes=1,
        target_sum=0,
        cost=0.0,
        tolerance=0.0,
        min_leaf_weight=0,
        terms=0.0,
        cost_scale=0.0,
        mean=number,
        mean_distance=0.0,
    )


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
        weight_count = left.weight_count + right.weight_count
        if len(tree.gains):
            tree.gains[at(node.number)] = node.gain * (weight_count >> context.params.weight_shift) / tree.weight
        test, kind, left_is_first = test_for(coding, split, weight_count, context, members)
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
    start = len(context.work.samples) - SAMPLES_PADDING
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
def graft(first_sample: int, last: int, sizes: Sizes, tree: GrowingTree, context: GrowerContext, pool: Pool) -> Sizes:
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
