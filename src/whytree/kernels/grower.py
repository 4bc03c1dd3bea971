"""The grower. Every tree, of every kind, comes from here."""

import math
from typing import NamedTuple

from whytree.kernels.draws import Bag, draw_rows, random_bits
from whytree.kernels.entries import read_levels
from whytree.kernels.intrinsics import at
from whytree.kernels.jit import called, inlined, kernel
from whytree.kernels.layout import COLUMN_SHIFT, LEAF, LIST, MULTIWAY, NAN_BITS, Array, Codes, Grove
from whytree.kernels.nodes import rows_in, sum_classes, sum_numbers
from whytree.kernels.parting import by_category, by_subset, by_threshold, partition
from whytree.kernels.splits import Columns, best_split
from whytree.kernels.state import Node, Ordering, Rules, Targets, Workspace
from whytree.kernels.waiting import Job, get, heap_pop, heap_push, priority_of, put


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


@called
def _fill_items(bag: Bag, labels: Array, rules: Rules, seed: int, counts: Array, items: Array) -> tuple[int, int]:
    """One tree's rows. Gives their count and their weight. A row drawn twice is one item of weight 2."""
    if bag.draws:
        draw_rows(bag, seed, counts)
    count, total = 0, 0
    for i in range(bag.size):
        row = bag.rows[i] if len(bag.rows) else i
        weight = counts[i] if bag.draws else bag.weights[i] if len(bag.weights) else 1
        label = labels[at(row)] if len(labels) else 0
        items[at(count)] = weight << rules.shift | label << rules.row_bits | row
        count += weight > 0
        total += weight
    return count, total


@inlined
def _write_leaf(node: Node, rules: Rules, work: Workspace, grove: Grove, first: int) -> None:
    """Its tallies, from place `first`."""
    weight = node.mass >> rules.shift
    for i in range(node.classes):
        tally, label = grove.tallies[at(first + i)], work.present[i] if rules.classes else 0
        mass = work.totals[at(label)] if rules.classes else node.mass
        tally.label, tally.rows, tally.weight = label, rows_in(mass, rules), (mass >> rules.shift) * rules.weight_unit
        tally.value = (mass >> rules.shift) / weight if rules.classes else node.mean * rules.target_unit
    if not rules.classes:
        grove.moments[at(first), 0] = node.mean * rules.target_unit
        grove.moments[at(first), 1] = math.sqrt(node.cost / weight) * rules.target_unit


@called
def _queue_categories(codes: Codes, column: int, job: Job, child: int, rules: Rules, work: Workspace, stack: Array) -> None:
    """Stack a multiway node's children, the first on top."""
    coding, keys = codes.columns[column], work.entries.keys
    read_levels(codes.planes, coding, coding.digits, work.items[job.start : job.stop], rules, keys)
    start, branch = job.start, 0
    for stop in range(job.start + 1, job.stop + 1):
        if stop == job.stop or keys[stop - job.start] >> 32 != keys[start - job.start] >> 32:
            put(stack, job.branches - 1 - branch, Job(child + branch, start, stop, job.depth + 1, 0, 0, 0))
            start, branch = stop, branch + 1


@kernel
def grow_trees(task: Task, seeds: Array, bench: Bench, out: Output) -> bool:
    """Grow a tree for each seed. False if `members` ran out of room, or the task was cancelled.

    Growth is depth first. Under a limit on leaves, a split node waits in a heap, and the best gets its children first.
    """
    (codes, targets, bag, rules, offered, cancelled), (work, ordering, columns, stack, heap) = task, bench
    grove, table = out.grove, targets.n_log_n
    for tree in range(len(seeds)):
        first_node, first_tally, first_member = grove.starts[tree, 0], grove.starts[tree, 1], grove.starts[tree, 2]
        rows, weight = _fill_items(bag, targets.labels, rules, seeds[tree], work.spare, work.items)
        for i in range(bag.size if len(out.drawn) else 0):
            out.drawn[tree, i >> 3] |= (work.spare[i] > 0) << (i & 7)
        for place in range(len(offered)):
            columns.order[place], columns.constant[offered[place], 1] = offered[place], 0
        least = int(math.ceil(rules.min_leaf_share * weight * (1 - 1e-12)))
        put(stack, 0, Job(0, 0, rows, 0, 0, 0, 0))
        stacked, heaped, nodes, leaves, tallies, members = 1, 0, 1, 1, 0, 0
        while stacked or heaped:
            if cancelled[0]:
                return False
            job = get(stack, stacked - 1) if stacked else heap_pop(heap, heaped)
            stacked, heaped = (stacked - 1, heaped) if stacked else (0, heaped - 1)
            record, room = grove.nodes[at(first_node + job.node)], rules.max_leaves - leaves if rules.max_leaves else rows
            if job.branches == 0 or job.branches - 1 > room:
                if rules.classes:
                    node = sum_classes(job.start, job.stop, least, rules, targets, work)
                else:
                    node = sum_numbers(job.start, job.stop, least, rules, targets, work)
                column = -1
                if job.branches == 0 and room > 0 and _may_split(node, job.depth, rules):
                    luck = random_bits(~seeds[tree], job.node)
                    column, split, score = best_split(codes, luck, node, rules, table, work, ordering, columns)
                if column < 0 or split.gain + node.tolerance < rules.min_gain * weight:
                    _write_leaf(node, rules, work, grove, first_tally + tallies)
                    record.test, record.child, record.rule = NAN_BITS | node.classes << 32 | tallies, job.node, LEAF
                    tallies += node.classes
                    continue
                coding, free = codes.columns[at(column)], grove.members[at(first_member + members) :]
                if coding.unordered and split.high + 1 > len(free):
                    return False
                middle, branches = 0, 2
                if coding.unordered and rules.multiway:
                    (test, kind), branches = by_category(codes.planes, coding, split, node, rules, work, free), split.high
                else:
                    if coding.unordered:
                        test, kind = by_subset(codes.planes, coding, split, node, rules, work, ordering, free)
                        sides, low, width = work.sides, 1, 1
                    else:
                        (test, kind), sides, low, width = by_threshold(codes.planes, coding, split, node, rules, work)
                    items = work.items[at(job.start) : at(job.stop)]
                    middle = job.start + partition(items, sides, low, width, rules, work.spare)
                if kind & (LIST | MULTIWAY):
                    test, members = test | members, members + (test >> 32)
                record.test, record.rule = test, column << COLUMN_SHIFT | kind
                if len(out.gains):
                    out.gains[at(first_node + job.node)] = score / weight
                job = Job(job.node, job.start, job.stop, job.depth, middle, branches, priority_of(score, job.node))
                if rules.max_leaves:
                    heap_push(heap, heaped, job)
                    heaped += 1
                    continue
            if record.rule & MULTIWAY:
                _queue_categories(codes, record.rule >> COLUMN_SHIFT, job, nodes, rules, work, stack[stacked:])
            else:
                put(stack, stacked, Job(nodes + 1, job.middle, job.stop, job.depth + 1, 0, 0, 0))
                put(stack, stacked + 1, Job(nodes, job.start, job.middle, job.depth + 1, 0, 0, 0))
            record.child = nodes
            stacked, nodes, leaves = stacked + job.branches, nodes + job.branches, leaves + job.branches - 1
        after = grove.starts[tree + 1]
        after[0], after[1], after[2] = first_node + nodes, first_tally + tallies, first_member + members
    return True


@inlined
def _may_split(node: Node, depth: int, rules: Rules) -> bool:
    weight = node.mass >> rules.shift
    return (
        (node.cost > rules.min_impurity * weight * (1 + 1e-12))
        & (depth < rules.max_depth)
        & (node.stop - node.start >= max(rules.min_split_rows, 2 * rules.min_leaf_rows))
        & (weight >= 2 * node.min_leaf_weight)
    )
