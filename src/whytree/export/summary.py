"""A model, and its score, in a sentence each."""

from whytree.errors import counted, quoted
from whytree.export.decisions import decision_notes
from whytree.export.text import percent, rounded
from whytree.model.model import Model
from whytree.model.scores import Score, differ


def introduction(model: Model) -> str:
    """The headline, with what a reader must know of the model's class weights and its decision rule."""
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
    return (
        f"R² {score.value:.3f} on {rows}, with a typical error (RMSE) of {rounded(score.loss)}; "
        f"always guessing the mean gets R² 0 and {rounded(score.baseline_loss)}."
    )


def score_sentences(model: Model) -> list[str]:
    """The model's score, and for a table with a date, when that score applies. It is empty if the model has none."""
    if model.score is None:
        return []
    sentences = [score_sentence(model.score, model.outcome.classes is not None)]
    if model.score.time is not None:
        sentences.append("That is what to expect of the rows that come next. The model itself learned from every row.")
    elif contrast := later_contrast(model):
        sentences.append(contrast)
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
        f"Expect {_figure(shuffled, classify)} only for rows from the same period as these. For later ones expect "
        f"{_figure(later, classify)}{guess}: that is the score on the latest rows by {quoted(later.time)}, learning "
        "only from earlier ones."
    )


def later_rows_note(model: Model) -> str | None:
    """The same as a note, with what to do about it."""
    scores = _differing_scores(model)
    if scores is None:
        return None
    shuffled, later = (_figure(score, model.outcome.classes is not None) for score in scores)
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


def _figure(score: Score, classify: bool) -> str:
    return f"accuracy {percent(score.value, 1)}" if classify else f"R² {score.value:.3f}"
