"""The few groups of rows that differ most, and what was true of each in the table that was given."""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.explain.paths import Paths
from whytree.explain.words import MAX_CATEGORIES
from whytree.export.text import percent, rounded
from whytree.model.model import Model
from whytree.model.tree_summary import summary_of
from whytree.report.privacy import MIN_TO_NAME
from whytree.table.table import Table
from whytree.table.target import Target

MAX_GROUPS = 8  # with more, each takes too many conditions to say in a sentence
_STANDARD_ERRORS = 2  # by which a group must be above all rows, or it may be so only by chance


class Group(NamedTuple):
    """The rows that meet some conditions."""

    conditions: list[str]
    rows: int
    figure: str  # the share of them that are of the class, or their mean
    bar: float  # that, as a share of the longest bar
    commonest: str  # where no one class is asked about, the one that the figure is for


class Segments(NamedTuple):
    """Groups from the highest figure down; or, where no one class is asked about, from the largest."""

    groups: list[Group]
    overall: str  # the figure for all rows
    rows_left_out: int  # in groups that are too small to show
    leader: Group | None  # the one that is highest after allowing for chance, if any is surely high


def segments_in(model: Model, table: Table, target: Target, label: int | None, threads: int) -> Segments | None:
    """The ends of a single tree's summary, counted on these rows; None unless at least two have rows enough to show."""
    tree = model.trees[0]
    ends = summary_of(model, 0, MAX_GROUPS, label).ends
    leaves = model.walker.leaves(table, threads)[:, 0]
    weights = np.ones(table.rows) if target.weights is None else target.weights
    sizes = tree.summed_up(np.bincount(leaves, weights > 0, len(tree))).astype(np.int64)
    shares = weights / weights.sum()
    node_shares = tree.summed_up(np.bincount(leaves, shares, len(tree)))
    ends = ends[sizes[ends] >= MIN_TO_NAME]
    if len(ends) < 2:
        return None

    classify = target.outcome.classes is not None
    sums = np.zeros((len(tree), target.outcome.width))
    if classify:
        np.add.at(sums, (leaves, target.values), shares)
    else:
        np.add.at(sums[:, 0], leaves, shares * target.values)
    sums = tree.summed_up(sums)
    means = sums[ends] / node_shares[ends, None]
    is_about_all_classes = classify and label is None
    labels = means.argmax(axis=1) if is_about_all_classes else np.full(len(ends), label or 0)
    figures = means[np.arange(len(ends)), labels]
    bars = figures if is_about_all_classes else _bar_lengths(figures)

    def figure_text(figure: float) -> str:
        return _share_text(figure) if classify else rounded(figure, model.spread)

    groups = []
    paths = Paths(tree, model.features, model.list_limit(MAX_CATEGORIES))
    for place, end in enumerate(ends.tolist()):
        conditions = [clause.text(bool(model.had_blanks[feature])) for feature, clause in paths[end].items()]
        commonest = target.outcome.class_names[labels[place]] if is_about_all_classes else ""
        groups.append(Group(conditions, sizes.item(end), figure_text(figures[place]), bars.item(place), commonest))
    overall = sums.item(0, label or 0)
    leader = None
    if not is_about_all_classes:
        deviation = np.sqrt(max(0, overall * (1 - overall))) if classify else model.spread
        leader = _leader(groups, figures - overall, deviation)
    order = np.argsort(-(sizes[ends] if is_about_all_classes else figures), kind="stable")
    return Segments([groups[place] for place in order], figure_text(overall), int(sizes[0] - sizes[ends].sum()), leader)


def _leader(groups: list[Group], excesses: Array, deviation: float) -> Group | None:
    """The group whose excess over all rows is largest, less what chance could give so many rows of this deviation."""
    sure_excesses = excesses - _STANDARD_ERRORS * deviation / np.sqrt([group.rows for group in groups])
    return groups[sure_excesses.argmax()] if sure_excesses.max() > 0 else None


def _share_text(share: float) -> str:
    return percent(share, 1 if share < 0.1 else 0)  # a rare class needs the decimal


def _bar_lengths(figures: Array) -> Array:
    """Each figure's bar, from 0 to 1. Bars start at zero, or at the lowest figure if that is negative."""
    halves = figures / 2  # so that their differences stay in range
    lengths = halves - min(0, halves.min())
    return np.asarray(lengths / (lengths.max() or 1))
