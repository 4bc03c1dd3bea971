"""Segments: groups of rows, from the highest chance of one class down. Every row is in exactly one."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, counted, printable
from whytree.explain.paths import Paths
from whytree.explain.rules import Rule, Rules, SummaryRules
from whytree.export.text import outcome_text, percent
from whytree.export.tree_summary import range_text
from whytree.impurity import impurities
from whytree.learn.mimic import MIMIC_LEAVES, SMALLEST_SEGMENT, mimic_of_chances
from whytree.model.best_subtree import best_splits
from whytree.model.conditions import WHOLE_LISTS
from whytree.model.decision import class_place
from whytree.model.model import Model
from whytree.model.tree import Tree, pack_trees
from whytree.model.tree_summary import summary_of
from whytree.table.table import Table
from whytree.table.target import Target

_TREES_TRIED = 20  # of a forest's: the best of so many has good splits at its top, and the search is still quick


@dataclass(frozen=True, repr=False)
class Segment(Rule):
    """A group of rows and its chance of one class, from a model's `rules(of=...)`.

    It has all that a `Rule` has, but its `probability` is that of this class, even if its `prediction` is another.

    of: the class.
    rate: the share of its rows that are of the class, or None if it has no rows.
    lift: that rate, as a multiple of the rate among all rows.
    running_coverage: the share of all rows that are in this segment or an earlier one.
    running_share: the share of the class's rows that are in this segment or an earlier one.
    """

    of: Any
    rate: float | None
    lift: float | None
    running_coverage: float
    running_share: float

    def _conclusion(self, hidden: str = "") -> str:
        """What follows "then". In a summary, `hidden` tells of the leaves that it stands for."""
        outcome = self._model.outcome
        name = outcome_text(outcome, printable(outcome.class_names[class_place(outcome, self.of)]))
        chance = "an unknown chance" if self.probability is None else f"a chance of {percent(self.probability, 1)}"
        figures = counted(self.rows, "row")
        if self.rate is not None and self.lift is not None:
            figures += f": rate {percent(self.rate, 1)}, lift {self.lift:.2f}"
        so_far = f"{percent(self.running_share)} of the class in {percent(self.running_coverage)} of rows"
        return f"{name} has {chance}{hidden}  [{figures}; so far {so_far}]"

    def _field_names(self) -> list[str]:
        return ["prediction", "rows", "coverage", "probability", "rate", "lift", "running_coverage", "running_share"]


class _Grouping(NamedTuple):
    """A tree whose leaves are the segments, and what is known of each of its nodes."""

    model: Model  # of that one tree
    counts: Array  # rows, by node and class
    chances: Array | None  # of the class, by node; None where only the counts can be trusted
    source: str  # a sentence on where the groups and the counts come from


def segments_of(
    model: Model, of: Any, number: int | None = None, rows: tuple[Table, Target] | None = None, threads: int = 1
) -> Rules:
    """The segments for the class `of`. They are counted on the given `rows`, or else on the training rows.

    A forest's come from a tree that mimics it on those rows. With no rows, or given a tree's `number`, they come from
    the top of one of its own trees.
    """
    label = class_place(model.outcome, of)
    if not model.settings.forest:
        model.tree(number or 0)  # says so if there is none
        grouping = _leaves_of_tree(model, label)
    elif rows is None or number is not None:
        grouping = _top_of_a_tree(model, label, number)
    else:
        grouping = _leaves_of_mimic(model, label, rows[0], threads)
    if rows is not None:
        grouping = _counted_on(grouping, *rows, threads)
    elif model.weighs_classes and not model.knows_class_counts:
        raise WhytreeError(
            "the model's classes were weighted and it does not know their true counts, so give rows to count them on "
            "(DATA, or in Python X and y)"
        )
    return _listed(grouping, label, rows is not None)


def _leaves_of_tree(model: Model, label: int) -> _Grouping:
    tree = model.trees[0]
    chances = None if model.weighs_classes else tree.mean_values[:, label]
    if model.training.is_mimic:  # its own counts are of a forest's answers
        source = "The groups are the leaves of a tree that mimics a forest, and the chances are the forest's."
        return _Grouping(model, tree.mean_values * tree.sizes[:, None], chances, source)
    return _Grouping(model, tree.counts, chances, "The groups are the tree's leaves.")


def _leaves_of_mimic(forest: Model, label: int, table: Table, threads: int) -> _Grouping:
    mimic = mimic_of_chances(forest, table, label, threads)
    source = "The groups are from a small tree that mimics the forest's probabilities."
    return _Grouping(mimic, mimic.trees[0].counts, None, source)


def _top_of_a_tree(forest: Model, label: int, number: int | None) -> _Grouping:
    """The top of the tree with this number, or else of the one whose top best tells the class from the rest."""
    numbers = range(min(len(forest.trees), _TREES_TRIED)) if number is None else [number]
    tops = {each: _top_of(forest.tree(each), label) for each in numbers}
    best = min(tops, key=lambda each: _mean_entropy(tops[each], label))
    top = tops[best]
    model = replace(forest, packs=(pack_trees([top]),), calibration=None)
    has_only_row_weights = forest.is_weighted and not forest.weighs_classes
    source = (
        f"The groups are the top of tree {best} alone, and not of the whole forest, which needs a table "
        "(DATA, or in Python X and y)."
    )
    if number is not None:
        source = f"The groups are the top of tree {best} alone, and not of the whole forest."
    return _Grouping(model, top.counts, top.mean_values[:, label] if has_only_row_weights else None, source)


def _top_of(tree: Tree, label: int) -> Tree:
    """The few leaves, none of them small, that say most about the class."""
    is_small = tree.sizes < SMALLEST_SEGMENT * tree.sizes[0]
    has_small_child = np.bincount(tree.parents, is_small, len(tree)) > 0
    is_cut_off = tree.summed_down(has_small_child) > 0
    large = tree.pruned(~tree.is_leaf & ~is_cut_off)
    gains = large.cost_decreases(_entropy_costs(large, label)) * ~large.is_leaf
    return large.pruned(best_splits(large, gains, MIMIC_LEAVES))


def _entropy_costs(tree: Tree, label: int) -> Array:
    """By node, its share of the rows times the entropy of the class against the rest."""
    of_class = tree.counts[:, label]
    counts = np.column_stack([of_class, tree.sizes - of_class]).astype(float)
    return np.asarray(impurities(counts, "entropy") * tree.sizes / tree.sizes[0])


def _mean_entropy(tree: Tree, label: int) -> float:
    """The entropy that is left in the leaves, less that of the root, since each tree drew its own rows."""
    costs = _entropy_costs(tree, label)
    return float(costs[tree.is_leaf].sum() - costs[0])


def _counted_on(grouping: _Grouping, table: Table, target: Target, threads: int) -> _Grouping:
    """The same groups, with the counts of these rows. Each counts once, whatever its weight."""
    counts = np.zeros((len(grouping.counts), target.outcome.width), np.int64)
    np.add.at(counts, (grouping.model.walker.leaves(table, threads)[:, 0], target.values), 1)
    return grouping._replace(counts=grouping.model.trees[0].summed_up(counts).astype(np.int64))


def _listed(grouping: _Grouping, label: int, rows_were_given: bool) -> Rules:
    """A segment for each leaf, under a heading."""
    model = grouping.model
    tree = model.trees[0]
    leaves = np.flatnonzero(tree.is_leaf)
    name = printable(model.outcome.class_names[label])
    n_of_class = grouping.counts[leaves, label].sum()
    if not n_of_class:
        raise WhytreeError(f"none of the rows is of the class {name}, so it has no segments")
    segments = tuple(_segments(grouping, label, leaves, leaves[:0]).values())
    n_rows = sum(segment.rows for segment in segments)
    counted_on = _rows_text(model, n_rows, rows_were_given)
    base_rate = percent(n_of_class / n_rows, 1)
    overall = f"Of {counted_on}, {base_rate} are {name}; lift is a group's rate as a multiple of that."
    heading = f"From the highest chance of {name} down. {grouping.source}\n{overall}"
    return Rules(segments, heading, partial(_summary_segments, grouping, label))


def _summary_segments(grouping: _Grouping, label: int, most_leaves: int | None) -> SummaryRules:
    """The segments of the summary that best tells the class from the rest."""
    summary = summary_of(grouping.model, 0, most_leaves, label)
    printed = []
    for node, segment in _segments(grouping, label, summary.ends, summary.pooled).items():
        branch = summary.branch(node)
        hidden = "" if branch.n_leaves == 1 else f" … {branch.n_leaves:,} leaves"
        if hidden and grouping.chances is not None:  # otherwise the leaves' own values are not chances
            hidden += f": {range_text(percent(branch.low[label]), percent(branch.high[label]))}"
        printed.append(segment._printed()._replace(conclusion=segment._conclusion(hidden)))
    return SummaryRules(summary, printed)


def _segments(grouping: _Grouping, label: int, leaves: Array, others: Array) -> dict[int, Segment]:
    """The segment of each of these nodes, from the highest chance down. Any remaining rows are in the `others`."""
    model = grouping.model
    tree = model.trees[0]
    classes = model.outcome.classes
    assert classes is not None
    counts = grouping.counts[leaves]
    sizes = np.rint(counts.sum(axis=1)).astype(np.int64)
    of_class = counts[:, label]
    rates = np.divide(of_class, sizes, out=np.full(len(leaves), np.nan), where=sizes > 0)
    chances = rates if grouping.chances is None else grouping.chances[leaves]
    order = np.lexsort((-sizes, -chances))  # an unknown chance comes last
    running_sizes = np.cumsum(sizes[order]).tolist()
    running_of_class = np.cumsum(of_class[order]).tolist()
    n_rows = running_sizes[-1] + round(grouping.counts[others].sum().item())
    n_of_class = running_of_class[-1] + grouping.counts[others, label].sum().item()
    base_rate = n_of_class / n_rows

    given = model.decision.labels(tree.values[leaves])
    paths = Paths(tree, model.features, WHOLE_LISTS)
    segments = {}
    for rank, place in enumerate(order.tolist()):
        clauses = paths[leaves.item(place)]
        size = sizes.item(place)
        segments[leaves.item(place)] = Segment(
            conditions=tuple(clause.text(mention_blanks=True) for clause in clauses.values()),
            prediction=classes.item(given.item(place)),
            probability=None if np.isnan(chances[place]) else chances.item(place),
            rows=size,
            coverage=size / n_rows,
            accuracy=counts.item(place, given.item(place)) / size if size else None,
            error=None,
            weighted_probability=None,
            _clauses=clauses,
            _model=model,
            of=classes.item(label),
            rate=rates.item(place) if size else None,
            lift=rates.item(place) / base_rate if size else None,
            running_coverage=running_sizes[rank] / n_rows,
            running_share=running_of_class[rank] / n_of_class,
        )
    return segments


def _rows_text(model: Model, n_rows: int, were_given: bool) -> str:
    """The rows that were counted, in words."""
    if were_given:
        return f"the {counted(n_rows, 'row')} given"
    if model.training.is_mimic:
        return f"its {counted(n_rows, 'row')}, by those chances"
    drawn = " that the tree drew" if model.settings.forest else ""
    return f"the {counted(n_rows, 'training row')}{drawn}"
