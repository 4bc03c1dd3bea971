"""A large tree's summary: the pruning of about a dozen leaves that keeps the most of its skill."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.model.best_subtree import best_splits, leaves_added
from whytree.model.model import Model
from whytree.model.objective import OBJECTIVES
from whytree.model.tree import Tree

SUMMARY_LEAVES = 12  # about a screen of text, or a page's width of boxes
MOST_SHOWN_WHOLE = 20  # leaves or rules: a summary of so few would be hardly shorter

# A rare class counts for little in the Brier score, so a summary gives up a little skill to show where it is found.
_RARE_SHARE = 0.25  # of an even share of the rows: under an eighth of them, for one of two classes
_LEAST_CAUGHT = 0.1  # of the class's rows, in one node: fewer would not earn it a place
_PRICE_OF_RARE_CLASSES = 0.05  # of the tree's skill, for all of them together
_MOST_RARE_CLASSES = 6  # that are tried, since each takes a search and at least one of the leaves


_NO_NODES = np.empty(0, np.int64)


class Branch(NamedTuple):
    """The leaves that one end of a summary stands for."""

    n_leaves: int
    low: Array  # by class or numeric target, the lowest of their values
    high: Array


@dataclass(frozen=True, eq=False)
class TreeSummary:
    """The top of one of a model's trees. Each of its ends is a leaf of that tree, or stands for a branch of them."""

    model: Model
    number: int  # of the tree
    splits: Array  # by node of the tree, whether the summary has its split
    pooled: Array  # of a first split with too many branches, those that are taken together as one leaf
    label: int | None  # the class that it is about, if it is not about all
    skill_kept: float  # its fall in loss on the training rows, as a share of the whole tree's; NaN if not known

    @property
    def tree(self) -> Tree:
        return self.model.trees[self.number]

    @cached_property
    def ends(self) -> Array:
        """The nodes that are its leaves, apart from any that are pooled."""
        return np.setdiff1d(_ends_of(self.tree, self.splits), self.pooled)

    @property
    def leaf_count(self) -> int:
        return len(self.ends) + (len(self.pooled) > 0)

    @property
    def is_whole(self) -> bool:
        return len(self.ends) == self.tree.leaf_count

    @cached_property
    def rows_given(self) -> Array:
        """By node and class, how many of the node's training rows the whole tree gives that class."""
        return _rows_given(self.model, self.tree)

    def branch(self, node: int) -> Branch:
        """The leaves at and below a node."""
        is_below = self.tree.summed_down(np.arange(len(self.tree)) == node) > 0
        values = self.tree.values[is_below & self.tree.is_leaf]
        return Branch(len(values), values.min(axis=0), values.max(axis=0))


def check_leaves(most_leaves: object) -> None:
    """Refuse a size that no summary can have."""
    if most_leaves is not None and (not isinstance(most_leaves, int | np.integer) or most_leaves < 2):
        raise WhytreeError(f"leaves={most_leaves!r} is not supported; use a whole number from 2, or None")


def is_large(tree: Tree, most_leaves: int | None = None) -> bool:
    """Whether a tree is too large to be shown whole, in general or in the number of leaves that a user asked for."""
    return tree.leaf_count > (MOST_SHOWN_WHOLE if most_leaves is None else most_leaves)


def summary_if_large(model: Model, number: int = 0, most_leaves: int | None = None) -> TreeSummary | None:
    """A tree's summary, or None if it is better shown whole."""
    return summary_of(model, number, most_leaves) if is_large(model.tree(number), most_leaves) else None


def top_of(model: Model, number: int, splits: Array) -> TreeSummary:
    """The top of a tree that has just these splits, whether or not they are the best."""
    return TreeSummary(model, number, splits, _NO_NODES, None, math.nan)


def summary_of(model: Model, number: int = 0, most_leaves: int | None = None, label: int | None = None) -> TreeSummary:
    """The best summary of one of a model's trees; or the best for telling the class at `label` from the rest."""
    tree = model.tree(number)
    check_leaves(most_leaves)
    most_leaves = most_leaves or SUMMARY_LEAVES
    if tree.leaf_count <= most_leaves:
        return TreeSummary(model, number, ~tree.is_leaf, _NO_NODES, label, 1.0)
    skills = _skills(model, tree, label)
    if tree.branches[0] > most_leaves:  # no pruning is so small, so the least useful branches go together
        splits = np.arange(len(tree)) == 0
        branches = np.array(tree.children(0))
        pooled = branches[np.argsort(-skills[branches], kind="stable")][most_leaves - 1 :]
    else:
        search = _Search(tree, tree.cost_decreases(-skills) * ~tree.is_leaf, int(most_leaves))
        splits = search.best_with([0])
        if not tree.is_regression and tree.n_targets == 1 and label is None:
            splits = _with_rare_classes(model, search, splits)
        pooled = _NO_NODES
    skill = skills[np.setdiff1d(_ends_of(tree, splits), pooled)].sum()  # pooled branches count as always guessing
    whole_skill = skills[tree.is_leaf].sum()
    skill_kept = np.clip(skill / whole_skill, 0, 1) if whole_skill > 0 else 1.0
    return TreeSummary(model, number, splits, pooled, label, float(skill_kept))


def _skills(model: Model, tree: Tree, label: int | None) -> Array:
    """By node, how far its answer's loss on its rows is below that of always guessing. A pruning's is their sum.

    A node answers with the mean of the model's answers there, however those were shrunk or constrained.
    """
    shares = tree.total_weights / tree.total_weights[0]
    if OBJECTIVES[model.settings.criterion].is_robust:  # only each node's least loss is known, so the root's stands in
        losses = tree.impurities(model.settings.criterion)
        return np.asarray(shares * (losses[0] - losses))
    # Under these losses, an answer costs what the rows' own mean does, plus its loss against that mean.
    # So the rows' spread cancels, and an imported tree need not know it.
    columns = slice(None) if label is None else [label]
    means = tree.means[:, columns]
    answers = tree.mean_values[:, columns]
    if model.loss is not None:
        falls = model.loss.of_rows(means, means[:1]) - model.loss.of_rows(means, answers)
    else:
        unit = np.abs(means - means[0]).max() or 1  # keeps the squares in range
        falls = ((means - means[0]) / unit) ** 2 - ((means - answers) / unit) ** 2
    return np.asarray(shares * falls.sum(axis=1))


def _ends_of(tree: Tree, splits: Array) -> Array:
    """The leaves of the pruning that has these splits."""
    return np.flatnonzero(tree.nodes_under(splits) & ~splits)


class _Search:
    """Finds a tree's best prunings of some size. It looks only at the top that so few leaves can reach."""

    def __init__(self, tree: Tree, gains: Array, most_leaves: int) -> None:
        self.tree = tree
        self.gains = gains
        self._most_leaves = most_leaves
        can_split = ~tree.is_leaf & (tree.summed_down(leaves_added(tree)) < most_leaves)
        self.is_in_reach = tree.nodes_under(can_split)
        self._top = tree.pruned(can_split)

    def best_with(self, required: list[int]) -> Array:
        """By node, whether it is split in the best pruning that has the required splits, or as many as fit."""
        gains = self.gains.copy()
        gains[required] += 2 * np.abs(self.gains).sum() or 1  # more than all the other splits could make up
        splits = np.zeros(len(self.tree), bool)
        splits[self.is_in_reach] = best_splits(self._top, gains[self.is_in_reach], self._most_leaves)
        return splits


def _rows_given(model: Model, tree: Tree) -> Array:
    leaves = np.flatnonzero(tree.is_leaf)
    at_leaves = np.zeros((len(tree), tree.width))
    at_leaves[leaves, model.decision.labels(tree.values[leaves])] = tree.sizes[leaves]
    return tree.summed_up(at_leaves)


def _with_rare_classes(model: Model, search: _Search, best: Array) -> Array:
    """The best splits, changed where that costs little so that each rare class has an end that mostly gives it."""
    tree = search.tree
    class_sizes = tree.counts[0]
    is_rare = class_sizes < _RARE_SHARE * class_sizes.mean()
    if not is_rare.any():
        return best
    mostly_gives = 2 * _rows_given(model, tree) > tree.sizes[:, None]
    catches_enough = tree.counts >= _LEAST_CAUGHT * class_sizes
    finds = mostly_gives & catches_enough & search.is_in_reach[:, None]  # by node and class
    wanted = np.flatnonzero(is_rare & finds.any(axis=0))
    wanted = wanted[np.argsort(-class_sizes[wanted], kind="stable")][:_MOST_RARE_CLASSES]

    def classes_shown(splits: Array) -> set[int]:
        return set(wanted[mostly_gives[_ends_of(tree, splits)][:, wanted].any(axis=0)].tolist())

    least_gain = search.gains[best].sum() - _PRICE_OF_RARE_CLASSES * search.gains.sum()
    required = [0]
    for label in wanted.tolist():
        shown = classes_shown(best)
        if label in shown:
            continue
        finder = int((tree.counts[:, label] * finds[:, label]).argmax())
        with_finder = [*required, int(tree.parents[finder])]
        splits = search.best_with(with_finder)
        if classes_shown(splits) >= shown | {label} and search.gains[splits].sum() >= least_gain:
            best = splits
            required = with_finder
    return best
