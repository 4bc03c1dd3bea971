"""Trees that can judge a table's rows fairly, each voting only on the rows that it did not learn from."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, listed, quoted
from whytree.kernels.compiler.lanes import LANES
from whytree.kernels.grow.random_draws import draw_again
from whytree.learn.bagging import mean_of
from whytree.learn.fitting import outlier_rows, training_context
from whytree.learn.forest import forest_for_scoring
from whytree.learn.growing import sampler_for, seeds_for
from whytree.learn.outliers import capped
from whytree.learn.tree import learn_tree
from whytree.model.model import Model
from whytree.model.prediction import Walker
from whytree.model.tree import Tree, pack_trees
from whytree.table.coding import encode
from whytree.table.copies import copies_in
from whytree.table.table import Table
from whytree.table.target import Target

# So many trees are checked against the table's order. Two rows that changed places go unnoticed only if every one of
# these drew both or neither, and each check costs a walk of the whole table.
_TREES_CHECKED = 8


@dataclass(frozen=True, eq=False)
class HeldOutEvaluator:
    """Some rows, and trees that can predict each of them without having learned from it."""

    model: Model  # the model itself, or trees grown again with its settings
    table: Table
    target: Target
    learned: Array  # by tree, a bit for each row that it learned from
    source: Literal["held-out", "out-of-bag", "cross-validation"]
    rows_are: Literal["new", "training", "mixed"]
    used: Array  # which columns the model itself splits on

    def mean_votes(self, threads: int) -> Array:
        """Each row's mean vote from the trees that did not learn from it; NaN where every tree did."""
        walker = Walker(self.model.voting_packs, self.model.outcome.width)
        return mean_of(*walker.out_of_bag(self.table, self.learned, threads))


def evaluator_for(model: Model, table: Table, target: Target, threads: int) -> HeldOutEvaluator:
    """The cheapest fair way to evaluate a model on these rows.

    New rows are judged by the model, and a forest's training rows by the trees that left them out. Otherwise no part of
    the model is sure to be fair, so it is learned again from these rows.
    """
    _check_classes(model, target)
    if target.weights is not None and not target.weights.all():
        weighted = np.flatnonzero(target.weights)
        table = table.take(weighted)
        target = target.take(weighted)
    is_training_table = model.learned_from(table, threads)
    used = model.used_columns
    if not (is_training_table or model.overlaps(table)):
        return HeldOutEvaluator(model, table, target, _no_rows(len(model.trees), table.rows), "held-out", "new", used)

    _check_roles(model, target)
    target = capped(target, outlier_rows(table, target, model.settings))
    target = replace(target, copies=copies_in(encode(table, threads), target.values, target.groups))
    if is_training_table and target.copies is None:
        drawn = replayed_draws(model, table, target.groups)
        if drawn is not None:
            return HeldOutEvaluator(model, table, target, drawn, "out-of-bag", "training", used)

    if table.rows < 2:
        raise WhytreeError("the model learned from this row, so there is nothing to judge it on; give it other rows")
    source: Literal["out-of-bag", "cross-validation"] = "out-of-bag" if model.settings.forest else "cross-validation"
    rows_are: Literal["training", "mixed"] = "training" if is_training_table else "mixed"
    model, table, target, learned = _learned_again(model, table, target, threads)
    return HeldOutEvaluator(model, table, target, learned, source, rows_are, used)


def _check_classes(model: Model, target: Target) -> None:
    """Refuse a target with none of the model's classes. Those that it does not know are numbered after them."""
    if target.outcome.classes is not None and target.values.min() >= model.outcome.width:
        known = listed([quoted(name) for name in model.outcome.class_names])
        raise WhytreeError(f"the model's classes are {known}, and no row here has any of them")


def _check_roles(model: Model, target: Target) -> None:
    """Refuse training rows that come without the weights or groups that the model was given."""
    for role, name in model.training.roles.items():
        if role not in target.names:
            where = f"the column {quoted(name)}" if name else "them too"
            argument = "sample_weight" if role == "weight" else "groups"
            raise WhytreeError(
                f"the model learned from these rows with {role}s, so give {where} (in Python, {argument})"
            )


def _no_rows(n_trees: int, n_rows: int) -> Array:
    """By tree, a bit for each row, with none set."""
    return np.zeros((n_trees, math.ceil(n_rows / 8)), np.uint8)


def replayed_draws(model: Model, table: Table, groups: Array | None) -> Array | None:
    """By tree, a bit for each row of the training table that it drew, found by repeating the draws from its seed.

    It is None if the model drew no samples, or if the table is now in another order.
    """
    bag = sampler_for(model.settings, table.rows, groups)
    if not bag.draws:
        return None
    counts = np.empty(table.rows + LANES, np.int32)  # padded, since the kernel stores whole lanes
    drawn = _no_rows(len(model.trees), table.rows)
    seeds = seeds_for(model.settings, len(model.trees))
    for number, (tree, seed) in enumerate(zip(model.trees, seeds, strict=True)):
        draw_again(bag, seed, counts)
        is_drawn = counts[: table.rows] > 0
        if number < _TREES_CHECKED and not _fill_its_leaves(tree, table, is_drawn):
            return None
        drawn[number] = np.packbits(is_drawn, bitorder="little")
    return drawn


def _fill_its_leaves(tree: Tree, table: Table, is_drawn: Array) -> bool:
    """Whether the drawn rows give each leaf as many rows as it counted in training."""
    leaves = Walker([pack_trees([tree])], tree.width).leaves(table, 1)[is_drawn, 0]
    return np.array_equal(np.bincount(leaves, minlength=len(tree)), tree.sizes * tree.is_leaf)


def _learned_again(model: Model, table: Table, target: Target, threads: int) -> tuple[Model, Table, Target, Array]:
    """The first four fields of an evaluator whose trees are new: a bootstrapped forest, or a tree for each fold."""
    with training_context(table, target, model.settings, threads) as (context, _):
        table = context.coded.table
        target = context.target
        has_same_classes = target.outcome.width == model.outcome.width
        model = replace(model, outcome=target.outcome)
        if model.settings.forest:
            twin = forest_for_scoring(context, model.chosen)
            calibration = model.calibration if target.copies is not None and has_same_classes else twin.calibration
            return replace(model, packs=twin.packs, calibration=calibration), table, target, twin.drawn
        packs, held_rows = zip(*learn_tree(context, scored=True).folds, strict=True)
    is_learned = [~np.isin(np.arange(table.rows), held) for held in held_rows]
    return replace(model, packs=packs), table, target, np.packbits(is_learned, axis=1, bitorder="little")
