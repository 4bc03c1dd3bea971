"""Cross-validation of a tree: how each pruning of it does on rows that it did not learn from."""

from dataclasses import dataclass

import numpy as np

from whytree.arrays import Array
from whytree.learn.growing import TrainingContext
from whytree.learn.pruning import Prunable, shrunk_values
from whytree.model.prediction import Walker
from whytree.model.tree import Tree, pack_trees
from whytree.table.table import Table
from whytree.table.target import numbered
from whytree.threads import spans

FOLDS = 5
_FEWEST_IN_CLASS = 10  # a rarer class counts for less when classes are weighed equally: its loss is mostly luck


@dataclass(frozen=True, eq=False)
class Fold:
    prunable: Prunable
    rows: Array  # those held out
    leaves: Array  # where they land
    losses: Array  # by weighting (rows, then classes), strength and node: their summed loss if that node were a leaf

    def losses_at(self, penalties: Array) -> Array:
        """By weighting, by strength, and by each of the ascending penalties."""
        tree, own = self.prunable.tree, self.prunable.penalties
        first, stop = np.searchsorted(penalties, own), np.searchsorted(penalties, own[tree.parents])
        stop[0], size = len(penalties), len(penalties) + 1  # a node is a leaf from its own penalty up to its parent's
        changes = [
            [np.bincount(first, row, size) - np.bincount(stop, row, size) for row in part] for part in self.losses
        ]
        return np.cumsum(changes, axis=2)[:, :, :-1]

    def predict(self, penalty: float, strength: float) -> Array:
        tree = self.prunable.tree
        cut_off = (self.prunable.penalties[tree.parents] <= penalty) & (np.arange(len(tree)) > 0)
        stand_in = tree.summed_down(np.arange(len(tree)) * ~cut_off, cut_off.astype(float)).astype(np.int64)
        return shrunk_values(tree, strength)[stand_in[self.leaves]]

    def tree_at(self, penalty: float, strength: float) -> Tree:
        tree = self.prunable.tree.pruned(self.prunable.penalties > penalty)
        return tree.predicting(shrunk_values(tree, strength))


def strengths_for(tree: Tree) -> tuple[float, ...]:
    """Of shrinkage, in rows. A mean may be left exact, but a share never claims certainty."""
    return (0.0 if tree.is_regression else 0.25, 1.0, 4.0, 16.0, 64.0)


def held_out_rows(context: TrainingContext, groups: Array | None) -> list[Array]:
    """The rows that each fold holds out, or none if there are too few. Each class is dealt evenly, in whole groups."""
    firsts, places = (
        (np.arange(context.rows),) * 2
        if groups is None
        else np.unique(numbered(groups), return_index=True, return_inverse=True)[1:]
    )
    order, count = (
        np.random.default_rng(context.settings.random_state).permutation(len(firsts)),
        min(FOLDS, len(firsts)),
    )
    if context.target.outcome.classes is not None:
        order = order[np.argsort(context.target.values[firsts[order]], kind="stable")]
    folds = np.empty(len(order), np.uint8)
    folds[order] = np.arange(len(order)) % count
    return [np.flatnonzero(folds[places] == fold) for fold in range(count if count > 1 else 0)]


def leaves_of(tree: Tree, table: Table, rows: Array) -> Array:
    walker = Walker([pack_trees([tree])], tree.width)
    blocks = (table.by_row(rows[part.start : part.stop]) for part in spans(len(rows), (1 << 18) // len(table.schema)))
    return np.concatenate([walker.leaves(Table(table.schema, len(block), block), 1)[:, 0] for block in blocks])


def tried_out(prunable: Prunable, held: Array, context: TrainingContext) -> Fold:
    """The loss is squared error: over the classes' indicators, that is the Brier score."""
    tree, truth, leaves = (
        prunable.tree,
        context.target.values[held],
        leaves_of(prunable.tree, context.coded.table, held),
    )
    weights = np.ones(context.rows) if context.weights is None else context.weights / context.weights.max()
    values = (shrunk_values(tree, strength) for strength in strengths_for(tree))
    if tree.is_regression:
        origin, unit = tree.means[0, 0] / prunable.unit, prunable.unit
        moments = [
            np.bincount(leaves, weights[held] * (truth / unit - origin) ** power, len(tree)) for power in range(3)
        ]
        size, total, squares = tree.summed_up(np.column_stack(moments)).T
        means = (value[:, 0] / unit - origin for value in values)
        return Fold(prunable, held, leaves, np.array([[squares + mean * (size * mean - 2 * total) for mean in means]]))
    cells = np.bincount(leaves * tree.width + truth, weights[held], len(tree) * tree.width)
    sums, counts = (
        tree.summed_up(cells.reshape(len(tree), -1)),
        np.bincount(context.target.values, minlength=tree.width),
    )
    evenly = np.minimum(counts / _FEWEST_IN_CLASS, 1) / np.maximum(
        np.bincount(context.target.values, weights, tree.width), 1e-300
    )
    by_class = (sums * (1 + np.einsum("ij,ij->i", value, value)[:, None] - 2 * value) for value in values)
    losses = [[np.einsum("ij->i", loss), np.einsum("ij,j->i", loss, evenly)] for loss in by_class]
    return Fold(prunable, held, leaves, np.swapaxes(losses, 0, 1))
