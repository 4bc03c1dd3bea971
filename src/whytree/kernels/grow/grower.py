"""The grower. Every tree, of every kind, comes from here."""

import math
from typing import NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import called, inlined, kernel_of_short_loops
from whytree.kernels.compiler.references import reference
from whytree.kernels.compiler.views import after, sliced
from whytree.kernels.grow.binned.buffers import BinnedBuffers
from whytree.kernels.grow.binned.search import binned_split
from whytree.kernels.grow.exact.multiway import part_by_category, stack_branches
from whytree.kernels.grow.exact.search import Columns, exact_split
from whytree.kernels.grow.node_queue import Job, child_of, get, heap_pop, heap_push, put, split_job
from whytree.kernels.grow.node_sums import regroup, rows_in, sum_classes, sum_numbers
from whytree.kernels.grow.partition import part_in_two
from whytree.kernels.grow.random_draws import Bag, random_bits
from whytree.kernels.grow.samples import fill_samples, note_drawn, rank_rows
from whytree.kernels.grow.state import NO_SPLIT, Choice, GrowerParams, Node, Ordering, Targets, Workspace
from whytree.kernels.layout import Codes, PackedTrees
from whytree.kernels.node_bits import COLUMN_SHIFT, LEAF, LIST, LOW_HALF, MULTIWAY, NAN_BITS

# The binned search takes a pass over the cuts for each class. With many classes in few rows, sorting costs less.
MANY_CLASSES, _ROWS_A_CLASS = 12, 32
_NO_CHOICE = Choice(-1, NO_SPLIT, 0.0, 0, 0, 0)


class Task(NamedTuple):
    codes: Codes
    targets: Targets
    bag: Bag
    params: GrowerParams
    offered: Array  # the columns that may be used
    cancelled: Array  # another thread sets its one element to stop the work


class Buffers(NamedTuple):
    """All of one thread's scratch arrays."""

    work: Workspace
    ordering: Ordering
    order: Array  # the columns on offer
    stack: Array
    heap: Array
    columns: Columns | None  # for the exact search
    binned: BinnedBuffers | None  # for the binned search. A search that has no arrays is not compiled.


class Output(NamedTuple):
    packed: PackedTrees
    gains: Array  # by node, the gain that its split competed with, which at a leaf means nothing; or empty
    drawn: Array  # by tree, a bit for each row on offer that it drew; or empty


@kernel_of_short_loops
def grow_trees(task: Task, seeds: Array, buffers: Buffers, ranked: bool, out: Output) -> bool:
    """Grow a tree for each seed. False if `members` ran out of room, or the task was cancelled.

    The buffers may have `ranked` the same rows already.
    """
    all_nodes, leaf_stats, moments, members, starts = out.packed
    bag, labels, params, work = task.bag, task.targets.labels, reference(task.params), reference(buffers.work)
    given = reference(task), params, reference(buffers), work, reference(buffers.ordering)
    if not ranked:
        rank_rows(bag, labels, params, work)
    for tree in range(len(seeds)):
        rows, weight = fill_samples(bag, labels, params, seeds[tree], work)
        if len(out.drawn):
            note_drawn(bag.size, work, out.drawn[tree])
        a, b, c = at(starts[tree, 0]), at(starts[tree, 1]), at(starts[tree, 2])
        room = PackedTrees(all_nodes[a:], leaf_stats[b:], moments[b:], members[c:], starts)
        weight = task.params.tree_weight or weight
        sizes = _grow(given, buffers.columns, reference(buffers.binned), seeds[tree], rows, weight, room, out.gains[a:])
        if sizes[0] == 0:
            return False
        for part in range(3):
            starts[tree + 1, part] = starts[tree, part] + sizes[part]
    return True


@called
def _grow(
    given: tuple[Task, GrowerParams, Buffers, Workspace, Ordering],
    columns: Columns | None,
    binned: BinnedBuffers | None,
    seed: int,
    rows: int,
    weight: int,
    tree: PackedTrees,
    gains: Array,
) -> tuple[int, int, int]:
    """One tree, from the samples on the buffers. Gives its numbers of nodes, leaf_stats and members, or zeros if it failed.

    Growth is depth first. Under a limit on leaves, a split node waits in a heap, and the best gets its children first.
    """
    task, params, buffers, work, ordering = given
    codes, targets, offered, cancelled = task.codes, task.targets, task.offered, task.cancelled
    order, stack, heap = sliced(buffers.order, 0, len(offered)), buffers.stack, buffers.heap
    for place in range(len(offered)):
        order[place] = offered[place]
    least, zero = math.ceil(params.min_leaf_share * weight * (1 - 1e-12)), plain(0)
    put(stack, zero, Job(zero, zero, rows, zero, zero, zero, zero, zero))
    stacked, heaped, nodes, leaves, leaf_stats, members = zero + 1, zero, zero + 1, zero + 1, zero, zero
    while stacked or heaped:
        job = get(stack, stacked - 1) if stacked else heap_pop(heap, heaped)
        stacked, heaped = (stacked - 1, heaped) if stacked else (stacked, heaped - 1)
        record, room = tree.nodes[at(job.node)], params.max_leaves - leaves if params.max_leaves else rows
        if job.branches == 0 or job.branches - 1 > room:
            node, choice = _sum_up(job, least, params, targets, work), _NO_CHOICE
            if (job.branches == 0) & (room > 0) & _may_split(node, job.depth, params):
                node_seed, known, table = random_bits(~seed, job.node), job.constants, targets.n_log_n
                exactly = binned is None or node.classes > max(MANY_CLASSES, (job.stop - job.start) // _ROWS_A_CLASS)
                if columns is not None and exactly:
                    choice = exact_split(
                        codes, known, room, node_seed, node, params, table, order, work, ordering, columns
                    )
                elif binned is not None:
                    choice = binned_split(codes, known, node_seed, node, params, table, order, work, ordering, binned)
            column, split, score, constants, _, _ = choice
            if len(gains):
                gains[at(job.node)] = score / weight
            if column < 0 or split.gain < params.min_gain * weight:
                _write_leaf(job.node, node, params, work, tree, leaf_stats)
                leaf_stats += node.classes
                continue
            coding, free = codes.columns[at(column)], after(tree.members, members)
            if cancelled[0] or (coding.unordered and split.high + 1 > len(free)):
                return zero, zero, zero
            test, kind, middle, branches = zero, zero + MULTIWAY, job.start, split.high
            if not (coding.unordered and params.multiway):
                (test, kind, middle), branches = part_in_two(coding, choice, node, params, work, ordering, free), 2
            elif columns is not None:
                test = part_by_category(codes.planes, coding, split, node, params, work, ordering, free)
            if kind & (LIST | MULTIWAY):
                test, members = test | members, members + (test >> 32)
            record.test, record.rule = test, column << COLUMN_SHIFT | kind
            constants *= params.max_leaves == 0  # the count stays true only if descendants come next
            job = split_job(job, constants, middle, branches, score)
            if params.max_leaves:
                heap_push(heap, heaped, job)
                heaped += 1
                continue
        if record.rule & MULTIWAY:
            if columns is not None:
                own, coding = tree.members[record.test & LOW_HALF :], codes.columns[record.rule >> COLUMN_SHIFT]
                stack_branches(
                    codes.planes, coding, own[: record.test >> 32], job, nodes, params, work, stack[stacked:]
                )
        else:
            put(stack, stacked, child_of(job, nodes + 1, job.middle, job.stop))
            put(stack, stacked + 1, child_of(job, nodes, job.start, job.middle))
        record.child = nodes
        stacked, nodes, leaves = stacked + job.branches, nodes + job.branches, leaves + job.branches - 1
    return nodes, leaf_stats, members


@inlined
def _sum_up(job: Job, least: int, params: GrowerParams, targets: Targets, work: Workspace) -> Node:
    if not params.classes:
        return sum_numbers(job.start, job.stop, least, params, targets, work)
    if job.branches:  # it was split, but has no room for its children
        regroup(sliced(work.samples, job.start, job.stop), params, work)
    return sum_classes(job.start, job.stop, least, params, targets, work)


@inlined
def _may_split(node: Node, depth: int, params: GrowerParams) -> bool:
    weight = node.weight_count >> params.shift
    return (
        (node.cost > params.min_impurity * weight * (1 + 1e-12))
        & (depth < params.max_depth)
        & (node.stop - node.start >= max(params.min_split_rows, 2 * params.min_leaf_rows))
        & (weight >= 2 * node.min_leaf_weight)
    )


@inlined
def _write_leaf(number: int, node: Node, params: GrowerParams, work: Workspace, tree: PackedTrees, first: int) -> None:
    """Its leaf_stats start at `first`."""
    record, weight = tree.nodes[at(number)], node.weight_count >> params.shift
    record.test, record.child, record.rule = NAN_BITS | node.classes << 32 | first, number, LEAF
    for i in range(node.classes):
        leaf_stat, label = tree.leaf_stats[at(first + i)], work.present[i] if params.classes else 0
        weight_count = work.totals[at(label)] if params.classes else node.weight_count
        leaf_stat.label, leaf_stat.rows, leaf_stat.weight = (
            label,
            rows_in(weight_count, params),
            (weight_count >> params.shift) * params.weight_unit,
        )
        leaf_stat.value = (weight_count >> params.shift) / weight if params.classes else node.mean * params.target_unit
    if not params.classes:
        tree.moments[at(first), 0] = node.mean * params.target_unit
        tree.moments[at(first), 1] = math.sqrt(node.cost / weight) * params.target_unit if node.cost else 0.0
