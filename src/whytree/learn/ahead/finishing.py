"""Make an arrangement of questions into a tree like any that the grower gives."""

from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.learn.context import TrainingContext
from whytree.learn.folds import leaves_of
from whytree.learn.growing import Grower, seeds_for, task_for
from whytree.model.questions import questions_in
from whytree.model.settings import Settings
from whytree.model.tree import Tree, trees_of
from whytree.table.target import Outcome, Target

_STUMP = Settings(max_depth=1, trusts_categories=True)


def counted(shape: Tree, rows: Array, context: TrainingContext) -> Tree:
    """A tree with these splits, whose leaves hold these rows. Each must get some."""
    leaves = leaves_of(shape, context.coded, rows)
    truth = context.target.values[rows]
    weights = None if context.weights is None else context.weights[rows]
    is_class = context.target.outcome.classes is not None
    cells = leaves * shape.width + truth if is_class else leaves
    counts = np.bincount(cells, minlength=len(shape) * shape.width).reshape(len(shape), -1)
    sums = counts if weights is None else np.bincount(cells, weights, counts.size).reshape(counts.shape)
    totals = np.where(shape.is_leaf, sums.sum(axis=1), 1)
    if is_class:
        return shape.with_leaves(counts, sums, sums / totals[:, None])

    shares = (1 if weights is None else weights) / totals[leaves]
    unit = 2.0 ** (np.frexp(np.abs(truth).max())[1] - 1)  # keeps the squares in range
    means = np.bincount(leaves, shares * (truth / unit), len(shape))
    deviations = np.sqrt(np.bincount(leaves, shares * (truth / unit - means[leaves]) ** 2, len(shape)))
    moments = np.column_stack([means, deviations]) * unit
    return replace(shape.with_leaves(counts, sums, moments[:, :1]), moments=moments[shape.is_leaf])


def restated(tree: Tree, rows: Array, context: TrainingContext) -> Tree:
    """The shape of a tree that parts these rows in the same way, with each question put as the grower would put it.

    A question that came from another node may name categories that do not reach this one, or send blanks and new
    categories to the smaller branch. So the grower learns each node's answers again, from just that feature.
    """
    leaves = leaves_of(tree, context.coded, rows)
    splits = np.flatnonzero(~tree.is_leaf)
    is_below = tree.summed_up(np.eye(len(tree))) > 0  # by node, and by node that may be in its subtree
    answers = np.zeros(context.rows, np.int16)
    context = replace(context, target=Target(Outcome(None, np.array([False, True])), answers), settings=_STUMP)
    columns = np.arange(context.coded.features.n_dense)[context.coded.coded_densely].tolist()
    grower = Grower(task_for(context))

    stumps = {}
    for number, node in enumerate(splits.tolist()):
        if tree.features[node] in columns:  # the others are sparse, and have neither blanks nor categories
            answers[rows] = is_below[tree.first_children[node] + 1][leaves]
            task = task_for(context, rows[is_below[node][leaves]])
            task = task._replace(offered=np.array([columns.index(tree.features[node])]))
            stumps[number] = grower.grow(task, seeds_for(_STUMP, 1)).packed
    context.coded.place_thresholds([stump.nodes for stump in stumps.values()], 1)

    trees = [tree, *(trees_of(packed, 2)[0] for packed in stumps.values())]
    places = np.arange(len(splits))
    places[list(stumps)] = len(splits) + np.arange(len(stumps))
    is_swapped = np.zeros(len(splits), np.int64)
    is_swapped[list(stumps)] = [stump.values[1].argmax() for stump in trees[1:]]
    parents = np.searchsorted(splits, tree.parents[splits])
    branches = (splits - tree.first_children[tree.parents[splits]]) ^ is_swapped[parents]
    questions = questions_in(trees).take(places)
    is_in_matrix = (places < len(splits)) & (tree.features[splits] < context.coded.features.n_dense)
    is_second_heavier = 2 * tree.total_weights[tree.first_children[splits]] < tree.total_weights[splits]
    return questions.sending_blanks(is_in_matrix, is_second_heavier).as_tree(parents, branches, tree.width)
