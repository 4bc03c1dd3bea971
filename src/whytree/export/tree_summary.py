"""A large tree's summary in words: what it keeps, what each of its ends stands for, and its outline."""

from typing import NamedTuple

import numpy as np

from whytree.errors import counted, listed
from whytree.export.decisions import chance_word
from whytree.export.text import Folding, outline_text, percent, printable_classes, reading_limit, rounded
from whytree.model.thresholds import class_to_catch
from whytree.model.tree_summary import TreeSummary

_MAX_CLASSES = 3  # named for one branch, so that its line has room for its counts


class BranchWords(NamedTuple):
    """What the whole tree answers below one end of a summary."""

    answer: str  # such as "about 150" or "mostly good"; empty for several targets
    n_leaves: int
    spread: str  # such as "45 to 310" or "2% to 61% chance of bad"; it may be empty
    label: int  # the place of the class that most of its rows are given, or 0

    def __str__(self) -> str:
        hidden = f"… {self.n_leaves:,} leaves: {self.spread}" if self.spread else f"… {self.n_leaves:,} leaves"
        return f"{self.answer} {hidden}".lstrip()


def branch_words(summary: TreeSummary, node: int) -> BranchWords:
    """The words for an end of the summary that is not a leaf of the tree."""
    model = summary.model
    branch = summary.branch(node)
    if model.outcome.parts:
        return BranchWords("", branch.n_leaves, "", 0)
    if model.outcome.classes is None:
        mean = rounded(summary.tree.mean_values[node, 0], model.spread)
        spread = range_text(rounded(branch.low[0], model.spread), rounded(branch.high[0], model.spread))
        return BranchWords(f"about {mean}", branch.n_leaves, spread, 0)

    names = printable_classes(model)
    rows_given = summary.rows_given[node]
    labels = np.argsort(-rows_given, kind="stable")[: np.count_nonzero(rows_given)].tolist()
    given = [names[label] for label in labels]
    spread = ""
    if len(given) == 1:
        answer = given[0]
    elif 2 * rows_given.max() > rows_given.sum():
        answer = f"mostly {given[0]}"
        spread = f"also {listed(given[1:], 'or', _MAX_CLASSES)}"
    else:
        answer = listed(given, "or", _MAX_CLASSES)
    if len(names) == 2 or len(given) == 1:  # then one class's probability says more
        label = (class_to_catch(model) or 0) if len(names) == 2 else labels[0]
        lowest = percent(branch.low[label])
        highest = percent(branch.high[label])
        spread = f"{range_text(lowest, highest)} {chance_word(model)} of {names[label]}"
    return BranchWords(answer, branch.n_leaves, spread, labels[0])


def pooled_text(summary: TreeSummary) -> str:
    """The words for the branches that a summary takes together; empty if it has none."""
    if not len(summary.pooled):
        return ""
    n_leaves = int(summary.tree.leaves_below[summary.pooled].sum())
    rows = counted(int(summary.tree.sizes[summary.pooled].sum()), "training row")
    return f"{len(summary.pooled):,} other branches … {n_leaves:,} leaves  [{rows}]"


def range_text(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def summary_sentence(summary: TreeSummary) -> str:
    """Says that this is a summary, how much of the tree's skill it keeps, and how that is measured."""
    model = summary.model
    if summary.tree.is_regression:
        loss = "squared error" if model.loss is None else model.loss.name.removeprefix("mean ")
    else:
        loss = "Brier score"
    if summary.label is not None and model.outcome.width > 2:
        loss += f" for {printable_classes(model)[summary.label]}"
    if model.is_weighted:
        loss = f"weighted {loss}"
    rows = "the rows that it drew" if model.settings.forest else "the training rows"
    return (
        f"A summary in {summary.leaf_count:,} leaves, of the tree's {summary.tree.leaf_count:,}. "
        f"It keeps {percent(summary.skill_kept)} of the tree's skill (the fall in {loss} on {rows})."
    )


def summary_heading(summary: TreeSummary, how_to_see_all: str) -> str:
    """The lines that go above a summary in text."""
    return f'{summary_sentence(summary)}\nThe model uses every leaf, and "…" marks those left out. {how_to_see_all}'


def summary_text(summary: TreeSummary, how_to_see_all: str) -> str:
    """The summary as an outline under its heading. One that leaves nothing out is just the tree."""

    def hidden_text(node: int) -> str:
        words = branch_words(summary, node)
        return f"→ {words}" if words.answer else str(words)

    folding = Folding(summary.splits, hidden_text, frozenset(summary.pooled.tolist()), pooled_text(summary))
    outline = outline_text(summary.model, summary.number, folding, reading_limit(summary.model))
    return outline if summary.is_whole else f"{summary_heading(summary, how_to_see_all)}\n\n{outline}"
