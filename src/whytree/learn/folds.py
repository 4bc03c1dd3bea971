"""Cross-validation of a tree: how each pruning of it does on rows that it did not learn from."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from whytree.arrays import Array
from whytree.features.coding import Coded
from whytree.kernels.layout import PackedTrees
from whytree.learn.context import TrainingContext
from whytree.learn.pruning import Prunable, shrunk_values
from whytree.learn.validation import Pair, is_learnable
from whytree.model.objective import Loss
from whytree.model.prediction import Walker
from whytree.model.tree import Tree, pack_trees
from whytree.table.target import Target
from whytree.threads import spans

# A loss has two weightings: one as the rows are weighted, and, for a classifier, one with all classes counting equally.
BY_ROW = 0
BY_CLASS = 1
_MIN_IN_CLASS = 10  # a class with fewer rows counts for less under BY_CLASS, since its loss is mostly noise
# The strengths of shrinkage that are tried, in rows, each four times the last. A mean may be left exact, but a class's
# share is always shrunk a little, so that it never claims certainty.
_REGRESSION_STRENGTHS = (0.0, 1.0, 4.0, 16.0, 64.0)
_CLASSIFICATION_STRENGTHS = (0.25, 1.0, 4.0, 16.0, 64.0)
_BLOCK_CELLS = 1 << 18  # held-out rows are copied out 2 MB at a time, and never all at once
_TINY = 1e-300  # stands in for the weight of an absent class, to avoid 0 / 0


@dataclass(frozen=True, eq=False)
class Fold:
    """A tree grown without some rows, and its losses on those rows."""

    prunable: Prunable
    rows: Array  # those held out
    leaves: Array  # where they land
    losses: Array  # by weighting, strength and node: their summed loss if that node were a leaf
    class_weights: Array | None = None  # if there are two classes: the weight of each that reaches each node

    def losses_at(self, penalties: Array) -> Array:
        """The pruned tree's loss, by weighting, by strength, and by each of the ascending penalties."""
        node_penalties = self.prunable.penalties
        # A node is a leaf from its penalty up to its parent's. Its loss is added at the one and taken off at the other.
        starts = np.searchsorted(penalties, node_penalties)
        stops = np.searchsorted(penalties, node_penalties[self.prunable.tree.parents])
        stops[0] = len(penalties)  # the root stays a leaf
        size = len(penalties) + 1
        changes = [
            [np.bincount(starts, by_node, size) - np.bincount(stops, by_node, size) for by_node in by_strength]
            for by_strength in self.losses
        ]
        return np.cumsum(changes, axis=2)[:, :, :-1]

    def aucs_at(self, penalties: Array, strength: float) -> Array:
        """By penalty, the AUC of the pruned and shrunk tree on two classes; NaN if only one of them is held out."""
        assert self.class_weights is not None
        tree, starts, _ = self.prunable
        stops = starts[tree.parents]
        stops[0] = np.nan  # the root stays a leaf, even at an infinite penalty
        nodes = np.flatnonzero(~(stops <= penalties.min()))
        nodes = nodes[np.argsort(shrunk_values(tree, strength)[nodes, 1], kind="stable")]
        is_leaf = (starts[nodes] <= penalties[:, None]) & ~(stops[nodes] <= penalties[:, None])
        negatives, positives = is_leaf * self.class_weights[nodes].T[:, None]
        pairs_in_order = (positives * (negatives.cumsum(axis=1) - negatives / 2)).sum(axis=1)
        return pairs_in_order / (self.class_weights[0].prod() or np.nan)

    def predict(self, penalty: float, strength: float) -> Array:
        """The held-out rows' predictions from the tree pruned and shrunk so, without building that tree."""
        tree = self.prunable.tree
        is_cut_off = self.prunable.penalties[tree.parents] <= penalty
        is_cut_off[0] = False
        # A node that stays has its number, and one that is cut off inherits its parent's: that of the new leaf.
        kept_numbers = np.where(is_cut_off, 0, np.arange(len(tree)))
        new_leaves = tree.summed_down(kept_numbers, is_cut_off.astype(float)).astype(np.int64)
        return shrunk_values(tree, strength)[new_leaves[self.leaves]]


def strengths_for(tree: Tree) -> tuple[float, ...]:
    """The strengths of shrinkage that cross-validation tries for this tree."""
    return _REGRESSION_STRENGTHS if tree.is_regression else _CLASSIFICATION_STRENGTHS


def leaves_of(tree: Tree, coded: Coded, rows: Array) -> Array:
    """The leaf that each of these training rows reaches."""
    return reached_leaves(pack_trees([tree]), coded, rows, np.int64)[:, 0]


def reached_leaves(packed: PackedTrees, coded: Coded, rows: Array, dtype: type) -> Array:
    """By training row and tree, the leaf that it reaches."""
    table = coded.table
    walker = Walker([packed], 1, coded.features)
    leaves: Array = np.empty((len(rows), len(walker.trees)), dtype)
    for span in spans(len(rows), _BLOCK_CELLS // max(table.row_size, len(walker.trees))):
        block = slice(span.start, span.stop)
        leaves[block] = walker.leaves(table.excerpt(rows[block]), 1)
    return leaves


def evaluated_fold(prunable: Prunable, pair: Pair, context: TrainingContext) -> Fold:
    """The fold of a tree that was grown on a pair's rows to learn from."""
    held = pair.judged
    leaves = leaves_of(prunable.tree, context.coded, held)
    weights = np.ones(context.rows) if context.weights is None else context.weights / context.weights.max()
    by_target = []
    class_weights = None
    for number, (target, span) in enumerate(zip(context.target.parts(), context.target.outcome.spans, strict=True)):
        tree = prunable.tree.for_target(number, span) if context.target.outcome.parts else prunable.tree
        truth = target.values[held]
        if context.objective.loss is not None:
            by_target.append(_losses_on_paths(tree, leaves, truth, weights[held], context.objective.loss))
        elif tree.is_regression:
            by_target.append(_squared_errors(prunable._replace(tree=tree), leaves, truth, weights[held]))
        else:
            balancing = _balancing_weights(target, weights, tree.width)
            held_weights = weights[held] * is_learnable(pair, target) if context.later else weights[held]
            at_leaves = np.bincount(leaves * tree.width + truth, held_weights, len(tree) * tree.width)
            class_weights = tree.summed_up(at_leaves.reshape(len(tree), -1))
            by_target.append(_brier_scores(tree, class_weights, balancing))
    has_two_classes = context.target.outcome.width == 2 and not context.target.outcome.parts
    return Fold(prunable, held, leaves, reduce(np.add, by_target), class_weights if has_two_classes else None)


def _losses_on_paths(tree: Tree, leaves: Array, truth: Array, weights: Array, loss: Loss) -> Array:
    """`Fold.losses` for any loss of a number. Each row is scored at its leaf, and then at each node above that."""
    predictions = [shrunk_values(tree, strength)[:, 0] for strength in strengths_for(tree)]
    losses = np.zeros((len(predictions), len(tree)))
    nodes = leaves
    while len(nodes):
        for by_node, predicted in zip(losses, predictions, strict=True):
            np.add.at(by_node, nodes, weights * loss.of_rows(truth, predicted[nodes]))
        has_parent = nodes > 0
        nodes = tree.parents[nodes[has_parent]]
        truth = truth[has_parent]
        weights = weights[has_parent]
    return losses[None]


def _squared_errors(prunable: Prunable, leaves: Array, truth: Array, weights: Array) -> Array:
    """`Fold.losses` for numbers, which have only the weighting BY_ROW."""
    tree, _, unit = prunable
    origin = tree.means[0, 0] / unit  # measuring from the root's mean keeps a large offset from swamping the squares
    centred = truth / unit - origin
    moments = [np.bincount(leaves, weights * centred**power, len(tree)) for power in range(3)]
    weight, total, squares = tree.summed_up(np.column_stack(moments)).T
    by_strength = []
    for strength in strengths_for(tree):
        predicted = shrunk_values(tree, strength)[:, 0] / unit - origin
        by_strength.append(squares + predicted * (weight * predicted - 2 * total))  # Σ w·(y − predicted)²
    return np.array([by_strength])


def _brier_scores(tree: Tree, class_weights: Array, balancing: Array) -> Array:
    """`Fold.losses` from the held-out weight by node and class. BY_CLASS multiplies a class's by its `balancing`."""
    by_strength = []
    for strength in strengths_for(tree):
        shares = shrunk_values(tree, strength)
        sum_of_squares = np.einsum("ij,ij->i", shares, shares)[:, None]
        losses = class_weights * (1 + sum_of_squares - 2 * shares)  # a row of class k scores 1 + Σp² − 2·p[k]
        by_strength.append([np.einsum("ij->i", losses), np.einsum("ij,j->i", losses, balancing)])
    return np.swapaxes(by_strength, 0, 1)


def _balancing_weights(target: Target, weights: Array, n_classes: int) -> Array:
    """By class, the factor that turns its summed loss into its mean loss, or into less for a very rare class."""
    reliability = np.minimum(np.bincount(target.values, minlength=n_classes) / _MIN_IN_CLASS, 1)
    return reliability / np.maximum(np.bincount(target.values, weights, n_classes), _TINY)
