"""A model, and its score, in a sentence each."""

from whytree.errors import counted, quoted
from whytree.export.text import percent, rounded
from whytree.model.model import Model
from whytree.model.scores import Score


def headline(model: Model) -> str:
    leaves = counted(round(sum(tree.leaf_count for tree in model.trees) / len(model.trees)), "leaf", "leaves")
    if model.settings.forest:
        what = f"A forest of {counted(len(model.trees), 'tree')}, averaging {leaves}"
    else:
        what = f"A {'pruned ' * ('ccp_alpha' in model.chosen)}tree with {leaves}"
    target = "" if model.outcome.name is None else f" to predict {quoted(model.outcome.name)}"
    return f"{what}, learned from {counted(model.training.rows, 'row')}{target}."


def score_sentence(score: Score, classify: bool) -> str:
    rows = f"{counted(score.rows, 'row')} ({score.source})"
    if classify:
        accuracy, baseline = percent(score.value, 1), percent(score.baseline, 1)
        return f"Accuracy {accuracy} on {rows}; always guessing the commonest class gets {baseline}."
    return (
        f"R² {score.value:.3f} on {rows}, with a typical error (RMSE) of {rounded(score.loss)}; "
        f"always guessing the mean gets R² 0 and {rounded(score.baseline_loss)}."
    )
