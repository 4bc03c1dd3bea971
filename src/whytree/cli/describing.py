"""A model and its score, for a person or as JSON."""

from typing import Any

import numpy as np

from whytree.errors import printable
from whytree.explain.gains import leading_columns
from whytree.export.columns import aligned
from whytree.export.summary import headline, score_sentence
from whytree.export.text import percent, tree_text
from whytree.model.model import Model
from whytree.model.scores import Score

_MOST_LINES, _MOST_CATEGORIES = 80, 8


def described(model: Model, body: str, sizes: dict[int, Score] | None = None) -> str:
    parts, classify = [headline(model), body], model.outcome.classes is not None
    if model.score is not None:
        parts.append(score_sentence(model.score, classify))
    if model.score is not None and sizes:
        own = model.trees[0].leaf_count
        leaves, scores = zip(*sorted((sizes | {own: model.score}).items()), strict=True)
        figures = [percent(score.value, 1) if classify else f"{score.value:.3f}" for score in scores]
        rows = [
            ["  leaves", *(f"{count:,}{' (this)' * (count == own)}" for count in leaves)],
            ["  accuracy" if classify else "  R²", *figures],
        ]
        parts.append(f"Smaller and larger trees, which --max-leaf-nodes asks for:\n{aligned(rows)}")
    return "\n\n".join(parts)


def tree_overview(model: Model) -> str:
    """As much of the top of the tree as fits a screen or two."""
    sizes = np.cumsum(np.bincount(model.trees[0].depths))
    depth = max(1, int(np.searchsorted(sizes, _MOST_LINES, side="right")) - 1)
    rest = f"\nThese are the top {depth} of {len(sizes) - 1} levels; `whytree show` prints them all."
    return tree_text(model, 0, depth, _MOST_CATEGORIES) + rest * (depth < len(sizes) - 1)


def forest_overview(model: Model) -> str:
    table = aligned([[f"  {printable(name)}", percent(share)] for name, share in leading_columns(model)])
    chosen = ", ".join(f"{name}={value}" for name, value in model.chosen.items())
    votes = "" if model.calibration is None else " Its votes are calibrated."
    heading = "The columns that its splits gain most from, beyond chance:\n"
    columns = heading + table if table else "No column's splits gain more than they could by chance."
    return f"Grown with {printable(chosen)}.{votes}\n{columns}"


def score_data(score: Score, classify: bool) -> dict[str, Any]:
    value, loss = ("accuracy", "brier") if classify else ("r2", "rmse")
    return {value: score.value, "baseline": score.baseline, loss: score.loss, f"baseline_{loss}": score.baseline_loss}
