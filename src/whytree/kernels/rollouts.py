"""Arrange given yes-or-no questions into a good small tree, by rollouts.

A *policy* grows a tree by choosing a question at each node. The greedy policy takes the one that gains most at once.
The policy that looks ahead tries every question, has the greedy one finish the tree below, and takes what ends best.

A row has an amount in one or two *channels*: its weight, in that of its class, or shared between two in proportion to
its number. A gain is the fall in the Brier score of the channels' shares, which for a number is its squared error.
Amounts are whole, so that a node's sums are exactly its parent's less its sibling's.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, pick, plain
from whytree.kernels.compiler.jit import called, inlined, kernel
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import as_float32, as_int32, multiply_add
from whytree.kernels.compiler.references import reference

GREEDY = 0
LOOKING_AHEAD = 1

# A policy goes on below a split that earns this share of the penalty, since the splits below may repay the rest.
_HOPEFUL_SHARE = 0.6

# A split of the tree that a policy is growing. `branch` says which of its parent's children it is. Its `value` is the
# gain of its subtree's splits, less the penalty for each.
SPLIT = np.dtype([("parent", "i4"), ("branch", "i4"), ("question", "i4"), ("value", "f8")], align=True)
# A node that is yet to be split: its part of `Workspace.rows`, how many levels of splits it may have, and its place.
PENDING = np.dtype([("start", "i4"), ("stop", "i4"), ("levels", "i4"), ("parent", "i4"), ("branch", "i4")])


class Problem(NamedTuple):
    """The rows, the questions, and what a tree must pay and obey. Gains and weights are in the units of `amounts`."""

    answers: Array  # uint8, by row and question: 1 for the second branch. The last question is 1 in every row.
    by_question: Array  # the same, transposed. Parting a node's rows then reads only a few cache lines.
    channels: Array  # by row and entry
    amounts: Array  # beside `channels`
    charges: Array  # by question, what is taken off its gain
    error_share: float  # a gain also counts this much of the fall in the weight that is not in a node's top channel
    prior_weight: float  # a branch's gain is as if it also held so much weight like its parent, and so is less if small
    min_weight: int  # of a branch
    max_depth: int
    penalty: float  # for each split
    margin: float  # by which looking ahead must beat the greedy choice


class Workspace(NamedTuple):
    """Scratch arrays. Those that are by policy let one policy run in the middle of the other."""

    rows: Array
    spare: Array  # as many
    sums: Array  # by slot, channel and question: the amount that takes the second branch. A pending node has a slot.
    gains: Array  # by policy and question
    stacks: Array  # PENDING, by policy
    splits: Array  # SPLIT, by policy
    children: Array  # two PENDING, for a question that is being tried


@called
def _sum_rows(node: Any, sums: Array, problem: Problem, work: Workspace) -> None:
    n_questions = sums.shape[1]
    for channel in range(len(sums)):
        for i in strides(0, n_questions):
            store(sums[channel], i, as_int32(0))
    for place in range(node.start, node.stop):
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
    """Each question's gain at a node, or -inf if a branch would be too light."""
    totals = sums[:, -1]
    weight = 0
    most = 0
    for channel in range(len(sums)):
        weight += totals[channel]
        most = max(most, totals[channel])

    for i in strides(0, len(gains)):
        second = as_int32(0)
        most_in_first = as_int32(0)
        most_in_second = as_int32(0)
        for channel in range(len(sums)):
            amounts = load(sums[channel], i)
            second = second + amounts
            most_in_first = max(most_in_first, totals[channel] - amounts)
            most_in_second = max(most_in_second, amounts)
        first = weight - second

        share = as_float32(second) * (1 / weight)
        squares = as_float32(0)
        for channel in range(len(sums)):
            excess = as_float32(load(sums[channel], i)) - share * float(totals[channel])
            squares = multiply_add(excess, excess, squares)
        gain = squares / (as_float32(first) + problem.prior_weight)
        gain = gain + squares / (as_float32(second) + problem.prior_weight)
        gain = gain + as_float32(most_in_first + most_in_second - most) * problem.error_share
        store(gains, i, pick(min(first, second) >= problem.min_weight, gain - load(problem.charges, i), -math.inf))


@called
def _partition(rows: Array, answers: Array, spare: Array) -> int:
    """Move the rows that take the second branch to the end, and return where they start."""
    n_first = 0
    n_second = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[at(n_first)] = row  # it is written to both sides and kept on one, which spares a branch
        spare[at(n_second)] = row
        n_second += answers[at(row)]
        n_first = place + 1 - n_second
    for place in range(n_second):
        rows[at(n_first + place)] = spare[place]
    return n_first


@called
def _split(
    node: Any, question: int, sums: Array, children: Array, slot: int, problem: Problem, work: Workspace
) -> None:
    """Fill in a node's two children, and their sums from this slot on. The smaller is last, which keeps stacks low."""
    start = node.start  # these are read now, since the first child may take the node's place
    stop = node.stop
    levels = node.levels - 1
    middle = _partition(work.rows[at(start) : at(stop)], problem.by_question[at(question)], work.spare) + start

    larger_branch = int(stop - middle > middle - start)
    for number in range(2):
        child = children[number]
        child.branch = larger_branch ^ number
        child.start = middle if child.branch else start
        child.stop = stop if child.branch else middle
        child.levels = levels

    larger = work.sums[at(slot)]
    smaller = work.sums[at(slot + 1)]
    _sum_rows(children[1], smaller, problem, work)
    for channel in range(len(sums)):
        for i in strides(0, sums.shape[1]):
            store(larger[channel], i, load(sums[channel], i) - load(smaller[channel], i))


def _policy(number: int, choose: Callable[..., int]) -> Callable[..., tuple[float, int]]:
    """The policy that splits each node by the question that `choose` gives, or leaves it if that is negative."""

    @called
    def grow(root: Any, first_slot: int, problem: Problem, work: Workspace) -> tuple[float, int]:
        """Grow a tree from a node whose sums are in this slot. Returns its best part's value, and its splits' count."""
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
            question = choose(node, slot, gains, problem, work)
            if question < 0:
                continue
            split = splits[at(n_splits)]
            split.parent = node.parent
            split.branch = node.branch
            split.question = question
            split.value = gains[at(question)] - problem.penalty
            if node.levels > 1:
                _split(node, question, work.sums[at(slot)], stack[at(n_stacked) :], slot, problem, work)
                stack[at(n_stacked)].parent = n_splits
                stack[at(n_stacked + 1)].parent = n_splits
                n_stacked += 2
            n_splits += 1
        for place in range(n_splits - 1, 0, -1):
            splits[at(splits[place].parent)].value += max(splits[place].value, 0.0)
        return max(splits[0].value, 0.0) if n_splits else 0.0, n_splits

    return grow


@inlined
def _best_at_once(node: Any, slot: int, gains: Array, problem: Problem, work: Workspace) -> int:
    best = -1
    best_gain = _HOPEFUL_SHARE * problem.penalty
    for question in range(len(gains)):
        if gains[question] > best_gain:
            best = question
            best_gain = gains[question]
    return best


_grow_greedily = _policy(GREEDY, _best_at_once)


@inlined
def _repeats_another(question: int, sums: Array, gains: Array) -> bool:
    """Whether an earlier question all but surely parts the node's rows in the same way, as many do far down a tree."""
    for earlier in range(question):
        if gains[earlier] == gains[question] and gains[question] > 0 and sums[0, earlier] == sums[0, question]:
            return True
    return False


@called
def _best_in_the_end(node: Any, slot: int, gains: Array, problem: Problem, work: Workspace) -> int:
    greedy = _best_at_once(node, slot, gains, problem, work)
    best = greedy
    best_value = 0.0
    for question in range(len(gains) if node.levels > 1 else 0):
        if gains[question] == -math.inf or _repeats_another(question, work.sums[at(slot)], gains):
            continue
        _split(node, question, work.sums[at(slot)], work.children, slot + 1, problem, work)
        below_smaller, _ = _grow_greedily(work.children[1], slot + 2, problem, work)
        below_larger, _ = _grow_greedily(work.children[0], slot + 1, problem, work)
        value = gains[question] - problem.penalty + below_smaller + below_larger
        if question != greedy:
            value -= problem.margin
        if value > best_value:
            best = question
            best_value = value
    return best


_grow_looking_ahead = _policy(LOOKING_AHEAD, _best_in_the_end)


@kernel
def arrange(problem: Problem, work: Workspace) -> int:
    """Write a tree's splits, parents first, to `work.splits[LOOKING_AHEAD]`. Returns how many there are."""
    root = work.children[0]
    root.start = 0
    root.stop = len(work.rows)
    root.levels = problem.max_depth
    _sum_rows(root, work.sums[0], reference(problem), reference(work))
    _, n_splits = _grow_looking_ahead(root, plain(0), reference(problem), reference(work))
    return n_splits
