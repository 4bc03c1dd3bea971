"""Score a model on rows that have the true answers."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from whytree.model.model import Model
from whytree.model.scores import Confusion, Score, confusion_of, score_of
from whytree.table.table import Table
from whytree.table.target import Target
from whytree.workflow.novelty import warn_of_novelty


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How a model does on a table, with each row counted once whatever its weight."""

    score: Score
    confusion: Confusion | None  # for classes
    training_rows: Literal["none", "some", "all"]  # how many of these rows the model learned from

    def to_dict(self) -> dict[str, Any]:
        confusion = self.confusion
        result = {"rows": self.score.rows, "training_rows": self.training_rows != "none"}
        result |= score_figures(self.score, classify=confusion is not None)
        if confusion is None:
            return result
        return result | {
            "classes": confusion.names,
            "confusion": confusion.counts.tolist(),
            "precision": dict(zip(confusion.names, confusion.precision, strict=True)),
            "recall": dict(zip(confusion.names, confusion.recall, strict=True)),
        }


def evaluation_of(model: Model, table: Table, truth: Target, source: str, threads: int) -> Evaluation:
    """`source` names the rows, for the sentence that gives the score."""
    warn_of_novelty(model, table)
    training_rows: Literal["none", "some", "all"] = "none"
    if model.learned_from(table, threads):
        training_rows = "all"
        source = "the training rows"
    elif model.overlaps(table):
        training_rows = "some"
    values = model.values(table, threads)
    confusion = None if model.outcome.classes is None else confusion_of(values, truth)
    return Evaluation(score_of(values, replace(truth, weights=None), source), confusion, training_rows)


def score_figures(score: Score, classify: bool) -> dict[str, Any]:
    """A score and its baseline, under the names that JSON gives them."""
    value = "accuracy" if classify else "r2"
    loss = "brier" if classify else "rmse"
    return {value: score.value, "baseline": score.baseline, loss: score.loss, f"baseline_{loss}": score.baseline_loss}
