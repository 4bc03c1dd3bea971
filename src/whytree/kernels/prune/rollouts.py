"""Arrange given yes-or-no questions into a good small tree, by nested rollouts (Bertsekas and others, 1997).

A *policy* grows a tree by choosing a question at each node. The greedy policy takes the one that gains most at once. A
policy that looks ahead tries several, has a simpler policy finish the tree below each, and takes the one that ends best.

A row has an amount in each of a few *channels*, such as its weight in that of its class. The gain is the fall in the
Brier score of the channels' shares, and a tree's value is its gain less a penalty for each split. Amounts are whole
numbers, so that a node's sums are exactly its parent's less its sibling's.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called, inlined, kernel_of_short_loops
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import as_float32, as_int32, multiply_add
from whytree.kernels.compiler.references import reference

N_POLICIES = 3

# The greedy policy goes on below a split that earns this share of the penalty, since those below may repay the rest.
_HOPEFUL_SHARE = 0.3

# A split of the tree that a policy is growing. `branch` is 0 if it is its parent's first child, and otherwise 1.
SPLIT = np.dtype([("parent", "i4"), ("branch", "i4"), ("question", "i4"), ("value", "f8")], align=True)
# A node that is yet to be split: its part of `Workspace.rows`, how many levels may be below it, and its place.
PENDING = np.dtype([("start", "i4"), ("stop", "i4"), ("levels", "i4"), ("parent", "i4"), ("branch", "i4")])


class Problem(NamedTuple):
    """The rows, the questions, and what a tree must pay and obey."""

    answers: Array  # uint8, by row and question: 1 for the second branch. The first question is 1 in every row.
    features: Array  # by question, what it asks about. Those of one feature are adjacent.
    channels: Array  # by row and entry
    amounts: Array  # beside `channels`
    penalty: float
    min_weight: int  # of a branch
    max_depth: int
    widths: Array  # by policy, how many questions it tries at a node


class Workspace(NamedTuple):
    """Scratch arrays. Those that are by policy let one policy run in the middle of another."""

    rows: Array
    sums: Array  # by slot, channel and question: the amount that takes the second branch. A pending node has a slot.
    gains: Array  # by policy and question
    ranks: Array  # by policy and question: the order of merit in which they are tried
    stacks: Array  # PENDING, by policy
    splits: Array  # SPLIT, by policy


@called
def _sum_rows(start: int, stop: int, sums: Array, problem: Problem, work: Workspace) -> None:
    n_questions = sums.shape[1]
    for channel in range(len(sums)):
        for i in strides(0, n_questions):
            store(sums[channel], i, as_int32(0))
    for place in range(start, stop):
        row = at(work.rows[at(place)])
        answers = problem.answers[row]
        for entry in range(problem.channels.shape[1]):
            of_channel = sums[at(problem.channels[row, entry])]
            amount = problem.amounts[row, entry]
            for i in strides(0, n_questions):
                before = load(of_channel, i)
                store(of_channel, i, pick(load(answers, i) > 0, before + amount, before))


@called
def _write_gains(sums: Array, gains: Array, problem: Problem) -> None:
    """Each question's gain at a node, or -1 if a branch would be too light."""
    weight = 0
    for channel in range(len(sums)):
        weight += sums[channel, 0]
    for i in strides(0, len(gains)):
        second = as_int32(0)
        for channel in range(len(sums)):
            second = second + load(sums[channel], i)
        share = as_float32(second) * (1 / weight)
        squares = as_float32(0)
        for channel in range(len(sums)):
            excess = as_float32(load(sums[channel], i)) - share * float(sums[channel, 0])
            squares = multiply_add(excess, excess, squares)
        first = weight - second
        is_allowed = min(first, second) >= problem.min_weight
        store(gains, i, pick(is_allowed, squares / (share * as_float32(first)), -1.0))


@inlined
def _top(values: Array) -> int:
    """The place of the first of the highest values."""
    top = 0
    for i in range(len(values)):
        if values[i] > values[at(top)]:
            top = i
    return top


@called
def _split(node: Any, question: int, sums: Array, slot: int, children: Array, problem: Problem, work: Workspace) -> None:
    """Fill in a node's two children, and their sums from this slot on. The smaller is second, which keeps stacks low."""
    start = node.start
    stop = node.stop
    levels = node.levels - 1  # read now, since the first child may take the node's place
    middle = start
    for place in range(start, stop):
        row = work.rows[at(place)]
        work.rows[at(place)] = work.rows[at(middle)]
        work.rows[at(middle)] = row
        middle += 1 - problem.answers[at(row), at(question)]
    larger_branch = int(stop - middle > middle - start)
    for number in range(2):
        child = children[number]
        child.branch = larger_branch ^ number
        child.start = middle if child.branch else start
        child.stop = stop if child.branch else middle
        child.levels = levels

    smaller = work.sums[at(slot + 1)]
    _sum_rows(children[1].start, children[1].stop, smaller, problem, work)
    for channel in range(len(sums)):
        for i in strides(0, sums.shape[1]):
            store(work.sums[at(slot), channel], i, load(sums[channel], i) - load(smaller[channel], i))


def _policy(number: int, choose: Callable[..., int]) -> Callable[..., float]:
    """The policy that splits each node by the question that `choose` gives, or leaves it if that is negative."""

    @called
    def grow(root: Any, first_slot: int, problem: Problem, work: Workspace) -> float:
        """Grow a tree from a node whose sums are in this slot, which is written over. Returns the tree's value."""
        stack = work.stacks[number]
        splits = work.splits[number]
        gains = work.gains[number]
        stack[0] = root
        stack[0].parent = -1
        n_stacked = 1
        n_splits = 0
        while n_stacked and n_splits < len(splits):
            n_stacked -= 1
            node = stack[at(n_stacked)]
            slot = first_slot + n_stacked
            _write_gains(work.sums[at(slot)], gains, problem)
            question = choose(node, slot, problem, work)
            if question < 0:
                continue
            split = splits[at(n_splits)]
            split.parent = node.parent
            split.branch = node.branch
            split.question = question
            split.value = gains[at(question)] - problem.penalty
            if node.levels > 1:
                _split(node, question, work.sums[at(slot)], slot, stack[at(n_stacked) :], problem, work)
                stack[at(n_stacked)].parent = n_splits
                stack[at(n_stacked + 1)].parent = n_splits
                n_stacked += 2
            n_splits += 1
        for place in range(n_splits - 1, 0, -1):
            splits[at(splits[place].parent)].value += max(splits[place].value, 0.0)
        return max(splits[0].value, 0.0) if n_splits else 0.0

    return grow


@inlined
def _best_at_once(node: Any, slot: int, problem: Problem, work: Workspace) -> int:
    gains = work.gains[0]
    question = _top(gains)
    return question if gains[at(question)] > _HOPEFUL_SHARE * problem.penalty else -1


@called
def _rank_questions(gains: Array, ranks: Array, features: Array) -> None:
    """Rank questions by gain, but with each feature's best before all others, which are often much like it."""
    lead = gains[at(_top(gains))] + 1
    best = 0
    for question in range(len(gains)):
        ranks[question] = gains[question]
        if features[question] != features[at(best)]:
            ranks[at(best)] += lead * (gains[at(best)] >= 0)
            best = question
        elif gains[question] > gains[at(best)]:
            best = question
    ranks[at(best)] += lead * (gains[at(best)] >= 0)


def _looking_ahead(number: int, finish: Callable[..., float]) -> Callable[..., int]:
    """The choice of the question whose tree ends best when the policy `finish` grows the rest."""

    @called
    def choose(node: Any, slot: int, problem: Problem, work: Workspace) -> int:
        gains = work.gains[number]
        ranks = work.ranks[number]
        children = work.stacks[number][-2:]
        _rank_questions(gains, ranks, problem.features)
        best = -1
        best_value = 0.0
        for _ in range(problem.widths[number] if node.levels > 1 else 1):
            question = _top(ranks)
            if ranks[at(question)] < 0:
                break
            ranks[at(question)] = -1
            value = gains[at(question)] - problem.penalty
            if node.levels > 1:
                _split(node, question, work.sums[at(slot)], slot + 1, children, problem, work)
                value += finish(children[1], slot + 2, problem, work)
                value += finish(children[0], slot + 1, problem, work)
            if value > best_value + (problem.widths[0] if best >= 0 else 0):
                best = question
                best_value = value
        return best

    return choose


_grow_greedily = _policy(0, _best_at_once)
_grow_looking_once = _policy(1, _looking_ahead(1, _grow_greedily))
_grow_looking_twice = _policy(2, _looking_ahead(2, _grow_looking_once))


@kernel_of_short_loops
def arrange(problem: Problem, work: Workspace) -> None:
    """Write the tree's splits, parents first, to the front of the last policy's `splits`."""
    root = work.stacks[N_POLICIES - 1, 0]
    root.start = 0
    root.stop = len(work.rows)
    root.levels = problem.max_depth
    _sum_rows(root.start, root.stop, work.sums[0], reference(problem), reference(work))
    _grow_looking_twice(root, plain(0), reference(problem), reference(work))
