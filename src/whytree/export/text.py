"""A tree as text, one line a node."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted, printable
from whytree.export.constraints import is_constrained
from whytree.export.decisions import decision_notes
from whytree.model.conditions import WHOLE_LISTS, Condition, ListLimit, Region, along, in_words
from whytree.model.joint import model_for_target
from whytree.model.model import Model
from whytree.model.objective import OBJECTIVES
from whytree.model.tree import Tree, pack_trees
from whytree.table.target import Outcome
from whytree.table.zones import UTC

CORRECTING_NOTE = "This tree's numbers are moved to make up for the errors of the forest's other trees."
# In an outline or a rule, a list of categories is worth reading whole while it takes a line or two. Of a longer one,
# a few names show what it is about.
_MOST_CATEGORIES_WHOLE = 16
_CATEGORIES_NAMED = 5

_MAX_CLASSES_NAMED = 6  # in one line's counts, so that it fits a terminal
_MAX_CLASSES_WITH_ZEROS = 3  # with more, the classes that a node lacks are left out
_ROUNDING_ERROR = 1e-12  # a sum of shares may fall this far short of 1
_USUAL_DIGITS = 4
_SPREAD_DIGITS = 3
_EXACT_DIGITS = 15  # the decimal digits that survive in a float64


class Folding(NamedTuple):
    """What an outline leaves out, and what it says instead."""

    is_open: Array  # by node, whether its children are shown
    hidden_text: Callable[[int], str]  # for what is below a node that is not open
    pooled: frozenset[int] = frozenset()  # branches of the root that share one last line
    pooled_text: str = ""


def printable_classes(model: Model) -> list[str]:
    return [printable(name) for name in model.outcome.class_names]


def reading_limit(model: Model) -> ListLimit:
    """How long lists are cut short in an outline or a rule that is printed for people."""
    return model.list_limit(_CATEGORIES_NAMED, _MOST_CATEGORIES_WHOLE)


def printed_walk(
    model: Model, tree: Tree, opens: Callable[[int], bool], limit: ListLimit
) -> Iterator[tuple[int, Condition | None, str]]:
    """Each node, the condition that leads to it, and the words for that."""
    paths: list[dict[int, Region]] = [{}]  # at each depth down to the latest node, what is known of each feature
    for node, condition in tree.walk(opens):
        if condition is None:
            yield node, None, "all rows"
            continue
        depth = tree.depths[node]
        feature = model.features[condition.feature]
        path, brief = along(paths[depth - 1], condition, feature)
        paths[depth:] = [path]
        had_blanks = bool(model.had_blanks[condition.feature])
        yield node, condition, in_words(brief, feature, had_blanks, limit, path[condition.feature])


def tree_text(model: Model, number: int = 0, max_depth: int | None = None, limit: ListLimit = WHOLE_LISTS) -> str:
    """One of a model's trees as an indented outline, followed by notes on how to read it."""
    tree = model.tree(number)
    is_open = tree.depths < (len(tree) if max_depth is None else max_depth)
    return outline_text(model, number, Folding(is_open, lambda node: "…"), limit)


def outline_text(model: Model, number: int, folding: Folding, limit: ListLimit) -> str:
    """A tree's outline, without what the folding leaves out."""
    tree = model.tree(number)
    names = printable_classes(model)
    parts = _by_target(model, tree)
    lines = []
    if model.settings.forest:
        lines.append(f"Tree {number} of the forest, with counts of the rows that it drew:")
    indents = [""]  # for the children of the latest node at each depth
    shown_features = set()
    for node, condition, words in printed_walk(model, tree, folding.is_open.__getitem__, limit):
        if node in folding.pooled:
            continue
        depth = tree.depths[node]
        if condition is not None:
            is_last = node == tree.children(tree.parents[node])[-1] and not folding.pooled
            indents[depth:] = [indents[depth - 1] + ("   " if is_last else "│  ")]
            words = f"{indents[depth - 1]}{'└─' if is_last else '├─'} {words}"
            shown_features.add(condition.feature)
        if tree.is_leaf[node] and parts:
            words += f" → {_joint_answer_text(parts, node)}"
        elif tree.is_leaf[node]:
            words += f" → {answer_text(model, tree, node, names)}"
        elif not folding.is_open[node]:
            words += f" {folding.hidden_text(node)}"
        counts = counted(int(tree.sizes[node]), "row") if parts else counts_text(model, tree, node, names)
        lines.append(f"{words}  [{counts}]")
    if folding.pooled:
        lines.append(f"└─ {folding.pooled_text}")
    if differences := _why_answers_differ(model):
        lines.append(differences)
    if model.corrects(number):
        lines.append(CORRECTING_NOTE)
    if not _all_had_blanks(model, list(shown_features)):
        is_unweighted = not model.settings.forest and np.array_equal(tree.leaf_stats["rows"], tree.leaf_stats["weight"])
        size = "larger branch" if is_unweighted else "larger branch, by weight"
        lines.append(
            f"Where neither branch mentions blanks, a blank goes with the {size} (the first, if they are equal)."
        )
    return "\n".join([*lines, *_class_notes(model), *zone_notes(model, tree.features[~tree.is_leaf])])


def _by_target(model: Model, tree: Tree) -> list[Model]:
    """If there are several targets, a model of just this tree for each."""
    if not model.outcome.parts:
        return []
    alone = replace(model, packs=(pack_trees([tree]),))
    return [model_for_target(alone, place) for place in range(model.outcome.n_targets)]


def _joint_answer_text(parts: Sequence[Model], node: int) -> str:
    """What a node predicts for each of several targets. Those with no names are y0, y1 and so on."""
    answers = []
    for place, part in enumerate(parts):
        name = f"y{place}" if part.outcome.name is None else printable(part.outcome.name)
        answers.append(f"{name} = {answer_text(part, part.trees[0], node, printable_classes(part))}")
    return "; ".join(answers)


def _why_answers_differ(model: Model) -> str:
    """Sentences on why a leaf's answer may not be that of its rows; empty if it always is."""
    reasons = []
    if model.chosen.get("shrinkage"):
        reasons.append("Each answer is drawn towards its parent's, the more so in a small leaf.")
    if is_constrained(model):
        in_forest = ", and to make up for the other trees' moves" if model.settings.forest else ""
        reasons.append(f"Answers are moved where that is needed to obey the constraints{in_forest}.")
    if reasons and not model.is_imported:
        reasons.insert(0, "The counts are the true ones.")
    return " ".join(reasons)


def _all_had_blanks(model: Model, features: Sequence[int] | Array) -> bool:
    """Whether training had blanks in all of these features, so that each of their splits says where a blank goes.

    Words do not count: a blank text plainly contains none.
    """
    return all(model.had_blanks[feature] for feature in set(features) if feature < model.features.n_dense)


def zone_notes(model: Model, features: Sequence[int] | Array) -> list[str]:
    """A sentence for each column, of those that these features come from, whose times are shown in a zone."""
    notes = []
    for place in np.unique(model.features.sources[features]).tolist():
        column = model.schema[place]
        if column.zone not in (None, UTC):
            notes.append(f"Times of {printable(column.name)} are in {printable(column.zone)}.")
    return notes


def footnotes(model: Model, number: int, features: Sequence[int] | Array) -> list[str]:
    """Sentences on what a picture of a tree that splits on these features does not show."""
    notes = []
    if not _all_had_blanks(model, features):
        notes.append(f"Unless it says, a blank takes the {'weightier' if model.is_weighted else 'larger'} branch.")
    if model.is_weighted and (model.knows_class_counts or model.outcome.classes is None):
        notes.append("Counts are of rows; answers use weights.")
    if model.chosen.get("shrinkage"):
        notes.append("A small leaf's answer leans on the rows nearby.")
    if is_constrained(model):
        notes.append("Answers are moved to obey the constraints.")
    if model.corrects(number):
        notes.append(CORRECTING_NOTE)
    return notes + _class_notes(model) + zone_notes(model, features)


def _class_notes(model: Model) -> list[str]:
    """Sentences on a tree's constraints, and on any unusual way in which its classes were weighted or chosen."""
    notes = decision_notes(model)
    if model.outcome.classes is not None and model.is_imported and model.is_weighted:
        notes.append("Counts by class are shared out by weight, since scikit-learn does not keep the true ones.")
    return notes


def answer_text(model: Model, tree: Tree, node: int, class_names: list[str]) -> str:
    """What a node predicts: a number, or a class with its probability."""
    values = tree.values[node]
    if tree.is_regression:
        return rounded(values[0], tree.deviations[0])
    label = label_at(model, tree, node)
    true_share = tree.counts[node, label] / tree.sizes[node]
    return f"{class_names[label]} ({probability_text(model, values[label], true_share)})"


def label_at(model: Model, tree: Tree, node: int) -> int:
    """The place of the class that a node gives, or 0 for a number."""
    return int(model.decision.labels(tree.values[node]))


def probability_text(model: Model, probability: float, true_share: float | None = None) -> str:
    """One of a model's probabilities. With class weights it is no real chance, so it says so, after any true share."""
    if not model.weighs_classes:
        return percent(probability)
    if true_share is None or not model.knows_class_counts:
        return f"weighted {percent(probability)}"
    return f"{percent(true_share)} of rows, weighted {percent(probability)}"


def centre_word(model: Model) -> str:
    """What a model of numbers takes for the middle of some rows."""
    if not model.knows_moments:
        return "answer"
    return "mean" if model.loss is None else model.loss.guess_name


def counts_text(model: Model, tree: Tree, node: int, class_names: list[str]) -> str:
    """A node's number of rows, with their centre and spread or with the count of each class, if those are known."""
    counts = tree.counts[node]
    rows = counted(int(counts.sum()), "row")
    if not model.knows_moments:
        return rows
    if tree.is_regression:
        return f"{rows}: {_numbers_text(model, tree, node)}"
    shown = np.arange(len(counts)) if len(counts) <= _MAX_CLASSES_WITH_ZEROS else np.flatnonzero(counts)
    if len(shown) > _MAX_CLASSES_NAMED:
        shown = np.argsort(-counts, kind="stable")[: _MAX_CLASSES_NAMED - 1]
    parts = [f"{class_names[label]}={counts[label]:,}" for label in shown]
    n_others = counts.sum() - counts[shown].sum()
    if n_others:
        parts.append(f"{n_others:,} others")
    return f"{rows}: {', '.join(parts)}"


def _numbers_text(model: Model, tree: Tree, node: int) -> str:
    """A node's mean and standard deviation, or its median and the mean absolute deviation from that."""
    scale = tree.deviations[0]
    centre = f"{centre_word(model)} {rounded(tree.centres[node, 0], scale)}"
    if OBJECTIVES[model.settings.criterion].is_robust:
        return f"{centre}, mean deviation {rounded(tree.optima['impurity'][node, 0], scale)}"
    return f"{centre}, sd {rounded(tree.deviations[node], scale)}"


def outcome_text(outcome: Outcome, answer: str) -> str:
    """An answer after the target's name, if that has one."""
    return answer if outcome.name is None else f"{printable(outcome.name)} = {answer}"


def percent(share: float, decimals: int = 0) -> str:
    """A share as a percentage. One that is just under 1 is shown as >99%, and never as 100%."""
    text = f"{share:.{decimals}%}"
    if share < 1 - _ROUNDING_ERROR and text.startswith("100"):
        just_under = 1 - 10.0 ** -(decimals + 2)
        return f">{just_under:.{decimals}%}"
    return text


def rounded(value: float, spread: float = 0.0) -> str:
    """A number to four digits, or to more if it takes more to show differences of the size of `spread`."""
    if value == 0 or not math.isfinite(value):
        return f"{value + 0:g}"  # adding 0 turns -0.0 into 0.0
    magnitude = math.floor(math.log10(abs(value)))
    digits = _USUAL_DIGITS
    if magnitude < _EXACT_DIGITS:  # all those before the point, to avoid an exponent
        digits = max(digits, magnitude + 1)
    if 0 < spread < math.inf:
        digits = max(digits, magnitude - math.floor(math.log10(spread)) + _SPREAD_DIGITS)
    return f"{value:.{min(digits, _EXACT_DIGITS)}g}"
