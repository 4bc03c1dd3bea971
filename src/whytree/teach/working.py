"""Work through a tree's sums. Each column's best split is a stump from the grower itself, so they cannot disagree."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, quoted
from whytree.impurity import entropy, impurities, impurity_after
from whytree.learn.bagging import grow_batches
from whytree.learn.fitting import training_context
from whytree.learn.folds import leaves_of
from whytree.learn.growing import TrainingContext, seeds_for, task_for
from whytree.model.conditions import Blank, Categories, Condition, Region, Threshold, along, in_words
from whytree.model.settings import Settings
from whytree.model.tree import Tree, trees_of
from whytree.table.frames import Frame
from whytree.table.schema import Kind
from whytree.table.target import Target
from whytree.teach.worked import Branch, Candidate, Step, Worked

# Unless told how many levels to work: all of a tree with at most so many splits, or else as many of the top three
# levels as have at most so many. A table with more rows than this is taken not to have such a small tree.
_MOST_SPLITS, _TOP_LEVELS, _SMALL_TABLE = 15, 3, 1000
_MOST_CATEGORIES = 12

Path = dict[int, Region]


def work_through(
    frame: Frame, target: Target, settings: Settings, levels: int | None, thresholds: Sequence[Any], threads: int
) -> Worked:
    if levels is not None and (not isinstance(levels, int | np.integer) or levels < 1):
        raise WhytreeError(f"levels={levels!r} is not supported; use a whole number from 1")
    with training_context(frame, target, settings, threads) as (context, _):
        listed = [_ordered_column(name, context) for name in thresholds]
        tree, levels = _top_of_tree(context, levels)
        leaves = leaves_of(tree, context.coded.table, np.arange(context.rows))
        rows = {0: np.arange(context.rows)}
        paths: dict[int, tuple[str, ...]] = {0: ()}
        regions: dict[int, dict[int, Region]] = {0: {}}
        steps = []
        for node, condition in tree.walk(lambda node: tree.depths[node] < levels):
            if condition is not None:
                above, column = tree.parents[node], context.coded.table.schema[condition.column]
                paths[node] = (*paths[above], _words(condition, regions[above], context))
                regions[node] = along(regions[above], condition, column)[0]
            here = rows.pop(node)
            steps.append(_step(context, tree, node, here, paths[node], regions[node], listed, levels))
            if steps[-1].winner is not None:
                rows |= _by_branch(tree, node, here, leaves)
    return Worked(settings.criterion.replace("log_loss", "entropy"), tuple(target.outcome.class_names), tuple(steps))


def _step(
    context: TrainingContext,
    tree: Tree,
    node: int,
    rows: Array,
    words: tuple[str, ...],
    path: Path,
    listed: list[int],
    levels: int,
) -> Step:
    """One node's sums, with every cut of the `listed` columns."""
    stopped = _plainly_stopped(tree, node, context.settings)
    worked = not stopped and tree.depths[node] < levels
    candidates, winner = _candidates(context, rows, path) if worked else (), None
    if candidates and not tree.is_leaf[node]:
        winner = context.coded.table.schema[tree.columns[node]].name
    elif worked:
        stopped = _why_no_split(candidates, context.settings)
    cuts = tuple(cut for column in listed if candidates for cut in _every_cut(context, rows, path, column))
    counts = tree.counts[node]
    impurity, answer = (
        float(impurities(counts, context.settings.criterion)),
        context.target.outcome.class_names[counts.argmax()],
    )
    return Step(words, tuple(counts.tolist()), impurity, candidates, cuts, winner, answer, stopped)


def _ordered_column(name: Any, context: TrainingContext) -> int:
    schema = context.coded.table.schema
    column = schema.place_of(name)
    if schema[column].kind == Kind.CATEGORY:
        raise WhytreeError(f"column {quoted(name)} holds categories, which have no thresholds")
    return column


def _top_of_tree(context: TrainingContext, levels: int | None) -> tuple[Tree, int]:
    """The unpruned tree, grown no deeper than is needed, and how many of its levels to work."""
    deepest = levels or (context.rows if context.rows <= _SMALL_TABLE else _TOP_LEVELS)
    task = task_for(context.using(max_depth=min(deepest, context.settings.max_depth or deepest)))
    grown = grow_batches(context, [(task, seeds_for(context.settings, 1))], "Growing")[0]
    tree = trees_of(grown.packed, context.target.outcome.width)[0]
    splits = np.cumsum(np.bincount(tree.depths, ~tree.is_leaf))
    if levels is None and splits[-1] > _MOST_SPLITS:
        return tree, min(_TOP_LEVELS, int(np.searchsorted(splits, _MOST_SPLITS, side="right")))
    return tree, deepest


def _by_branch(tree: Tree, node: int, rows: Array, leaves: Array) -> dict[int, Array]:
    children, marks = tree.children(node), np.zeros(len(tree))
    marks[children] = range(len(children))
    order = np.argsort(tree.summed_down(marks).astype(np.int32)[leaves[rows]], kind="stable")
    return dict(zip(children, np.split(rows[order], np.cumsum(tree.sizes[children])[:-1]), strict=True))


def _plainly_stopped(tree: Tree, node: int, settings: Settings) -> str | None:
    """A reason that needs no look at the columns."""
    if np.count_nonzero(tree.counts[node]) == 1:
        return "it is pure"
    if impurities(tree.counts[node], settings.criterion) <= settings.min_impurity * (1 + 1e-12):
        return f"its impurity is at most min_impurity, {settings.min_impurity:g}"
    if tree.depths[node] == settings.max_depth:
        return f"it is at max_depth, {settings.max_depth}"
    return None


def _why_no_split(candidates: Sequence[Candidate], settings: Settings) -> str:
    if candidates:
        least = settings.min_impurity_decrease
        return f"the winning gain, times this node's share of all rows, is under min_impurity_decrease, {least:g}"
    if settings.min_samples_leaf != 1:
        return f"no split leaves min_samples_leaf, {settings.min_samples_leaf}, in every branch"
    return "its rows are alike in every column"


def _candidates(context: TrainingContext, rows: Array, path: Path) -> tuple[Candidate, ...]:
    whole, seeds = task_for(context), seeds_for(context.settings, 1)
    task = whole._replace(
        bag=whole.bag._replace(rows=np.array(rows), size=len(rows)),
        params=whole.params._replace(max_depth=1, min_gain=0.0),
    )
    batches = [(task._replace(offered=np.array([column])), seeds) for column in whole.offered]
    candidates = []
    for column, grown in enumerate(grow_batches(context, batches, "Working", gains=True)):
        stump = trees_of(grown.packed, context.target.outcome.width)[0]
        if not stump.is_leaf[0]:
            candidates.append(
                _candidate(context, path, column, stump.conditions(0), stump.counts[1:], float(grown.gains[0]))
            )
    return tuple(candidates)


def _candidate(
    context: TrainingContext,
    path: Path,
    column: int,
    conditions: Sequence[Condition],
    counts: Array,
    score: float | None,
) -> Candidate:
    """`score` is the gain that the grower let it compete with."""
    criterion = context.settings.criterion
    own = impurities(counts, criterion).tolist()
    branches = [
        Branch(_words(c, path, context), tuple(n), i) for c, n, i in zip(conditions, counts.tolist(), own, strict=True)
    ]
    after, information = float(impurity_after(counts, criterion)), entropy(counts.sum(axis=1))
    gain = max(0.0, float(impurities(counts.sum(axis=0), criterion)) - after)
    charge = 0.0 if score is None or gain - score < 1e-9 else gain - score
    name = context.coded.table.schema[column].name
    return Candidate(name, tuple(branches), after, gain, charge, information, (gain - charge) / information)


def _every_cut(context: TrainingContext, rows: Array, path: Path, column: int) -> list[Candidate]:
    """In the order that the grower tries them: with blanks on the right, then alone, then on the left."""
    width, least = context.target.outcome.width, task_for(context).params.min_leaf_rows
    values, places = np.unique(context.coded.table.by_column(range(column, column + 1))[0, rows], return_inverse=True)
    counts = np.bincount(places * width + context.target.values[rows], minlength=len(values) * width).reshape(-1, width)
    total, blanks, values = counts.sum(axis=0), counts[np.isnan(values)].sum(axis=0), values[~np.isnan(values)]
    cuts = list(zip(context.coded.thresholds_between(column, values).tolist(), np.cumsum(counts, axis=0), strict=False))

    def at_thresholds(blanks_left: bool) -> Iterator[tuple[list[Condition], Array]]:
        for cut, left in cuts:
            first = blanks_left if blanks.any() else 2 * int(left.sum()) >= len(rows)
            yield [Threshold(column, cut, False, first), Threshold(column, cut, True, not first)], left + blanks * first

    splits = list(at_thresholds(False))
    if blanks.any() and len(values):
        splits += [([Blank(column, True), Blank(column, False)], blanks), *at_thresholds(True)]
    allowed = [(conditions, left) for conditions, left in splits if least <= left.sum() <= len(rows) - least]
    return [
        _candidate(context, path, column, conditions, np.array([left, total - left]), None)
        for conditions, left in allowed
    ]


def _words(condition: Condition, path: Path, context: TrainingContext) -> str:
    """As it applies to the training rows, among which a multiway branch has one category or the blanks."""
    none_pooled = context.settings.multiway and context.settings.min_samples_leaf == 1
    if none_pooled and isinstance(condition, Categories) and condition.negated:
        own = condition.own
        condition = Blank(condition.column, True) if own is None else Categories(condition.column, (own,), False, False)
    had_blanks = bool(context.coded.surveys["blanks"][condition.column])
    column = context.coded.table.schema[condition.column]
    return in_words(along(path, condition, column)[1], column, had_blanks, _MOST_CATEGORIES)
