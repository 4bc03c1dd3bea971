"""Work through a tree's sums. Each column's best split is a stump from the grower itself, so they cannot disagree."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, quoted
from whytree.impurity import entropy, impurities, impurity_after
from whytree.learn.bagging import grow_batches
from whytree.learn.context import TrainingContext
from whytree.learn.fitting import training_context
from whytree.learn.folds import leaves_of
from whytree.learn.growing import seeds_for, task_for
from whytree.model.conditions import Blank, Categories, Condition, ListLimit, Region, Threshold, along, in_words
from whytree.model.settings import Settings
from whytree.model.tree import Tree, trees_of
from whytree.table.frames import Frame, training_table
from whytree.table.schema import Kind
from whytree.table.target import Target
from whytree.teach.worked import Branch, Candidate, Step, Worked

# Unless told how many levels to work, it works all of a small tree, or else those top levels that are no larger.
_MAX_SPLITS = 15  # in a small tree: as many as four full levels have
_TOP_LEVELS = 3
_SMALL_TABLE = 1000  # rows; a larger table is taken not to have a small tree, which saves growing all of it
_MAX_CATEGORIES = 12  # named in one condition; the rest are counted
_IMPURITY_SLACK = 1e-12  # lets an impurity that equals min_impurity but for rounding count as equal
_MIN_PENALTY = 1e-9  # a smaller gap between the grower's gain and the one worked here is only rounding

_Regions: TypeAlias = dict[int, Region]  # by column, what a path requires of it


class _Node(NamedTuple):
    """A node that is being worked, with the rows that reach it and the path that they took."""

    number: int
    rows: Array
    path: tuple[str, ...]  # the conditions, in words
    regions: _Regions


class _Cut(NamedTuple):
    """A split in two."""

    conditions: list[Condition]
    left_counts: Array  # by class


def work_through(
    frame: Frame, target: Target, settings: Settings, levels: int | None, thresholds: Sequence[Any], threads: int
) -> Worked:
    """The sums of a tree's top `levels`. `thresholds` names the columns whose every cut is to be listed."""
    if levels is not None and (not isinstance(levels, int | np.integer) or levels < 1):
        raise WhytreeError(f"levels={levels!r} is not supported; use a whole number from 1")
    table = training_table(frame, None, threads)  # with no parts of dates and no words, as in a textbook
    with training_context(table, target, settings, threads) as (context, _):
        listed_columns = [_ordered_column(name, context) for name in thresholds]
        tree, levels = _top_of_tree(context, levels)
        steps = tuple(_steps(context, tree, levels, listed_columns))
    criterion = settings.criterion.replace("log_loss", "entropy")
    return Worked(criterion, tuple(target.outcome.class_names), steps)


def _steps(context: TrainingContext, tree: Tree, levels: int, listed_columns: list[int]) -> Iterator[Step]:
    """The step for each node down to so many levels, in the order that a tree is printed."""
    all_rows = np.arange(context.rows)
    leaves = leaves_of(tree, context.coded, all_rows)
    rows = {0: all_rows}
    paths: dict[int, tuple[str, ...]] = {0: ()}
    regions: dict[int, _Regions] = {0: {}}
    for number, condition in tree.walk(lambda number: tree.depths[number] < levels):
        if condition is not None:
            parent = tree.parents[number]
            column = context.coded.table.schema[condition.feature]
            paths[number] = (*paths[parent], _condition_text(condition, regions[parent], context))
            regions[number], _ = along(regions[parent], condition, column)
        node = _Node(number, rows.pop(number), paths[number], regions[number])
        step = _step(context, tree, node, listed_columns, levels)
        if step.winner is not None:
            rows |= _rows_by_child(tree, node, leaves)
        yield step


def _step(context: TrainingContext, tree: Tree, node: _Node, listed_columns: list[int], levels: int) -> Step:
    """One node's sums, with every cut of the listed columns."""
    candidates: tuple[Candidate, ...] = ()
    cuts = []
    winner = None
    stopped = _why_no_search(tree, node.number, context.settings)
    if not stopped and tree.depths[node.number] < levels:
        candidates = _best_of_each_column(context, node)
        if candidates and not tree.is_leaf[node.number]:
            winner = context.coded.table.schema[tree.features[node.number]].name
        else:
            stopped = _why_no_split(candidates, context.settings)
    if candidates:
        for column in listed_columns:
            cuts += _every_cut(context, node, column)
    counts = tree.counts[node.number]
    impurity = float(impurities(counts, context.settings.criterion))
    answer = context.target.outcome.class_names[counts.argmax()]
    return Step(node.path, tuple(counts.tolist()), impurity, candidates, tuple(cuts), winner, answer, stopped)


def _ordered_column(name: Any, context: TrainingContext) -> int:
    """The place of a column that the user named, which must be one that has thresholds."""
    schema = context.coded.table.schema
    column = schema.place_of(name)
    if schema[column].kind == Kind.CATEGORY:
        raise WhytreeError(f"column {quoted(name)} holds categories, which have no thresholds")
    return column


def _top_of_tree(context: TrainingContext, levels: int | None) -> tuple[Tree, int]:
    """The unpruned tree, grown no deeper than is needed, and how many of its levels to work."""
    if levels is not None:
        deepest = levels
    elif context.rows <= _SMALL_TABLE:
        deepest = context.rows  # which no tree of these rows can reach
    else:
        deepest = _TOP_LEVELS
    task = task_for(context.using(max_depth=min(deepest, context.settings.max_depth or deepest)))
    grown = grow_batches(context, [(task, seeds_for(context.settings, 1))], "Growing")[0]
    tree = trees_of(grown.packed, context.target.outcome.width)[0]
    splits_down_to = np.cumsum(np.bincount(tree.depths, ~tree.is_leaf))  # by depth
    if levels is None and splits_down_to[-1] > _MAX_SPLITS:
        levels_that_fit = int(np.searchsorted(splits_down_to, _MAX_SPLITS, side="right"))
        return tree, min(_TOP_LEVELS, levels_that_fit)
    return tree, deepest


def _rows_by_child(tree: Tree, node: _Node, leaves: Array) -> dict[int, Array]:
    """The node's rows, shared among its children. `leaves` has the leaf that each training row ends in."""
    children = tree.children(node.number)
    branch_numbers = np.zeros(len(tree))
    branch_numbers[children] = range(len(children))
    branch_above = tree.summed_down(branch_numbers).astype(np.int32)  # each child's number, passed down to its leaves
    order = np.argsort(branch_above[leaves[node.rows]], kind="stable")
    boundaries = np.cumsum(tree.sizes[children])[:-1]
    return dict(zip(children, np.split(node.rows[order], boundaries), strict=True))


def _why_no_search(tree: Tree, node: int, settings: Settings) -> str | None:
    """Why a node is a leaf, if there is a reason that needs no look at the columns."""
    if np.count_nonzero(tree.counts[node]) == 1:
        return "it is pure"
    if impurities(tree.counts[node], settings.criterion) <= settings.min_impurity * (1 + _IMPURITY_SLACK):
        return f"its impurity is at most min_impurity, {settings.min_impurity:g}"
    if tree.depths[node] == settings.max_depth:
        return f"it is at max_depth, {settings.max_depth}"
    return None


def _why_no_split(candidates: Sequence[Candidate], settings: Settings) -> str:
    """Why a node is a leaf although its columns were searched."""
    if candidates:
        least = settings.min_impurity_decrease
        return f"the winning gain, times this node's share of all rows, is under min_impurity_decrease, {least:g}"
    if settings.min_samples_leaf != 1:
        return f"no split leaves min_samples_leaf, {settings.min_samples_leaf}, in every branch"
    return "its rows are alike in every column"


def _best_of_each_column(context: TrainingContext, node: _Node) -> tuple[Candidate, ...]:
    """The best split of each column that has one, found by growing a stump on the node's rows and that column."""
    tree_task = task_for(context)
    stump_task = tree_task._replace(
        sampler=tree_task.sampler._replace(rows=np.array(node.rows), size=len(node.rows)),
        params=tree_task.params._replace(max_depth=1, min_gain=0.0),
    )
    seeds = seeds_for(context.settings, 1)
    batches = [(stump_task._replace(offered=np.array([column])), seeds) for column in tree_task.offered]
    candidates = []
    for grown in grow_batches(context, batches, "Working", gains=True):
        stump = trees_of(grown.packed, context.target.outcome.width)[0]
        if not stump.is_leaf[0]:
            candidates.append(_candidate(context, node, stump.conditions(0), stump.counts[1:], float(grown.gains[0])))
    return tuple(candidates)


def _candidate(
    context: TrainingContext, node: _Node, conditions: Sequence[Condition], counts: Array, grower_gain: float | None
) -> Candidate:
    """The sums for one split. `counts` is by branch and class.

    `grower_gain` is the gain that the grower let it compete with, so any shortfall is the penalty for many categories.
    """
    criterion = context.settings.criterion
    branch_impurities = impurities(counts, criterion).tolist()
    branches = tuple(
        Branch(_condition_text(condition, node.regions, context), tuple(class_counts), impurity)
        for condition, class_counts, impurity in zip(conditions, counts.tolist(), branch_impurities, strict=True)
    )
    before = float(impurities(counts.sum(axis=0), criterion))
    after = float(impurity_after(counts, criterion))
    gain = max(0.0, before - after)
    penalty = 0.0
    if grower_gain is not None and gain - grower_gain >= _MIN_PENALTY:
        penalty = gain - grower_gain
    split_information = entropy(counts.sum(axis=1))
    name = context.coded.table.schema[conditions[0].feature].name
    return Candidate(name, branches, after, gain, penalty, split_information, (gain - penalty) / split_information)


def _every_cut(context: TrainingContext, node: _Node, column: int) -> list[Candidate]:
    """Every split of an ordered column that leaves enough rows on each side."""
    values, counts = _counts_by_value(context, node.rows, column)
    total = counts.sum(axis=0)
    least = task_for(context).params.min_leaf_rows
    return [
        _candidate(context, node, conditions, np.array([left, total - left]), None)
        for conditions, left in _cuts_in_order(context, column, values, counts)
        if least <= left.sum() <= len(node.rows) - least
    ]


def _counts_by_value(context: TrainingContext, rows: Array, column: int) -> tuple[Array, Array]:
    """The rows' distinct values in a column, in order with any blank last; and their counts, by value and class."""
    n_classes = context.target.outcome.width
    cells = context.coded.table.by_column(range(column, column + 1))[0, rows]
    values, value_of_row = np.unique(cells, return_inverse=True)
    counts = np.bincount(value_of_row * n_classes + context.target.values[rows], minlength=len(values) * n_classes)
    return values, counts.reshape(-1, n_classes)


def _cuts_in_order(context: TrainingContext, column: int, values: Array, counts: Array) -> Iterator[_Cut]:
    """A column's cuts, as the grower tries them: with blanks on the right, then alone, then on the left."""
    is_blank = np.isnan(values)
    blank_counts = counts[is_blank].sum(axis=0)
    thresholds = context.coded.thresholds_between(column, values[~is_blank]).tolist()
    counts_up_to = list(zip(thresholds, np.cumsum(counts, axis=0), strict=False))

    def sides(threshold: float, blanks_left: bool) -> list[Condition]:
        return [Threshold(column, threshold, False, blanks_left), Threshold(column, threshold, True, not blanks_left)]

    if not is_blank.any():
        n_rows = int(counts.sum())
        for threshold, left in counts_up_to:  # a blank in a new row would go with the larger side
            yield _Cut(sides(threshold, blanks_left=2 * int(left.sum()) >= n_rows), left)
    elif not is_blank.all():
        for threshold, left in counts_up_to:
            yield _Cut(sides(threshold, blanks_left=False), left)
        yield _Cut([Blank(column, True), Blank(column, False)], blank_counts)
        for threshold, left in counts_up_to:
            yield _Cut(sides(threshold, blanks_left=True), left + blank_counts)


def _condition_text(condition: Condition, regions: _Regions, context: TrainingContext) -> str:
    """A condition in words, as it applies to the training rows.

    Among those, the multiway branch that takes "any other" value has just one category, or just the blanks.
    """
    none_pooled = context.settings.multiway and context.settings.min_samples_leaf == 1
    if none_pooled and isinstance(condition, Categories) and condition.negated:
        if condition.shared_code is None:
            condition = Blank(condition.feature, True)
        else:
            condition = Categories(condition.feature, (condition.shared_code,), negated=False, blank=False)
    had_blanks = bool(context.coded.surveys["blanks"][condition.feature])
    column = context.coded.features[condition.feature]
    _, simplified = along(regions, condition, column)
    return in_words(simplified, column, had_blanks, ListLimit(_MAX_CATEGORIES))
