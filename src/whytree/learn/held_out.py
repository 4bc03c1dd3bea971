"""Trees that can judge a table's rows fairly, each voting only on the rows that it did not learn from."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, listed, quoted
from whytree.kernels.compiler.lanes import LANES
from whytree.kernels.grow.random_draws import draw_again
from whytree.learn.bagging import mean_of
from whytree.learn.fitting import training_context, wild_rows
from whytree.learn.forest import scoring_twin
from whytree.learn.growing import bag_for, seeds_for
from whytree.learn.outliers import capped
from whytree.learn.tree import learn_tree
from whytree.model.model import Model
from whytree.model.prediction import Walker
from whytree.model.tree import pack_trees
from whytree.table.coding import encode
from whytree.table.copies import copies_in
from whytree.table.table import Table
from whytree.table.target import Target


@dataclass(frozen=True, eq=False)
class HeldOutEvaluator:
    model: Model  # the model itself, or trees grown again with its settings
    table: Table
    target: Target
    learned: Array  # by tree, a bit for each row that it learned from
    source: Literal["held-out", "out-of-bag", "cross-validation"]
    rows_are: Literal["new", "training", "mixed"]
    used: Array  # which columns the model itself splits on

    def mean_votes(self, threads: int) -> Array:
        """By row; NaN where every tree learned from it."""
        packs, width = self.model.voting_packs, self.model.outcome.width
        return mean_of(*Walker(packs, width).out_of_bag(self.table, self.learned, threads))


def evaluator_for(model: Model, table: Table, target: Target, threads: int) -> HeldOutEvaluator:
    """New rows are judged by the model, and a forest's training rows by the trees that left them out. Otherwise no
    part of the model is sure to be fair, so it is learned again from these rows."""
    if target.outcome.classes is not None and target.values.min() >= model.outcome.width:
        known = listed([quoted(name) for name in model.outcome.class_names])
        raise WhytreeError(f"the model's classes are {known}, and no row here has any of them")
    if target.weights is not None and not target.weights.all():
        table, target = table.take(np.flatnonzero(target.weights)), target.take(np.flatnonzero(target.weights))
    same, used = model.learned_from(table, threads), model.used_columns
    if not (same or model.overlaps(table)):
        nothing = np.zeros((len(model.trees), -(-table.rows // 8)), np.uint8)
        return HeldOutEvaluator(model, table, target, nothing, "held-out", "new", used)
    for role, name in model.training.roles.items():
        if role not in target.names:
            where = f"the column {quoted(name)}" if name else "them too"
            argument = "sample_weight" if role == "weight" else "groups"
            raise WhytreeError(
                f"the model learned from these rows with {role}s, so give {where} (in Python, {argument})"
            )
    target = capped(target, wild_rows(table, target, model.settings))
    target = replace(target, copies=copies_in(encode(table, threads), target.values, target.groups))
    if same and target.copies is None and (drawn := draws_again(model, table, target.groups)) is not None:
        return HeldOutEvaluator(model, table, target, drawn, "out-of-bag", "training", used)
    if table.rows < 2:
        raise WhytreeError("the model learned from this row, so there is nothing to judge it on; give it other rows")
    source: Literal["out-of-bag", "cross-validation"] = "out-of-bag" if model.settings.forest else "cross-validation"
    return HeldOutEvaluator(*_grown_again(model, table, target, threads), source, "training" if same else "mixed", used)


def draws_again(model: Model, table: Table, groups: Array | None) -> Array | None:
    """The rows of its training table that each tree drew, unless the table is now in another order."""
    bag = bag_for(model.settings, table.rows, groups)
    if not bag.draws:
        return None
    counts, drawn = np.empty(table.rows + LANES, np.int32), np.empty((len(model.trees), -(-table.rows // 8)), np.uint8)
    for number, (tree, seed) in enumerate(zip(model.trees, seeds_for(model.settings, len(drawn)), strict=True)):
        draw_again(bag, seed, counts)
        taken = counts[: table.rows] > 0
        drawn[number] = np.packbits(taken, bitorder="little")
        if number < 8:  # two rows that changed places would have to be drawn alike by all of these
            leaves = Walker([pack_trees([tree])], tree.width).leaves(table, 1)[taken, 0]
            if (np.bincount(leaves, minlength=len(tree)) != tree.sizes * tree.is_leaf).any():
                return None
    return drawn


def _grown_again(model: Model, table: Table, target: Target, threads: int) -> tuple[Model, Table, Target, Array]:
    with training_context(table, target, model.settings, threads) as (context, _):
        table, target = context.coded.table, context.target
        same_classes, model = target.outcome.width == model.outcome.width, replace(model, outcome=target.outcome)
        if model.settings.forest:
            twin = scoring_twin(context, model.chosen)
            calibration = model.calibration if target.copies is not None and same_classes else twin.calibration
            return replace(model, packs=twin.packs, calibration=calibration), table, target, twin.drawn
        packs, held = zip(*learn_tree(context, scored=True).folds, strict=True)
    learned = np.packbits([~np.isin(np.arange(table.rows), rows) for rows in held], axis=1, bitorder="little")
    return replace(model, packs=packs), table, target, learned
