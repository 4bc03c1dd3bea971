"""Cost-complexity pruning (Breiman et al. 1984), and shrinking each node's value towards its parent's."""

import numpy as np

from whytree.kernels.descent import find_penalties
from whytree.kernels.grower import Task
from whytree.kernels.layout import Array, Grove
from whytree.learn.growing import Grown, Lesson
from whytree.model.tree import Tree, grove_of, trees_of


def penalties_of(tree: Tree, gains: Array) -> Array:
    """By node, the penalty for a leaf from which it is no longer split. Any pruning is then a filter."""
    penalties, added = np.empty(len(tree)), np.maximum(tree.branches - 1, 0)
    gains = np.where(tree.is_leaf, 0, np.maximum(gains, 0))
    find_penalties(tree.parents, gains, added, np.full((len(tree), 3), -1), penalties)
    return penalties


def pruned_at(penalty: float, grown: Grown, lesson: Lesson, task: Task) -> Grove:
    """The trees under the user's own `ccp_alpha`."""
    if not penalty:
        return grown.grove
    penalty = penalty / task.rules.target_unit / task.rules.target_unit
    trees = zip(trees_of(grown.grove, lesson.target.outcome.width), grown.grove.starts[:, 0], strict=False)
    return grove_of([tree.pruned(penalties_of(tree, grown.gains[at:][: len(tree)]) > penalty) for tree, at in trees])


def shrunk_values(tree: Tree, strength: float) -> Array:
    """By node, its mean as if it also held `strength` rows like its parent's value: small leaves claim less."""
    rows = tree.counts.sum(axis=1)
    pull = strength / (rows + strength)
    pull[0] = 0
    return tree.summed_down(tree.means * (1 - pull[:, None]), pull)
