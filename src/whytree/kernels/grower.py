"""The grower. Every tree, of every kind, comes from here."""

import math
from typing import NamedTuple

from whytree.kernels.draws import Bag, draw_rows, random_bits
from whytree.kernels.intrinsics import at, plain
from whytree.kernels.jit import called, inlined, kernel
from whytree.kernels.layout import COLUMN_SHIFT, LEAF, LIST, LOW_HALF, MULTIWAY, NAN_BITS, Array, Codes, Grove
from whytree.kernels.nodes import rows_in, sum_classes, sum_numbers
from whytree.kernels.parting import carry_out, read_branches
from whytree.kernels.splits import Columns, best_split
from whytree.kernels.state import Node, Ordering, Rules, Targets, Workspace
from whytree.kernels.waiting import Job, child_of, get, heap_pop, heap_push, priority_of, put


class Task(NamedTuple):
    codes: Codes
    targets: Targets
    bag: Bag
    rules: Rules
    offered: Array  # the columns that may be used
    cancelled: Array  # another thread sets its one element to stop the work


class Bench(NamedTuple):
    """All of one thread's scratch arrays."""

    work: Workspace
    ordering: Ordering
    columns: Columns
    stack: Array
    heap: Array


class Output(NamedTuple):
    grove: Grove
    gains: Array  # by node, the gain that its split competed with; or empty
    drawn: Array  # by tree, a bit for each row on offer that it drew; or empty


@kernel
def grow_trees(task: Task, seeds: Array, bench: Bench, out: Output) -> bool:
    """Grow a tree for each seed. False if `members` ran out of room, or the task was cancelled."""
    all_nodes, tallies, moments, members, starts = out.grove
    for tree in range(len(seeds)):
        rows, weight = _fill_items(task, seeds[tree], bench.work, out.drawn, tree)
        a, b, c = at(starts[tree, 0]), at(starts[tree, 1]), at(starts[tree, 2])
        room = Grove(all_nodes[a:], tallies[b:], moments[b:], members[c:], starts)
        sizes = _grow(task, seeds[tree], rows, task.rules.tree_weight or weight, bench, room, out.gains[a:])
        if sizes[0] == 0:
            return False
        for part in range(3):
            starts[tree + 1, part] = starts[tree, part] + sizes[part]
    return True


@called
def _fill_items(task: Task, seed: int, work: Workspace, drawn: Array, tree: int) -> tuple[int, int]:
    """One tree's rows. Gives their count and their weight. A row drawn twice is one item of weight 2."""
    bag, labels, rules, counts = task.bag, task.targets.labels, task.rules, work.spare
    if bag.draws:
        draw_rows(bag, seed, counts)
    count, total = 0, 0
    for i in range(bag.size):
        row = bag.rows[i] if len(bag.rows) else i
        weight = (counts[i] if bag.draws else 1) * (bag.weights[i] if len(bag.weights) else 1)
        label = labels[at(row)] if len(labels) else 0
        work.items[at(count)] = weight << rules.shift | label << rules.row_bits | row
        count += weight > 0
        total += weight
    for i in range(bag.size if len(drawn) else 0):
        drawn[tree, i >> 3] |= (counts[i] > 0) << (i & 7)
    return count, total


@called
def _grow(
    task: Task, seed: int, rows: int, weight: int, bench: Bench, tree: Grove, gains: Array
) -> tuple[int, int, int]:
    """One tree, from the items on the bench. Gives its numbers of nodes, tallies and members, or zeros if it failed.

    Growth is depth first. Under a limit on leaves, a split node waits in a heap, and the best gets its children first.
    """
    (codes, targets, _, rules, offered, cancelled), (work, ordering, columns, stack, heap) = task, bench
    for place in range(len(offered)):
        columns.order[place] = offered[place]
    least, zero = math.ceil(rules.min_leaf_share * weight * (1 - 1e-12)), plain(0)
    put(stack, zero, Job(zero, zero, rows, zero, zero, zero, zero, zero))
    stacked, heaped, nodes, leaves, tallies, members = zero + 1, zero, zero + 1, zero + 1, zero, zero
    while stacked or heaped:
        job = get(stack, stacked - 1) if stacked else heap_pop(heap, heaped)
        stacked, heaped = (stacked - 1, heaped) if stacked else (stacked, heaped - 1)
        record, room = tree.nodes[at(job.node)], rules.max_leaves - leaves if rules.max_leaves else rows
        if job.branches == 0 or job.branches - 1 > room:
            if rules.classes:
                node = sum_classes(job.start, job.stop, least, rules, targets, work)
            else:
                node = sum_numbers(job.start, job.stop, least, rules, targets, work)
            column = -1
            if (job.branches == 0) & (room > 0) & _may_split(node, job.depth, rules):
                luck = random_bits(~seed, job.node)
                column, split, score, constants = best_split(
                    codes, job.constants, room, luck, node, rules, targets.n_log_n, work, ordering, columns
                )
            if column < 0 or split.gain + node.tolerance < rules.min_gain * weight:
                _write_leaf(node, rules, work, tree, tallies)
                record.test, record.child, record.rule = NAN_BITS | node.classes << 32 | tallies, job.node, LEAF
                tallies += node.classes
                continue
            coding, free = codes.columns[at(column)], tree.members[at(members) :]
            if cancelled[0] or (coding.unordered and split.high + 1 > len(free)):
                return zero, zero, zero
            test, kind, middle, branches = carry_out(codes.planes, coding, split, node, rules, work, ordering, free)
            if kind & (LIST | MULTIWAY):
                test, members = test | members, members + (test >> 32)
            record.test, record.rule = test, column << COLUMN_SHIFT | kind
            if len(gains):
                gains[at(job.node)] = score / weight
            constants *= rules.max_leaves == 0  # the count stays true only if descendants come next
            job = Job(
                job.node, job.start, job.stop, job.depth, constants, middle, branches, priority_of(score, job.node)
            )
            if rules.max_leaves:
                heap_push(heap, heaped, job)
                heaped += 1
                continue
        if record.rule & MULTIWAY:
            own = tree.members[record.test & LOW_HALF :][: record.test >> 32]
            _stack_categories(codes, record.rule >> COLUMN_SHIFT, own, job, nodes, rules, work, stack[stacked:])
        else:
            put(stack, stacked, child_of(job, nodes + 1, job.middle, job.stop))
            put(stack, stacked + 1, child_of(job, nodes, job.start, job.middle))
        record.child = nodes
        stacked, nodes, leaves = stacked + job.branches, nodes + job.branches, leaves + job.branches - 1
    return nodes, tallies, members


@inlined
def _may_split(node: Node, depth: int, rules: Rules) -> bool:
    weight = node.mass >> rules.shift
    return (
        (node.cost > rules.min_impurity * weight * (1 + 1e-12))
        & (depth < rules.max_depth)
        & (node.stop - node.start >= max(rules.min_split_rows, 2 * rules.min_leaf_rows))
        & (weight >= 2 * node.min_leaf_weight)
    )


@inlined
def _write_leaf(node: Node, rules: Rules, work: Workspace, tree: Grove, first: int) -> None:
    """Its tallies, from place `first`."""
    weight = node.mass >> rules.shift
    for i in range(node.classes):
        tally, label = tree.tallies[at(first + i)], work.present[i] if rules.classes else 0
        mass = work.totals[at(label)] if rules.classes else node.mass
        tally.label, tally.rows, tally.weight = label, rows_in(mass, rules), (mass >> rules.shift) * rules.weight_unit
        tally.value = (mass >> rules.shift) / weight if rules.classes else node.mean * rules.target_unit
    if not rules.classes:
        tree.moments[at(first), 0] = node.mean * rules.target_unit
        tree.moments[at(first), 1] = math.sqrt(node.cost / weight) * rules.target_unit


@called
def _stack_categories(
    codes: Codes, column: int, members: Array, job: Job, child: int, rules: Rules, work: Workspace, stack: Array
) -> None:
    """A multiway node's children, the first on top."""
    coding, keys = codes.columns[column], work.entries.keys
    read_branches(codes.planes, coding, members, work.items[job.start : job.stop], rules, keys)
    start, branch = job.start, 0
    for stop in range(job.start + 1, job.stop + 1):
        if stop == job.stop or keys[stop - job.start] >> 32 != keys[start - job.start] >> 32:
            put(stack, job.branches - 1 - branch, child_of(job, child + branch, start, stop))
            start, branch = stop, branch + 1
