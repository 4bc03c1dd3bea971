"""Grow one tree, and let cross-validation choose how far to prune it and to shrink its values."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.kernels.layout import Array, Grove
from whytree.learn.growing import TEXTBOOK_ROWS, Lesson, bench_for, grow, seeds_for, task_for
from whytree.learn.pruning import penalties_of, pruned_at, shrunk_values
from whytree.model.prediction import Walker
from whytree.model.tree import Tree, grove_of, trees_of
from whytree.table.table import Table
from whytree.threads import in_threads, spans

FOLDS = 5
CLOSE_ENOUGH = 0.01  # the smallest tree is taken whose loss is within this share of the best
STRENGTHS = (1.0, 4.0, 16.0, 64.0)  # of shrinkage, in rows
_MOST_CELLS = 1 << 22  # nodes times classes in the largest tree that pruning considers


class LearnedTree(NamedTuple):
    grove: Grove
    chosen: dict[str, int | float | str]
    held_out: Array | None  # each row's prediction from a tree that did not learn from it


class Prunable(NamedTuple):
    tree: Tree
    penalties: Array
    unit: float  # of the target, in which penalties and losses are measured

    def at(self, penalty: float) -> Tree:
        return self.tree.pruned(self.penalties > penalty)


@dataclass(frozen=True, eq=False)
class _Fold:
    """A tree, and rows that it did not learn from."""

    prunable: Prunable
    rows: Array
    leaves: Array  # where they land
    losses: Array  # by strength and node: their summed loss if that node were a leaf

    def losses_at(self, penalties: Array) -> Array:
        """By strength and by each of the ascending penalties."""
        tree, own = self.prunable.tree, self.prunable.penalties
        first, stop = np.searchsorted(penalties, own), np.searchsorted(penalties, own[tree.parents])
        stop[0], size = len(penalties), len(penalties) + 1  # a node is a leaf from its own penalty up to its parent's
        return np.array([np.cumsum(np.bincount(first, x, size) - np.bincount(stop, x, size))[:-1] for x in self.losses])

    def predict(self, penalty: float, strength: float) -> Array:
        tree = self.prunable.tree
        cut_off = (self.prunable.penalties[tree.parents] <= penalty) & (np.arange(len(tree)) > 0)
        stand_in = tree.summed_down(np.arange(len(tree)) * ~cut_off, cut_off.astype(float)).astype(np.int64)
        return np.asarray(shrunk_values(tree, strength)[stand_in[self.leaves]])


def learn_tree(lesson: Lesson, scored: bool) -> LearnedTree:
    """If it is not to be `scored`, an unpruned tree is spared its cross-validation."""
    settings = lesson.settings
    auto = settings.prune == "auto" and not settings.limits_size and lesson.rows >= TEXTBOOK_ROWS
    if auto or (settings.prune is True and lesson.rows >= 2):
        return _pruned_tree(lesson)
    folds = _folds(lesson) if scored and lesson.rows >= 2 else []
    grove, *others = in_threads(lambda held: _full_tree(lesson, held), [None, *folds], lesson.threads, "Growing")
    held_out = np.empty((lesson.rows, lesson.target.outcome.width)) if folds else None
    for held, other in zip(folds, others, strict=True):
        assert held_out is not None
        tree = trees_of(other, lesson.target.outcome.width)[0]
        held_out[held] = tree.values[_leaves(tree, lesson.coded.table, held)]
    return LearnedTree(grove, {}, held_out)


def _pruned_tree(lesson: Lesson) -> LearnedTree:
    def work(held: Array | None) -> Prunable | _Fold:
        prunable = prunable_tree(lesson, held, until_pure=False)
        return prunable if held is None else _try_out(prunable, held, lesson)

    whole, *rest = in_threads(work, [None, *_folds(lesson)], lesson.threads, "Growing and pruning")
    folds = [fold for fold in rest if isinstance(fold, _Fold)]
    assert isinstance(whole, Prunable)
    # Each pruning of the whole tree is best over a range of penalties, and is judged at that range's geometric middle.
    steps = np.unique(np.maximum(whole.penalties, lesson.settings.ccp_alpha / whole.unit / whole.unit))
    penalties = np.append(np.sqrt(steps[:-1]) * np.sqrt(steps[1:]), np.inf)
    losses = np.array([fold.losses_at(penalties) for fold in folds])
    total, held_out = losses.sum(axis=0), np.empty((lesson.rows, lesson.target.outcome.width))
    for fold, own in zip(folds, losses, strict=True):  # the other folds choose for this one, to keep its score honest
        step, strength = _choose(total - own)
        held_out[fold.rows] = fold.predict(penalties[step], strength)
    step, strength = _choose(total)
    tree = whole.at(steps[step])
    chosen: dict[str, int | float | str] = {
        "ccp_alpha": min(float(steps[step]) * whole.unit * whole.unit, 1e308),
        "shrinkage": strength,
    }
    return LearnedTree(grove_of([tree.predicting(shrunk_values(tree, strength))]), chosen, held_out)


def _choose(losses: Array) -> tuple[int, float]:
    """From losses by strength and penalty: the largest penalty that is close to the best, and its best strength."""
    best = losses.min(axis=0)
    step = int(np.flatnonzero(best <= best.min() + CLOSE_ENOUGH * abs(best.min()) + 1e-12 * best.max())[-1])
    return step, STRENGTHS[int(losses[:, step].argmin())]


def _folds(lesson: Lesson) -> list[Array]:
    """The rows that each fold holds out. Each class is dealt evenly among them."""
    order = np.random.default_rng(lesson.settings.random_state).permutation(lesson.rows)
    if lesson.target.outcome.classes is not None:
        order = order[np.argsort(lesson.target.values[order], kind="stable")]
    count = min(FOLDS, lesson.rows)
    return [np.sort(order[fold::count]) for fold in range(count)]


def _rest(lesson: Lesson, held: Array | None) -> Array | None:
    return None if held is None else np.delete(np.arange(lesson.rows), held)


def _full_tree(lesson: Lesson, held: Array | None) -> Grove:
    task, penalty = task_for(lesson, _rest(lesson, held)), lesson.settings.ccp_alpha
    grove = pruned_at(penalty, grow(task, seeds_for(lesson.settings, 1), bench_for(task), penalty > 0), lesson, task)
    lesson.coded.place_thresholds([grove], 1)
    return grove


def prunable_tree(lesson: Lesson, held: Array | None, until_pure: bool) -> Prunable:
    task, width = task_for(lesson, _rest(lesson, held), until_pure), lesson.target.outcome.width
    grown = grow(task, seeds_for(lesson.settings, 1), bench_for(task), gains=True)
    lesson.coded.place_thresholds([grown.grove], 1)
    tree = trees_of(grown.grove, width)[0]
    penalties, most = penalties_of(tree, grown.gains), _MOST_CELLS // (2 * width)
    if tree.leaf_count > most:
        floor = np.partition(penalties, -most)[-most]
        kept = (penalties[tree.parents] > floor) | (np.arange(len(tree)) == 0)
        tree, penalties = tree.pruned(penalties > floor), np.where(penalties > floor, penalties, 0)[kept]
    return Prunable(tree, penalties, task.rules.target_unit)


def _leaves(tree: Tree, table: Table, rows: Array) -> Array:
    walker = Walker([grove_of([tree])], tree.width)
    blocks = (table.by_row(rows[part.start : part.stop]) for part in spans(len(rows), (1 << 18) // len(table.schema)))
    return np.concatenate([walker.leaves(Table(table.schema, len(block), block), 1)[:, 0] for block in blocks])


def _try_out(prunable: Prunable, held: Array, lesson: Lesson) -> _Fold:
    """The loss is squared error: over the classes' indicators, that is the Brier score."""
    tree, truth = prunable.tree, lesson.target.values[held]
    leaves = _leaves(tree, lesson.coded.table, held)
    weights = np.ones(len(held)) if lesson.weights is None else lesson.weights[held] / lesson.weights.max()
    origin = tree.means[0, 0] if tree.is_regression else 0.0
    cells, amounts = leaves * tree.width + truth, np.ones(len(held))
    if tree.is_regression:
        cells, amounts = leaves, truth / prunable.unit - origin / prunable.unit
    sums = tree.summed_up(np.bincount(cells, weights * amounts, len(tree) * tree.width).reshape(len(tree), -1))
    sizes, squares = (tree.summed_up(np.bincount(leaves, w, len(tree))) for w in (weights, weights * amounts**2))
    values = (shrunk_values(tree, strength) / prunable.unit - origin / prunable.unit for strength in STRENGTHS)
    losses = [squares + np.einsum("ij,ij->i", value, sizes[:, None] * value - 2 * sums) for value in values]
    return _Fold(prunable, held, leaves, np.array(losses))
