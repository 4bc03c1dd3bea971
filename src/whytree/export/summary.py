"""A model, and its score, in a sentence each."""

from whytree.errors import counted, quoted
from whytree.export.text import percent, rounded
from whytree.model.model import Model
from whytree.model.scores import Score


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
    if classify:
        accuracy = percent(score.value, 1)
        baseline = percent(score.baseline, 1)
        return f"Accuracy {accuracy} on {rows}; always guessing the commonest class gets {baseline}."
    return (
        f"R² {score.value:.3f} on {rows}, with a typical error (RMSE) of {rounded(score.loss)}; "
        f"always guessing the mean gets R² 0 and {rounded(score.baseline_loss)}."
    )
