"""Search for a better small tree than the greedy one.

A few varied trees propose questions, and `kernels.rollouts` arranges them on a sample of the rows. The grower then puts
each chosen question as it would have at that node. docs/accuracy.md says what this gains.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels import rollouts
from whytree.kernels.compiler.lanes import LANES
from whytree.learn.bagging import grow_batches, sample_of_rows
from whytree.learn.context import TrainingContext
from whytree.learn.folds import leaves_of, reached_leaves
from whytree.learn.growing import Grower, seeds_for, task_for
from whytree.learn.pruning import penalties_of
from whytree.model.best_subtree import best_splits
from whytree.model.questions import Questions, questions_in
from whytree.model.settings import Settings
from whytree.model.tree import Tree, trees_of
from whytree.table.target import Outcome, Target
from whytree.threads import in_threads

# These bound its time, which then hardly grows with the table.
_MAX_LEAVES = 64
_MAX_CLASSES = 256
_MAX_QUESTIONS = 6 * LANES - 1  # the kernel adds one
_MAX_ROWS = 12_000

# The trees that propose questions are small and unlike each other: each has its own rows, each node tries only some of
# the columns, and half of the trees cut at random.
_PROPOSING_TREES = 24
_PROPOSING_ROWS = 1000
_PROPOSING_SHARE = 0.5
_MAX_PROPOSING_FEATURES = 32
_PROPOSING_GROWTH = 2  # times the greedy tree's leaves
# They need some room, since a question that gains nothing at the root shows its worth only below its partner.
_MIN_PROPOSING_LEAVES = 8
_MIN_PROPOSING_DEPTH = 4

# A tree is read for its classes as well as its chances, so its cost is its Brier score and this much of its error.
_ERROR_SHARE = 0.5

# A wider search fits more noise. These guard against that, and are in units of one row's loss.
_PRIOR_ROWS = 8.0
_MARGIN = 8.0  # by which a question must beat the greedy one
_MIN_PENALTY = 2.0  # for a split
_NOISE_PENALTY = 10.0  # the same, once validation has found that the tree could fit noise
_CATEGORY_CHARGE = 2.0  # for each category that a question names, since the set was chosen on these very rows
_FREE_CATEGORIES = 5
_NOISE_FACTOR = 1.5  # times the gain of the best split that validation took for noise

# The search pays for leaves and does not count them. These multiples of the greedy tree's price are each tried.
_PRICES = (0.6, 1.1)
_REPRICED_FROM = 1.5

_STUMP = Settings(max_depth=1, trusts_categories=True)

_TOTAL_AMOUNT = 2.0**30  # so that every sum fits an int32
_SLOTS = 2 * _MAX_ROWS.bit_length() + 8  # each policy's stack grows only when a node's rows halve


class _Sample(NamedTuple):
    """Some rows, as the kernel takes them."""

    answers: Array
    by_question: Array
    channels: Array
    amounts: Array
    unit: float  # the amount that is equal to the whole table's cost as a single leaf


def can_look_ahead(context: TrainingContext) -> bool:
    """Whether the search serves this target, and can keep to all that the settings ask of a split."""
    settings = context.settings
    outcome = context.target.outcome
    is_plain = context.objective.has_plain_form and not outcome.parts and outcome.width <= _MAX_CLASSES
    tries_all = settings.splitter == "best" and settings.max_features is None
    limits_impurity = settings.min_impurity > 0 or settings.min_impurity_decrease > 0
    return is_plain and tries_all and not limits_impurity and context.directions is None


def improved(greedy: Tree, overgrown: Tree, fits_noise: bool, rows: Array, context: TrainingContext) -> Tree:
    """The best tree that is found for these rows, within the limits. It is the greedy one unless clearly better.

    That is a part of `overgrown`. If that `fits_noise`, the part is smaller than the limits allow.
    """
    settings = context.settings
    max_depth = min(settings.max_depth or _MAX_LEAVES, _MAX_LEAVES)
    max_leaves = min(settings.max_leaf_nodes or _MAX_LEAVES, _MAX_LEAVES, 2**max_depth)
    costs = _costs(greedy)
    if max_depth < 2 or max_leaves < 3 or greedy.leaf_count > max_leaves or not costs[greedy.is_leaf].any():
        return greedy
    row_loss = costs[greedy.is_leaf].sum() * context.target.rows_per_case / len(rows)

    next_gain = _next_gain(overgrown, greedy.leaf_count, row_loss)
    penalty = max(_NOISE_PENALTY * row_loss, _NOISE_FACTOR * next_gain) if fits_noise else _MIN_PENALTY * row_loss
    prices = [penalty] if fits_noise else sorted({max(penalty, times * next_gain) for times in _PRICES})

    questions = _proposed(greedy, rows, context)
    if not len(questions):
        return greedy
    sample = _sample(questions, rows, context)

    def search(price: float) -> Tree:
        splits = _arranged(questions, sample, price, row_loss, max_depth, len(rows), context)
        if not len(splits):
            return greedy
        shape = questions.take(splits["question"]).as_tree(splits["parent"], splits["branch"], greedy.width)
        return _within_limits(_counted(shape, rows, context), context)

    def best_part(tree: Tree) -> Tree:
        return tree.pruned(best_splits(tree, _gains(tree, row_loss) - penalty, max_leaves))

    def value_of(tree: Tree) -> float:
        return float((_gains(tree, row_loss) - penalty)[~tree.is_leaf].sum())

    found = in_threads(search, prices, context.threads)
    fair_price = _PRICES[-1] * _next_gain(found[-1], max_leaves, row_loss)
    if fair_price > _REPRICED_FROM * prices[-1]:  # it found splits so good that it spent far too many leaves
        found.append(search(fair_price))
    best = max(map(best_part, found), key=value_of)
    is_better = value_of(best) > value_of(greedy) + _MARGIN * row_loss
    fits_closer = _costs(best)[best.is_leaf].sum() < costs[greedy.is_leaf].sum()  # or it may merely be smaller
    if not (is_better and fits_closer) or (fits_noise and not _beats_chance(best, len(rows), context)):
        return greedy
    return _counted(_restated(best, rows, context), rows, context)


def _beats_chance(tree: Tree, n_rows: int, context: TrainingContext) -> bool:
    """Whether its splits repay the penalty for noise by Brier score alone. Errors fall by chance far more than that."""
    left = _costs(tree, error_share=0)[tree.is_leaf].sum()
    row_loss = left * context.target.rows_per_case / n_rows
    return bool(1 - left > _NOISE_PENALTY * row_loss * tree.leaf_count)


def _costs(tree: Tree, error_share: float = _ERROR_SHARE) -> Array:
    """By node, its weight times its loss as a leaf. The root's Brier score or squared error is 1."""
    impurities = tree.impurities("gini", relative=True)
    errors = 0 if tree.is_regression else 1 - tree.means.max(axis=1)
    return tree.total_weights / tree.total_weights[0] * (impurities + error_share * errors) / (impurities[0] or 1)


def _gains(tree: Tree, row_loss: float) -> Array:
    """By node, what its split saves of the cost, less any charge."""
    gains = tree.cost_decreases(_costs(tree))
    gains[~tree.is_leaf] -= _charges(questions_in([tree])) * row_loss
    return gains


def _next_gain(tree: Tree, n_leaves: int, row_loss: float) -> float:
    """The gain for each leaf of the best splits that a tree goes without when it is pruned to so many leaves."""
    penalties = np.sort(penalties_of(tree, _gains(tree, row_loss)))[::-1]
    return float(penalties[n_leaves - 1]) if n_leaves <= len(penalties) else 0.0


def _charges(questions: Questions) -> Array:
    return _CATEGORY_CHARGE * np.maximum(questions.n_named - _FREE_CATEGORIES, 0)


def _proposed(greedy: Tree, rows: Array, context: TrainingContext) -> Questions:
    """The greedy tree's questions, and those that gain most in some varied trees."""
    few, stands_for = sample_of_rows(context.target, rows, _PROPOSING_ROWS, (context.settings.random_state, 2))
    n_features = min(max(2, int(_PROPOSING_SHARE * context.n_dense_features)), _MAX_PROPOSING_FEATURES)
    max_depth = context.settings.max_depth
    varied = context.using(
        forest=True,
        max_features=n_features,
        max_leaf_nodes=_PROPOSING_GROWTH * max(greedy.leaf_count, _MIN_PROPOSING_LEAVES),
        max_depth=max_depth and max(max_depth, _MIN_PROPOSING_DEPTH),
        min_samples_leaf=1,
        min_samples_split=2,
    )
    task = task_for(varied, few, stands_for, until_pure=False)
    at_random = task._replace(params=task.params._replace(random_cuts=True))
    seeds = seeds_for(context.settings, _PROPOSING_TREES).reshape(2, -1)
    grown = grow_batches(context, list(zip((task, at_random), seeds, strict=True)), "Looking ahead", gains=True)

    trees = [greedy, *(tree for batch in grown for tree in trees_of(batch.packed, greedy.width))]
    gains = np.concatenate([np.full(len(greedy), np.inf), *(batch.gains for batch in grown)])
    is_split = ~np.concatenate([tree.is_leaf for tree in trees])
    return questions_in(trees).best(gains[is_split], _MAX_QUESTIONS)


def _sample(questions: Questions, rows: Array, context: TrainingContext) -> _Sample:
    rows, weights = sample_of_rows(context.target, rows, _MAX_ROWS, (context.settings.random_state, 3))
    if context.weights is not None:
        weights = weights * (context.weights[rows] / context.weights[rows].max())
    weights = weights * (_TOTAL_AMOUNT / weights.sum())

    answers = np.ones((len(rows), (len(questions) // LANES + 1) * LANES), np.uint8)
    answers[:, : len(questions)] = reached_leaves(questions.as_stumps(), context.coded, rows, np.uint8) - 1

    truth = context.target.values[rows]
    if context.target.outcome.classes is not None:
        channels = truth[:, None]
        amounts = weights[:, None]
        totals = np.bincount(truth, weights)
        unit = _TOTAL_AMOUNT - totals @ totals / _TOTAL_AMOUNT
    else:
        halves = truth / 2  # so that their differences stay in range
        shares = (halves - halves.min()) / (np.ptp(halves) or 1)
        channels = np.tile([0, 1], (len(rows), 1))
        amounts = np.column_stack([shares, 1 - shares]) * weights[:, None]
        unit = 2 * ((shares - np.average(shares, weights=weights)) ** 2 * weights).sum()
    return _Sample(answers, answers.T.copy(), channels.astype(np.int32), amounts.round().astype(np.int32), float(unit))


def _arranged(
    questions: Questions,
    sample: _Sample,
    price: float,
    row_loss: float,
    max_depth: int,
    n_rows: int,
    context: TrainingContext,
) -> Array:
    """The SPLITs of a good tree whose leaves cost this price. The sample stands for so many rows."""
    params = task_for(context).params
    n_sampled, n_questions = sample.answers.shape
    charges = np.zeros(n_questions, np.float32)
    charges[: len(questions)] = _charges(questions) * row_loss * sample.unit
    row_amount = _TOTAL_AMOUNT / n_rows
    problem = rollouts.Problem(
        answers=sample.answers,
        by_question=sample.by_question,
        channels=sample.channels,
        amounts=sample.amounts,
        charges=charges,
        error_share=0.0 if context.target.outcome.classes is None else _ERROR_SHARE,
        prior_weight=_PRIOR_ROWS * context.target.rows_per_case * _TOTAL_AMOUNT / n_sampled,
        min_weight=1 + int(max((params.min_leaf_rows - 0.5) * row_amount, params.min_leaf_share * _TOTAL_AMOUNT)),
        max_depth=max_depth,
        penalty=float(price * sample.unit),
        margin=float(_MARGIN * row_loss * sample.unit),
    )
    work = rollouts.Workspace(
        rows=np.arange(n_sampled, dtype=np.int32),
        spare=np.empty(n_sampled, np.int32),
        sums=np.empty((_SLOTS, max(2, context.target.outcome.width), n_questions), np.int32),
        gains=np.empty((2, n_questions), np.float32),
        stacks=np.empty((2, _SLOTS), rollouts.PENDING),
        splits=np.empty((2, 4 * _MAX_LEAVES), rollouts.SPLIT),
        children=np.empty(2, rollouts.PENDING),
    )
    n_splits = rollouts.arrange(problem, work)
    return work.splits[rollouts.LOOKING_AHEAD, :n_splits]


def _counted(shape: Tree, rows: Array, context: TrainingContext) -> Tree:
    """A tree with these splits, whose leaves hold these rows. Each must get some."""
    leaves = leaves_of(shape, context.coded, rows)
    truth = context.target.values[rows]
    weights = None if context.weights is None else context.weights[rows]
    is_class = context.target.outcome.classes is not None
    cells = leaves * shape.width + truth if is_class else leaves
    counts = np.bincount(cells, minlength=len(shape) * shape.width).reshape(len(shape), -1)
    sums = counts if weights is None else np.bincount(cells, weights, counts.size).reshape(counts.shape)
    totals = np.where(shape.is_leaf, sums.sum(axis=1), 1)
    if is_class:
        return shape.with_leaves(counts, sums, sums / totals[:, None])

    shares = (1 if weights is None else weights) / totals[leaves]
    unit = 2.0 ** (np.frexp(np.abs(truth).max())[1] - 1)  # keeps the squares in range
    means = np.bincount(leaves, shares * (truth / unit), len(shape))
    deviations = np.sqrt(np.bincount(leaves, shares * (truth / unit - means[leaves]) ** 2, len(shape)))
    moments = np.column_stack([means, deviations]) * unit
    return replace(shape.with_leaves(counts, sums, moments[:, :1]), moments=moments[shape.is_leaf])


def _within_limits(tree: Tree, context: TrainingContext) -> Tree:
    """The tree without any split that breaks a limit on the size of a node, which a sample can only roughly keep."""
    params = task_for(context).params
    is_light = tree.total_weights < params.min_leaf_share * tree.total_weights[0]
    has_small_child = np.bincount(tree.parents, is_light | (tree.sizes < params.min_leaf_rows), len(tree)) > 0
    is_barred = tree.is_leaf | has_small_child | (tree.sizes < params.min_split_rows)
    return tree.pruned(tree.summed_down(is_barred) == 0)


def _restated(tree: Tree, rows: Array, context: TrainingContext) -> Tree:
    """The shape of a tree that parts these rows in the same way, with each question put as the grower would put it.

    A question that came from another node may name categories that do not reach this one, or send blanks and new
    categories to the smaller branch. So the grower learns each node's answers again, from just that feature.
    """
    leaves = leaves_of(tree, context.coded, rows)
    splits = np.flatnonzero(~tree.is_leaf)
    is_below = tree.summed_up(np.eye(len(tree))) > 0  # by node, and by node that may be in its subtree
    answers = np.zeros(context.rows, np.int16)
    context = replace(context, target=Target(Outcome(None, np.array([False, True])), answers), settings=_STUMP)
    columns = np.arange(context.coded.features.n_dense)[context.coded.coded_densely].tolist()
    grower = Grower(task_for(context))

    stumps = {}
    for number, node in enumerate(splits.tolist()):
        if tree.features[node] in columns:  # a sparse feature has neither blanks nor categories
            answers[rows] = is_below[tree.first_children[node] + 1][leaves]
            task = task_for(context, rows[is_below[node][leaves]])
            task = task._replace(offered=np.array([columns.index(tree.features[node])]))
            stumps[number] = grower.grow(task, seeds_for(_STUMP, 1)).packed
    context.coded.place_thresholds(list(stumps.values()), 1)

    trees = [tree, *(trees_of(packed, 2)[0] for packed in stumps.values())]
    places = np.arange(len(splits))
    places[list(stumps)] = len(splits) + np.arange(len(stumps))
    is_swapped = np.zeros(len(splits), np.int64)
    is_swapped[list(stumps)] = [stump.values[1].argmax() for stump in trees[1:]]
    parents = np.searchsorted(splits, tree.parents[splits])
    branches = (splits - tree.first_children[tree.parents[splits]]) ^ is_swapped[parents]
    return questions_in(trees).take(places).as_tree(parents, branches, tree.width)
