"""Trees that can judge a table's rows fairly, each voting only on the rows that it did not learn from."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from whytree.errors import WhytreeError
from whytree.kernels.draws import Bag, draw_again
from whytree.kernels.layout import Array
from whytree.learn.bagging import out_of_bag
from whytree.learn.fitting import lesson_of
from whytree.learn.forest import learn_forest
from whytree.learn.growing import draws_for, seeds_for
from whytree.learn.tree import learn_tree
from whytree.model.model import Model
from whytree.model.prediction import Walker
from whytree.model.tree import grove_of
from whytree.table.table import Table
from whytree.table.target import Target

_NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Jury:
    model: Model  # the model itself, or trees grown again with its settings
    table: Table
    target: Target
    learned: Array  # by tree, a bit for each row that it learned from
    source: Literal["held-out", "out-of-bag", "cross-validation"]
    rows_are: Literal["new", "training", "mixed"]
    used: Array  # which columns the model itself splits on

    def mean_votes(self, threads: int) -> Array:
        """By row; NaN where every tree learned from it."""
        groves, width = self.model.voting_groves, self.model.outcome.width
        sums, voters = out_of_bag(groves, width, self.table, self.learned, threads)
        return sums / np.where(voters, voters, np.nan)[:, None]


def jury_for(model: Model, table: Table, target: Target, threads: int) -> Jury:
    """New rows are judged by the model, and a forest's training rows by the trees that left them out. Otherwise no
    part of the model is sure to be fair, so it is learned again from these rows."""
    if target.weights is not None and not target.weights.all():
        table, target = table.take(np.flatnonzero(target.weights)), target.take(np.flatnonzero(target.weights))
    same, used = model.learned_from(table, threads), model.used_columns
    if not (same or model.overlaps(table)):
        nothing = np.zeros((len(model.trees), -(-table.rows // 8)), np.uint8)
        return Jury(model, table, target, nothing, "held-out", "new", used)
    if same and (drawn := _draws_again(model, table)) is not None:
        return Jury(model, table, target, drawn, "out-of-bag", "training", used)
    if table.rows < 2:
        raise WhytreeError("the model learned from this row, so there is nothing to judge it on; give it other rows")
    source: Literal["out-of-bag", "cross-validation"] = "out-of-bag" if model.settings.forest else "cross-validation"
    return Jury(*_grown_again(model, table, target, threads), source, "training" if same else "mixed", used)


def _draws_again(model: Model, table: Table) -> Array | None:
    """The rows that each tree drew, unless the table is now in another order."""
    bag = Bag(_NONE, _NONE, table.rows, draws_for(model.settings, table.rows))
    if not bag.draws:
        return None
    counts, drawn = np.empty(table.rows, np.int64), np.empty((len(model.trees), -(-table.rows // 8)), np.uint8)
    for number, (tree, seed) in enumerate(zip(model.trees, seeds_for(model.settings, len(drawn)), strict=True)):
        draw_again(bag, seed, counts)
        drawn[number] = np.packbits(counts > 0, bitorder="little")
        if number < 8:  # two rows that changed places would have to be drawn alike by all of these
            leaves = Walker([grove_of([tree])], tree.width).leaves(table, 1)[counts > 0, 0]
            if (np.bincount(leaves, minlength=len(tree)) != tree.sizes * tree.is_leaf).any():
                return None
    return drawn


def _grown_again(model: Model, table: Table, target: Target, threads: int) -> tuple[Model, Table, Target, Array]:
    settings = model.settings
    if settings.forest:
        settings = replace(settings, **model.chosen, bootstrap=True, oob_score=True)  # type: ignore[arg-type]
    with lesson_of(table, target, settings, threads) as (lesson, _):
        table, target = lesson.coded.table, lesson.target
        model = replace(model, outcome=target.outcome)
        if settings.forest:
            forest = learn_forest(lesson)
            twin = replace(model, groves=forest.groves, calibration=forest.calibration)
            return twin, table, target, forest.drawn
        groves, held = zip(*learn_tree(lesson, scored=True).folds, strict=True)
    learned = np.packbits([~np.isin(np.arange(table.rows), rows) for rows in held], axis=1, bitorder="little")
    return replace(model, groves=groves), table, target, learned
