"""A model, and its score, in a sentence each."""

from whytree.errors import counted, quoted
from whytree.export.decisions import decision_notes
from whytree.export.text import percent, rounded
from whytree.model.decision import LIKELIEST
from whytree.model.model import Model
from whytree.model.scores import TOP_SHARE, Judged, RareClass, Score, differ, score_of
from whytree.model.thresholds import Flagging, class_to_catch, costs_by_row, costs_of, flagging_by

NEXT_STEP = (
    "To catch a rare class, choose a threshold: `whytree evaluate` shows what each would catch, flag and cost, and "
    "`fit --threshold` or `--cost` sets one (in Python: evaluate, with_threshold and with_costs)."
)


def introduction(model: Model) -> str:
    """The headline, with what a reader must know of the model's constraints, class weights and decision rule."""
    return " ".join([headline(model), *decision_notes(model)])


def headline(model: Model) -> str:
    """A sentence on what the model is and what it learned from."""
    mean_leaves = sum(tree.leaf_count for tree in model.trees) / len(model.trees)
    leaves = counted(round(mean_leaves), "leaf", "leaves")
    if model.settings.forest:
        what = f"A forest of {counted(len(model.trees), 'tree')}, averaging {leaves}"
    elif "ccp_alpha" in model.chosen:
        what = f"A pruned tree with {leaves}"
    else:
        what = f"A tree with {leaves}"
    target = "" if model.outcome.name is None else f" to predict {quoted(model.outcome.name)}"
    if model.outcome.parts:
        target = f" to predict {model.outcome.n_targets:,} targets"
    return f"{what}, learned from {counted(model.training.rows, 'row')}{target}."


def score_sentence(score: Score, classify: bool) -> str:
    """A sentence that gives a score beside that of the simplest guess."""
    rows = f"{counted(score.rows, 'row')} ({score.source})"
    if score.time is not None:
        rows = f"{counted(score.rows, 'later row')} (by {quoted(score.time)}), learning only from earlier ones"
    if classify:
        accuracy = percent(score.value, 1)
        baseline = percent(score.baseline, 1)
        return f"Accuracy {accuracy} on {rows}; always guessing the commonest class gets {baseline}."
    if (chosen := score.chosen_loss) is not None:
        return (
            f"M{chosen.loss.name[1:]} {rounded(chosen.value)} on {rows}; always guessing the {chosen.loss.guess_name} "
            f"gets {rounded(chosen.baseline)}. R² is {score.value:.3f}."
        )
    return (
        f"R² {score.value:.3f} on {rows}, with a typical error (RMSE) of {rounded(score.loss)}; "
        f"always guessing the mean gets R² 0 and {rounded(score.baseline_loss)}."
    )


def rare_class_sentence(rare: RareClass, names: list[str]) -> str:
    """A sentence on how much of a rare class the model puts at the top."""
    name = quoted(names[rare.label])
    best = f", and a perfect ranking {percent(TOP_SHARE / rare.rate)}" if rare.rate > TOP_SHARE else ""
    return (
        f"The tenth of rows that it ranks likeliest to be {name} holds {percent(rare.caught)} of the {name} rows "
        f"(AUC {rare.auc:.3f}); a tenth picked at random would hold {percent(TOP_SHARE)}{best}."
    )


def flagging_of(model: Model, judged: Judged | None) -> Flagging | None:
    """What the model's decision rule, if it has one, does on the rows that its score comes from."""
    label = None if judged is None or model.decision == LIKELIEST else class_to_catch(model)
    if judged is None or label is None:
        return None
    predictions, target = judged.scored()
    return flagging_by(model.decision, predictions, target, label, costs_by_row(costs_of(model), target))


def _rule_sentence(model: Model, judged: Judged | None) -> str:
    """What the decision rule catches and flags, if the rows of the model's score are at hand."""
    flagging = flagging_of(model, judged)
    if judged is None or flagging is None or flagging.caught is None:
        return "That accuracy is for the likeliest class. `whytree evaluate` shows what the decision rule catches."
    name = quoted(model.outcome.class_names[class_to_catch(model) or 0])
    predictions, target = judged.scored()
    accuracy = score_of(predictions, target, "", model.labels(predictions)).value
    right = "" if flagging.precision is None else f", {percent(flagging.precision, 1)} of them rightly,"
    return (
        f"That accuracy is for the likeliest class. On the same rows, the decision rule flags "
        f"{percent(flagging.flagged, 1)} as {name}{right} and catches {percent(flagging.caught, 1)} of the {name} "
        f"rows, with accuracy {percent(accuracy, 1)}."
    )


def score_sentences(model: Model, judged: Judged | None = None) -> list[str]:
    """The model's score, when it applies, and what to do next. It is empty if the model has none.

    `judged` has the predictions that the score comes from, if they are still at hand.
    """
    if model.score is None:
        return []
    rare = model.score.rare
    sentences = [] if rare is None else [rare_class_sentence(rare, model.outcome.class_names)]
    sentences.append(score_sentence(model.score, model.outcome.classes is not None))
    if model.decision != LIKELIEST:
        sentences.append(_rule_sentence(model, judged))
    if model.score.time is not None:
        sentences.append("That is what to expect of the rows that come next. The model itself learned from every row.")
    elif contrast := later_contrast(model):
        sentences.append(contrast)
    if rare is not None and model.decision == LIKELIEST:
        sentences.append(NEXT_STEP)
    return sentences


def later_contrast(model: Model) -> str | None:
    """For rows that have a date but are not in its order: which score applies when, if the two differ."""
    scores = _differing_scores(model)
    if scores is None:
        return None
    shuffled, later = scores
    classify = model.outcome.classes is not None
    guess = f", where always guessing gets {percent(later.baseline, 1)}" if classify else ""
    return (
        f"Expect {score_figure(shuffled, classify)} only for rows from the same period as these. For later ones expect "
        f"{score_figure(later, classify)}{guess}: that is the score on the latest rows by {quoted(later.time)}, "
        "learning only from earlier ones."
    )


def later_rows_note(model: Model) -> str | None:
    """The same as a note, with what to do about it."""
    scores = _differing_scores(model)
    if scores is None:
        return None
    shuffled, later = (score_figure(score, model.outcome.classes is not None) for score in scores)
    return (
        f"expect {shuffled} only for rows from the same period, and {later} for later ones; if new rows will be later, "
        f"choose the model for that by naming {quoted(model.time_column)} with --time (in Python, time)"
    )


def _differing_scores(model: Model) -> tuple[Score, Score] | None:
    """The scores on rows from any time and on later rows, if the first is the model's own and the second differs."""
    shuffled = model.score
    later = model.other_score
    if shuffled is None or later is None or later.time is None:
        return None
    return (shuffled, later) if differ(shuffled, later, model.outcome.classes is not None) else None


def score_figure(score: Score, classify: bool) -> str:
    """A score's name and value, such as "accuracy 81.5%"."""
    return f"accuracy {percent(score.value, 1)}" if classify else f"R² {score.value:.3f}"
