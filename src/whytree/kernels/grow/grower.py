"""The grower. Every tree, of every kind, comes from here."""

import math
from typing import NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import called, inlined, kernel_of_short_loops
from whytree.kernels.compiler.references import reference
from whytree.kernels.compiler.views import after, sliced
from whytree.kernels.grow.binned.finalists import N_FINALISTS, take_finalists
from whytree.kernels.grow.binned.search import binned_split
from whytree.kernels.grow.binned.state import BinnedBuffers
from whytree.kernels.grow.exact.multiway import split_by_category, stack_branches
from whytree.kernels.grow.exact.search import ExactBuffers, exact_split
from whytree.kernels.grow.node_queue import (
    PendingNode,
    heap_pop,
    heap_push,
    new_node,
    read_node,
    with_split,
    write_node,
)
from whytree.kernels.grow.node_sums import sum_classes, sum_numbers
from whytree.kernels.grow.objectives.nodes import sum_by_objective, write_optima
from whytree.kernels.grow.objectives.state import PLAIN, Objective, ObjectiveBuffers
from whytree.kernels.grow.partition import Partition, lacks_room, split_in_two
from whytree.kernels.grow.random_draws import RowSampler, random_bits
from whytree.kernels.grow.recording import (
    FAILED,
    ROUNDING,
    GrowingTree,
    Room,
    Sizes,
    is_worth_making,
    may_split,
    set_next_start,
    tree_in,
    write_leaf,
    write_split,
)
from whytree.kernels.grow.samples import fill_samples, order_rows_by_class, record_drawn, restore_class_order
from whytree.kernels.grow.small.pool import add_root, belongs_in_pool, empty, grow_pool, has_room_for
from whytree.kernels.grow.small.state import SPARE_ROWS, SmallBuffers
from whytree.kernels.grow.small.waiting import can_wait, finish_pool, finish_waiting, join_waiting
from whytree.kernels.grow.sparse.partition import split_at_level
from whytree.kernels.grow.sparse.search import NO_SPARSE_SPLIT, better_of, dense_tries, sparse_split
from whytree.kernels.grow.sparse.state import SparseBuffers
from whytree.kernels.grow.sparse.sums import forget_sums
from whytree.kernels.grow.split_rules import ColumnDraw
from whytree.kernels.grow.state import (
    NO_BEST_SPLIT,
    BestSplit,
    CategoryBuffers,
    GrowerContext,
    GrowerParams,
    NodeStats,
    Targets,
    Workspace,
)
from whytree.kernels.layout import Codes, PackedTrees, SparseCodes
from whytree.kernels.node_bits import COLUMN_SHIFT, LOW_HALF, MULTIWAY


class Task(NamedTuple):
    """All that the grower needs to grow trees, but for their seeds."""

    codes: Codes
    targets: Targets
    sampler: RowSampler
    params: GrowerParams
    offered: Array  # the columns that may be used
    cancelled: Array  # another thread sets its one element to stop the work
    sparse: SparseCodes | None
    objective: Objective | None


class Buffers(NamedTuple):
    """All of one thread's scratch arrays. A search that has none is not compiled."""

    work: Workspace
    categories: CategoryBuffers
    column_order: Array
    stack: Array
    heap: Array
    exact: ExactBuffers | None
    binned: BinnedBuffers | None
    small: SmallBuffers | None
    sparse: SparseBuffers | None
    objective: ObjectiveBuffers | None


class Output(NamedTuple):
    """The arrays that the grower fills."""

    packed: PackedTrees
    gains: Array  # by node, the gain that its split competed with, which at a leaf means nothing; or empty
    drawn: Array  # by tree, a bit for each row on offer that it drew; or empty


class _Call(NamedTuple):
    """What tells one call's trees which rows and columns they have."""

    sampler: RowSampler
    offered: Array
    seeds: Array
    drawn: Array  # as in `Output`


@kernel_of_short_loops
def grow_trees(task: Task, seeds: Array, buffers: Buffers, rows_are_ordered: bool, out: Output) -> bool:
    """Grow a tree for each seed. Returns False if `members` ran out of room, or the task was cancelled.

    `rows_are_ordered` says that the buffers were last used for the same rows, and still have them in order of class.
    """
    params = reference(task.params)
    work = reference(buffers.work)
    categories = reference(buffers.categories)
    objective = reference(task.objective)
    scratch = reference(buffers.objective)
    codes = reference(task.codes)
    context = reference(GrowerContext(codes, reference(task.targets), params, work, categories, objective, scratch))
    column_order = sliced(buffers.column_order, 0, len(task.offered))
    room = reference(Room(out.packed, out.gains, column_order, task.cancelled, buffers.stack, buffers.heap))
    if not rows_are_ordered:
        order_rows_by_class(task.sampler, task.targets.labels, params, work)
    exact = reference(buffers.exact)
    binned = reference(buffers.binned)
    call = reference(_Call(task.sampler, task.offered, seeds, out.drawn))
    return _grow_each(call, room, context, exact, binned, reference(buffers.small), reference(buffers.sparse))


@called
def _grow_each(
    call: _Call,
    room: Room,
    context: GrowerContext,
    exact: ExactBuffers | None,
    binned: BinnedBuffers | None,
    small: SmallBuffers | None,
    sparse: SparseBuffers | None,
) -> bool:
    """`grow_trees`, once all that it works with can be passed by reference."""
    params = context.params
    if small is not None:
        empty(small.pool)  # of whatever a call that failed has left
    first_waiting = plain(0)
    for number in range(len(call.seeds)):
        seed = call.seeds[number]
        n_rows, drawn_weight = fill_samples(call.sampler, context.targets.labels, params, seed, context.work)
        if len(call.drawn):
            record_drawn(call.sampler.size, context.work, call.drawn[number])
        for place in range(len(call.offered)):
            room.column_order[place] = call.offered[place]
        weight = params.tree_weight or drawn_weight
        min_leaf_weight = math.ceil(params.min_leaf_share * weight * (1 - ROUNDING))
        tree = tree_in(room, number, seed, n_rows, weight, min_leaf_weight)
        sizes = _grow(reference(tree), context, exact, binned, small, sparse)
        if sizes.n_nodes == 0:
            return False
        if small is None:
            set_next_start(room.packed.starts, number, sizes)
        else:
            join_waiting(number - first_waiting, number, sizes, tree, room, small.pool)
            n_grown = number + 1
            if n_grown == len(call.seeds) or not can_wait(n_grown - first_waiting, call.sampler.size, small.pool):
                if not finish_waiting(first_waiting, n_grown, room, context, small):
                    return False
                first_waiting = n_grown
    return True


@kernel_of_short_loops
def compile_pool(task: Task, buffers: Buffers) -> None:
    """Grow an empty pool, so that its part of `grow_trees` is compiled and cached without the rest."""
    params = reference(task.params)
    work = reference(buffers.work)
    categories = reference(buffers.categories)
    context = GrowerContext(reference(task.codes), reference(task.targets), params, work, categories, None, None)
    grow_pool(reference(context), reference(buffers.small))


@called
def _grow(
    tree: GrowingTree,
    context: GrowerContext,
    exact: ExactBuffers | None,
    binned: BinnedBuffers | None,
    small: SmallBuffers | None,
    sparse: SparseBuffers | None,
) -> Sizes:
    """Grow one tree, depth first, but for any subtrees that are left in the pool. Returns its sizes, or FAILED."""
    params = context.params
    stack = tree.stack
    heap = tree.heap
    if sparse is not None:
        forget_sums(sparse)
    zero = plain(0)
    write_node(stack, zero, new_node(zero, zero, tree.n_rows, zero, zero))
    n_stacked = plain(1)
    n_nodes = plain(1)
    n_leaves = plain(1)
    n_in_heap = zero
    n_leaf_stats = zero
    n_members = zero
    while n_stacked or n_in_heap:
        if n_stacked:
            n_stacked -= 1
            pending = read_node(stack, n_stacked)
        else:  # under a limit on leaves, the split with the largest gain gets its children next
            pending = heap_pop(heap, n_in_heap)
            n_in_heap -= 1
        if small is not None and belongs_in_pool(pending, context, small.pool):
            add_root(pending, random_bits(~tree.seed, pending.number), context, small.pool)
            continue
        spare_leaves = params.max_leaves - n_leaves if params.max_leaves else tree.n_rows
        if pending.n_branches == 0 or pending.n_branches - 1 > spare_leaves:  # it is new, or its split no longer fits
            node = _sum_node(pending, tree, context, context.objective)
            best = NO_BEST_SPLIT
            if (pending.n_branches == 0) & (spare_leaves > 0) & may_split(node, pending.depth, params):
                best = _search(pending, node, spare_leaves, tree, context, exact, binned, sparse)
            if not is_worth_making(tree, pending.number, best.column, best.split.gain, best.score, params):
                n_leaf_stats = write_leaf(tree, pending.number, node, n_leaf_stats, context, context.objective)
                continue
            partition = _apply_split(best, node, after(tree.members, n_members), context, exact, sparse)
            if tree.cancelled[0] or partition.n_branches == 0:
                return FAILED
            n_members = write_split(
                tree.nodes[at(pending.number)], best.column, partition.test, partition.kind, n_members
            )
            n_constant = 0 if params.max_leaves else best.n_constant  # it stays true only if descendants come next
            pending = with_split(pending, n_constant, partition.middle, partition.n_branches, best.score)
            if params.max_leaves:
                heap_push(heap, n_in_heap, pending)
                n_in_heap += 1
                continue
        _stack_children(tree, pending, n_nodes, stack[at(n_stacked) :], context, exact)
        if sparse is not None and pending.n_branches == 2:
            _put_larger_on_top(stack[at(n_stacked) :])
        n_stacked += pending.n_branches
        n_nodes += pending.n_branches
        n_leaves += pending.n_branches - 1
        if small is not None and not has_room_for(plain(SPARE_ROWS), small.pool):
            sizes = Sizes(n_nodes, n_leaf_stats, n_members)
            n_nodes, n_leaf_stats, n_members = finish_pool(sizes, tree, context, small)
            if not n_nodes:
                return FAILED
    return Sizes(n_nodes, n_leaf_stats, n_members)


@inlined
def _sum_node(
    pending: PendingNode, tree: GrowingTree, context: GrowerContext, objective: Objective | None
) -> NodeStats:
    min_leaf_weight = tree.min_leaf_weight
    if objective is not None and objective.loss != PLAIN:
        node = sum_by_objective(pending.start, pending.stop, min_leaf_weight, context)
        if len(tree.optima):
            write_optima(tree.optima[at(pending.number)], node, context)
        return node
    if not context.params.n_classes:
        return sum_numbers(pending.start, pending.stop, min_leaf_weight, context)
    if pending.n_branches:  # it was split, but has no room for its children
        restore_class_order(sliced(context.work.samples, pending.start, pending.stop), context.params, context.work)
    return sum_classes(pending.start, pending.stop, min_leaf_weight, context)


@inlined
def _search(
    pending: PendingNode,
    node: NodeStats,
    spare_leaves: int,
    tree: GrowingTree,
    context: GrowerContext,
    exact: ExactBuffers | None,
    binned: BinnedBuffers | None,
    sparse: SparseBuffers | None,
) -> BestSplit:
    """The node's best split on a dense or a sparse feature."""
    seed = random_bits(~tree.seed, pending.number)
    found = NO_SPARSE_SPLIT if sparse is None else sparse_split(node, seed, context, sparse)
    n_to_try = context.params.max_features if sparse is None else dense_tries(found, seed, context, sparse)
    best = NO_BEST_SPLIT
    if sparse is None or n_to_try:
        draw = ColumnDraw(tree.column_order, pending.n_constant, seed, n_to_try)
        best = _best_split(node, draw, spare_leaves, context, exact, binned)
    if sparse is not None:
        best = better_of(best, found, pending.n_constant, node, context, sparse)
    return best


@inlined
def _best_split(
    node: NodeStats,
    draw: ColumnDraw,
    spare_leaves: int,
    context: GrowerContext,
    exact: ExactBuffers | None,
    binned: BinnedBuffers | None,
) -> BestSplit:
    """The result of whichever search suits the node."""
    if binned is not None:
        best = binned_split(node, draw, context, binned, context.objective)
        if exact is None or not context.params.has_finalists:
            return best
        finalists = sliced(binned.varying_columns, 0, take_finalists(best.column, binned))
        if len(finalists):  # if no edge of a bin leaves both branches large enough, a cut inside one still may
            draw = ColumnDraw(finalists, 0, draw.seed, N_FINALISTS)
        if not context.params.n_classes:  # the binned search wrote over the rows' distances
            sum_numbers(node.start, node.stop, node.min_leaf_weight, context)
    if exact is not None:
        return exact_split(node, draw, spare_leaves, context, exact, context.objective)
    return NO_BEST_SPLIT


@inlined
def _apply_split(
    best: BestSplit,
    node: NodeStats,
    members: Array,
    context: GrowerContext,
    exact: ExactBuffers | None,
    sparse: SparseBuffers | None,
) -> Partition:
    """Sort the node's samples into branches. The result has no branches if the categories might not fit `members`."""
    if sparse is not None and best.column >= len(context.codes.columns):
        return split_at_level(best.column - len(context.codes.columns), best.cut, node, context, sparse)
    coding = context.codes.columns[at(best.column)]
    if lacks_room(coding, best.split, members):
        return Partition(test=0, kind=0, middle=0, n_branches=0)
    if exact is not None and coding.unordered and context.params.multiway:
        return split_by_category(coding, best.split, node, context, members)
    return split_in_two(coding, best, node, context, members)


@inlined
def _stack_children(
    tree: GrowingTree,
    parent: PendingNode,
    first_child: int,
    stack: Array,
    context: GrowerContext,
    exact: ExactBuffers | None,
) -> None:
    """Number a split node's children from `first_child`, and write them to the front of `stack`, the first on top."""
    record = tree.nodes[at(parent.number)]
    record.child = first_child
    if exact is not None and record.rule & MULTIWAY:
        first_member = record.test & LOW_HALF
        members = sliced(tree.members, first_member, first_member + (record.test >> 32))
        coding = context.codes.columns[at(record.rule >> COLUMN_SHIFT)]
        stack_branches(coding, members, parent, first_child, stack, context)
    else:
        depth = parent.depth + 1
        write_node(stack, plain(0), new_node(first_child + 1, parent.middle, parent.stop, depth, parent.n_constant))
        write_node(stack, plain(1), new_node(first_child, parent.start, parent.middle, depth, parent.n_constant))


@inlined
def _put_larger_on_top(pair: Array) -> None:
    """Order two stacked siblings so that the sparse search can get the larger one's sums from their parent's."""
    below = read_node(pair, plain(0))
    top = read_node(pair, plain(1))
    if below.stop - below.start > top.stop - top.start:
        write_node(pair, plain(0), top)
        write_node(pair, plain(1), below)
