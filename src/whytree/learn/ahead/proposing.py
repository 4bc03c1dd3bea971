"""The questions that a small tree might ask, from a few trees that are unlike each other."""

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.lanes import LANES
from whytree.learn.bagging import grow_batches, sample_of_rows
from whytree.learn.context import TrainingContext
from whytree.learn.growing import seeds_for, task_for
from whytree.model.questions import Questions, questions_in
from whytree.model.tree import Tree, trees_of

_MAX_QUESTIONS = 6 * LANES - 1  # the kernel adds one. Its time goes by their square, and more gained little.
# The trees that propose questions are small and unlike each other: each has its own rows, each node tries only some of
# the columns, and half of the trees cut at random.
_PROPOSING_TREES = 24
_PROPOSING_ROWS = 1000
_PROPOSING_SHARE = 0.5
_MAX_PROPOSING_FEATURES = 32
_PROPOSING_GROWTH = 2  # times the greedy tree's leaves
# They need some room, since a question that gains nothing at the root shows its worth only below its partner.
_MIN_PROPOSING_LEAVES = 8
_MIN_PROPOSING_DEPTH = 4


def proposed(greedy: Tree, rows: Array, context: TrainingContext) -> Questions:
    """The greedy tree's questions, and those that gain most in some varied trees."""
    few, stands_for = sample_of_rows(context.target, rows, _PROPOSING_ROWS, (context.settings.random_state, 2))
    n_features = min(max(2, int(_PROPOSING_SHARE * context.n_dense_features)), _MAX_PROPOSING_FEATURES)
    max_depth = context.settings.max_depth
    varied = context.using(
        forest=True,
        max_features=n_features,
        max_leaf_nodes=_PROPOSING_GROWTH * max(greedy.leaf_count, _MIN_PROPOSING_LEAVES),
        max_depth=max_depth and max(max_depth, _MIN_PROPOSING_DEPTH),
        min_samples_leaf=1,
        min_samples_split=2,
    )
    task = task_for(varied, few, stands_for, until_pure=False)
    at_random = task._replace(params=task.params._replace(random_cuts=True))
    seeds = seeds_for(context.settings, _PROPOSING_TREES).reshape(2, -1)
    grown = grow_batches(context, list(zip((task, at_random), seeds, strict=True)), "Looking ahead", gains=True)

    trees = [greedy, *(tree for batch in grown for tree in trees_of(batch.packed, greedy.width))]
    gains = np.concatenate([np.full(len(greedy), np.inf), *(batch.gains for batch in grown)])
    is_split = ~np.concatenate([tree.is_leaf for tree in trees])
    return questions_in(trees).best(gains[is_split], _MAX_QUESTIONS)
