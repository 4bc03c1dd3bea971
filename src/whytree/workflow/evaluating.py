"""Score a model fairly on rows that have the true answers."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.learn.held_out import evaluator_for
from whytree.model.intervals import DEFAULT_COVERAGE
from whytree.model.model import Model
from whytree.model.objective import ABSOLUTE_ERROR
from whytree.model.ranking import Ranking, ranking_of
from whytree.model.scores import (
    Confusion,
    Judged,
    Score,
    confusion_of,
    log_loss,
    rare_class_in,
    score_of,
)
from whytree.model.thresholds import Flagging, class_to_catch, costs_by_row, costs_of, threshold_table
from whytree.table.table import Table
from whytree.table.target import Target
from whytree.workflow.breakdown import Breakdown
from whytree.workflow.group_scores import GroupScores, ranked_classes, scores_of_classes, scores_of_numbers
from whytree.workflow.novelty import warn_of_novelty

_TENTHS = 10
_RANKING_FIGURES = ("auc", "average_precision", "ks")


class Tenth(NamedTuple):
    """A tenth of the rows, counted from those with the highest probability of a class."""

    tenth: int
    rate: float  # the share of it that is of the class
    lift: float  # that, over the rate among all rows
    caught: float  # the share of the class that is in it or in an earlier tenth


@dataclass(frozen=True, eq=False)
class Catching:
    """How well a model finds one class."""

    label: int
    rate: float  # the share of the rows that are of the class
    costs: tuple[float, ...]  # by class, that of missing it
    gains: list[Tenth]  # empty unless some rows are of the class and some are not
    thresholds: list[Flagging]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How a model does on a table, from its `evaluate`. It prints as `whytree evaluate` does.

    `to_dict()` is the simplest way to get its figures. They come from these fields:

    model: the model that was judged, in whytree's own form.
    score: the accuracy or R², beside that of always guessing. For classes, it follows any threshold or costs.
    rows_are: "new" if the model learned from none of the rows, "training" if from all, and otherwise "mixed".
    is_weighted: whether the rows counted by their weights.
    figures: a dict of the other scores, such as "auc" or "mae".
    flattering: if the model learned from these rows, its plain score on them, which is too good. Otherwise None.
    confusion: for classes, how many rows of each were given each answer.
    aucs: with more than two classes, each one's AUC against the rest.
    catching: for the class that is to be caught, its rate in each tenth of the rows, and what each threshold does.
    by: the name of the column that divided the rows into groups, if there is one.
    groups: the scores of each of those groups.
    """

    model: Model
    score: Score  # for classes, under the model's decision rule
    rows_are: Literal["new", "training", "mixed"]
    is_weighted: bool
    figures: dict[str, float | None]  # beyond those of the score, by their names in JSON
    flattering: Score | None = None  # if the model learned from these rows, its plain score on them
    confusion: Confusion | None = None
    aucs: tuple[float | None, ...] = ()  # if there are more than two classes, each one's against the rest
    catching: Catching | None = None
    by: str | None = None  # the column that made the groups, if it has a name
    groups: tuple[GroupScores, ...] = ()

    def __repr__(self) -> str:
        from whytree.workflow.evaluation_text import evaluation_text

        return evaluation_text(self)

    def to_dict(self) -> dict[str, Any]:
        """What `whytree evaluate --json` prints."""
        result = {
            "rows": self.score.rows,
            "training_rows": self.rows_are != "new",
            "source": self.score.source,
            "weighted": self.is_weighted,
            **score_figures(self.score, classify=self.confusion is not None),
            **self.figures,
            "training_score": self.flattering and self.flattering.value,
        }
        if self.confusion is not None:
            result |= self._class_figures(self.confusion)
        if self.groups:
            result |= {"by": self.by, "groups": [group.to_dict() for group in self.groups]}
        return result

    def _class_figures(self, confusion: Confusion) -> dict[str, Any]:
        names = confusion.names
        result: dict[str, Any] = {
            "classes": names,
            "confusion": confusion.counts.tolist(),
            "precision": dict(zip(names, confusion.precision, strict=True)),
            "recall": dict(zip(names, confusion.recall, strict=True)),
        }
        if self.aucs:
            result["auc_by_class"] = dict(zip(names, self.aucs, strict=True))
        if self.catching is not None:
            result["class"] = names[self.catching.label]
            result["costs"] = dict(zip(names, self.catching.costs, strict=False))
            result["gains"] = [tenth._asdict() for tenth in self.catching.gains]
            result["thresholds"] = [asdict(flagging) for flagging in self.catching.thresholds]
        return result


def evaluation_of(
    model: Model,
    table: Table,
    truth: Target,
    threads: int,
    by: Breakdown | None = None,
    costs: tuple[float, ...] | None = None,
) -> Evaluation:
    """Judge each row by trees that did not learn from it. `costs` price the mistakes, in place of the model's own."""
    warn_of_novelty(model, table)
    # Rows of no weight are dropped on the way, so each carries its number.
    evaluator = evaluator_for(model, table, replace(truth, places=np.arange(1, table.rows + 1)), threads)
    _, judged = evaluator.judged(threads)
    predictions, target = judged
    if not len(predictions):
        raise WhytreeError("every tree learned from these rows, so there is nothing to judge them by; give other rows")

    score = score_of(predictions, target, evaluator.source, model.labels(predictions), model.loss)
    if evaluator.source == "later rows":
        score = replace(score, time=model.time_column)
    evaluation = Evaluation(model, score, evaluator.rows_are, truth.weights is not None, {})
    if model.outcome.classes is None:
        mae = ABSOLUTE_ERROR.mean(target.values, predictions[:, 0], target.weights)
        coverage = share_in_range(model, table, truth, threads) if evaluator.rows_are == "new" else None
        evaluation = replace(evaluation, figures={"mae": mae, "coverage": coverage})
    else:
        evaluation = _with_class_scores(evaluation, judged, costs or costs_of(model))
    if evaluator.rows_are != "new":
        values = model.values(table, threads)
        evaluation = replace(evaluation, flattering=score_of(values, truth, "training", model.labels(values)))
    if by is not None:
        groups = scores_by_group(model, judged, by, own_flags(model, table, evaluator.rows_are, threads))
        evaluation = replace(evaluation, by=by.column, groups=groups)
    return evaluation


def share_in_range(model: Model, table: Table, truth: Target, threads: int) -> float | None:
    """The share of these rows whose true number is within its range; None if the model has no ranges."""
    if model.intervals.get() is None:
        return None
    low, high = model.ranges(table, DEFAULT_COVERAGE, threads).T
    return float(np.average((low <= truth.values) & (truth.values <= high), weights=truth.weights))


def own_flags(model: Model, table: Table, rows_are: str, threads: int) -> Array | None:
    """By row, whether a single tree itself gives the class to catch, where other trees judge the rows; or else None.

    Those trees may split elsewhere, and so treat a group quite differently. A forest's judges are its own trees.
    """
    label = class_to_catch(model)
    if label is None or model.settings.forest or rows_are == "new":
        return None
    return np.asarray(model.labels(model.values(table, threads)) == label)


def score_figures(score: Score, classify: bool) -> dict[str, Any]:
    """A score and its baseline, under the names that JSON gives them."""
    value = "accuracy" if classify else "r2"
    loss = "brier" if classify else "rmse"
    figures = {
        value: score.value,
        "baseline": score.baseline,
        loss: score.loss,
        f"baseline_{loss}": score.baseline_loss,
    }
    if (chosen := score.chosen_loss) is not None:
        figures |= {chosen.key: chosen.value, f"baseline_{chosen.key}": chosen.baseline}
    return figures


def _with_class_scores(evaluation: Evaluation, judged: Judged, costs: tuple[float, ...]) -> Evaluation:
    model = evaluation.model
    predictions, target = judged
    width = model.outcome.width
    label = class_to_catch(model)

    by_class: dict[int, dict[str, float]] = {}
    catching = None
    for place in ranked_classes(width, label):
        ranking = ranking_of(predictions, target, place)
        if ranking is not None:
            by_class[place] = {name: getattr(ranking, name) for name in _RANKING_FIGURES}
        if place == label:
            catching = _catching(model, judged, place, ranking, costs)

    figures = {name: _mean([each[name] for each in by_class.values()]) for name in _RANKING_FIGURES}
    aucs = tuple(by_class.get(place, {}).get("auc") for place in range(target.outcome.width))
    return replace(
        evaluation,
        score=replace(evaluation.score, rare=rare_class_in(predictions, target)),
        figures=figures | {"log_loss": log_loss(predictions, target)},
        confusion=confusion_of(model.decision.labels(predictions[:, :width]), target),
        aucs=aucs if width > 2 else (),
        catching=catching,
    )


def _catching(model: Model, judged: Judged, label: int, ranking: Ranking | None, costs: tuple[float, ...]) -> Catching:
    predictions, target = judged
    outputs = predictions[:, : model.outcome.width]
    thresholds = threshold_table(model.decision, outputs, target, label, costs_by_row(costs, target))
    if ranking is None:
        return Catching(label, float(target.values[0] == label), costs, [], thresholds)
    caught = ranking.caught_in(np.arange(_TENTHS + 1) / _TENTHS)
    lifts = (np.diff(caught) * _TENTHS).tolist()
    gains = [Tenth(tenth, lift * ranking.rate, lift, caught.item(tenth)) for tenth, lift in enumerate(lifts, 1)]
    return Catching(label, ranking.rate, costs, gains, thresholds)


def scores_by_group(model: Model, judged: Judged, by: Breakdown, flags: Array | None) -> tuple[GroupScores, ...]:
    """The scores of each group that has any judged rows. Their target must have their places, counted from 1.

    `flags` are those of `own_flags`.
    """
    assert judged.target.places is not None
    codes = by.codes[judged.target.places - 1]
    groups = []
    for code in np.unique(codes).tolist():
        rows = np.flatnonzero(codes == code)
        predictions: Array = judged.predictions[rows]
        target = judged.target.take(rows)
        given = model.labels(predictions)
        if given is None:
            figures = scores_of_numbers(predictions, target)
        else:
            own = None if flags is None else flags[judged.target.places[rows] - 1]
            figures = scores_of_classes(predictions, given, target, class_to_catch(model), own)
        groups.append(GroupScores(by.names[code], len(rows), figures))
    return tuple(groups)


def _mean(values: list[float]) -> float | None:
    return sum(values) / len(values) if values else None
