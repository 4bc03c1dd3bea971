"""Cross-validation of a tree: how each pruning of it does on rows that it did not learn from."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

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
_RANKING_STRENGTH = 3  # the place of the one that orders leaves for AUC. The order hardly depends on it.
_BLOCK_CELLS = 1 << 18  # held-out rows are copied out 2 MB at a time, and never all at once
_TINY = 1e-300  # stands in for the weight of an absent class, to avoid 0 / 0


class _Ranking(NamedTuple):
    """By node of a tree of two classes: the second's chance, and the held-out weight of each class."""

    chances: Array
    class_weights: Array


@dataclass(frozen=True, eq=False)
class Fold:
    """A tree grown without some rows, and its losses on those rows."""

    prunable: Prunable
    rows: Array  # those held out
    leaves: Array  # where they land
    losses: Array  # by weighting, strength and node: their summed loss if that node were a leaf
    ranking: _Ranking | None = None  # if there are two classes

    def losses_at(self, penalties: Array) -> Array:
        """The pruned tree's loss, by weighting, by strength, and by each of the ascending penalties."""
        starts, stops = self._steps_as_leaf(penalties)  # a node's loss is added at the one and taken off at the other
        size = len(penalties) + 1
        changes = [
            [np.bincount(starts, by_node, size) - np.bincount(stops, by_node, size) for by_node in by_strength]
            for by_strength in self.losses
        ]
        return np.cumsum(changes, axis=2)[:, :, :-1]

    def aucs_at(self, penalties: Array) -> Array:
        """By ascending penalty, the pruned tree's AUC. It is that of chance if only one class is held out."""
        assert self.ranking is not None
        chances, class_weights = self.ranking
        n_pairs = class_weights[0, 0] * class_weights[0, 1]
        if not n_pairs:
            return np.full(len(penalties), 0.5)
        starts, stops = self._steps_as_leaf(penalties)
        nodes = np.flatnonzero(starts < stops)
        nodes = nodes[chances[nodes].argsort(kind="stable")]
        steps = np.arange(len(penalties))[:, None]
        is_leaf = (starts[nodes] <= steps) & (steps < stops[nodes])
        negatives = is_leaf * class_weights[nodes, 0]
        negatives_below = negatives.cumsum(axis=1) - negatives / 2
        return np.einsum("ij,j->i", negatives_below * is_leaf, class_weights[nodes, 1]) / n_pairs

    def _steps_as_leaf(self, penalties: Array) -> tuple[Array, Array]:
        """By node, the places among the ascending penalties from which, and up to which, it is a leaf."""
        starts = penalties.searchsorted(self.prunable.penalties)
        stops = starts[self.prunable.tree.parents]
        stops[0] = len(penalties)  # the root stays a leaf
        return starts, stops

    def predict(self, penalty: float, strength: float) -> Array:
        """The held-out rows' predictions from the tree pruned and shrunk so, without building that tree."""
        tree = self.prunable.tree
        is_cut_off = ~tree.nodes_under(self.prunable.penalties > penalty)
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
    walker, table = Walker([packed], 1, coded.features).narrowed(coded.table)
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
    ranking = None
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
            shares = [shrunk_values(tree, strength) for strength in strengths_for(tree)]
            by_target.append(_brier_scores(shares, class_weights, balancing))
            if context.target.outcome.width == 2 and not context.target.outcome.parts:
                ranking = _Ranking(shares[_RANKING_STRENGTH][:, 1], class_weights)
    return Fold(prunable, held, leaves, reduce(np.add, by_target), ranking)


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


def _brier_scores(shares_by_strength: list[Array], class_weights: Array, balancing: Array) -> Array:
    """`Fold.losses` from the held-out weight by node and class. BY_CLASS multiplies a class's by its `balancing`."""
    by_strength = []
    for shares in shares_by_strength:
        sum_of_squares = np.einsum("ij,ij->i", shares, shares)[:, None]
        losses = class_weights * (1 + sum_of_squares - 2 * shares)  # a row of class k scores 1 + Σp² − 2·p[k]
        by_strength.append([np.einsum("ij->i", losses), np.einsum("ij,j->i", losses, balancing)])
    return np.swapaxes(by_strength, 0, 1)


def _balancing_weights(target: Target, weights: Array, n_classes: int) -> Array:
    """By class, the factor that turns its summed loss into its mean loss, or into less for a very rare class."""
    reliability = np.minimum(np.bincount(target.values, minlength=n_classes) / _MIN_IN_CLASS, 1)
    return reliability / np.maximum(np.bincount(target.values, weights, n_classes), _TINY)
