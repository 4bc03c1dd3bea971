"""A tree as text, one line a node."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted, printable
from whytree.model.conditions import Condition, Region, along, in_words
from whytree.model.model import Model
from whytree.model.tree import Tree
from whytree.table.target import Outcome
from whytree.table.zones import UTC

_MOST_CLASSES = 6  # named in one line's counts


def printed_walk(
    model: Model, tree: Tree, opens: Callable[[int], bool], most_categories: int | None
) -> Iterator[tuple[int, Condition | None, str]]:
    """Each node, the condition that leads to it, and the words for that."""
    paths: list[dict[int, Region]] = [{}]
    for node, condition in tree.walk(opens):
        if condition is None:
            yield node, None, "all rows"
            continue
        depth, column = tree.depths[node], model.schema[condition.column]
        path, brief = along(paths[depth - 1], condition, column)
        paths[depth:] = [path]
        had_blanks = bool(model.training.ranges["blanks"][condition.column])
        yield node, condition, in_words(brief, column, had_blanks, most_categories)


def tree_text(model: Model, number: int = 0, max_depth: int | None = None, most_categories: int | None = None) -> str:
    tree, had_blanks = model.tree(number), model.training.ranges["blanks"] > 0
    names = [printable(name) for name in model.outcome.class_names]
    lines = [f"Tree {number} of the forest, with counts of the rows that it drew:"] * model.settings.forest
    indents, unsaid, deepest = [""], False, len(tree) if max_depth is None else max_depth
    for node, condition, words in printed_walk(model, tree, lambda node: tree.depths[node] < deepest, most_categories):
        depth = tree.depths[node]
        if condition is not None:
            last = node == tree.children(tree.parents[node])[-1]
            indents[depth:] = [indents[depth - 1] + ("   " if last else "│  ")]
            words = f"{indents[depth - 1]}{'└─' if last else '├─'} {words}"
            unsaid |= not had_blanks[condition.column]
        if tree.is_leaf[node]:
            words += f" → {answer_text(tree, node, names)}"
        elif depth == max_depth:
            words += " …"
        lines.append(f"{words}  [{counts_text(tree, node, names)}]")
    if model.chosen.get("shrinkage"):
        lines.append(
            "The counts are the true ones. Each answer is drawn towards its parent's, the more so in a small leaf."
        )
    if unsaid:
        plain = not model.settings.forest and np.array_equal(tree.leaf_stats["rows"], tree.leaf_stats["weight"])
        size = "larger branch" if plain else "larger branch, by weight"
        lines.append(
            f"Where neither branch mentions blanks, a blank goes with the {size} (the first, if they are equal)."
        )
    return "\n".join([*lines, *zone_notes(model, tree.columns[~tree.is_leaf])])


def zone_notes(model: Model, columns: Sequence[int] | Array) -> list[str]:
    """A sentence for each of these columns whose times are shown in a zone."""
    used = (model.schema[column] for column in np.unique(columns).tolist())
    return [f"Times of {printable(c.name)} are in {printable(c.zone)}." for c in used if c.zone not in (None, UTC)]


def footnotes(model: Model, columns: Sequence[int] | Array) -> list[str]:
    """What a picture that splits on these columns does not show."""
    unsaid = not model.training.ranges["blanks"][columns].all()
    notes = {
        f"Unless it says, a blank takes the {'weightier' if model.is_weighted else 'larger'} branch.": unsaid,
        "Counts are of rows; answers use weights.": model.is_weighted,
        "A small leaf's answer leans on the rows nearby.": model.chosen.get("shrinkage"),
    }
    return [note for note, needed in notes.items() if needed] + zone_notes(model, columns)


def answer_text(tree: Tree, node: int, class_names: list[str]) -> str:
    values = tree.values[node]
    if tree.is_regression:
        return rounded(values[0], tree.deviations[0])
    return f"{class_names[values.argmax()]} ({percent(values.max())})"


def counts_text(tree: Tree, node: int, class_names: list[str]) -> str:
    counts = tree.counts[node]
    rows = counted(int(counts.sum()), "row")
    if tree.is_regression:
        mean, deviation = (rounded(value, tree.deviations[0]) for value in (tree.means[node, 0], tree.deviations[node]))
        return f"{rows}: mean {mean}, sd {deviation}"
    shown = np.arange(len(counts)) if len(counts) <= 3 else np.flatnonzero(counts)
    if len(shown) > _MOST_CLASSES:
        shown = np.argsort(-counts, kind="stable")[: _MOST_CLASSES - 1]
    others = counts.sum() - counts[shown].sum()
    parts = [f"{class_names[label]}={counts[label]:,}" for label in shown] + ([f"{others:,} others"] if others else [])
    return f"{rows}: {', '.join(parts)}"


def outcome_text(outcome: Outcome, answer: str) -> str:
    return answer if outcome.name is None else f"{printable(outcome.name)} = {answer}"


def percent(share: float, decimals: int = 0) -> str:
    """Never 100% for a share that is less."""
    text = f"{share:.{decimals}%}"
    return f">{1 - 10.0 ** -(decimals + 2):.{decimals}%}" if share < 1 - 1e-12 and text.startswith("100") else text


def rounded(value: float, spread: float = 0.0) -> str:
    """To four digits, or more if it takes more to show differences of the size of `spread`."""
    if value == 0 or not math.isfinite(value):
        return f"{value + 0:g}"
    size = math.floor(math.log10(abs(value)))
    before_point = size + 1 if size < 15 else 0
    for_spread = size - math.floor(math.log10(spread)) + 3 if 0 < spread < math.inf else 0
    digits = min(15, max(4, before_point, for_spread))
    return f"{value:.{digits}g}"
