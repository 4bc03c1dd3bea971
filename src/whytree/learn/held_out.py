"""Trees that can judge a table's rows fairly, each voting only on the rows that it did not learn from."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, listed, quoted
from whytree.features.coding import encode
from whytree.features.copies import copies_in, with_copies
from whytree.learn.bagging import mean_of
from whytree.learn.draws import presumed_draws
from whytree.learn.fitting import outlier_rows, training_context, with_time
from whytree.learn.forest import judges_of_later_rows, learn_forest
from whytree.learn.outliers import capped
from whytree.learn.tree import learn_tree
from whytree.learn.validation import Judges, Source
from whytree.model.decision import carried_over
from whytree.model.model import Model
from whytree.model.prediction import Walker
from whytree.model.scores import Judged
from whytree.table.table import Table
from whytree.table.target import Target


@dataclass(frozen=True, eq=False)
class HeldOutEvaluator:
    """Some rows, and trees that can predict each of them without having learned from it."""

    model: Model  # the model itself, or trees grown again with its settings
    table: Table
    target: Target
    learned: Array  # by tree, a bit for each row on which it may not vote, since it learned from it or from later rows
    source: Literal["held-out"] | Source
    rows_are: Literal["new", "training", "mixed"]
    used: Array  # which columns the model itself splits on

    def mean_votes(self, threads: int) -> Array:
        """Each row's mean vote from the trees that did not learn from it; NaN where every tree did."""
        walker = Walker(self.model.voting_packs, self.model.outcome.width, self.model.features)
        return mean_of(*walker.out_of_bag(self.table, self.learned, threads))

    def judged(self, threads: int) -> tuple[Array, Judged]:
        """The places of the rows that some tree did not learn from, and their predictions from those trees."""
        if self.rows_are == "new":
            return np.arange(self.table.rows), Judged(self.model.values(self.table, threads), self.target)
        values = self.model.calibrated(self.mean_votes(threads))
        rows = np.flatnonzero(~np.isnan(values[:, 0]))
        return rows, Judged(values[rows], self.target.take(rows))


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
    target = with_copies(target, copies_in(encode(table, threads), target.values, target.groups))
    if is_training_table and not model.training.is_in_time:
        drawn = replayed_draws(model, table, target.groups)
        if drawn is not None:
            return HeldOutEvaluator(model, table, target, drawn, "out-of-bag", "training", used)

    if table.rows < 2:
        raise WhytreeError("the model learned from this row, so there is nothing to judge it on; give it other rows")
    evaluator = _learned_again(model, table, target, threads)
    return replace(evaluator, rows_are="training" if is_training_table else "mixed")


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

    It is None if the trees drew no samples or did not all draw alike, or if the table is now in another order.
    """
    if not (model.settings.forest and model.settings.bootstrap) or table.rows != model.training.rows:
        return None
    draws = presumed_draws(model, groups)
    return draws.bits() if draws and draws.match_order(model.trees, table, model.features) else None


def _learned_again(model: Model, table: Table, target: Target, threads: int) -> HeldOutEvaluator:
    """An evaluator whose trees are new, and are validated as the model's were."""
    time = model.time_column if model.training.is_in_time else None
    with training_context(table, target, replace(model.settings, time=time), threads) as (context, _):
        context = with_time(context)
        has_same_classes = context.target.outcome.width == model.outcome.width
        calibration = model.calibration if has_same_classes else None
        source: Source
        if not model.settings.forest:
            source = "later rows" if context.later else "cross-validation"
            folds = learn_tree(context, scored=True).judges
            if folds is None:
                raise WhytreeError("the rows are all in one group, so none can be held out")
            judges = folds()
        elif context.later:
            source = "later rows"
            judges = judges_of_later_rows(context.using(**model.chosen), context.later, model.mixture)
        else:
            source = "out-of-bag"
            forest = learn_forest(context.using(**model.chosen, bootstrap=True), True, like=model.mixture)
            judges = Judges(forest.packs, forest.drawn)
            calibration = next(iter(forest.calibrations), None)

    table = context.coded.table
    outcome = context.target.outcome
    again = replace(model, schema=table.schema, outcome=outcome, packs=judges.packs, calibration=calibration)
    again = replace(again, decision=carried_over(model.decision, model.outcome, outcome))
    return HeldOutEvaluator(again, table, context.target, judges.barred, source, "training", model.used_columns)
