"""An Evaluation, in sentences and tables for a terminal."""

import math
from typing import TYPE_CHECKING

from whytree.errors import listed, printable, quoted
from whytree.export.columns import aligned
from whytree.export.summary import rare_class_sentence, score_figure, score_sentence
from whytree.export.text import percent, rounded
from whytree.model.decision import LIKELIEST
from whytree.model.intervals import DEFAULT_COVERAGE
from whytree.model.model import Model
from whytree.model.objective import ABSOLUTE_ERROR
from whytree.model.scores import Confusion
from whytree.model.thresholds import Flagging
from whytree.workflow.group_scores import Estimate

if TYPE_CHECKING:
    from whytree.workflow.evaluating import Catching, Evaluation

_MAX_CLASSES = 20  # across a confusion table, which would otherwise be too wide to read
_MISSING = "-"
_MARGIN_DIGITS = 2  # an uncertainty is itself too rough for more
_CLASS_FIGURES = {"auc": "AUC", "average_precision": "average precision", "ks": "KS", "log_loss": "log loss"}
_CLASS_HEADINGS = {
    "true_rate": "true rate",
    "mean_prediction": "predicted",
    "flagged": "flagged",
    "flagged_by_model": "by this tree",
    "caught": "caught",
    "false_alarms": "false alarms",
    "accuracy": "accuracy",
    "auc": "AUC",
}
_NUMBER_HEADINGS = {"true_mean": "true mean", "mean_prediction": "predicted", "bias": "bias", "mae": "MAE", "r2": "R²"}
_JUDGES = {
    "out-of-bag": "each is judged by trees that did not draw it",
    "cross-validation": "each is judged by a tree grown in the same way without it",
    "later rows": "the latest are judged by learning in the same way from earlier ones",
}


def evaluation_text(evaluation: "Evaluation") -> str:
    """The scores, and then each table that applies."""
    parts = ["\n".join(_sentences(evaluation))]
    catching = evaluation.catching
    if evaluation.confusion is not None:
        parts.append(_confusion_table(evaluation.confusion, evaluation.aucs))
        names = evaluation.confusion.names
        if catching is not None:
            parts += [_gains_table(catching, names)] if catching.gains else []
            parts.append(_threshold_table(catching, names))
    if evaluation.groups:
        parts.append(_group_table(evaluation))
    return "\n\n".join(parts)


def _sentences(evaluation: "Evaluation") -> list[str]:
    model = evaluation.model
    score = evaluation.score
    classify = evaluation.confusion is not None
    sentences = []
    if score.rare is not None and evaluation.confusion is not None:
        sentences.append(rare_class_sentence(score.rare, evaluation.confusion.names))
    sentences.append(score_sentence(score, classify))
    if model.decision != LIKELIEST:
        sentences.append("That accuracy and the table of classes follow the decision rule.")
    if model.loss is not ABSOLUTE_ERROR:  # which the score's own sentence has given
        sentences.append(_other_figures(evaluation))
    if (coverage := evaluation.figures.get("coverage")) is not None:
        sentences.append(
            f"Its {percent(DEFAULT_COVERAGE)} ranges hold the true value for {percent(coverage, 1)} of these rows."
        )
    if evaluation.flattering is not None:
        which = "some of these" if evaluation.rows_are == "mixed" else "these"
        plain = score_figure(evaluation.flattering, classify)
        sentences.append(f"The model learned from {which} rows, so {_JUDGES[score.source]}.")
        sentences.append(f"The model itself gets {plain} on them, which is no guide to new rows.")
    if evaluation.rows_are == "mixed" and model.score is not None:
        sentences.append(
            f"Those trees had only these rows. When it was fitted: {score_sentence(model.score, classify)}"
        )
    if evaluation.is_weighted:
        sentences.append("Every score and share counts each row by its weight.")
    return sentences


def _other_figures(evaluation: "Evaluation") -> str:
    figures = evaluation.figures
    if evaluation.confusion is None:
        return f"It is off by {rounded(figures['mae'] or 0.0)} on average (MAE)."
    known = [f"{heading} {figures[name]:.3f}" for name, heading in _CLASS_FIGURES.items() if figures[name] is not None]
    text = listed([*known, f"Brier {evaluation.score.loss:.3f}"])
    sentence = f"{text[0].upper()}{text[1:]}."
    if figures["auc"] is None:
        return f"{sentence} AUC needs rows of more than one class."
    return f"{sentence} The first three are means over the classes." if evaluation.aucs else sentence


def _confusion_table(confusion: Confusion, aucs: tuple[float | None, ...]) -> str:
    """A line for each class, with its counts by predicted class if there is room for them."""
    names = [printable(name) for name in confusion.names]
    across = len(names) if len(names) <= _MAX_CLASSES else 0
    rows = [["true ↓  predicted →" if across else "class", *names[:across], "rows", "precision", "recall"]]
    for name, counts, *shares in zip(names, confusion.counts, confusion.precision, confusion.recall, strict=True):
        figures = [f"{count:,}" for count in (*counts[:across], counts.sum())]
        rows.append([name, *figures, *map(_share, shares)])
    if aucs:
        cells = ["AUC", *(_MISSING if auc is None else f"{auc:.3f}" for auc in aucs)]
        rows = [[*row, cell] for row, cell in zip(rows, cells, strict=True)]
    return aligned(rows)


def _gains_table(catching: "Catching", names: list[str]) -> str:
    name = quoted(names[catching.label])
    rows = [
        ["tenth", *(str(tenth.tenth) for tenth in catching.gains)],
        ["true rate", *(_share(tenth.rate) for tenth in catching.gains)],
        ["lift", *(f"{tenth.lift:.1f}" for tenth in catching.gains)],
        ["caught so far", *(percent(tenth.caught) for tenth in catching.gains)],
    ]
    title = f"Of all rows, {_share(catching.rate)} are {name}. By tenth, from those likeliest to be:"
    return f"{title}\n{aligned(rows)}"


def _threshold_table(catching: "Catching", names: list[str]) -> str:
    rows = [["threshold", "flagged", "caught", "precision", "cost a row"]]
    for flagging in catching.thresholds:
        threshold = _MISSING if flagging.threshold is None else f"{flagging.threshold:.3g}"
        shares = map(_share, (flagging.flagged, flagging.caught, flagging.precision))
        rows.append([threshold, *shares, f"{flagging.cost:,.4f}"])
    heading, *lines = aligned(rows).split("\n")
    marked = [line + _mark(flagging) for line, flagging in zip(lines, catching.thresholds, strict=True)]

    pairs = zip(names, catching.costs, strict=False)
    prices = [f"missing {quoted(name)} costs {cost:g}" for name, cost in pairs if cost != 1]
    if not prices:
        caption = "Every mistake costs 1; --cost (in Python, with_costs) says what missing a class costs."
    else:
        others = ["any other mistake 1"] if len(prices) < len(names) else []
        caption = f"Here {listed([*prices, *others])}."
    title = f"Giving {quoted(names[catching.label])} from each probability up:"
    return "\n".join([title, heading, *marked, caption])


def _mark(flagging: Flagging) -> str:
    marks = ["in use"] * flagging.in_use + ["cheapest"] * flagging.cheapest
    return f"  ← {', '.join(marks)}" if marks else ""


def _group_table(evaluation: "Evaluation") -> str:
    """A line for each group. Every figure has the wider side of its interval."""
    headings = _NUMBER_HEADINGS if evaluation.confusion is None else _CLASS_HEADINGS
    names = [name for name in headings if name in evaluation.groups[0].figures]
    rows = [[printable(evaluation.by or "group"), "rows", *(headings[name] for name in names)]]
    for group in evaluation.groups:
        cells = [_figure_text(evaluation.model, name, group.figures[name]) for name in names]
        rows.append([printable(group.name), f"{group.rows:,}", *cells])

    title = "By group" if evaluation.by is None else f"By {quoted(evaluation.by)}"
    if evaluation.confusion is not None and evaluation.catching is not None:
        title += f", for the class {quoted(evaluation.confusion.names[evaluation.catching.label])}"
    caption = "Each ± is the wider side of a 95% interval."
    if "flagged_by_model" in names:
        caption += (
            ' "by this tree" is the share that the model itself flags; the rest is from the trees that judged it.'
        )
    return f"{title}:\n{aligned(rows)}\n{caption}"


def _figure_text(model: Model, name: str, figure: Estimate | None) -> str:
    """A group's figure with this name, and the wider side of its interval."""
    if figure is None:
        return _MISSING
    if name in ("auc", "r2"):
        return _with_margin(figure, ".3f")
    return _amount_with_margin(figure) if model.outcome.classes is None else _with_margin(figure, ".1%")


def _margin(figure: Estimate) -> float | None:
    return None if figure.interval is None else max(abs(end - figure.value) for end in figure.interval)


def _with_margin(figure: Estimate, form: str) -> str:
    margin = _margin(figure)
    value = format(figure.value, form)
    return value if margin is None else f"{value} ±{format(margin, form).removesuffix('%')}"


def _amount_with_margin(figure: Estimate) -> str:
    """An amount, to no more decimals than its margin has."""
    margin = _margin(figure)
    if not margin or not math.isfinite(margin):
        return rounded(figure.value)
    decimals = _MARGIN_DIGITS - 1 - math.floor(math.log10(margin))
    return _with_margin(figure, f".{max(decimals, 0)}f")


def _share(share: float | None) -> str:
    return _MISSING if share is None else percent(share, 1)
